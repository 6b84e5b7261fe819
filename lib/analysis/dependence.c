#include "analysis/dependence.h"

#include "analysis/collapsed.h"
#include "analysis/prove.h"
#include "analysis/reduction.h"
#include "analysis/solver.h"
#include "ir/arith.h"

/* A loop is not worth the time if it has more pairs of accesses, or more that need a close look. */
enum {
    MAX_PAIRS = 1 << 16,
    MAX_HARD_PAIRS = 512
};

enum {
    FEW_USES = 3,        /* of a buffer, which are as quickly compared in pairs */
    STEPS_TO_REPEAT = 64 /* of a path, between an access and one that it may repeat */
};

/* Two copies of the loop, whose variables stand for an earlier and a later iteration. */
typedef struct Query {
    Facts *facts;
    unsigned lanes;
    bool wants_example;
    const Var *only;
    const Map *unknown_before;
    const Reversal *reversal;
    size_t before_cut;     /* accesses */
    const Var *swapped[2]; /* the copies of reversal->inner */
    Op *combiners;         /* for each access, OP_COUNT unless it accumulates in any order */
    const Node *loops[2];
    AccessList accesses[2];
    Map inner;     /* the variables that the copies declare */
    Map snapshots; /* from the stand-in of each unchanging `var` back to that `var` */
    Poly distance; /* the later loop variable less the earlier */
    Poly farthest; /* the most that the distance can be */
    Dependence result;
} Query;

static bool is_not_plain_var(const void *context, const Node *atom)
{
    (void)context;
    return atom->op != OP_VAR;
}

/* In n * a + b = 0 with |b| < n, both a and b are 0: this recovers (i, j) from i * n + j. */
static void add_zero(Query *query, PolyList *zeros, const Poly *zero)
{
    for (const Term *term = zero->terms; term < zero->terms + zero->count; term++) {
        for (unsigned k = 0; k < term->degree && term->degree > 1; k++) {
            if (node_uses_any(term->atoms[k], &query->inner))
                continue;
            Poly stride = poly_atom(term->atoms[k]);
            Poly rows;
            Poly columns;
            poly_split(zero, term->atoms[k], &rows, &columns);
            Poly above = poly_add(&stride, 1, &columns);
            Poly below = poly_add(&stride, -1, &columns);
            above = poly_offset(&above, -1);
            below = poly_offset(&below, -1);
            if (prove_nonnegative_exactly(query->facts, &above) &&
                prove_nonnegative_exactly(query->facts, &below)) {
                add_zero(query, zeros, &rows);
                add_zero(query, zeros, &columns);
                return;
            }
        }
    }
    VEC_PUSH(query->facts->ir->arena, zeros, *zero);
}

static bool is_known_before(const Query *query, const Poly *poly)
{
    return poly->valid && !poly_uses_any(poly, &query->inner) &&
           !(query->unknown_before && poly_uses_any(poly, query->unknown_before)) &&
           !poly_has(poly, EFFECTS_GUARDED | EFFECTS_VARY);
}

/* A condition under which slope * distance + gap is never 0, or NULL. */
static const Node *guard_for(Query *query, const Poly *zero)
{
    Module *ir = query->facts->ir;
    Poly slope = poly_coefficient(zero, ir_ref(ir, query->loops[1]->args[0]->var));
    Poly moved = poly_mul(&slope, &query->distance);
    Poly gap = poly_add(zero, -1, &moved);
    /* It is linear in the distance, so it is enough that both ends have one sign. */
    Poly nearest = poly_add(&gap, 1, &slope);
    Poly farthest = poly_mul(&slope, &query->farthest);
    farthest = poly_add(&gap, 1, &farthest);
    if (gap.count + slope.count == 0 || !is_known_before(query, &nearest) ||
        !is_known_before(query, &farthest))
        return NULL;
    const Node *first = poly_build(ir, &nearest);
    const Node *last = poly_build(ir, &farthest);
    const Node *positive =
        ir_binary(ir, OP_GT, ir_binary(ir, OP_MIN, first, last), ir_index(ir, 0));
    const Node *negative =
        ir_binary(ir, OP_LT, ir_binary(ir, OP_MAX, first, last), ir_index(ir, 0));
    return ir_clone(ir, logic_or(ir, positive, negative), &query->snapshots);
}

