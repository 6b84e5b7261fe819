/* Rewrites `return` or `continue` as plain branching. */
#ifndef TIRC_TRANSFORM_JUMPS_H
#define TIRC_TRANSFORM_JUMPS_H

#include "ir/walk.h"

/* The block without any `jump` that leaves it. A returned value is assigned to `result`. For
 * OP_RETURN it always succeeds; for OP_CONTINUE it gives NULL if dozens follow one another. */
const Node *remove_jumps(Module *ir, const Node *block, Op jump, const Var *result);

/* A `break` or a `return` that leaves the loop whose body this is, or NULL. */
const Node *find_exit(const Node *body);

/* Gives the block's loops conditions in place of `break` and `continue`, where it can. */
const Node *remove_loop_jumps(Module *ir, const Node *block);

/* The `while` that does what a `for` does, after the statements that it emits. */
const Node *count_with_while(Module *ir, const Node *loop, NodeList *out);

/* A loop of one trip, which gives the jumps in the body somewhere to go. */
const Node *loop_once(Module *ir, const Node *body);

#endif
