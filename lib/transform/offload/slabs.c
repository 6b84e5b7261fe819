/* A product's main loops. The factors come a slab of steps at a time, through two shared buffers:
 * while the work-group works from one, the next slab is on its way to the other. */
#include "transform/offload/product.h"

#include "transform/simplify.h"

/* How the members bring in a factor: neighbours take neighbouring places in its memory. */
typedef struct Route {
    bool along_steps;
    unsigned lanes;
    const Node *test; /* whether all of its vectors are whole and aligned */
} Route;

static Runs factor_run(const Tiler *tiler, const Factor *factor, Route route, const Point *first)
{
    const Axis *side = &tiler->product->sides[factor->side];
    const Axis *steps = &tiler->product->steps;
    Runs runs = {tiler->offloader,
                 axis_fastest(route.along_steps ? steps : side),
                 {side, steps},
                 .lanes = route.lanes};
    for (unsigned lane = 0; lane < route.lanes; lane++)
        runs_add(&runs, first);
    return runs;
}

/* A vector past the end repeats several columns, whose factors need not belong together. */
static bool may_fail(const Product *product)
{
    for (size_t i = 0; i < product->total_count; i++)
        if (node_has(product->totals[i].update, EFFECT_FAILS))
            return true;
    return false;
}

static Route plan_route(const Tiler *tiler, const Factor *factor, bool takes_vectors)
{
    const Offloader *offloader = tiler->offloader;
    Module *ir = tiler->ir;
    const Axis *side = &tiler->product->sides[factor->side];
    const Axis *steps = &tiler->product->steps;
    Gait by_step = closest_gait(offloader, factor->value, OP_LOAD, axis_fastest(steps));
    Gait by_side = closest_gait(offloader, factor->value, OP_LOAD, axis_fastest(side));
    Route scalar = {by_step >= GAIT_NEAR && by_side < GAIT_NEAR, 1, ir_bool(ir, true)};
    Route route = scalar;
    int64_t each = tiler->size * tiler->slab / TILE_MEMBERS;
    route.lanes = (unsigned)(each < tiler->lanes ? each : tiler->lanes);
    /* A vector must lie in one run of the fastest loop. A single loop's whole slabs see to that. */
    const Axis *axis = route.along_steps ? steps : side;
    if (axis != steps || axis->depth > 1) {
        const Node *rest = index_mod(ir, axis->counts[axis->depth - 1], ir_index(ir, route.lanes));
        route.test = simplify(offloader->facts, ir_binary(ir, OP_EQ, rest, ir_index(ir, 0)));
    }
    Runs trial = factor_run(tiler, factor, route, NULL);
    runs_value(&trial, factor->value);
    if (!takes_vectors || may_fail(tiler->product) || trial.vectors.count == 0 ||
        node_is(route.test, false))
        return scalar;
    route.test = logic_and(ir, route.test, runs_all_aligned(&trial, tiler->place.batch));
    return route;
}

/* A place in a slab. */
typedef struct Slot {
    const Node *step, *seat;
} Slot;

/* Along the steps, a sub-group has a short slab of a few rows, which the padding spreads over the
 * banks of shared memory. */
static Slot slot_in_turn(const Tiler *tiler, Route route, int64_t turn)
{
    Module *ir = tiler->ir;
    const Node *member = tiler->place.member;
    int64_t across = (route.along_steps ? SHORT_SLAB : tiler->size) / route.lanes;
    const Node *fast = index_scale(ir, turn_digit(ir, member, turn, 1, across), route.lanes);
    if (!route.along_steps)
        return (Slot){turn_digit(ir, member, turn, across, tiler->slab), fast};
    const Node *part = turn_digit(ir, member, turn, across * tiler->size, tiler->slab / SHORT_SLAB);
    return (Slot){index_add(ir, fast, index_scale(ir, part, SHORT_SLAB)),
                  turn_digit(ir, member, turn, across, tiler->size)};
}

static const Node *store_run(Module *ir, const Var *slab, const Node *half, Slot slot, Route route,
                             const Node *value)
{
    if (!route.along_steps || route.lanes == 1) {
        const Node *seats =
            route.lanes > 1 ? ir_ramp(ir, slot.seat, ir_index(ir, 1), route.lanes) : slot.seat;
        return ir_store(ir, slab, (const Node *[]){half, slot.step, seats}, value);
    }
    NodeList out = {0};
    for (unsigned lane = 0; lane < route.lanes; lane++)
        ir_emit(ir, &out,
                ir_store(ir, slab,
                         (const Node *[]){half, index_offset(ir, slot.step, lane), slot.seat},
                         ir_extract(ir, value, ir_index(ir, lane))));
    return ir_block_of(ir, &out);
}

