/* prefetch: an iteration asks for the cache lines that a later one will touch in a buffer. Each
 * access gives a copy of the loops around it, which steps a line at a time where it can. */
#include "transform/schedule/scheduler.h"

#include "ir/arith.h"

#include <stdlib.h>

enum {
    LARGEST_FETCH = 2000 /* nodes, after `let`s are written out */
};

typedef struct Fetcher {
    Scheduler *scheduler;
    const Node *shape;
    NodeList way; /* the `let`s and the ranges that lead to the current place */
    NodeList fetches;
    Map seen;
    const Node *unknown; /* an access whose place cannot be worked out ahead */
} Fetcher;

static const Node *without_check(void *context, const Node *node)
{
    (void)context;
    return node->op == OP_CHECKED ? node->args[0] : node;
}

static const Node *offset_of(Module *ir, const Node *shape, const Node *access)
{
    return rewrite_upward(ir, shape_offset_of(ir, shape, access->args + 1), without_check, NULL);
}

static bool is_range_using(const void *var, const Node *node)
{
    return node->op == OP_RANGE && node_uses(node, var);
}

/* How many iterations of the range in a row stay within a cache line's length. */
static int64_t iterations_in_line(Module *ir, const Node *range, const Node *fetch)
{
    const Node *prefetch = node_find_op(fetch, OP_PREFETCH);
    Poly offset = poly_of(prefetch->args[1], NULL, NULL);
    Poly slope;
    Poly rest;
    poly_split(&offset, ir_ref(ir, range->var), &slope, &rest);
    slope = poly_scale(&slope, (int64_t)range->args[2]->value);
    slope = poly_scale(&slope, kind_bytes(prefetch->args[0]->type.kind));
    int64_t bytes;
    if (!poly_is_constant(&slope, &bytes) || bytes == 0 || bytes < -LINE_BYTES ||
        bytes > LINE_BYTES || node_uses(poly_build(ir, &rest), range->var) ||
        node_find(fetch, is_range_using, range->var))
        return 1;
    return LINE_BYTES / llabs(bytes);
}

/* With a longer step the loop runs on past its end, so as not to miss the last line. */
static const Node *repeat_over(Module *ir, const Node *range, const Node *fetch)
{
    int64_t skipped = iterations_in_line(ir, range, fetch) - 1;
    const Node *more = index_scale(ir, range->args[2], skipped);
    range = ir_with_arg(ir, range, 1, index_add(ir, range->args[1], more));
    range = ir_with_arg(ir, range, 2, index_add(ir, range->args[2], more));
    return ir_loop_serial(ir, ir_for(ir, range, fetch));
}

/* NULL if it would take a load, a `var`, or anything that can fail. */
static const Node *fetch_for(const Fetcher *fetcher, const Node *access)
{
    Module *ir = fetcher->scheduler->ir;
    const Node *offset = offset_of(ir, fetcher->shape, access);
    if (type_is_vector(offset->type))
        return NULL;
    const Node *fetch = ir_prefetch(ir, fetcher->shape->var, offset);
    for (size_t i = fetcher->way.count; i-- > 0;) {
        const Node *step = fetcher->way.items[i];
        if (!node_uses(fetch, step->var))
            continue;
        step = rewrite_upward(ir, step, without_check, NULL);
        if (!node_is_pure(step) || step->var->role != ROLE_VALUE ||
            type_is_vector(step->var->type) || fetch->size > LARGEST_FETCH ||
            (step->op == OP_RANGE && range_check_step(ir, step)))
            return NULL;
        fetch = step->op == OP_RANGE ? repeat_over(ir, step, fetch)
                                     : ir_substitute(ir, fetch, step->var, step->args[0]);
    }
    return node_has(fetch, ~(unsigned)EFFECT_LOOPS) ? NULL : fetch;
}

static void collect(Fetcher *fetcher, const Node *node)
{
    Arena *arena = fetcher->scheduler->ir->arena;
    size_t depth = fetcher->way.count;
    EACH_OPERAND(operand, node) {
        collect(fetcher, *operand);
        if ((*operand)->op == OP_RANGE || (*operand)->op == OP_LET)
            VEC_PUSH(arena, &fetcher->way, *operand);
    }
    fetcher->way.count = depth;
    if (!node_is_element(node) || node->args[0]->var != fetcher->shape->var)
        return;
    const Node *offset = offset_of(fetcher->scheduler->ir, fetcher->shape, node);
    if (node_map_get(&fetcher->seen, offset))
        return;
    node_map_put(arena, &fetcher->seen, offset, node);
    const Node *fetch = fetch_for(fetcher, node);
    if (fetch)
        VEC_PUSH(arena, &fetcher->fetches, fetch);
    else
        fetcher->unknown = node;
}

/* Past the last iteration, a lone prefetch runs on into what follows, but loops could be any
 * length. */
static const Node *fetch_ahead(const Fetcher *fetcher, const Node *range, int64_t distance)
{
    Scheduler *scheduler = fetcher->scheduler;
    Module *ir = scheduler->ir;
    const Node *later =
        index_add(ir, ir_ref(ir, range->var), index_scale(ir, range->args[2], distance));
    NodeList copies = {0};
    VEC_EACH(fetch, &fetcher->fetches) {
        Map values = {0};
        map_put(ir->arena, &values, range->var, later);
        ir_emit(ir, &copies, copy_renamed(scheduler, *fetch, "ahead", &values));
    }
    const Node *code = ir_block_of(ir, &copies);
    if (!node_has(code, EFFECT_LOOPS))
        return code;
    return ir_if(ir, ir_binary(ir, OP_LT, later, range->args[1]), code, NULL);
}

static bool apply_prefetch(Scheduler *scheduler, Request *request)
{
    Module *ir = scheduler->ir;
    const Var *buffer = request->operands[0].var;
    Site site = site_of(scheduler, request->operands[1].var);
    const Node *loop = site.node;
    const char *name = loop_var(loop)->name;
    Map shapes = scheduler_shapes(scheduler);
    Map inside = {0};
    collect_declarations(ir->arena, loop, &inside);
    if (map_get(&inside, buffer))
        return refuse_step(scheduler, "each iteration of '%s' has a '%s' of its own", name,
                           buffer->name);
    Fetcher fetcher = {.scheduler = scheduler, .shape = map_get(&shapes, buffer)};
    collect(&fetcher, loop->args[1]);
    if (fetcher.unknown)
        return refuse_step_for(scheduler, fetcher.unknown,
                               "where '%s' is touched does not follow from the loops alone",
                               buffer->name);
    if (fetcher.fetches.count == 0)
        return refuse_step(scheduler, "the loop over '%s' touches no element of '%s'", name,
                           buffer->name);
    const Node *ahead = fetch_ahead(&fetcher, loop->args[0], request->operands[2].number);
    if (node_has(ahead, ~(unsigned)EFFECT_LOOPS))
        return refuse_step(scheduler, "the range of '%s' cannot be evaluated again", name);
    replace_site(scheduler, &site,
                 ir_with_arg(ir, loop, 1, ir_block(ir, NODES(ahead, loop->args[1]))));
    return true;
}

const Primitive primitive_prefetch = {"prefetch", "bln", "prefetch(Buffer, loop, distance)", 0,
                                      apply_prefetch};
