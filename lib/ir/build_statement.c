#include "ir/build.h"

#include <string.h>

void ir_emit(Module *ir, NodeList *statements, const Node *statement)
{
    if (statement && statement->op == OP_BLOCK) {
        EACH_OPERAND(inner, statement)
            VEC_PUSH(ir->arena, statements, *inner);
    } else if (statement) {
        VEC_PUSH(ir->arena, statements, statement);
    }
}

const Node *ir_block(Module *ir, size_t count, const Node *const *statements)
{
    if (count == 1 && statements[0] && statements[0]->op == OP_BLOCK)
        return statements[0];
    size_t plain = 0;
    while (plain < count && statements[plain] && statements[plain]->op != OP_BLOCK)
        plain++;
    if (plain == count)
        return ir_make(ir, OP_BLOCK, TYPE_VOID, count, statements);
    NodeList flat = {0};
    for (size_t i = 0; i < count; i++)
        ir_emit(ir, &flat, statements[i]);
    return ir_make(ir, OP_BLOCK, TYPE_VOID, flat.count, flat.items);
}

const Node *ir_block_of(Module *ir, const NodeList *statements)
{
    return ir_block(ir, statements->count, statements->items);
}

const Node *ir_nothing(Module *ir)
{
    return ir_make(ir, OP_BLOCK, TYPE_VOID, 0, NULL);
}

static const Node *about_var(Module *ir, Op op, const Var *var, size_t count,
                             const Node *const *args)
{
    return ir_node(ir, &(Node){.op = op, .type = TYPE_VOID, .var = var}, count, args);
}

const Node *ir_let(Module *ir, const Var *var, const Node *value)
{
    return about_var(ir, OP_LET, var, NODES(ir_broadcast(ir, value, var->type.lanes)));
}

const Node *ir_assign(Module *ir, const Var *var, const Node *value)
{
    return about_var(ir, OP_ASSIGN, var, NODES(ir_broadcast(ir, value, var->type.lanes)));
}

const Node *ir_alloc(Module *ir, const Var *buffer, Space space, const Node *const *dimensions)
{
    Node head = {.op = OP_ALLOC, .choice = space, .type = TYPE_VOID, .var = buffer};
    return ir_node(ir, &head, buffer->rank, dimensions);
}

const Node *ir_if(Module *ir, const Node *condition, const Node *then, const Node *otherwise)
{
    return ir_make(ir, OP_IF, TYPE_VOID,
                   NODES(condition, ir_block(ir, 1, &then), ir_block(ir, 1, &otherwise)));
}

const Node *ir_range(Module *ir, const Var *var, const Node *start, const Node *end,
                     const Node *step)
{
    return about_var(ir, OP_RANGE, var, NODES(start, end, step ? step : ir_index(ir, 1)));
}

const Node *ir_for(Module *ir, const Node *range, const Node *body)
{
    return ir_make(ir, OP_FOR, TYPE_VOID, NODES(range, ir_block(ir, 1, &body)));
}

const Node *ir_while(Module *ir, const Node *condition, const Node *body)
{
    return ir_make(ir, OP_WHILE, TYPE_VOID, NODES(condition, ir_block(ir, 1, &body)));
}

const Node *ir_break(Module *ir)
{
    return ir_make(ir, OP_BREAK, TYPE_VOID, 0, NULL);
}

const Node *ir_barrier(Module *ir)
{
    return ir_make(ir, OP_BARRIER, TYPE_VOID, 0, NULL);
}

const Node *ir_prefetch(Module *ir, const Var *buffer, const Node *offset)
{
    return ir_evaluate(ir, ir_make(ir, OP_PREFETCH, TYPE_VOID, NODES(ir_ref(ir, buffer), offset)));
}

const Node *ir_evaluate(Module *ir, const Node *value)
{
    return ir_make(ir, OP_EVALUATE, TYPE_VOID, NODES(value));
}