/* A round of a loop over slabs fetches one, works from the one before, and then stores its own. */
typedef struct Round {
    bool is_fast; /* its slabs are whole, and its vectors aligned */
    const Node *number;
    const Node *half; /* of the shared buffers */
    NodeList before, fetches, stores;
} Round;

static void bring_turn(const Tiler *tiler, size_t which, Route route, Slot slot, Round *round)
{
    Module *ir = tiler->ir;
    const Factor *factor = &tiler->product->factors[which];
    const Axis *side = &tiler->product->sides[factor->side];
    const Axis *steps = &tiler->product->steps;
    slot.step = ir_bind(ir, &round->before, "step", slot.step);
    slot.seat = ir_bind(ir, &round->before, "seat", slot.seat);
    const Node *position = index_add(ir, tiler->place.origins[factor->side], slot.seat);
    position = axis_clamp(ir, side, position, route.along_steps ? 1 : route.lanes, &round->before);
    const Point *point = axis_point(ir, side, position, tiler->place.batch, &round->before);
    const Var *next = ir_mutable(ir, &round->before, "next",
                                 ir_const(ir, type_of(factor->value->type.kind, route.lanes), 0));

    const Node *step = index_add(ir, index_scale(ir, round->number, tiler->slab), slot.step);
    NodeList lets = {0};
    Runs runs = factor_run(tiler, factor, route, axis_point(ir, steps, step, point, &lets));
    const Node *value = runs_value(&runs, factor->value);
    const Node *fetch = ir_block(
        ir, NODES(ir_block_of(ir, &lets), ir_block_of(ir, &runs.out), ir_assign(ir, next, value)));
    ir_emit(ir, &round->fetches,
            round->is_fast ? fetch : ir_if(ir, axis_has(ir, steps, step), fetch, NULL));
    ir_emit(ir, &round->stores,
            store_run(ir, tiler->slabs[which], round->half, slot, route, ir_ref(ir, next)));
}

typedef struct Widener {
    Module *ir;
    Map values;
} Widener;

static const Node *widen(void *context, const Node *node)
{
    Widener *widener = context;
    Module *ir = widener->ir;
    if (node->count == 0)
        return ir_clone(ir, node, &widener->values);
    const Node *args[3] = {0};
    for (size_t i = 0; i < node->count; i++)
        args[i] = widen(widener, node->args[i]);
    ir->span = node->span;
    if (node->op == OP_CAST || node->op == OP_REINTERPRET)
        return (node->op == OP_CAST ? ir_cast : ir_reinterpret)(ir, node->type.kind, args[0]);
    bool is_eager = node->op == OP_CHOOSE && !node_has(node, EFFECTS_GUARDED);
    return ir_apply(ir, is_eager ? OP_SELECT : node->op, node->count, args);
}

/* The runs of neighbouring members adjoin, so that their loads from a slab use all the banks. */
const Node *seat_of_run(const Tiler *tiler, unsigned side, const Node *run)
{
    return index_add(tiler->ir, tiler->seats[side],
                     index_scale(tiler->ir, run, SIDE_MEMBERS * tiler->lanes));
}

typedef const Node *Loaded[MAX_FACTORS][MAX_RUNS];

static void update_totals(const Tiler *tiler, Loaded loaded, int64_t row, int64_t run,
                          NodeList *out)
{
    Module *ir = tiler->ir;
    const Product *product = tiler->product;
    Widener widener = {ir, point_values(ir, tiler->place.batch)};
    for (size_t i = 0; i < product->factor_count; i++)
        map_put(ir->arena, &widener.values, product->factors[i].name,
                product->factors[i].side == COLUMNS ? loaded[i][run]
                                                    : ir_extract(ir, loaded[i][row / tiler->lanes],
                                                                 ir_index(ir, row % tiler->lanes)));
    for (size_t i = 0; i < product->total_count; i++) {
        const Node *old = ir_ref(ir, tiler->totals[i][row][run]);
        map_put(ir->arena, &widener.values, product->totals[i].name,
                product->total_count > 1 ? ir_bind(ir, out, "old", old) : old);
    }
    for (size_t i = 0; i < product->total_count; i++) {
        const Node *value = widen(&widener, product->totals[i].update);
        ir_emit(ir, out,
                ir_assign(ir, tiler->totals[i][row][run],
                          ir_broadcast(ir, value, (unsigned)tiler->lanes)));
    }
}

