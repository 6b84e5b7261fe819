/* Proves that no work-item needs another's result, or only within a work-group, across a barrier.
 * Where that holds only if some sizes are equal, it assumes so, and the host tests it. */
#include "transform/fuse/fuse.h"

#include "analysis/prove.h"
#include "ir/arith.h"

#include <string.h>

enum {
    MAX_ASSUMPTIONS = 6
};

bool assume_zero(Fusion *fusion, const Poly *difference)
{
    Facts *facts = fusion->facts;
    Module *ir = facts->ir;
    if (!difference->valid || difference->count == 0 || prove_nonzero(facts, difference) ||
        poly_has(difference, EFFECTS_VARY | EFFECTS_GUARDED))
        return false;
    const Node *is_zero = ir_binary(ir, OP_EQ, poly_build(ir, difference), ir_index(ir, 0));
    if (!facts_recall(facts, is_zero, true))
        fusion->test = logic_and(ir, fusion->test, is_zero);
    facts_assume(facts, is_zero, true);
    facts_equate(facts, difference);
    return true;
}

/* One work-item reaches one element in both accesses if `difference` is 0 whatever its ids are.
 * Assumes one more of the coefficients that this needs to be 0. */
static bool assume_aligned(Fusion *fusion, const Nest *nest, const Map *inner, Poly difference)
{
    Module *ir = fusion->facts->ir;
    Poly coefficients[2 * MAX_GRID_RANK + 1];
    for (size_t level = 0; level < nest->depth; level++) {
        Poly whole = difference;
        poly_split(&whole, ir_ref(ir, nest->ranges[level]->var), &coefficients[level], &difference);
    }
    coefficients[nest->depth] = difference;
    const Poly *unknown = NULL;
    for (const Poly *poly = coefficients; poly <= coefficients + nest->depth; poly++) {
        if (!poly->valid || poly_uses_any(poly, inner) || (poly->count == 0 && poly->constant != 0))
            return false;
        unknown = unknown || poly->count == 0 ? unknown : poly;
    }
    return unknown && assume_zero(fusion, unknown);
}

static Poly subscript_poly(Facts *facts, const Access *access, unsigned dimension)
{
    FactsMark mark = facts_mark(facts);
    facts_follow(facts, access->path);
    Poly poly = facts_poly(facts, access->subscripts[dimension]);
    facts_forget(facts, mark);
    return poly;
}

/* Looks for an assumption that would line up the accesses to one buffer. */
static bool assume_more(Fusion *fusion, const Nest *nest, const Node *pair, const Var *buffer)
{
    Arena *arena = fusion->facts->ir->arena;
    Map inner = {0};
    collect_declarations(arena, pair, &inner);
    for (size_t level = 0; level < nest->depth; level++)
        collect_declarations(arena, nest->ranges[level], &inner);
    AccessList accesses = collect_accesses(arena, pair);
    const Access *first = NULL;
    VEC_EACH(access, &accesses) {
        if (access->buffer != buffer || !access->subscripts)
            continue;
        first = first ? first : access;
        for (unsigned d = 0; d < buffer->rank && access->part != first->part; d++) {
            Poly earlier = subscript_poly(fusion->facts, first, d);
            Poly later = subscript_poly(fusion->facts, access, d);
            if (assume_aligned(fusion, nest, &inner, poly_add(&later, -1, &earlier)))
                return true;
        }
    }
    return false;
}

static bool has_barrier_between(const Fusion *fusion, size_t earlier, size_t later)
{
    for (size_t i = earlier + 1; i <= later; i++)
        if (fusion->barrier_before[i])
            return true;
    return false;
}

typedef struct Verdict {
    Obstacle obstacle;
    bool may_retry; /* more is assumed now */
    const Node *test;
} Verdict;

static void check_pair(Fusion *fusion, const Nest *nest, size_t earlier, size_t later,
                       Verdict *verdict)
{
    Module *ir = fusion->facts->ir;
    const Node *pair = ir_block(ir, NODES(piece_as_part(fusion, earlier, nest->bodies[earlier]),
                                          piece_as_part(fusion, later, nest->bodies[later])));
    Dependence across = find_crossing(fusion, nest, pair, 0, nest->group_depth, NULL);
    if (across.conflict.earlier) {
        verdict->obstacle =
            (Obstacle){.reason = "a work-item may need the result of another work-group",
                       .conflict = across.conflict};
        verdict->may_retry = assume_more(fusion, nest, pair, across.conflict.var);
        return;
    }
    if (across.guard)
        verdict->test = logic_and(ir, verdict->test, across.guard);
    if (has_barrier_between(fusion, earlier, later))
        return;
    Dependence within = find_crossing(fusion, nest, pair, nest->group_depth, nest->depth, NULL);
    fusion->barrier_before[later] = !is_ruled_out(within);
}

