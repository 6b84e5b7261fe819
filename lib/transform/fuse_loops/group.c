/* Joins each nest to the next that uses its results, from the last nest back to the first. So when
 * a producer's turn comes, its consumers have been joined already. */
#include "transform/fuse_loops/fuse_loops.h"

#include "transform/schedule/alignment.h"
#include "transform/schedule/focus.h"

enum {
    LARGEST_SIBLINGS = 300, /* past this, fusing saves little, and takes registers */
    NEAREST_SIBLINGS = 8,   /* nests that are looked at */
    FARTHEST_START = 256,   /* iterations between the starts of two loops */
    STRIP_ROWS = 64,        /* at least */
    MOST_STRIP_ROWS = 256,  /* if overlaps ask for more, the pipeline is cut */
    STRIP_ELEMENTS = 4096,  /* where the strip's loop is innermost */
    STRIPS_PER_OVERLAP = 8, /* a strip is meant to be this many times its overlap */
    LEAST_STRIPS_PER_OVERLAP = 4
};

/* A nest and a later one of its block. */
typedef struct Pair {
    Planner *planner;
    const Node *first, *second;
    size_t stages;      /* the nests up to the first */
    bool is_in_loop;    /* there is a loop around them */
    bool is_in_strip;   /* one of those is over strips */
    bool needs_threads; /* none of those can have them */
    Site site;          /* of the second */
    Alignment alignment;
    const Var *joined;  /* the loop that now has both */
    const Var *moved;   /* the buffer whose writers all went into it, or NULL */
    const char *reason; /* why there is none; NULL if a step was refused */
} Pair;

static bool decline(Pair *pair, const char *reason)
{
    pair->reason = reason;
    return false;
}

static bool fuse(Pair *pair, const Node *first, const Node *second)
{
    pair->reason = NULL;
    pair->joined = loop_var(pair->second);
    return take_step(pair->planner->scheduler, &primitive_fuse,
                     REQUEST({.var = loop_var(first)}, {.var = loop_var(second)}));
}

static bool have_one_range(Facts *facts, const Node *first, const Node *second, const Poly *shift)
{
    for (size_t i = 0; i < 2; i++) {
        Poly gap = facts_difference(facts, first->args[0]->args[i], second->args[0]->args[i]);
        gap = poly_add(&gap, -1, shift);
        if (!poly_is(&gap, 0))
            return false;
    }
    return true;
}

/* Fuses every spatial loop, so that one nest becomes statements of the other's innermost. */
static bool fuse_whole(Pair *pair)
{
    Planner *planner = pair->planner;
    Module *ir = planner->ir;
    Facts *facts = pair->site.facts;
    const char *reason = planner->run->target->kind == TARGET_GPU
                             ? "their inner loops would no longer be one parallel range"
                             : "one nest is better tiled or interchanged as a whole";
    NodeList levels = {0};
    bool both_reduce = false;
    const Node *first = pair->first;
    const Node *second = pair->second;
    for (; first && second;
         first = spatial_loop_in(ir, first), second = spatial_loop_in(ir, second)) {
        Alignment alignment = align_loops(facts, first, second);
        if (!alignment.is_one_to_one || !have_one_range(facts, first, second, &alignment.shift) ||
            can_use_threads(planner, first) != can_use_threads(planner, second))
            return decline(pair, reason);
        VEC_PUSH(ir->arena, &levels, first);
        VEC_PUSH(ir->arena, &levels, second);
        both_reduce =
            node_has(first->args[1], EFFECT_LOOPS) && node_has(second->args[1], EFFECT_LOOPS);
    }
    if (first || second || both_reduce)
        return decline(pair, reason);
    for (size_t i = 0; i < levels.count; i += 2)
        if (!fuse(pair, levels.items[i], levels.items[i + 1]))
            return false;
    return true;
}

/* Else the fused loop could spend long in the gap between them. */
static bool start_together(const Pair *pair)
{
    Poly gap = facts_difference(pair->site.facts, pair->first->args[0]->args[0],
                                pair->second->args[0]->args[0]);
    gap = poly_add(&gap, -1, &pair->alignment.shift);
    return pair->is_in_strip || (gap.valid && gap.count == 0 && gap.constant <= FARTHEST_START &&
                                 gap.constant >= -FARTHEST_START);
}