const Node *ir_assert(Module *ir, const Node *condition, const char *message, size_t count,
                      const Node *const *values)
{
    const Node **args = ARENA_NEW(ir->arena, const Node *, count + 2);
    args[0] = condition;
    args[1] = ir_string(ir, message);
    for (size_t i = 0; i < count; i++)
        args[i + 2] = values[i];
    return ir_make(ir, OP_ASSERT, TYPE_VOID, count + 2, args);
}

const Node *ir_loop_as(Module *ir, const Node *loop, LoopKind kind)
{
    Node head = {.op = OP_FOR, .choice = kind, .type = TYPE_VOID, .span = loop->span};
    return ir_with_args(ir, &head, loop->count, loop->args);
}

const Node *ir_loop_with(Module *ir, const Node *loop, const char *key, const Node *value)
{
    NodeList args = {0};
    EACH_OPERAND(arg, loop)
        if ((*arg)->op != OP_ATTRIBUTE || strcmp((*arg)->text, key) != 0)
            VEC_PUSH(ir->arena, &args, *arg);
    Node head = {.op = OP_ATTRIBUTE, .type = TYPE_VOID, .text = key};
    if (value)
        VEC_PUSH(ir->arena, &args, ir_node(ir, &head, NODES(value)));
    return ir_with_args(ir, loop, args.count, args.items);
}

const Node *ir_loop_serial(Module *ir, const Node *loop)
{
    return ir_loop_with(ir, loop, "serial", ir_bool(ir, true));
}

const Node *ir_bind(Module *ir, NodeList *statements, const char *name, const Node *value)
{
    if (value->count == 0 && node_is_pure(value))
        return value;
    const Var *var = ir_var(ir, name, value->type, ROLE_VALUE);
    ir_emit(ir, statements, ir_let(ir, var, value));
    return ir_ref(ir, var);
}

const Node *ir_fold_halves(Module *ir, NodeList *lets, Op combiner, const Node *vector,
                           unsigned lanes)
{
    for (unsigned half = vector->type.lanes / 2; half >= lanes; half /= 2) {
        vector = ir_bind(ir, lets, "half", vector);
        const Node *low = ir_slice(ir, vector, 0, half);
        vector = ir_binary(ir, combiner, low, ir_slice(ir, vector, half, half));
    }
    return vector;
}

const Node *ir_after_lets(Module *ir, const NodeList *lets, const Node *result)
{
    for (size_t i = lets->count; i-- > 0;) {
        Node head = {.op = OP_LET_IN, .type = result->type, .var = lets->items[i]->var};
        result = ir_node(ir, &head, NODES(lets->items[i]->args[0], result));
    }
    return result;
}

const Var *ir_mutable(Module *ir, NodeList *statements, const char *name, const Node *value)
{
    const Var *var = ir_var(ir, name, value->type, ROLE_MUTABLE);
    ir_emit(ir, statements, ir_let(ir, var, value));
    return var;
}

const Node *ir_close_scope(Module *ir, const Node *block)
{
    NodeList frees = {0};
    Map freed = {0};
    for (size_t i = block->count; i-- > 0;) {
        const Node *statement = block->args[i];
        if (statement->op == OP_FREE)
            map_put(ir->arena, &freed, statement->args[0]->var, statement);
        else if (statement->op == OP_ALLOC && !map_get(&freed, statement->var))
            ir_emit(ir, &frees, ir_make(ir, OP_FREE, TYPE_VOID, NODES(ir_ref(ir, statement->var))));
    }
    return frees.count ? ir_block(ir, NODES(block, ir_block_of(ir, &frees))) : block;
}

const Node *ir_param(Module *ir, const Var *var, size_t count, const Node *const *shape)
{
    return about_var(ir, OP_PARAM, var, count, shape);
}

const Node *ir_add_index_param(Module *ir, NodeList *params, const char *name)
{
    const Var *var = ir_var(ir, name, TYPE_INDEX, ROLE_VALUE);
    VEC_PUSH(ir->arena, params, ir_param(ir, var, 0, NULL));
    return ir_ref(ir, var);
}

const Node *ir_bundle(Module *ir, size_t count, const Node *const *nodes)
{
    return ir_make(ir, OP_VIEW, TYPE_VOID, count, nodes);
}
