/* Walks over trees: visiting, rewriting and copying. */
#ifndef TIRC_IR_WALK_H
#define TIRC_IR_WALK_H

#include "ir/build.h"

typedef const Node *(*Rewrite)(void *context, const Node *node);

/* Applies `rewrite` to each operand in order, with module->span at that operand, and rebuilds the
 * node if one changed. A statement may become a block, which then joins the block around it.
 * Afterwards module->span is the node's. */
const Node *rewrite_operands(Module *ir, const Node *node, Rewrite rewrite, void *context);

/* Applies `rewrite` to every node, after its operands. */
const Node *rewrite_upward(Module *ir, const Node *node, Rewrite rewrite, void *context);

/* Calls `visit` on every node before its operands, which are skipped if it returns false. */
void walk(const Node *node, bool (*visit)(void *context, const Node *node), void *context);

/* The first node, parents first, that `matches`; or NULL. */
const Node *node_find(const Node *node, bool (*matches)(const void *context, const Node *node),
                      const void *context);
const Node *node_find_op(const Node *node, Op op);

/* The first that refers to a key of the map. */
const Node *node_find_use(const Node *node, const Map *vars);

bool node_has_vectors(const Node *node);

/* Whether the buffer is one of the node's own operands. */
bool node_takes(const Node *node, const Var *buffer);

/* Whether the tree refers to the variable, or to any key of the map. */
bool node_uses(const Node *node, const Var *var);
bool node_uses_any(const Node *node, const Map *vars);

/* Maps each variable that the tree declares to its declaration. */
void collect_declarations(Arena *arena, const Node *node, Map *declarations);

/* Adds the function to the keys, and each function with a body that it may come to run. */
void collect_reachable(Arena *arena, const Function *function, Map *reached);

/* Maps each buffer of a function to the OP_PARAM or OP_ALLOC that has its shape. */
Map collect_shapes(Arena *arena, const Function *function);

/* Copies a tree, with a new variable for each that it declares. `replacements` maps variables to
 * the nodes that stand for them, and gains the new ones. */
const Node *ir_clone(Module *ir, const Node *node, Map *replacements);

/* A copy with variables of its own, which is not yet in the module. */
Function *ir_clone_function(Module *ir, const Function *function, Map *replacements);

/* A reference to each variable that the tree uses and does not declare, in order of first use. */
NodeList collect_free_variables(Module *ir, const Node *node);

/* As ir_clone, but what the tree declares keeps its variables, so the result must replace it. */
const Node *ir_replace(Module *ir, const Node *node, const Map *replacements);

/* A copy with `value` for `var`. */
const Node *ir_substitute(Module *ir, const Node *node, const Var *var, const Node *value);

#endif
