/* Writes a lowered device module as SPIR-V for OpenCL. */
#ifndef TIRC_BACKEND_SPIRV_EMIT_H
#define TIRC_BACKEND_SPIRV_EMIT_H

#include "ir/device_module.h"
#include "ir/target.h"

/* Appends the module's words to `out`. Each DeviceKernel is an entry point of its function's name,
 * with its `arguments`. Dimension d of the language is OpenCL's dimension rank - 1 - d. */
bool spirv_emit(const DeviceModule *device, const Target *target, Text *out,
                Diagnostics *diagnostics);

/* What to validate in place of a module from spirv_emit: the same, with its vectors cut to 16 lanes
 * and a null for each pointer to a function. */
Text spirv_stand_in(const Text *module);

#endif
