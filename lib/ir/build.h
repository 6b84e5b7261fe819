/* Makes nodes, at module->span. Builders work out types but fold nothing. Where lanes must agree,
 * they broadcast a scalar operand. */
#ifndef TIRC_IR_BUILD_H
#define TIRC_IR_BUILD_H

#include "ir/ir.h"

/* Expands to the count and the array that builders take. */
#define NODES(...)                                                                 \
    sizeof((const Node *[]){__VA_ARGS__}) / sizeof(const Node *), (const Node *[]) \
    {                                                                              \
        __VA_ARGS__                                                                \
    }

/* The general form: takes op, choice, type and the union from `head`. */
const Node *ir_node(Module *ir, const Node *head, size_t count, const Node *const *args);
const Node *ir_make(Module *ir, Op op, Type type, size_t count, const Node *const *args);

/* The node with other operands, at its own position. Its type stays. */
const Node *ir_with_args(Module *ir, const Node *node, size_t count, const Node *const *args);
const Node *ir_with_arg(Module *ir, const Node *node, size_t position, const Node *arg);
const Node *ir_with_callee(Module *ir, const Node *call, const Function *callee, size_t count,
                           const Node *const *args);

/* Constants are broadcast if `type` is a vector. ir_int and ir_real convert as a cast does. */
const Node *ir_const(Module *ir, Type type, Scalar value);
const Node *ir_int(Module *ir, Type type, int64_t value);
const Node *ir_real(Module *ir, Type type, double value);
const Node *ir_index(Module *ir, int64_t value);
const Node *ir_bool(Module *ir, bool value);
const Node *ir_string(Module *ir, const char *text);

const Var *ir_var(Module *ir, const char *name, Type type, VarRole role);
const Var *ir_buffer(Module *ir, const char *name, Kind element, VarRole role, unsigned rank);
const Var *ir_var_like(Module *ir, const Var *var);
const Node *ir_ref(Module *ir, const Var *var);

/* For the scalar operations, and for AND, OR, CHOOSE and SELECT. */
const Node *ir_apply(Module *ir, Op op, size_t count, const Node *const *args);
const Node *ir_unary(Module *ir, Op op, const Node *a);
const Node *ir_binary(Module *ir, Op op, const Node *a, const Node *b);
const Node *ir_ternary(Module *ir, Op op, const Node *a, const Node *b, const Node *c);

/* These give back an operand that already has the type or the lanes. */
const Node *ir_cast(Module *ir, Kind kind, const Node *value);
const Node *ir_reinterpret(Module *ir, Kind kind, const Node *value);
const Node *ir_broadcast(Module *ir, const Node *value, unsigned lanes);
const Node *ir_ramp(Module *ir, const Node *base, const Node *stride, unsigned lanes);
const Node *ir_horizontal(Module *ir, Op op, const Node *vector);

const Node *ir_extract(Module *ir, const Node *vector, const Node *lane);

/* `lanes` lanes of the vector, from `first` on. */
const Node *ir_slice(Module *ir, const Node *vector, unsigned first, unsigned lanes);

const Node *ir_load(Module *ir, const Var *buffer, const Node *const *subscripts);
const Node *ir_store(Module *ir, const Var *buffer, const Node *const *subscripts,
                     const Node *value);

/* The load of what a load, a store or an atomic touches. */
const Node *ir_element(Module *ir, const Node *access);

/* With no mask. `buffer` is an OP_BUFFER, and the store is a statement. */
const Node *ir_flat_load(Module *ir, const Node *buffer, const Node *offset);
const Node *ir_flat_store(Module *ir, const Node *buffer, const Node *offset, const Node *value);

/* A block takes in the statements of any block among its own, and skips NULL. */
const Node *ir_block(Module *ir, size_t count, const Node *const *statements);
const Node *ir_block_of(Module *ir, const NodeList *statements);
const Node *ir_nothing(Module *ir);

/* Bodies may be any statement. A NULL `otherwise` is empty, and a NULL `step` is 1. */
const Node *ir_let(Module *ir, const Var *var, const Node *value);
const Node *ir_assign(Module *ir, const Var *var, const Node *value);
const Node *ir_alloc(Module *ir, const Var *buffer, Space space, const Node *const *dimensions);
const Node *ir_if(Module *ir, const Node *condition, const Node *then, const Node *otherwise);
const Node *ir_range(Module *ir, const Var *var, const Node *start, const Node *end,
                     const Node *step);
const Node *ir_for(Module *ir, const Node *range, const Node *body);
const Node *ir_while(Module *ir, const Node *condition, const Node *body);
const Node *ir_break(Module *ir);
const Node *ir_barrier(Module *ir);
const Node *ir_evaluate(Module *ir, const Node *value);
const Node *ir_prefetch(Module *ir, const Var *buffer, const Node *offset);

/* Each {} in the message shows one of the values. */
const Node *ir_assert(Module *ir, const Node *condition, const char *message, size_t count,
                      const Node *const *values);

/* The loop with another kind, and with an attribute set, or with NULL removed. */
const Node *ir_loop_as(Module *ir, const Node *loop, LoopKind kind);
const Node *ir_loop_with(Module *ir, const Node *loop, const char *key, const Node *value);

/* The loop, marked so that the vectorizer leaves it alone. */
const Node *ir_loop_serial(Module *ir, const Node *loop);

void ir_emit(Module *ir, NodeList *statements, const Node *statement);

/* Emits `let name = value` and returns the name, unless `value` is as cheap and as stable. */
const Node *ir_bind(Module *ir, NodeList *statements, const char *name, const Node *value);

/* Combines the vector's halves until `lanes` are left, with a `let` for each step. */
const Node *ir_fold_halves(Module *ir, NodeList *lets, Op combiner, const Node *vector,
                           unsigned lanes);

/* The expression `result`, after the statements, all of them `let`s. */
const Node *ir_after_lets(Module *ir, const NodeList *lets, const Node *result);

/* Emits `var name = value`. */
const Var *ir_mutable(Module *ir, NodeList *statements, const char *name, const Node *value);

/* The block with a `free` for each buffer that it leaves allocated, ready to join another. */
const Node *ir_close_scope(Module *ir, const Node *block);

/* The stride of one dimension of a buffer, given the OP_PARAM or OP_ALLOC that declares it. */
const Node *ir_stride(Module *ir, const Node *declaration, unsigned dimension);

/* `shape` has a buffer's dimensions, and then any strides. */
const Node *ir_param(Module *ir, const Var *var, size_t count, const Node *const *shape);

/* Adds a parameter of type index, and gives its name. */
const Node *ir_add_index_param(Module *ir, NodeList *params, const char *name);

/* Any nodes as one tree, to be walked or searched together. It is not valid IR. */
const Node *ir_bundle(Module *ir, size_t count, const Node *const *nodes);

#endif