static Verdict check_all(Fusion *fusion, Layout layout)
{
    Verdict verdict = {choose_range(fusion, layout), false, ir_bool(fusion->facts->ir, true)};
    if (verdict.obstacle.reason)
        return verdict;
    Nest nest = nest_of(fusion);
    /* A chain grows by one launch at a time, and mostly keeps its range. */
    Proved *proved = &fusion->proved;
    bool still_holds =
        proved->count > 0 && node_equal(proved->grid, fusion->grid) &&
        memcmp(proved->mappings, fusion->mappings, proved->count * sizeof(Mapping)) == 0;
    memcpy(fusion->barrier_before, proved->barrier_before, sizeof proved->barrier_before);
    for (size_t later = still_holds ? proved->count : 0; later < fusion->count; later++) {
        fusion->barrier_before[later] = false;
        for (size_t earlier = later; earlier-- > 0 && !verdict.obstacle.reason;)
            check_pair(fusion, &nest, earlier, later, &verdict);
    }
    if (!verdict.obstacle.reason && node_is(verdict.test, true) && node_is(fusion->test, true)) {
        proved->count = fusion->count;
        proved->grid = fusion->grid;
        memcpy(proved->mappings, fusion->mappings, sizeof proved->mappings);
        memcpy(proved->barrier_before, fusion->barrier_before, sizeof proved->barrier_before);
    }
    return verdict;
}

static Obstacle try_layout(Fusion *fusion, Layout layout)
{
    Module *ir = fusion->facts->ir;
    fusion->test = ir_bool(ir, true);
    Verdict verdict = check_all(fusion, layout);
    Obstacle first = verdict.obstacle;
    for (int i = 0; i < MAX_ASSUMPTIONS && verdict.may_retry; i++)
        verdict = check_all(fusion, layout);
    fusion->test = logic_and(ir, fusion->test, verdict.test);
    if (!verdict.obstacle.reason)
        fusion->test = logic_and(ir, fusion->test, fusion->is_compact);
    VEC_EACH(let, &fusion->extents)
        if (!verdict.obstacle.reason && node_uses(fusion->test, (*let)->var))
            return (Obstacle){.reason = "the fused range is too intricate to test"};
    return verdict.obstacle.reason ? first : verdict.obstacle;
}

/* Whether the layout may differ from the first, which aligns distances and keeps work-groups. */
static bool is_worth_trying(const Fusion *fusion, Layout layout)
{
    bool has_loose_groups = false;
    bool offsets_differ = false;
    bool shapes_differ = false;
    for (const Piece *piece = fusion->pieces; piece < fusion->pieces + fusion->count; piece++) {
        const Node *grid = piece->grid;
        /* Members that never cooperate cannot tell whether they were kept together. */
        has_loose_groups |= grid_has_local(grid) && !(piece->traits & TRAIT_COOPERATES);
        for (const Piece *other = fusion->pieces; other < piece; other++) {
            for (unsigned d = 0; d < grid->choice && d < other->grid->choice; d++) {
                offsets_differ |= !node_equal(grid_offset(grid, d), grid_offset(other->grid, d));
                shapes_differ |=
                    d > 0 && !node_equal(grid_global(grid, d), grid_global(other->grid, d));
            }
        }
    }
    return (layout.keeps_groups || has_loose_groups) &&
           (layout.alignment != ALIGN_IDS || offsets_differ) &&
           (layout.alignment != ALIGN_POSITIONS || shapes_differ);
}

/* Takes the first layout that needs no test at run time, or else the first that is safe. */
Obstacle plan_fusion(Fusion *fusion)
{
    static const Layout layouts[] = {{ALIGN_DISTANCES, true}, {ALIGN_DISTANCES, false},
                                     {ALIGN_IDS, true},       {ALIGN_IDS, false},
                                     {ALIGN_POSITIONS, true}, {ALIGN_POSITIONS, false}};
    const Layout *tested = NULL;
    Obstacle first = {0};
    for (const Layout *layout = layouts; layout < layouts + COUNT_OF(layouts); layout++) {
        if (!is_worth_trying(fusion, *layout))
            continue;
        FactsMark mark = facts_mark(fusion->facts);
        Obstacle obstacle = try_layout(fusion, *layout);
        if (!obstacle.reason && node_is(fusion->test, true))
            return obstacle;
        facts_forget(fusion->facts, mark);
        first = first.reason ? first : obstacle;
        tested = tested || obstacle.reason ? tested : layout;
    }
    return tested ? try_layout(fusion, *tested) : first;
}
