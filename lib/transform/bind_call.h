/* Matches a call's arguments to its callee's parameters. */
#ifndef TIRC_TRANSFORM_BIND_CALL_H
#define TIRC_TRANSFORM_BIND_CALL_H

#include "ir/walk.h"

/* Takes the names of two parameters and of their function. */
#define ARGUMENTS_OVERLAP "arguments '%s' and '%s' of @%s overlap, and one is writable"

/* Emits the arguments and the checks of their shapes, and maps each of the callee's parameters and
 * sizes, in `values`, to what stands for it. `shapes` is from collect_shapes, for the caller. */
void bind_call(Module *ir, const Map *shapes, const Node *call, NodeList *out, Map *values);

/* The call of a statement `@f(...);` or `let x = @f(...);`, else NULL. */
const Node *statement_call(const Node *statement);

#endif