static bool is_equal_to(const void *wanted, const Node *node)
{
    return node_equal(wanted, node);
}

static bool accept_guard(Query *query, const PolyList *zeros)
{
    enum {
        LARGEST_GUARD = 400
    };
    const Node *known = query->result.guard;
    VEC_EACH(zero, zeros) {
        const Node *guard = guard_for(query, zero);
        if (!guard || (known && known->size > LARGEST_GUARD))
            continue;
        if (!known || !node_find(known, is_equal_to, guard))
            query->result.guard = known ? logic_and(query->facts->ir, known, guard) : guard;
        return true;
    }
    return false;
}

static void report(Query *query, const Access *earlier, const Access *later)
{
    query->result.conflict = (Conflict){.earlier = earlier->node,
                                        .later = later->node,
                                        .earlier_writes = earlier->writes,
                                        .later_writes = later->writes,
                                        .var = earlier->buffer};
}

/* Returns whether the accesses may meet. */
static bool compare_subscripts(Query *query, const Access *earlier, const Access *later)
{
    Facts *facts = query->facts;
    Arena *arena = facts->ir->arena;
    PolyList zeros = {0};
    unsigned rank = earlier->subscripts && later->subscripts ? earlier->buffer->rank : 0;
    bool exact = earlier->subscripts && later->subscripts && query->wants_example;
    PolyList firsts = {0};
    PolyList seconds = {0};
    for (unsigned d = 0; d < rank; d++) {
        VEC_PUSH(arena, &firsts, facts_poly(facts, earlier->subscripts[d]));
        VEC_PUSH(arena, &seconds, facts_poly(facts, later->subscripts[d]));
    }
    add_dividends(facts, &firsts, &seconds);
    for (size_t d = 0; d < firsts.count; d++) {
        Poly first = firsts.items[d];
        Poly second = seconds.items[d];
        Poly difference = poly_add(&second, -1, &first);
        bool known =
            difference.valid && !poly_has(&first, EFFECTS_VARY) && !poly_has(&second, EFFECTS_VARY);
        if (known && prove_nonzero(facts, &difference))
            return false;
        if (known)
            add_zero(query, &zeros, &difference);
        exact &= known && !poly_find(&difference, is_not_plain_var, NULL);
    }
    PolyList shown = {0};
    for (size_t i = 0; exact && i < 2 + (size_t)rank; i++)
        VEC_PUSH(arena, &shown,
                 i < 2 ? poly_atom(ir_ref(facts->ir, query->loops[i]->args[0]->var))
                       : facts_poly(facts, earlier->subscripts[i - 2]));
    int64_t values[2 + MAX_RANK] = {0};
    Answer answer = solve(facts, &zeros, &shown, values);
    if (answer == ANSWER_NO || (!query->reversal && accept_guard(query, &zeros)))
        return false;
    report(query, earlier, later);
    Conflict *conflict = &query->result.conflict;
    conflict->has_example = exact && answer == ANSWER_YES;
    for (size_t i = 0; i < shown.count; i++)
        *(i < 2 ? &conflict->iterations[i] : &conflict->element[i - 2]) = values[i];
    return true;
}

/* In lockstep, order is lost only if the later iteration's access can run first. One store or call
 * takes its lanes in order. */
static bool may_reorder(const Query *query, size_t earlier, size_t later)
{
    const Access *all = query->accesses[0].items;
    if ((query->only && all[earlier].buffer != query->only) ||
        (all[earlier].part && all[earlier].part == all[later].part))
        return false;
    if (query->reversal) {
        Op combiner = query->combiners[earlier];
        return (combiner == OP_COUNT || combiner != query->combiners[later]) &&
               (query->reversal->inner ||
                (earlier >= query->before_cut && later < query->before_cut));
    }
    return query->lanes == 0 || later < earlier ||
           (all[earlier].loop && all[earlier].loop == all[later].loop);
}