/* Whether the loop with narrower values would lose little by having the other's fewer lanes. */
static bool can_share_lanes(Planner *planner, const Node *first, const Node *second)
{
    double ratio = (double)widest_bytes(first) / widest_bytes(second);
    if (ratio == 1)
        return true;
    double prices[] = {price_of(planner, first), price_of(planner, second)};
    double loss = ratio > 1 ? prices[1] * (ratio - 1) : prices[0] * (1 / ratio - 1);
    return 2 * loss <= prices[0] + prices[1];
}

static bool keeps_lanes(Pair *pair)
{
    Planner *planner = pair->planner;
    const Node *first = pair->first;
    const Node *second = pair->second;
    bool is_flat[] = {is_innermost(planner, first), is_innermost(planner, second)};
    if (is_flat[0] && is_flat[1])
        return pair->alignment.is_one_to_one &&
               have_one_range(pair->site.facts, first, second, &pair->alignment.shift) &&
               can_vectorize(planner, first) == can_vectorize(planner, second) &&
               can_share_lanes(planner, first, second);
    /* What is done once for a whole row may as well be scalar. */
    return (!is_flat[0] && !is_flat[1]) ||
           2 * SCALAR_PRICE * price_of(planner, is_flat[0] ? first : second) <=
               price_of(planner, is_flat[0] ? second : first);
}

static bool have_threads_alike(const Pair *pair)
{
    return !pair->needs_threads || can_use_threads(pair->planner, pair->first) ==
                                       can_use_threads(pair->planner, pair->second);
}

static bool fuse_rows(Pair *pair)
{
    Planner *planner = pair->planner;
    if (!pair->alignment.is_found || !start_together(pair))
        return decline(pair, "their iterations do not line up");
    if (!keeps_lanes(pair))
        return decline(pair, "that would keep one of them from being vectorized");
    bool turns_serial = !pair->alignment.is_one_to_one && pair->needs_threads &&
                        !runs_at_most(planner, pair->second, STRIP_ROWS) &&
                        can_use_threads(planner, pair->second);
    if (turns_serial || !have_threads_alike(pair))
        return decline(pair, "that would keep one of them from running on threads");
    return fuse(pair, pair->first, pair->second);
}

/* The one thing that the nest changes, if that is a temporary. */
static const Var *only_result(Module *ir, const Node *nest)
{
    const Var *result = other_result(ir, nest, NULL);
    return result && result->role == ROLE_LOCAL && !other_result(ir, nest, result) ? result : NULL;
}

/* Counts in the producer's iterations: how far one of the consumer's advances, and how many of
 * those that it needs the next needs too. */
static bool measure_overlap(const Pair *pair, const Var *buffer, int64_t *advance, int64_t *overlap)
{
    Module *ir = pair->planner->ir;
    const Interval *written = guess_iteration(pair->site.facts, pair->first, buffer);
    const Interval *needed = guess_iteration(pair->site.facts, pair->second, buffer);
    Poly step = facts_poly(pair->site.facts, pair->second->args[0]->args[2]);
    for (unsigned d = 0; d < buffer->rank; d++) {
        Poly unit = interval_slope(ir, &written[d], loop_var(pair->first));
        Poly slope = interval_slope(ir, &needed[d], loop_var(pair->second));
        slope = poly_mul(&slope, &step);
        Poly width = interval_width(&needed[d]);
        Poly shared = poly_add(&width, -1, &slope);
        if (poly_is(&unit, 1) && poly_is_constant(&slope, advance) && *advance > 0 &&
            poly_is_constant(&shared, overlap))
            return true;
    }
    return false;
}

/* Earlier stages are expected to widen the overlap as this one does. */
static int64_t strip_length(const Pair *pair, int64_t advance, int64_t overlap)
{
    if (is_innermost(pair->planner, pair->first))
        return STRIP_ELEMENTS;
    int64_t rows = STRIP_ROWS;
    while (rows < MOST_STRIP_ROWS &&
           (double)rows / STRIPS_PER_OVERLAP <
               (double)overlap / (double)advance * (double)(pair->stages + 1) / 2)
        rows *= 2;
    return rows;
}

