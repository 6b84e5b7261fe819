/* Rewrites of one expression that need no facts. Each keeps the value exactly, for floats too. */
#ifndef TIRC_TRANSFORM_FOLD_H
#define TIRC_TRANSFORM_FOLD_H

#include "ir/build.h"

/* Looks at the node and its operands, which should be folded already. */
const Node *fold(Module *ir, const Node *node);

/* Folds every node, operands first. */
const Node *fold_tree(Module *ir, const Node *node);

/* An operation on an index and a constant, folded. */
static inline const Node *fold_with(Module *ir, Op op, const Node *value, int64_t constant)
{
    return fold(ir, ir_binary(ir, op, value, ir_index(ir, constant)));
}

/* Whether an operand may vanish when its value turns out not to matter. */
static inline bool can_drop(const Node *operand)
{
    return !node_has(operand, EFFECT_FAILS | EFFECTS_CALL | EFFECT_NESTS);
}

#endif
