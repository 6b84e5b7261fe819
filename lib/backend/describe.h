/* Describes a function in the runtime's terms. */
#ifndef TIRC_BACKEND_DESCRIBE_H
#define TIRC_BACKEND_DESCRIBE_H

#include "ir/ir.h"
#include "runtime/signature.h"

/* A parameter's dimensions hold only constants, scalar variables, casts, scalar operations, `&&`,
 * `||` and `?:`; the verifier sees to that. */
const Signature *describe_function(Arena *arena, const Function *function);

#endif