static bool always_differ(Facts *facts, const Node *first, const Node *second)
{
    if (first->op == OP_CONST && second->op == OP_CONST)
        return first->value != second->value;
    return !node_has(first, EFFECTS_VARY) && !node_has(second, EFFECTS_VARY) &&
           prove_comparison(facts, OP_NE, first, second);
}

/* Most pairs are apart whatever leads to them. */
static bool plainly_apart(Facts *facts, const Access *earlier, const Access *later)
{
    unsigned rank = earlier->subscripts && later->subscripts ? earlier->buffer->rank : 0;
    for (unsigned d = 0; d < rank; d++)
        if (always_differ(facts, earlier->subscripts[d], later->subscripts[d]))
            return true;
    return false;
}

typedef VEC(size_t) Positions;

/* The accesses to one buffer. */
typedef struct Uses {
    Positions all, writes;
    unsigned varied; /* a bit for each dimension where their subscripts are not all one */
} Uses;

/* Whether the later access can meet nothing that the earlier one cannot. */
static bool repeats(const Query *query, size_t earlier, size_t later)
{
    const Access *first = &query->accesses[0].items[earlier];
    const Access *second = &query->accesses[0].items[later];
    bool is_alike = query->lanes == 0 && first->writes == second->writes &&
                    first->part == second->part && first->subscripts && second->subscripts;
    if (is_alike && query->reversal)
        is_alike = query->combiners[earlier] == query->combiners[later] &&
                   (earlier < query->before_cut) == (later < query->before_cut);
    for (unsigned d = 0; is_alike && d < first->buffer->rank; d++)
        is_alike = node_equal(first->subscripts[d], second->subscripts[d]);
    const Path *step = second->path;
    for (int left = STEPS_TO_REPEAT; is_alike && step && step != first->path && left > 0; left--)
        step = step->outer;
    return is_alike && step == first->path;
}

/* Leaves out most repeats. `kept` gets the positions of the others. */
static Map sort_by_buffer(const Query *query, Positions *kept)
{
    Arena *arena = query->facts->ir->arena;
    const AccessList *accesses = &query->accesses[0];
    Map buffers = {0};
    for (size_t i = 0; i < accesses->count; i++) {
        const Access *access = &accesses->items[i];
        Uses *uses = map_get(&buffers, access->buffer);
        if (!uses)
            map_put(arena, &buffers, access->buffer, uses = ARENA_NEW(arena, Uses, 1));
        bool is_repeat = false;
        for (size_t back = 1; back <= uses->all.count && back <= FEW_USES && !is_repeat; back++)
            is_repeat = repeats(query, uses->all.items[uses->all.count - back], i);
        if (is_repeat)
            continue;
        VEC_PUSH(arena, kept, i);
        VEC_PUSH(arena, &uses->all, i);
        if (access->writes)
            VEC_PUSH(arena, &uses->writes, i);
        const Access *first = &accesses->items[uses->all.items[0]];
        for (unsigned d = 0; d < access->buffer->rank; d++)
            if (!access->subscripts || !first->subscripts ||
                !node_equal(access->subscripts[d], first->subscripts[d]))
                uses->varied |= 1U << d;
    }
    return buffers;
}

/* If all the accesses have one subscript, and that is apart, one pair speaks for them all. */
static bool are_all_apart(const Query *query, const Uses *uses)
{
    const Access *earlier = &query->accesses[0].items[uses->all.items[0]];
    const Access *later = &query->accesses[1].items[uses->all.items[0]];
    for (unsigned d = 0; d < earlier->buffer->rank; d++)
        if (!(uses->varied & 1U << d) &&
            always_differ(query->facts, earlier->subscripts[d], later->subscripts[d]))
            return true;
    return false;
}

static bool is_inside(const Access *access, const Var *loop)
{
    for (const Path *step = access->path; step; step = step->outer)
        if (step->node->op == OP_RANGE && step->node->var == loop)
            return true;
    return false;
}

