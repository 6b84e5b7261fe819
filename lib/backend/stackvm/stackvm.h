/* The StackVM back end. Call these under arena_protect. */
#ifndef TIRC_BACKEND_STACKVM_STACKVM_H
#define TIRC_BACKEND_STACKVM_STACKVM_H

#include "ir/ir.h"
#include "ir/target.h"
#include "tirc/runtime.h"

/* Appends the bytes of a .svm file for a module in low IR. */
bool stackvm_emit(const Module *module, const Function *entry, const Target *target, Text *out,
                  Diagnostics *diagnostics);

bool stackvm_disassemble(const void *bytes, size_t size, Text *out, TircError *error);

/* Puts in a .svm file the one to run instead on a device that is no GPU. It is left out if it is
 * the same, or if the file would be too large. */
void stackvm_add_for_cpu_device(Text *file, const Text *twin);

#endif
