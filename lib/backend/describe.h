/* Describes a function in the runtime's terms. */
#ifndef TIRC_BACKEND_DESCRIBE_H
#define TIRC_BACKEND_DESCRIBE_H

#include "ir/ir.h"
#include "runtime/signature.h"

/* Native code exports a function under each of these, the last only in a shared library. */
#define EXPORT_PREFIX "tirc_call_"
#define TYPED_PREFIX "tir_"
#define FFI_PREFIX "__tvm_ffi_"

bool is_exported(const Function *function);

/* A function's slots are its parameters, then its sizes. */
size_t slot_count(const Function *function);
const Var *slot_var(const Function *function, size_t slot);

/* A parameter's dimensions hold only constants, scalar variables, casts, scalar operations, `&&`,
 * `||` and `?:`; the verifier sees to that. */
const Signature *describe_function(Arena *arena, const Function *function);

#endif