/* A swap keeps the order of two accesses, unless the inner loop runs backward between them. */
static void assume_swapped(Query *query, const Access *earlier, const Access *later)
{
    if (!is_inside(earlier, query->swapped[0]) || !is_inside(later, query->swapped[1]))
        return;
    Module *ir = query->facts->ir;
    facts_assume(query->facts,
                 ir_binary(ir, OP_GT, ir_ref(ir, query->swapped[0]), ir_ref(ir, query->swapped[1])),
                 true);
}

static void compare_all(Query *query)
{
    size_t pairs = 0;
    size_t hard_pairs = 0;
    Positions kept = {0};
    Map buffers = sort_by_buffer(query, &kept);
    VEC_EACH(position, &kept) {
        size_t i = *position;
        const Access *earlier = &query->accesses[0].items[i];
        Uses *uses = map_get(&buffers, earlier->buffer);
        if (i == uses->all.items[0] && uses->all.count > FEW_USES && are_all_apart(query, uses))
            uses->all.count = uses->writes.count = 0;
        const Positions *others = earlier->writes ? &uses->all : &uses->writes;
        VEC_EACH(k, others) {
            const Access *later = &query->accesses[1].items[*k];
            if (!may_reorder(query, i, *k))
                continue;
            if (++pairs <= MAX_PAIRS && plainly_apart(query->facts, earlier, later))
                continue;
            if (pairs > MAX_PAIRS || ++hard_pairs > MAX_HARD_PAIRS) {
                report(query, earlier, later);
                return;
            }
            FactsMark mark = facts_mark(query->facts);
            facts_follow(query->facts, earlier->path);
            facts_follow(query->facts, later->path);
            assume_swapped(query, earlier, later);
            bool conflicts = compare_subscripts(query, earlier, later);
            facts_forget(query->facts, mark);
            if (conflicts)
                return;
        }
    }
}

typedef struct Snapshots {
    Query *query;
    const Changes *changes;
    Map stand_ins;
} Snapshots;

/* Facts cannot be about a `var`, so one that the loop leaves alone gets an unchanging stand-in. */
static bool take_snapshot(void *context, const Node *node)
{
    Snapshots *snapshots = context;
    Module *ir = snapshots->query->facts->ir;
    if (node->op == OP_VAR && node->var->role == ROLE_MUTABLE &&
        is_invariant(snapshots->changes, node) && !map_get(&snapshots->stand_ins, node->var)) {
        const Var *stand_in = ir_var(ir, node->var->name, node->type, ROLE_VALUE);
        map_put(ir->arena, &snapshots->stand_ins, node->var, ir_ref(ir, stand_in));
        map_put(ir->arena, &snapshots->query->snapshots, stand_in, node);
    }
    return node_has(node, EFFECT_READS_VAR);
}

static void copy_iterations(Query *query, const Node *loop)
{
    Facts *facts = query->facts;
    Module *ir = facts->ir;
    Changes changes = collect_changes(ir->arena, loop);
    Snapshots snapshots = {query, &changes, {0}};
    walk(loop, take_snapshot, &snapshots);
    for (size_t i = 0; i < 2; i++) {
        query->loops[i] = ir_clone(ir, loop, &snapshots.stand_ins);
        query->accesses[i] = collect_accesses(ir->arena, query->loops[i]->args[1]);
        collect_declarations(ir->arena, query->loops[i], &query->inner);
        facts_learn(facts, query->loops[i]->args[0]);
        if (query->reversal && query->reversal->inner) {
            const Node *inner = map_get(&snapshots.stand_ins, query->reversal->inner);
            query->swapped[i] = inner->var;
        }
    }
    const Node *range = query->loops[0]->args[0];
    query->distance =
        facts_difference(facts, ir_ref(ir, query->loops[1]->args[0]->var), ir_ref(ir, range->var));
    Poly step = facts_poly(facts, range->args[2]);
    Poly extent = facts_difference(facts, range->args[1], range->args[0]);
    query->farthest = query->lanes ? poly_scale(&step, query->lanes - 1) : poly_offset(&extent, -1);
    int64_t least;
    Poly apart =
        poly_offset(&query->distance, poly_is_constant(&step, &least) && least > 1 ? -least : -1);
    Poly within = poly_add(&query->farthest, -1, &query->distance);
    facts_assume_nonnegative(facts, &apart);
    if (query->lanes)
        facts_assume_nonnegative(facts, &within);
}

