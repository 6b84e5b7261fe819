/* Puts innermost the loop that walks along rows, and where the accesses disagree on which that is,
 * as in a transpose, works in blocks. */
#include "transform/optimize/optimizer.h"

#include "analysis/trips.h"

enum {
    LOOPS_TRIED = 4,
    SHORTEST_ROW = 8,
    SHORT_WINDOW = 15,
    STRIP = 1024, /* iterations, whose running values then stay in L1 */
    BLOCK_ACROSS = 256,
    BLOCK_ALONG = 64,
    MOST_LANES = 16
};

typedef struct Paces {
    unsigned gained; /* accesses that the inner loop strides through and the other walks along */
    unsigned lost;   /* the reverse */
    unsigned bytes;  /* of the widest of those */
} Paces;

static Paces compare_paces(const Nest *nest, const Var *other)
{
    Paces paces = {0};
    VEC_EACH(access, &nest->accesses) {
        Pace inner = pace_of(nest, *access, loop_var(nest->site.node));
        Pace outer = pace_of(nest, *access, other);
        bool gains = inner == PACE_STRIDED && outer <= PACE_CONTIGUOUS;
        bool loses = inner <= PACE_CONTIGUOUS && outer > PACE_CONTIGUOUS;
        paces.gained += gains && outer == PACE_CONTIGUOUS;
        paces.lost += loses;
        unsigned bytes = kind_bytes((*access)->args[0]->type.kind);
        paces.bytes = (gains || loses) && bytes > paces.bytes ? bytes : paces.bytes;
    }
    return paces;
}

static bool is_short(const Nest *nest, const Node *loop)
{
    int64_t most = most_trips(nest->site.facts, loop->args[0]);
    return most && most < SHORTEST_ROW;
}

static const Var *interchange(const Nest *nest, size_t position)
{
    Scheduler *scheduler = nest->scheduler;
    const NodeList *loops = &nest->loops;
    const Var *row = loop_var(loops->items[position]);
    LoopList order = {0};
    bool is_perfect = true;
    for (size_t i = position + 1; i < loops->count; i++) {
        is_perfect &= holds_only(loops->items[i - 1], loops->items[i]);
        add_loop(scheduler, &order, loop_var(loops->items[i]));
    }
    add_loop(scheduler, &order, row);
    if (!is_perfect && !step_split(scheduler, row, STRIP))
        return NULL;
    return step_on_loops(scheduler, &primitive_reorder, &order) ? row : NULL;
}

static bool stores_along(const Nest *nest, const Var *loop)
{
    VEC_EACH(access, &nest->accesses)
        if ((*access)->op == OP_STORE && pace_of(nest, *access, loop) == PACE_CONTIGUOUS)
            return true;
    return false;
}

/* Lanes go along the stores' rows, a cache line at a time. Unrolling the other loop lets the loads
 * be pieces of rows too, and the next tile goes on along those. */
static bool turn_in_registers(Scheduler *scheduler, const Var *across, const Var *along,
                              unsigned bytes)
{
    int64_t lanes = LINE_BYTES / bytes < MOST_LANES ? LINE_BYTES / bytes : MOST_LANES;
    const Request *tiles = take_step(scheduler, &primitive_tile,
                                     REQUEST({.var = across}, {.var = along},
                                             {.number = PIECE_BYTES / bytes}, {.number = lanes}));
    return tiles &&
           take_step(scheduler, &primitive_reorder,
                     REQUEST({.var = tiles->results[1]}, {.var = tiles->results[0]})) &&
           take_step(scheduler, &primitive_specialize, REQUEST({.var = across}, {.var = along})) &&
           take_step(scheduler, &primitive_unroll, REQUEST({.var = across})) &&
           take_step(scheduler, &primitive_vectorize, REQUEST({.var = along}, {.number = lanes}));
}

static bool only_writes_results(const Nest *nest)
{
    VEC_EACH(access, &nest->accesses)
        if ((*access)->op == OP_LOAD && var_is_writable((*access)->args[0]->var))
            return false;
    return true;
}