/* The loop over the first steps of a slab. */
static const Node *take_steps(const Tiler *tiler, const Node *half, const Node *count)
{
    Module *ir = tiler->ir;
    const Node *step = index_name(ir, "step");
    NodeList out = {0};
    Loaded loaded = {0};
    for (size_t i = 0; i < tiler->product->factor_count; i++) {
        const Factor *factor = &tiler->product->factors[i];
        for (int64_t run = 0; run < tiler->runs; run++) {
            const Node *seats = ir_ramp(ir, seat_of_run(tiler, factor->side, ir_index(ir, run)),
                                        ir_index(ir, 1), (unsigned)tiler->lanes);
            loaded[i][run] =
                ir_bind(ir, &out, factor->name->name,
                        ir_load(ir, tiler->slabs[i], (const Node *[]){half, step, seats}));
        }
    }
    for (int64_t row = 0; row < tiler->share; row++)
        for (int64_t run = 0; run < tiler->runs; run++)
            update_totals(tiler, loaded, row, run, &out);
    return serial_loop(ir, ir_range(ir, step->var, ir_index(ir, 0), count, NULL),
                       ir_block_of(ir, &out));
}

/* Takes the slabs from `first` to `end`. */
static void emit_rounds(const Tiler *tiler, const Node *first, const Node *end, bool is_fast)
{
    Module *ir = tiler->ir;
    NodeList body = {0};
    Round round = {is_fast, .number = index_name(ir, "slab")};
    round.half = ir_bind(ir, &body, "half", index_mod(ir, round.number, ir_index(ir, 2)));
    for (size_t i = 0; i < tiler->product->factor_count; i++) {
        Route route = plan_route(tiler, &tiler->product->factors[i], is_fast);
        for (int64_t turn = 0; turn * TILE_MEMBERS * route.lanes < tiler->size * tiler->slab;
             turn++)
            bring_turn(tiler, i, route, slot_in_turn(tiler, route, turn), &round);
    }
    const Node *other = ir_bind(ir, &body, "other",
                                index_mod(ir, index_offset(ir, round.number, 1), ir_index(ir, 2)));
    const Node *slab = ir_index(ir, tiler->slab);
    const Node *left = index_sub(ir, axis_extent(ir, &tiler->product->steps),
                                 index_mul(ir, index_offset(ir, round.number, -1), slab));
    const Node *work = take_steps(tiler, other, is_fast ? slab : ir_binary(ir, OP_MIN, left, slab));
    if (is_fast)
        work = ir_loop_with(ir, ir_loop_as(ir, work, LOOP_UNROLL), "optional", ir_bool(ir, true));
    ir_emit(
        ir, &body,
        ir_if(ir, ir_binary(ir, OP_LT, round.number, end), ir_block_of(ir, &round.fetches), NULL));
    ir_emit(ir, &body, ir_if(ir, ir_binary(ir, OP_GT, round.number, first), work, NULL));
    ir_emit(ir, &body, ir_block_of(ir, &round.stores));
    ir_emit(ir, &body, ir_barrier(ir));
    const Node *rounds = ir_range(ir, round.number->var, first, index_offset(ir, end, 1), NULL);
    ir_emit(ir, &round.before,
            promise_alignment(ir, serial_loop(ir, rounds, ir_block_of(ir, &body))));
    ir_emit(ir, tiler->out,
            ir_if(ir, ir_binary(ir, OP_LT, first, end), ir_block_of(ir, &round.before), NULL));
}

/* The fast loop has no test in it. The other takes the last slab, or all if any vector is amiss. */
void emit_reduction(const Tiler *tiler)
{
    Module *ir = tiler->ir;
    const Product *product = tiler->product;
    const Node *zero = ir_index(ir, 0);
    const Node *test = ir_bool(ir, true);
    for (size_t i = 0; i < product->factor_count; i++)
        test = logic_and(ir, test, plan_route(tiler, &product->factors[i], true).test);
    const Node *whole = index_div(ir, axis_extent(ir, &product->steps), ir_index(ir, tiler->slab));
    whole = ir_bind(ir, tiler->out, "fast", guard_value(ir, test, whole));
    emit_rounds(tiler, zero, whole, true);
    emit_rounds(tiler, whole,
                ir_bind(ir, tiler->out, "slabs", axis_tiles(ir, &product->steps, tiler->slab)),
                false);
}