/* Each strip of the consumer computes what it needs, so strips stay independent. */
static bool compute_in_strips(Pair *pair)
{
    Planner *planner = pair->planner;
    Scheduler *scheduler = planner->scheduler;
    const Var *buffer = only_result(planner->ir, pair->first);
    int64_t advance;
    int64_t overlap;
    if (!buffer || !measure_overlap(pair, buffer, &advance, &overlap) || !have_threads_alike(pair))
        return false;
    const Var *loop = loop_var(pair->second);
    bool is_flat = is_innermost(planner, pair->first);
    bool is_strip = map_get(&planner->strips, loop);
    int64_t length = is_strip || (overlap <= 0 && !is_flat && !is_innermost(planner, pair->second))
                         ? 1
                         : strip_length(pair, advance, overlap);
    if ((double)overlap * LEAST_STRIPS_PER_OVERLAP > (double)length * (double)advance)
        return decline(pair, "too much would be computed twice");
    if (length > 1 && (pair->is_in_strip || (is_flat && pair->is_in_loop) ||
                       runs_at_most(planner, pair->second, length)))
        return false;
    if (is_flat && advance < STRIP_ROWS && length == 1)
        return false;
    pair->reason = NULL;
    if (length > 1) {
        const Request *split =
            take_step(scheduler, &primitive_split, REQUEST({.var = loop}, {.number = length}));
        if (!split)
            return false;
        loop = split->results[0];
        map_put(planner->ir->arena, &planner->strips, loop, loop);
    }
    if (!take_step(scheduler, &primitive_compute_at, REQUEST({.var = buffer}, {.var = loop})))
        return false;
    map_put(planner->ir->arena, &planner->placed, buffer, buffer);
    pair->moved = buffer;
    pair->joined = loop;
    return true;
}

static void note_loops(Pair *pair, const NodeList *around)
{
    Planner *planner = pair->planner;
    VEC_EACH(outer, around) {
        if ((*outer)->op != OP_FOR)
            continue;
        pair->is_in_loop = true;
        pair->is_in_strip |= map_get(&planner->strips, loop_var(*outer)) != NULL;
        pair->needs_threads = pair->needs_threads && !pair->is_in_strip &&
                              (is_tiny(planner, *outer) || !can_use_threads(planner, *outer));
    }
}

static void look_around(Pair *pair)
{
    Planner *planner = pair->planner;
    pair->site = site_of(planner->scheduler, loop_var(pair->second));
    pair->needs_threads = planner->run->target->kind != TARGET_VM;
    NodeList beyond = focus_around(planner->scheduler);
    note_loops(pair, &beyond);
    note_loops(pair, &pair->site.around);
    pair->needs_threads |=
        pair->first->choice == LOOP_PARALLEL || pair->second->choice == LOOP_PARALLEL;
    pair->alignment = align_loops(pair->site.facts, pair->first, pair->second);
}

static bool is_parallel_loop(const void *context, const Node *node)
{
    (void)context;
    return node->op == OP_FOR && node->choice == LOOP_PARALLEL;
}

static bool join(Pair *pair)
{
    Planner *planner = pair->planner;
    const Node *first = pair->first;
    const Node *second = pair->second;
    if (first->size + second->size > LARGEST_GROUP)
        return decline(pair, "the nest would be too large");
    /* A wrong request must still be an error, and threads must not start once for each row. */
    if ((first->choice == LOOP_PARALLEL && !can_use_threads(planner, first)) ||
        second->choice > LOOP_PARALLEL || first->choice > LOOP_PARALLEL ||
        node_find(first->args[1], is_parallel_loop, NULL) ||
        node_find(second->args[1], is_parallel_loop, NULL))
        return decline(pair, "a loop has a request of its own");
    look_around(pair);
    if (planner->run->target->kind == TARGET_GPU || awaits_tiling(planner, first) ||
        awaits_tiling(planner, second))
        return fuse_whole(pair);
    pair->reason = "their iterations do not line up";
    return (!map_get(&planner->strips, loop_var(second)) && fuse_rows(pair)) ||
           compute_in_strips(pair);
}

static bool are_siblings(Planner *planner, const Node *first, const Node *second)
{
    bool is_flat = is_innermost(planner, first);
    Poly none = poly_constant(0);
    return have_one_range(planner->facts, first, second, &none) &&
           is_flat == is_innermost(planner, second) &&
           (!is_flat || first->size + second->size <= LARGEST_SIBLINGS) &&
           read_the_same(planner->ir, first, second);
}

/* The position of the nest to join with the one at `position`, or 0. */
static size_t find_partner(Planner *planner, const NodeList *nests, size_t position)
{
    const Node *first = nests->items[position];
    Changes changes = collect_changes(planner->ir->arena, first);
    size_t sibling = 0;
    size_t seen = 0;
    for (size_t i = position + 1; i < nests->count; i++) {
        const Node *second = nests->items[i];
        if (second && node_uses_any(second, &changes.changed))
            return i;
        if (second && !sibling && seen++ < NEAREST_SIBLINGS && are_siblings(planner, first, second))
            sibling = i;
    }
    return sibling;
}