static const Var *work_in_blocks(const Nest *nest, size_t position, unsigned bytes)
{
    Scheduler *scheduler = nest->scheduler;
    const NodeList *loops = &nest->loops;
    const Var *pair[] = {loop_var(loops->items[position]), loop_var(nest->site.node)};
    bool stays = stores_along(nest, pair[1]) || !stores_along(nest, pair[0]);
    const Var *across = pair[!stays];
    const Var *along = pair[stays];
    LoopList order = {0};
    for (size_t i = position + 1; i < loops->count; i++) {
        if (!holds_only(loops->items[i - 1], loops->items[i]))
            return NULL;
        if (i + 1 < loops->count)
            add_loop(scheduler, &order, loop_var(loops->items[i]));
    }
    add_loop(scheduler, &order, across);
    add_loop(scheduler, &order, along);
    if ((order.count > 2 || !stays) && !step_on_loops(scheduler, &primitive_reorder, &order))
        return NULL;
    const Request *blocks = take_step(scheduler, &primitive_tile,
                                      REQUEST({.var = across}, {.var = along},
                                              {.number = BLOCK_ACROSS}, {.number = BLOCK_ALONG}));
    if (!blocks)
        return NULL;
    if (scheduler->run->target->kind == TARGET_CPU &&
        turn_in_registers(scheduler, across, along, bytes) && only_writes_results(nest))
        take_step(scheduler, &primitive_stream, REQUEST({.var = blocks->results[1]}));
    return blocks->results[0];
}

/* The position of the outermost loop that may become the innermost. */
static size_t first_tried(const Nest *nest)
{
    const NodeList *loops = &nest->loops;
    size_t first = loops->count - 1;
    while (first > 0 && first + LOOPS_TRIED > loops->count && !has_plan(loops->items[first - 1]))
        first--;
    return first;
}

/* Whether the innermost loop reduces over a window that this one slides, as in X[x + s] * W[s]. */
static bool slides_window(const Nest *nest, const Node *outer)
{
    const Node *inner = nest->site.node;
    if (is_short(nest, outer) || node_has(outer, EFFECTS_CALL))
        return false;
    bool slides = false;
    VEC_EACH(access, &nest->accesses) {
        Pace own = pace_of(nest, *access, loop_var(inner));
        Pace other = pace_of(nest, *access, loop_var(outer));
        if (other > PACE_CONTIGUOUS || ((*access)->op == OP_STORE && own != PACE_STILL))
            return false;
        slides |= own == PACE_CONTIGUOUS && other == PACE_CONTIGUOUS;
    }
    const Node *result = node_find_op(outer, OP_STORE);
    return slides && result && pace_of(nest, result, loop_var(outer)) == PACE_CONTIGUOUS;
}

/* A short window cannot fill vectors, but the loop that slides it can. Where the length is not
 * known, the nest gets a copy for short ones, and stays as it is for the others. */
static const Var *slide_innermost(const Nest *nest)
{
    const NodeList *loops = &nest->loops;
    const Node *range = nest->site.node->args[0];
    size_t at = loops->count - 1;
    do {
        if (at == first_tried(nest))
            return NULL;
        at--;
    } while (!slides_window(nest, loops->items[at]));
    int64_t most = most_trips(nest->site.facts, range);
    if (most)
        return most <= SHORT_WINDOW ? interchange(nest, at) : NULL;
    const Var *row = loop_var(loops->items[at]);
    const Node *copy =
        step_exempt(nest, REQUEST({.var = row}, {.var = range->var}, {.number = SHORT_WINDOW}));
    if (!copy)
        return NULL;
    const Site *way = &nest->site;
    size_t depth = 0;
    while (way->around.items[depth] != loops->items[at])
        depth++;
    for (size_t i = depth; i < way->around.count; i++)
        copy = copy->args[way->positions.items[i]];
    Nest small = nest_at(nest->scheduler, loop_var(copy));
    return interchange(&small, at) ? row : NULL;
}

const Var *improve_locality(const Nest *nest)
{
    const NodeList *loops = &nest->loops;
    if (is_short(nest, nest->site.node) || has_plan(nest->site.node))
        return NULL;
    size_t best = SIZE_MAX;
    Paces chosen = {0};
    for (size_t i = loops->count - 1; i-- > first_tried(nest);) {
        const Node *loop = loops->items[i];
        Paces paces = compare_paces(nest, loop_var(loop));
        if (paces.gained > 0 && !is_short(nest, loop) &&
            (best == SIZE_MAX || paces.lost < chosen.lost)) {
            best = i;
            chosen = paces;
        }
    }
    if (best == SIZE_MAX)
        return slide_innermost(nest);
    Operand row = {.var = loop_var(loops->items[best])};
    const Node *copy = step_exempt(nest, REQUEST(row, row, {.number = SHORTEST_ROW - 1}));
    /* Its few iterations share cache lines, so this mark keeps them from threads too. */
    if (copy && copy->choice == LOOP_PLAIN)
        take_step(nest->scheduler, &primitive_vectorize,
                  REQUEST({.var = loop_var(copy)}, {.number = 1}));
    return chosen.lost ? work_in_blocks(nest, best, chosen.bytes) : interchange(nest, best);
}
