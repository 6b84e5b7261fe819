/* A heavy loop leaves memory idle, so it fetches the next row of each argument that it reads.
 * That pays most where a light loop is the first to read a row, as in a softmax. */
#include "transform/vectorize/vectorize.h"

#include "analysis/access.h"
#include "analysis/trips.h"
#include "ir/arith.h"

enum {
    FARTHEST_BYTES = 32 << 10 /* ahead, so that the lines are still there when they are used */
};

typedef struct Fetcher {
    const Node *loop;
    const Node *param;
    Changes changes;
} Fetcher;

static bool reads_along_row(const void *context, const Node *node)
{
    const Fetcher *fetcher = context;
    if (node->op != OP_LOAD || node->args[0]->var != fetcher->param->var)
        return false;
    for (size_t i = 1; i + 1 < node->count; i++)
        if (!node_is_pure(node->args[i]) || !is_invariant(&fetcher->changes, node->args[i]))
            return false;
    return node_last(node)->op == OP_VAR && node_last(node)->var == fetcher->loop->args[0]->var;
}

const Node *fetch_next_rows(Facts *facts, const Function *function, const Node *loop)
{
    Module *ir = facts->ir;
    bool is_tile = most_trips(facts, loop->args[0]) || node_has(loop->args[1], EFFECT_LOOPS);
    if (is_tile || node_find_op(loop, OP_PREFETCH))
        return loop;
    Fetcher fetcher = {loop, NULL, collect_changes(ir->arena, loop)};
    NodeList body = {0};
    VEC_EACH(param, &function->params) {
        const Var *buffer = (*param)->var;
        fetcher.param = *param;
        const Node *load = buffer->rank > 1 ? node_find(loop, reads_along_row, &fetcher) : NULL;
        if (!load || !node_is_pure(*param))
            continue;
        const Node *farthest = ir_index(ir, FARTHEST_BYTES / kind_bytes(buffer->type.kind));
        const Node *row = ir_stride(ir, *param, buffer->rank - 2);
        const Node *ahead = ir_binary(ir, OP_MIN, row, farthest);
        const Node *offset = index_add(ir, shape_offset_of(ir, *param, load->args + 1), ahead);
        ir_emit(ir, &body, ir_prefetch(ir, buffer, offset));
    }
    ir_emit(ir, &body, loop->args[1]);
    return ir_with_arg(ir, loop, 1, ir_block_of(ir, &body));
}

const Node *without_repeated_fetches(Module *ir, const Node *body, unsigned first_lane)
{
    NodeList kept = {0};
    EACH_OPERAND(statement, body) {
        const Node *fetch = (*statement)->op == OP_EVALUATE ? (*statement)->args[0] : *statement;
        if (fetch->op != OP_PREFETCH ||
            first_lane * kind_bytes(fetch->args[0]->type.kind) % LINE_BYTES == 0)
            ir_emit(ir, &kept, *statement);
    }
    return ir_block_of(ir, &kept);
}
