/* Sub-groups exchange values through shared buffers. The barriers that this adds may stand where
 * only some sub-groups go, which split.c allows for. */
#include "transform/launch/launch.h"

typedef struct Exchanger {
    Launch *launch;
    const Node *size, *count; /* of sub-groups */
    const Node *id, *lane;
    NodeList buffers;
} Exchanger;

/* The members of this sub-group, of which the last may have fewer. */
static const Node *count_members(const Exchanger *exchanger, const Node *first)
{
    const Launch *launch = exchanger->launch;
    if (node_is(index_mod(launch->ir, launch->items, exchanger->size), 0))
        return exchanger->size;
    return ir_binary(launch->ir, OP_MIN, exchanger->size,
                     index_sub(launch->ir, launch->items, first));
}

/* Emits the exchange, and gives its result. */
static const Node *exchange(Exchanger *exchanger, const Node *node, NodeList *out)
{
    const Launch *launch = exchanger->launch;
    Module *ir = launch->ir;
    const Node *barrier = ir_barrier(ir);
    const Node *first = index_mul(ir, exchanger->id, exchanger->size);
    const Node *members = count_members(exchanger, first);
    const Var *offers =
        declare_shared(ir, &exchanger->buffers, "Offers", node->type.kind, launch->items);
    ir_emit(ir, out, ir_store(ir, offers, &launch->item, node->args[0]));
    if (node->op == OP_SUBGROUP_SHUFFLE) {
        const Node *lane = ir_bind(ir, out, "lane", node->args[1]);
        const Node *source = index_add(ir, first, ir_binary(ir, OP_FLOORMOD, lane, members));
        ir_emit(ir, out, barrier);
        return ir_load(ir, offers, &source);
    }
    const Var *totals =
        declare_shared(ir, &exchanger->buffers, "Totals", node->type.kind, exchanger->count);
    const Var *member = ir_var(ir, "member", TYPE_INDEX, ROLE_VALUE);
    const Node *source = index_add(ir, first, ir_ref(ir, member));
    Node head = {.op = OP_REDUCE, .choice = op_combiner_of(node->op), .type = node->type};
    const Node *total = ir_node(
        ir, &head,
        NODES(ir_range(ir, member, ir_index(ir, 0), members, NULL), ir_load(ir, offers, &source)));
    const Node *leads = ir_binary(ir, OP_EQ, exchanger->lane, ir_index(ir, 0));
    ir_emit(ir, out, barrier);
    ir_emit(ir, out, ir_if(ir, leads, ir_store(ir, totals, &exchanger->id, total), NULL));
    ir_emit(ir, out, barrier);
    return ir_load(ir, totals, &exchanger->id);
}

static const Node *expand_node(void *context, const Node *node)
{
    Exchanger *exchanger = context;
    Module *ir = exchanger->launch->ir;
    switch (node->op) {
    case OP_SUBGROUP_SIZE:
        return exchanger->size;
    case OP_NUM_SUBGROUPS:
        return exchanger->count;
    case OP_SUBGROUP_ID:
        return exchanger->id;
    case OP_SUBGROUP_LOCAL_ID:
        return exchanger->lane;
    default:
        break;
    }
    if ((node->op != OP_LET && node->op != OP_EVALUATE) || !op_is_collective(node->args[0]->op))
        return node;
    NodeList out = {0};
    const Node *result = exchange(exchanger, node->args[0], &out);
    ir_emit(ir, &out, node->op == OP_LET ? ir_with_arg(ir, node, 0, result) : NULL);
    return ir_block_of(ir, &out);
}

const Node *expand_subgroups(Launch *launch, const Node *body, unsigned subgroup_size)
{
    Module *ir = launch->ir;
    const Node *size = ir_index(ir, subgroup_size);
    Exchanger exchanger = {.launch = launch, .size = size};
    exchanger.count = index_offset(ir, index_div(ir, index_offset(ir, launch->items, -1), size), 1);
    exchanger.id = index_div(ir, launch->item, size);
    exchanger.lane = index_mod(ir, launch->item, size);
    body = rewrite_upward(ir, body, expand_node, &exchanger);
    return ir_block(ir, NODES(ir_block_of(ir, &exchanger.buffers), body));
}
