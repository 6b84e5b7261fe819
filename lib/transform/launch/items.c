/* The loops over a work-group's members. */
#include "transform/launch/launch.h"

/* Code that only `id < limit` or `id == limit` enters needs no other iterations. */
static const Node *narrow(Launch *launch, const Node *range, const Node **body)
{
    Module *ir = launch->ir;
    const Node *branch = (*body)->count == 1 ? (*body)->args[0] : *body;
    if (branch->op != OP_IF || branch->args[2]->count > 0)
        return range;
    const Node *test = branch->args[0];
    if ((test->op != OP_LT && test->op != OP_EQ) || test->args[0]->op != OP_VAR ||
        test->args[0]->var != range->var)
        return range;
    const Node *limit = test->args[1];
    Map inner = collect_inner_names(launch, *body, OP_LOCAL_ID);
    if (!node_is_pure(limit) || node_uses_any(limit, &inner))
        return range;
    *body = branch->args[1];
    if (test->op == OP_LT)
        return ir_with_arg(ir, range, 1, ir_binary(ir, OP_MIN, limit, range->args[1]));
    const Node *last = ir_binary(ir, OP_MIN, limit, index_offset(ir, range->args[1], -1));
    return ir_range(ir, range->var, ir_binary(ir, OP_MAX, limit, range->args[0]),
                    index_offset(ir, last, 1), NULL);
}

const Node *loop_over_items(Launch *launch, const Node *body)
{
    Module *ir = launch->ir;
    Span span = ir->span;
    NodeList buffers = {0};
    body = lift_buffers(launch, choose_spaces(ir, body), OP_LOCAL_ID, &buffers);
    ir->span = span;
    bool is_lanes = buffers.count == 0;
    for (unsigned d = launch->place.rank; d-- > 0;) {
        const Node *id = place_row(&launch->place, OP_LOCAL_ID)[d];
        if (id->op != OP_VAR)
            continue;
        const Node *size = place_row(&launch->place, OP_LOCAL_SIZE)[d];
        const Node *range =
            narrow(launch, ir_range(ir, id->var, ir_index(ir, 0), size, NULL), &body);
        body = ir_for(ir, range, body);
        body = is_lanes ? ir_loop_with(ir, body, "independent", ir_bool(ir, true)) : body;
        is_lanes = false;
    }
    return ir_block(ir, NODES(ir_block_of(ir, &buffers), ir_clone(ir, body, &(Map){0})));
}
