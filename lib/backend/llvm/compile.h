/* From low IR through LLVM's optimizer to text or an object file. */
#ifndef TIRC_BACKEND_LLVM_COMPILE_H
#define TIRC_BACKEND_LLVM_COMPILE_H

#include "backend/llvm/plugin.h"

#include <llvm-c/Error.h>

/* Returns false after a diagnostic. */
bool compile_native(const NativeRequest *request, Text *out, Diagnostics *diagnostics);

/* Returns true for no error; else consumes it, and gives its message as a diagnostic. */
bool llvm_succeeded(LLVMErrorRef error, Diagnostics *diagnostics);

#endif
