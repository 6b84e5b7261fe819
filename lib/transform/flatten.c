/* Turns subscripts into offsets. Ramps stay ramps, so that back ends see what is contiguous. */
#include "transform/pass.h"

#include "ir/arith.h"

typedef struct Flattener {
    Module *ir;
    Map shapes;
} Flattener;

static const Node *offset_of(Flattener *flattener, const Node *access, unsigned lanes)
{
    Module *ir = flattener->ir;
    const Node *shape = map_get(&flattener->shapes, access->args[0]->var);
    const Node *base = ir_index(ir, 0);
    const Node *step = base;
    const Node *scattered = base;
    for (unsigned d = 0; d < shape->var->rank; d++) {
        const Node *subscript = access->args[d + 1];
        const Node *stride = ir_stride(ir, shape, d);
        /* Calls must stay in order, so they all join one sum. */
        bool is_irregular = type_is_vector(subscript->type) && subscript->op != OP_RAMP;
        if (is_irregular || (lanes > 1 && node_has(access, EFFECT_OPAQUE))) {
            scattered = index_add(ir, scattered, index_mul(ir, subscript, stride));
        } else if (subscript->op == OP_RAMP) {
            base = index_add(ir, base, index_mul(ir, subscript->args[0], stride));
            step = index_add(ir, step, index_mul(ir, subscript->args[1], stride));
        } else {
            base = index_add(ir, base, index_mul(ir, subscript, stride));
        }
    }
    const Node *regular = node_is(step, 0) ? base : ir_ramp(ir, base, step, lanes);
    return ir_broadcast(ir, index_add(ir, regular, scattered), lanes);
}

static const Node *view_of(void *context, const Node *argument)
{
    Flattener *flattener = context;
    if (argument->op != OP_BUFFER)
        return argument;
    const Node *shape = map_get(&flattener->shapes, argument->var);
    const Node *args[2 * MAX_RANK + 1] = {argument};
    unsigned rank = argument->var->rank;
    for (unsigned d = 0; d < rank; d++) {
        args[1 + d] = shape->args[d];
        args[1 + rank + d] = ir_stride(flattener->ir, shape, d);
    }
    return ir_make(flattener->ir, OP_VIEW, TYPE_VOID, 1 + 2 * (size_t)rank, args);
}

static const Node *flatten_node(void *context, const Node *node)
{
    Flattener *flattener = context;
    Module *ir = flattener->ir;
    switch (node->op) {
    case OP_LOAD:
    case OP_ADDRESS:
        return ir_make(ir, node->op == OP_LOAD ? OP_FLAT_LOAD : OP_FLAT_ADDRESS, node->type,
                       NODES(node->args[0], offset_of(flattener, node, node->type.lanes)));
    case OP_STORE: {
        const Node *offset = offset_of(flattener, node, node_last(node)->type.lanes);
        return ir_flat_store(ir, node->args[0], offset, node_last(node));
    }
    case OP_ATOMIC: {
        const Node *const *values = node->args + 1 + node->args[0]->var->rank;
        const Node *args[] = {node->args[0], offset_of(flattener, node, 1), values[0],
                              node_last(node)};
        Node head = {.op = OP_FLAT_ATOMIC, .choice = node->choice, .type = node->type};
        return ir_node(ir, &head, 3U + (node->choice == ATOMIC_CAS), args);
    }
    case OP_CALL_PACKED:
        return rewrite_operands(ir, node, view_of, flattener);
    default:
        return node;
    }
}

static const Node *run_flatten(const PassRun *run, const Function *function)
{
    Flattener flattener = {run->ir, collect_shapes(run->ir->arena, function)};
    return rewrite_upward(run->ir, function->body, flatten_node, &flattener);
}

const Pass pass_flatten = {
    .name = "flatten",
    .summary = "turn subscripts into offsets",
    .run = run_flatten,
};
