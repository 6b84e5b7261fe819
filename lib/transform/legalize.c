/* A step of lowering: calls pass their sizes after checking shapes, views and steps are
 * checked, and loops lose the requests that no pass took up. */
#include "transform/pass.h"

#include "ir/arith.h"
#include "transform/bind_call.h"

typedef struct Legalizer {
    Module *ir;
    Map shapes;
    TargetKind target;
} Legalizer;

static const Node *pass_sizes(Legalizer *legalizer, const Node *call, NodeList *out)
{
    Module *ir = legalizer->ir;
    Map values = {0};
    bind_call(ir, &legalizer->shapes, call, out, &values);
    NodeList args = {0};
    VEC_EACH(param, &call->callee->params)
        VEC_PUSH(ir->arena, &args, map_get(&values, (*param)->var));
    VEC_EACH(size, &call->callee->sizes)
        VEC_PUSH(ir->arena, &args, map_get(&values, *size));
    return ir_with_args(ir, call, args.count, args.items);
}

static bool is_whole(Module *ir, const Node *view, const Node *shape)
{
    unsigned rank = shape->var->rank;
    bool is_same = view->count == 1 + 2 * rank;
    for (unsigned d = 0; is_same && d < rank; d++)
        is_same = node_equal(view->args[1 + d], shape->args[d]) &&
                  node_equal(view->args[1 + rank + d], ir_stride(ir, shape, d));
    return is_same;
}

static void check_view(Legalizer *legalizer, const Node *view, NodeList *out)
{
    Module *ir = legalizer->ir;
    const Var *buffer = view->args[0]->var;
    const Node *shape = map_get(&legalizer->shapes, buffer);
    if (is_whole(ir, view, shape))
        return;
    const Var *seen = ir_buffer(ir, buffer->name, buffer->type.kind, ROLE_IN, view->count / 2);
    Offsets inner = shape_offsets(ir, ir_param(ir, seen, view->count - 1, view->args + 1));
    Offsets outer = shape_offsets(ir, shape);
    const Node *starts_inside = ir_binary(ir, OP_GE, inner.first, outer.first);
    const Node *inner_end = index_add(ir, inner.first, inner.count);
    const Node *ends_inside =
        ir_binary(ir, OP_LE, inner_end, index_add(ir, outer.first, outer.count));
    const Node *is_empty = ir_binary(ir, OP_EQ, inner.count, ir_index(ir, 0));
    ir_emit(ir, out,
            ir_assert(ir, logic_or(ir, is_empty, logic_and(ir, starts_inside, ends_inside)),
                      arena_printf(ir->arena, "a view reaches outside '%s'", buffer->name), 0,
                      NULL));
}

static const Node *legalize_node(void *context, const Node *node)
{
    Legalizer *legalizer = context;
    Module *ir = legalizer->ir;
    /* A check repeats operands, and these are not sequenced until after `predicate`. */
    if (node->op == OP_IF && type_is_vector(node->args[0]->type))
        return node;
    node = rewrite_operands(ir, node, legalize_node, legalizer);
    NodeList out = {0};
    if (node_prefetches(node) && legalizer->target != TARGET_CPU)
        return ir_nothing(ir);
    if (node->op == OP_IS_ALIGNED && legalizer->target != TARGET_GPU) {
        const Node *low =
            ir_binary(ir, OP_BIT_AND, node->args[1], index_offset(ir, node->args[2], -1));
        return ir_binary(ir, OP_EQ, low, ir_index(ir, 0));
    }
    if (node->op == OP_FOR) {
        ir_emit(ir, &out, range_check_step(ir, node->args[0]));
        node = node->choice == LOOP_PLAIN ? node : ir_loop_as(ir, node, LOOP_PLAIN);
    } else if ((node->op == OP_LET || node->op == OP_EVALUATE) && node_calls(node->args[0])) {
        node = ir_with_arg(ir, node, 0, pass_sizes(legalizer, node->args[0], &out));
    } else if ((node->op == OP_LET || node->op == OP_EVALUATE) &&
               node->args[0]->op == OP_CALL_PACKED) {
        EACH_OPERAND(argument, node->args[0])
            if ((*argument)->op == OP_VIEW)
                check_view(legalizer, *argument, &out);
    }
    if (out.count == 0)
        return node;
    ir_emit(ir, &out, node);
    return ir_block_of(ir, &out);
}

static const Node *run_legalize(const PassRun *run, const Function *function)
{
    Legalizer legalizer = {run->ir, collect_shapes(run->ir->arena, function), run->target->kind};
    return legalize_node(&legalizer, pass_sequence.run(run, function));
}

const Pass pass_legalize = {
    .name = "legalize",
    .summary = "sequence, then check calls and steps, and make every loop plain",
    .run = run_legalize,
};