static void find_combiners(Query *query)
{
    Module *ir = query->facts->ir;
    const Access *all = query->accesses[0].items;
    query->combiners = ARENA_NEW(ir->arena, Op, query->accesses[0].count);
    for (size_t i = 0; i < query->accesses[0].count; i++) {
        const Node *store = all[i].node;
        query->combiners[i] = OP_COUNT;
        Op combiner;
        const Node *read =
            store->op == OP_STORE ? find_accumulating_load(ir, store, &combiner) : NULL;
        if (!read ||
            (query->reversal->is_strict && is_ordered_in_strict(combiner, read->type.kind)))
            continue;
        size_t reader = i;
        while (reader > 0 && all[reader].node != read)
            reader--;
        if (all[reader].node == read)
            query->combiners[i] = query->combiners[reader] = combiner;
    }
}

static Dependence answer(Query query, const Node *loop)
{
    if (!node_has(loop->args[1], EFFECT_STORES | EFFECT_OPAQUE))
        return query.result;
    FactsMark mark = facts_mark(query.facts);
    copy_iterations(&query, loop);
    if (query.reversal)
        find_combiners(&query);
    compare_all(&query);
    facts_forget(query.facts, mark);
    return query.result;
}

static bool is_independent_as_nest(Facts *facts, const Node *loop)
{
    const Node *nest = expand_collapsed(facts, loop);
    FactsMark mark = facts_mark(facts);
    bool holds = nest != NULL;
    for (int level = 0; level < 2 && holds; level++) {
        holds = is_ruled_out(find_dependence(facts, nest, 0, false));
        facts_learn(facts, nest->args[0]);
        nest = nest->args[1]->args[0];
    }
    facts_forget(facts, mark);
    return holds;
}

Dependence find_dependence(Facts *facts, const Node *loop, unsigned lanes, bool wants_example)
{
    if (is_independent_as_nest(facts, loop))
        return (Dependence){0};
    return answer((Query){.facts = facts, .lanes = lanes, .wants_example = wants_example}, loop);
}

Dependence find_race(Facts *facts, const Node *loop, const Var *only, const Map *unknown_before)
{
    return answer((Query){.facts = facts, .only = only, .unknown_before = unknown_before}, loop);
}

static bool uses_assigned(const void *changes, const Node *node)
{
    return is_carried(changes, node);
}

static Conflict find_shared_var(Arena *arena, const Node *first, const Node *second)
{
    const Node *const parts[] = {first, second};
    for (size_t i = 0; i < 2; i++) {
        Changes changes = collect_changes(arena, parts[i]);
        collect_declarations(arena, parts[1 - i], &changes.declared);
        const Node *use = node_find(parts[1 - i], uses_assigned, &changes);
        if (!use)
            continue;
        const Node *assignment = map_get(&changes.changed, use->var);
        const Node *earlier = i ? assignment : use;
        const Node *later = i ? use : assignment;
        return (Conflict){earlier, later, earlier->op == OP_ASSIGN, later->op == OP_ASSIGN,
                          .var = use->var};
    }
    return (Conflict){0};
}

Conflict find_reversal(Facts *facts, const Node *loop, Reversal reversal, bool wants_example)
{
    Module *ir = facts->ir;
    const Node *body = loop->args[1];
    const Node *first = ir_block(ir, reversal.cut, body->args);
    Conflict conflict =
        reversal.inner
            ? find_carried(ir, loop, reversal.is_strict).conflict
            : find_shared_var(ir->arena, first,
                              ir_block(ir, body->count - reversal.cut, body->args + reversal.cut));
    if (conflict.earlier)
        return conflict;
    Query query = {.facts = facts,
                   .wants_example = wants_example,
                   .reversal = &reversal,
                   .before_cut = collect_accesses(ir->arena, first).count};
    return answer(query, loop).conflict;
}
