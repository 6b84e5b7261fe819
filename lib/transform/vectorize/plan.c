/* Chooses a loop's widths and its tail, from the target, the types, the extent and dependences. */
#include "transform/vectorize/vectorize.h"

#include "analysis/prove.h"
#include "ir/arith.h"
#include "ir/device_module.h"
#include "transform/overflow.h"

enum {
    /* A main loop is only as many registers wide as keeps its work under this. */
    REGISTER_PRESSURE = 64,
    /* A last stage may be this many times narrower than a register, if that leaves no tail. */
    NARROWING = 4,
    LIGHT_WORK = 16 /* without long formulas */
};

typedef struct Planner {
    const PassRun *run;
    Facts *facts;
    const Node *loop;
    const Survey *survey;
    Poly count;
    Plan plan;
} Planner;

static bool count_is_under(Planner *planner, int64_t limit)
{
    Poly room = poly_scale(&planner->count, -1);
    room = poly_offset(&room, limit);
    return prove_positive(planner->facts, &room);
}

/* Half-width units extend bytes to a whole register at half the rate. */
static bool fills_registers_with_pairs(const Planner *planner)
{
    return planner->survey->folding == FOLD_PAIRS &&
           !(planner->run->target->has_half_width_units && planner->survey->narrowest_bytes == 1);
}

static unsigned register_lanes(const Planner *planner)
{
    const Node *asked = loop_attribute(planner->loop, "lanes");
    if (asked)
        return (unsigned)asked->value;
    int64_t bits = planner->run->options[OPTION_BITS];
    unsigned lanes = (bits ? (unsigned)bits : planner->run->target->vector_bits) / 8 /
                     planner->survey->widest_bytes;
    lanes *= fills_registers_with_pairs(planner) ? 2 : 1;
    unsigned most = target_is_cpu_device(planner->run->target) ? WIDEST_SPMD_VECTOR : MAX_LANES;
    return lanes < 2 ? 2 : lanes > most ? most : lanes;
}

static bool widens(const Planner *planner)
{
    return planner->survey->widest_bytes >= 4 * planner->survey->narrowest_bytes &&
           !fills_registers_with_pairs(planner);
}

/* LLVM loads the pieces of a vector wider than a register in falling order, which slows
 * prefetching, so a light body gets a copy for each register. A heavy one, or one with a loop,
 * stays wide, so that its chains of operations overlap; so does one that extends narrow lanes,
 * unless the units are half as wide. */
static bool keeps_registers_apart(const Planner *planner)
{
    const Target *target = planner->run->target;
    return target->kind != TARGET_VM && planner->survey->work <= LIGHT_WORK &&
           !planner->survey->chained && !node_has(planner->loop->args[1], EFFECT_LOOPS) &&
           (!widens(planner) || target->has_half_width_units);
}

/* Whether running some iterations again changes nothing. One may read a buffer that the loop writes
 * only after all its own stores to it, as a fused consumer does, and if no other's can
 * interfere. */
static bool is_repeatable(const Planner *planner)
{
    const Node *loop = planner->loop;
    Arena *arena = planner->run->ir->arena;
    if (!node_is(loop->args[0]->args[2], 1) || node_has(loop, EFFECT_OPAQUE | EFFECT_ASSIGNS))
        return false;
    AccessList accesses = collect_accesses(arena, loop->args[1]);
    Changes changes = collect_changes(arena, loop);
    Map read_back = {0};
    VEC_EACH(access, &accesses) {
        if (access->writes && map_get(&read_back, access->buffer))
            return false;
        if (!access->writes && map_get(&changes.changed, access->buffer))
            map_put(arena, &read_back, access->buffer, access->node);
    }
    if (read_back.count == 0)
        return true;
    if (node_has(loop->args[1], EFFECT_LOOPS))
        return false;
    return is_ruled_out(find_dependence(planner->facts, loop, 0, false));
}

static unsigned main_lanes(const Planner *planner, unsigned lanes)
{
    const Target *target = planner->run->target;
    unsigned registers = (unsigned)planner->run->options[OPTION_INTERLEAVE];
    if (registers == 0) {
        registers =
            target->interleave * (widens(planner) && keeps_registers_apart(planner) ? 2 : 1);
        const Survey *survey = planner->survey;
        unsigned pressure = survey->work - survey->chained + survey->scattered;
        while (target->kind != TARGET_VM && registers > 1 &&
               registers * pressure > REGISTER_PRESSURE)
            registers /= 2;
        /* Each register has its own copy of a `while`'s variables, and all wait for the last
         * lane. */
        if (target->kind != TARGET_VM && registers > 2 && node_find_op(planner->loop, OP_WHILE))
            registers = 2;
    }
    if (loop_attribute(planner->loop, "lanes") || planner->survey->call)
        registers = 1;
    return lanes * registers > MAX_LANES ? MAX_LANES : lanes * registers;
}

/* `is_apart` is the test of the dependences. Either test may be NULL. */
static const Node *stage_guard(const Planner *planner, const Node *is_apart)
{
    Module *ir = planner->run->ir;
    const Node *is_modest = range_is_modest(ir, planner->loop->args[0]);
    if (is_modest && is_apart)
        return logic_and(ir, is_modest, is_apart);
    return is_modest ? is_modest : is_apart;
}

