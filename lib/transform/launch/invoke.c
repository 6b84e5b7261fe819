/* An invoke_simd's lanes travel through shared buffers, to and from the first member of the
 * sub-group, which makes the call. As in subgroups.c, not every sub-group need reach the
 * barriers. */
#include "transform/launch/launch.h"

typedef struct Invoker {
    Module *ir;
    const Node *items; /* in a work-group */
    NodeList buffers;
} Invoker;

/* The element of a sub-group's first member, and with `lanes` those of the others. */
static const Node *first_places(Module *ir, unsigned lanes)
{
    const Node *first =
        index_mul(ir, ir_ask_subgroup(ir, OP_SUBGROUP_ID), ir_ask_subgroup(ir, OP_SUBGROUP_SIZE));
    return lanes > 1 ? ir_ramp(ir, first, ir_index(ir, 1), lanes) : first;
}

/* Emits each member's stores, and gives the call that reads them. */
static const Node *gather_call(Invoker *invoker, const Node *invoke, const Node *own, NodeList *out)
{
    Module *ir = invoker->ir;
    const Function *callee = invoke->callee;
    NodeList args = {0};
    for (size_t i = 0; i < invoke->count; i++) {
        const Node *argument = invoke->args[i];
        unsigned lanes = i < callee->params.count ? callee->params.items[i]->var->type.lanes : 1;
        if (lanes > 1) {
            const Var *offers =
                declare_shared(ir, &invoker->buffers, "Lanes", argument->type.kind, invoker->items);
            ir_emit(ir, out, ir_store(ir, offers, &own, argument));
            argument = ir_load(ir, offers, (const Node *[]){first_places(ir, lanes)});
        } else {
            argument = ir_bind(ir, out, "uniform", argument);
        }
        VEC_PUSH(ir->arena, &args, argument);
    }
    Node head = {.op = OP_CALL, .type = callee->result, .callee = callee};
    return ir_node(ir, &head, args.count, args.items);
}

static const Node *expand_invoke(void *context, const Node *statement)
{
    Invoker *invoker = context;
    Module *ir = invoker->ir;
    if ((statement->op != OP_LET && statement->op != OP_EVALUATE) ||
        statement->args[0]->op != OP_INVOKE)
        return statement;
    ir->span = statement->args[0]->span;
    const Node *barrier = ir_barrier(ir);
    const Node *lane = ir_ask_subgroup(ir, OP_SUBGROUP_LOCAL_ID);
    const Node *own = index_add(ir, first_places(ir, 1), lane);
    NodeList out = {0};
    const Node *call = gather_call(invoker, statement->args[0], own, &out);
    const Node *work = ir_evaluate(ir, call);
    const Node *receive = NULL;
    if (statement->op == OP_LET) {
        const Var *results =
            declare_shared(ir, &invoker->buffers, "Results", call->type.kind, invoker->items);
        const Node *places = first_places(ir, call->type.lanes);
        work = ir_store(ir, results, &places, call);
        receive = ir_let(ir, statement->var,
                         ir_load(ir, results, type_is_vector(call->type) ? &own : &places));
    }
    const Node *leads = ir_binary(ir, OP_EQ, lane, ir_index(ir, 0));
    return ir_block(
        ir, NODES(ir_block_of(ir, &out), barrier, ir_if(ir, leads, work, NULL), barrier, receive));
}

const Node *expand_invokes(Module *ir, const Node *body)
{
    Invoker invoker = {.ir = ir};
    const Node *sizes[MAX_GRID_RANK];
    for (unsigned d = 0; d < MAX_GRID_RANK; d++)
        sizes[d] = ir_ask(ir, OP_LOCAL_SIZE, d);
    invoker.items = ir_bind(ir, &invoker.buffers, "items", index_product(ir, MAX_GRID_RANK, sizes));
    body = rewrite_upward(ir, body, expand_invoke, &invoker);
    return ir_block(ir, NODES(ir_block_of(ir, &invoker.buffers), body));
}
