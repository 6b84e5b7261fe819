/* Expressions: names, calls and the lazy operators, and which file takes each of the rest. */
#include "backend/spirv/emitter.h"

Value spv_compute(SpirvEmitter *emitter, SpvOp op, Type type, Operands operands)
{
    return (Value){spv_define(emitter->out, PART_BODY, op, spv_type(emitter, type), operands),
                   type};
}

void spv_do(SpirvEmitter *emitter, SpvOp op, Operands operands)
{
    spv_put(emitter->out, PART_BODY, op, operands);
}

void spv_bind(SpirvEmitter *emitter, const Var *var, Binding binding)
{
    Arena *arena = emitter->out->arena;
    map_put(arena, &emitter->bindings, var, arena_copy(arena, &binding, 1, sizeof binding));
}

Binding spv_binding(const SpirvEmitter *emitter, const Var *var)
{
    return *(const Binding *)map_get(&emitter->bindings, var);
}

static Value read_variable(SpirvEmitter *emitter, const Var *var)
{
    Id id = spv_binding(emitter, var).id;
    return var->role == ROLE_MUTABLE ? spv_compute(emitter, SpvOpLoad, var->type, OPERANDS(id))
                                     : (Value){id, var->type};
}

static Value call(SpirvEmitter *emitter, const Node *node)
{
    Id *ids = ARENA_NEW(emitter->out->arena, Id, node->count + 1);
    ids[0] = spv_function_id(emitter, node->callee);
    for (size_t i = 0; i < node->count; i++)
        ids[i + 1] = spv_expression(emitter, node->args[i]).id;
    return spv_compute(emitter, SpvOpFunctionCall, node->type, (Operands){node->count + 1, ids});
}

/* An arm that touches no memory needs no branch, since no operation traps. */
static Value choose(SpirvEmitter *emitter, const Node *node)
{
    enum {
        CHEAP_SIZE = 16
    };
    Value condition = spv_expression(emitter, node->args[0]);
    const Node *first = node->op == OP_OR ? NULL : node->args[1];
    const Node *second = node->op == OP_AND ? NULL : node_last(node);
    bool branches = type_is_vector(node->type);
    for (size_t i = 1; i < node->count; i++)
        branches |= node_has(node->args[i], EFFECTS_GUARDED) || node->args[i]->size > CHEAP_SIZE;
    Fork fork = branches ? spv_fork(emitter, condition) : (Fork){0};
    Value then = first ? spv_expression(emitter, first) : spv_constant(emitter, node->type, true);
    if (branches)
        spv_otherwise(emitter, &fork, then);
    Value otherwise =
        second ? spv_expression(emitter, second) : spv_constant(emitter, node->type, false);
    return branches ? spv_join_ways(emitter, &fork, otherwise)
                    : spv_select(emitter, condition, then, otherwise);
}

static Value refuse(SpirvEmitter *emitter, const Node *node)
{
    diagnose(emitter->diagnostics, SEVERITY_ERROR, node->span, "a device cannot run this %s",
             op_info(node->op).spelling);
    return (Value){spv_new_id(emitter->out), node->type};
}

Value spv_expression(SpirvEmitter *emitter, const Node *node)
{
    switch (node->op) {
    case OP_CONST:
        return spv_constant(emitter, node->type, node->value);
    case OP_VAR:
    case OP_BUFFER:
        return read_variable(emitter, node->var);
    case OP_CAST:
        return spv_cast(emitter, node->type.kind, spv_expression(emitter, node->args[0]));
    case OP_REINTERPRET:
        return spv_reinterpret(emitter, node->type.kind, spv_expression(emitter, node->args[0]));
    case OP_CHECKED:
        return spv_expression(emitter, node->args[0]);
    case OP_AND:
    case OP_OR:
    case OP_CHOOSE:
        return choose(emitter, node);
    case OP_CALL:
        return node->callee->body ? call(emitter, node) : refuse(emitter, node);
    case OP_INVOKE:
        return spv_invoke(emitter, node);
    case OP_FLAT_LOAD:
    case OP_FLAT_STORE:
        return spv_access(emitter, node);
    case OP_IS_ALIGNED:
        return spv_is_aligned(emitter, node);
    case OP_PREFETCH: /* a GPU hides the wait with other work-items */
        return (Value){0};
    case OP_FLAT_ATOMIC:
        return spv_atomic(emitter, node);
    default:
        break;
    }
    if (op_is_scalar(node->op) || node->op == OP_SELECT)
        return spv_operation(emitter, node);
    if (node->op >= OP_RAMP && node->op <= OP_REDUCE_ALL)
        return spv_rearrange(emitter, node);
    if (node->op >= OP_GLOBAL_ID && node->op <= OP_SUBGROUP_LOCAL_ID && emitter->kernel)
        return spv_ask(emitter, node);
    return op_is_collective(node->op) ? spv_collective(emitter, node) : refuse(emitter, node);
}
