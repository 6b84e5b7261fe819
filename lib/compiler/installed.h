/* Finds the files that come with tirc. */
#ifndef TIRC_COMPILER_INSTALLED_H
#define TIRC_COMPILER_INSTALLED_H

#include "backend/llvm/plugin.h"
#include "backend/spirv/plugin.h"

/* In a build they lie beside the program or library that holds this code; once it is installed, in
 * PREFIX/lib/tirc. */
const char *installed_path(Arena *arena, const char *file);

/* Each gives NULL after a diagnostic. */
const LlvmPlugin *open_llvm_plugin(Diagnostics *diagnostics);
const SpirvPlugin *open_spirv_plugin(Diagnostics *diagnostics);

#endif