/* Adds the widest safe stage of `least` to `lanes` lanes. Returns its lanes, or 0 for none. */
static unsigned add_stage(Planner *planner, unsigned lanes, unsigned least)
{
    Plan *plan = &planner->plan;
    for (; lanes >= least; lanes /= 2) {
        /* What is safe outright stays so with fewer lanes. */
        bool is_settled = plan->stage_count > 0 && !plan->stages[0].guard;
        Dependence dependence = {0};
        if (!is_settled && !loop_is_independent(planner->loop))
            dependence = find_dependence(planner->facts, planner->loop, lanes, false);
        if (!dependence.conflict.earlier) {
            unsigned register_wide = register_lanes(planner);
            unsigned copies =
                keeps_registers_apart(planner) && lanes > register_wide ? lanes / register_wide : 1;
            const Node *guard = stage_guard(planner, dependence.guard);
            plan->stages[plan->stage_count++] = (Stage){lanes, copies, guard, false};
            return lanes;
        }
    }
    return 0;
}

/* The most lanes, up to `lanes`, that the count is known or assumed to be a multiple of. */
static unsigned dividing_lanes(Planner *planner, unsigned lanes)
{
    const int64_t *options = planner->run->options;
    unsigned proved = lanes;
    while (proved > 1 && !prove_multiple(planner->facts, &planner->count, proved))
        proved /= 2;
    int64_t ignored;
    if (options[OPTION_TAIL] != TAIL_NONE || poly_is_constant(&planner->count, &ignored) ||
        proved >= options[OPTION_ALIGN])
        return proved;
    planner->plan.assumed_multiple = options[OPTION_ALIGN];
    return options[OPTION_ALIGN] < lanes ? (unsigned)options[OPTION_ALIGN] : lanes;
}

static Tail choose_tail(const Planner *planner, unsigned lanes, unsigned dividing)
{
    const Plan *plan = &planner->plan;
    Tail asked = (Tail)planner->run->options[OPTION_TAIL];
    unsigned masked_bytes = planner->run->target->masked_bytes;
    if (plan->stages[plan->stage_count - 1].guard)
        return TAIL_SCALAR;
    if (dividing >= lanes)
        return TAIL_NONE;
    if (asked == TAIL_MASK || asked == TAIL_SCALAR)
        return asked;
    bool masks_are_fast = masked_bytes && masked_bytes <= planner->survey->narrowest_bytes;
    /* The VM masks an access lane by lane, which only a heavy body makes up for. */
    if (planner->run->target->kind == TARGET_VM)
        masks_are_fast = planner->survey->work >= HEAVY_WORK;
    if (masks_are_fast && !planner->survey->call)
        return TAIL_MASK;
    return asked == TAIL_AUTO && is_repeatable(planner) ? TAIL_OVERLAP : TAIL_SCALAR;
}

/* A long formula leaves time for one chain of additions. */
static unsigned partial_lanes(const Planner *planner)
{
    const Survey *survey = planner->survey;
    return survey->folding == FOLD_HALVES && survey->chained ? register_lanes(planner) : MAX_LANES;
}

static void find_single_runs(Planner *planner)
{
    Plan *plan = &planner->plan;
    int64_t left;
    if (!poly_is_constant(&planner->count, &left) || plan->stages[0].guard)
        return;
    for (size_t i = 0; i < plan->stage_count; i++) {
        plan->stages[i].runs_once = left / plan->stages[i].lanes == 1;
        left %= plan->stages[i].lanes;
    }
}

static const char *find_loss(Planner *planner)
{
    const Survey *survey = planner->survey;
    if (survey->call)
        return "its call would have to be made lane by lane";
    if (survey->row && loop_is_independent(planner->loop))
        return "a loop inside it makes better use of the lanes";
    if (planner->run->target->kind != TARGET_VM && survey->scattered > survey->work)
        return "its accesses are not contiguous, and it computes too little to make up for that";
    if (target_is_cpu_device(planner->run->target) && survey->scattered > 0)
        return "its accesses are not contiguous, so the device should vectorize its work-items";
    return count_is_under(planner, 2) ? "it runs once at most" : NULL;
}

Plan plan_loop(const PassRun *run, Facts *facts, const Node *loop, const Survey *survey)
{
    Planner *planner = &(Planner){.run = run, .facts = facts, .loop = loop, .survey = survey};
    Plan *plan = &planner->plan;
    planner->count = facts_poly(facts, range_count(run->ir, loop->args[0]));
    bool is_requested = loop->choice == LOOP_VECTORIZE;
    plan->refusal.reason = is_requested ? NULL : find_loss(planner);
    if (plan->refusal.reason)
        return *plan;

    unsigned lanes = register_lanes(planner);
    bool is_free = !loop_attribute(loop, "lanes");
    while (is_free && lanes > 2 && count_is_under(planner, lanes))
        lanes /= 2;
    unsigned wide = main_lanes(planner, lanes);
    while (wide > lanes && count_is_under(planner, wide))
        wide /= 2;
    unsigned dividing = dividing_lanes(planner, wide);
    bool must_divide = plan->assumed_multiple > 0;
    if (dividing > 1 && dividing < lanes &&
        (must_divide || (is_free && dividing * NARROWING >= lanes)))
        lanes = dividing;

    unsigned last = add_stage(planner, wide, 2);
    if (last == 0) {
        plan->refusal.reason = "one iteration may depend on another";
        plan->refusal.conflict =
            find_dependence(facts, loop, 2, is_requested || run->remarks).conflict;
        return *plan;
    }
    if (last > lanes && (dividing < last || plan->stages[0].guard) &&
        add_stage(planner, lanes, lanes))
        last = lanes;
    find_single_runs(planner);
    plan->tail = choose_tail(planner, last, dividing);
    plan->tail_lanes = last;
    plan->partial_lanes = partial_lanes(planner);
    return *plan;
}