static void report(const Pair *pair, bool is_joined)
{
    const Planner *planner = pair->planner;
    if (!planner->run->remarks)
        return;
    Span span = pair->first->span;
    uint32_t line = source_line(planner->ir->included, pair->second->span.line);
    const char *loops =
        arena_printf(planner->ir->arena, "the loop over '%s' with the loop over '%s' at line %u",
                     loop_var(pair->first)->name, loop_var(pair->second)->name, line);
    if (is_joined && pair->moved)
        remark(planner, span, "'%s' is computed in each iteration of the loop over '%s' at line %u",
               pair->moved->name, pair->joined->name, line);
    else if (is_joined)
        remark(planner, span, "fused %s", loops);
    else if (pair->reason)
        remark(planner, span, "did not fuse %s: %s", loops, pair->reason);
    else
        remark_refusal(planner, span, arena_printf(planner->ir->arena, "fuse %s", loops));
}

static void join_to_partner(Planner *planner, NodeList *nests, size_t position)
{
    size_t partner = find_partner(planner, nests, position);
    if (!partner)
        return;
    /* Only a perfect nest can become an epilogue, so its own parts must be joined by now. */
    const Node *second = nests->items[partner];
    if (awaits_tiling(planner, nests->items[position]) &&
        !map_get(&planner->strips, loop_var(second))) {
        group_nests(planner, second->args[1]);
        nests->items[partner] = site_of(planner->scheduler, loop_var(second)).node;
        map_put(planner->ir->arena, &planner->grouped, nests->items[partner]->args[1], second);
    }
    Pair pair = {planner, nests->items[position], nests->items[partner], .stages = position + 1};
    Checkpoint before = scheduler_checkpoint(planner->scheduler);
    bool is_joined = join(&pair);
    report(&pair, is_joined);
    if (!is_joined) {
        scheduler_restore(planner->scheduler, before);
        return;
    }
    nests->items[position] = NULL;
    nests->items[partner] = site_of(planner->scheduler, pair.joined).node;
    if (!pair.moved && pair.alignment.is_one_to_one)
        inherit_freedoms(planner, nests->items[partner], pair.first, pair.second);
    for (size_t i = 0; i < position && pair.moved; i++)
        if (nests->items[i] && node_uses(nests->items[i], pair.moved))
            nests->items[i] = NULL;
}

/* The last two stages of a rolling pipeline have a guard between them. As one loop they stream in
 * and out of memory at the same time, which only native code is fast enough to feel. */
static bool join_across_guard(Planner *planner, const Node *first, const Node *second)
{
    Pair pair = {planner, first, second, .stages = 1};
    if (!second || planner->run->target->kind != TARGET_CPU || !is_innermost(planner, first) ||
        !is_innermost(planner, second) || first->size + second->size > LARGEST_SIBLINGS ||
        first->choice != LOOP_PLAIN)
        return false;
    look_around(&pair);
    if (!pair.is_in_loop || !pair.alignment.is_linked || !keeps_lanes(&pair) ||
        !have_threads_alike(&pair) || !fuse(&pair, first, second))
        return false;
    report(&pair, true);
    return true;
}

void group_nests(Planner *planner, const Node *block)
{
    if (map_get(&planner->grouped, block) || count_nests(block) > MOST_STAGES)
        return;
    if (block->count == 2 && block->args[0]->op == OP_FOR &&
        join_across_guard(planner, block->args[0], guarded_loop_after(planner->ir, block, 0)))
        return;
    NodeList nests = {0};
    EACH_OPERAND(statement, block)
        if ((*statement)->op == OP_FOR)
            VEC_PUSH(planner->ir->arena, &nests, *statement);
    for (size_t i = nests.count; i-- > 0;)
        if (nests.items[i])
            join_to_partner(planner, &nests, i);
    EACH_OPERAND(statement, block)
        if ((*statement)->op != OP_FOR && node_has(*statement, EFFECT_LOOPS))
            VEC_PUSH(planner->ir->arena, &nests, *statement);
    VEC_EACH(nest, &nests)
        for (size_t i = 0; *nest && i < (*nest)->count; i++)
            if ((*nest)->args[i]->op == OP_BLOCK && node_has((*nest)->args[i], EFFECT_LOOPS))
                group_nests(planner, (*nest)->args[i]);
}
