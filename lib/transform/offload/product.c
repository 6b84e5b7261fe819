/* Writes a product's kernel. A work-group has a square tile of the results, and each member a part
 * of that in registers. The factors come a slab of steps at a time, through two shared buffers:
 * while the group works from one, the next slab is on its way to the other.
 *
 * Nothing is padded. A row or a column past the end repeats the last, and its results are dropped;
 * a step past the end is not taken. So each total sees just its own values, in their order. */
#include "transform/offload/product.h"

#include "transform/simplify.h"

enum {
    SIDE_MEMBERS = 16, /* along each side of a tile */
    SMALL_SHARE = 4,   /* rows, and columns, of a member */
    LARGE_SHARE = 8,
    SHORT_SLAB = 8, /* steps; that many neighbours fill a sector of memory */
    MAX_RUNS = LARGE_SHARE / 2,
    LEAST_STEPS = 8,
    LEAST_LARGE_TILES = 96, /* fewer would leave much of a device idle */
    MOST_FACTOR_BYTES = 32
};

typedef struct Tiler {
    const Offloader *offloader;
    Module *ir;
    const Product *product;
    int64_t share, size, slab;
    int64_t lanes; /* a member's rows, and its columns, come in runs of so many */
    int64_t runs;
    TilePlace place;
    const Node *seats[2]; /* a member's first row and column in the tile */
    const Var *slabs[MAX_FACTORS];
    const Var *totals[MAX_TOTALS][LARGE_SHARE][MAX_RUNS];
    NodeList *out;
} Tiler;

static const Node *index_name(Module *ir, const char *name)
{
    return ir_ref(ir, ir_var(ir, name, TYPE_INDEX, ROLE_VALUE));
}

static const Node *is_inside(Module *ir, const Axis *axis, const Node *position)
{
    return ir_binary(ir, OP_LT, position, axis_extent(ir, axis));
}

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

/* A vector past the end repeats several columns, so that the factors there need not belong
 * together.
 */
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
            round->is_fast ? fetch : ir_if(ir, is_inside(ir, steps, step), fetch, NULL));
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
static const Node *seat_of_run(const Tiler *tiler, unsigned side, const Node *run)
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
    ir_emit(ir, &body, ir_make(ir, OP_BARRIER, TYPE_VOID, 0, NULL));
    const Node *rounds = ir_range(ir, round.number->var, first, index_offset(ir, end, 1), NULL);
    ir_emit(ir, &round.before,
            promise_alignment(ir, serial_loop(ir, rounds, ir_block_of(ir, &body))));
    ir_emit(ir, tiler->out,
            ir_if(ir, ir_binary(ir, OP_LT, first, end), ir_block_of(ir, &round.before), NULL));
}

/* The fast loop has no test in it. The other takes the last slab, or all if any vector is amiss. */
static void emit_reduction(const Tiler *tiler)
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

/* Registers have no subscripts, so a loop over the rows moves each row's totals to the row before.
 */
static void shift_rows(const Tiler *tiler, NodeList *out)
{
    Module *ir = tiler->ir;
    for (size_t i = 0; i < tiler->product->total_count; i++)
        for (int64_t row = 1; row < tiler->share; row++)
            for (int64_t run = 0; run < tiler->runs; run++)
                ir_emit(ir, out,
                        ir_assign(ir, tiler->totals[i][row - 1][run],
                                  ir_ref(ir, tiler->totals[i][row][run])));
}

static const Node *row_position(const Tiler *tiler, const Node *row, NodeList *out)
{
    Module *ir = tiler->ir;
    const Node *lanes = ir_index(ir, tiler->lanes);
    const Node *seat = index_add(ir, seat_of_run(tiler, ROWS, index_div(ir, row, lanes)),
                                 index_mod(ir, row, lanes));
    return ir_bind(ir, out, "position", index_add(ir, tiler->place.origins[ROWS], seat));
}

static const Node *run_position(const Tiler *tiler, int64_t run, NodeList *out)
{
    Module *ir = tiler->ir;
    return ir_bind(ir, out, "position",
                   index_add(ir, tiler->place.origins[COLUMNS],
                             seat_of_run(tiler, COLUMNS, ir_index(ir, run))));
}

static void emit_rows(const Tiler *tiler, const Node *row, const NodeList *body)
{
    Module *ir = tiler->ir;
    const Node *range = ir_range(ir, row->var, ir_index(ir, 0), ir_index(ir, tiler->share), NULL);
    ir_emit(ir, tiler->out, serial_loop(ir, range, ir_block_of(ir, body)));
}

static void fetch_starts(const Tiler *tiler)
{
    Module *ir = tiler->ir;
    const Product *product = tiler->product;
    const Node *row = index_name(ir, "row");
    NodeList body = {0};
    shift_rows(tiler, &body);
    const Axis *rows = &product->sides[ROWS];
    const Axis *columns = &product->sides[COLUMNS];
    const Node *position = axis_clamp(ir, rows, row_position(tiler, row, &body), 1, &body);
    const Point *point = axis_point(ir, rows, position, tiler->place.batch, &body);
    for (int64_t run = 0; run < tiler->runs; run++) {
        const Node *first = run_position(tiler, run, &body);
        const Node *starts[MAX_TOTALS][VECTOR_BYTES];
        for (int64_t lane = 0; lane < tiler->lanes; lane++) {
            position = axis_clamp(ir, columns, index_offset(ir, first, lane), 1, &body);
            const Point *own = axis_point(ir, columns, position, point, &body);
            for (size_t i = 0; i < product->total_count; i++)
                starts[i][lane] = at_point(ir, own, product->totals[i].start);
        }
        for (size_t i = 0; i < product->total_count; i++) {
            const Var *var = tiler->totals[i][tiler->share - 1][run];
            ir_emit(
                ir, &body,
                ir_assign(ir, var, ir_make(ir, OP_VECTOR, var->type, var->type.lanes, starts[i])));
        }
    }
    emit_rows(tiler, row, &body);
}

static void start_totals(Tiler *tiler)
{
    Module *ir = tiler->ir;
    bool are_constant = true;
    for (size_t i = 0; i < tiler->product->total_count; i++) {
        const Total *total = &tiler->product->totals[i];
        are_constant &= total->start->op == OP_CONST;
        const Node *start = ir_const(ir, type_of(total->name->type.kind, (unsigned)tiler->lanes),
                                     total->start->op == OP_CONST ? total->start->value : 0);
        for (int64_t row = 0; row < tiler->share; row++)
            for (int64_t run = 0; run < tiler->runs; run++)
                tiler->totals[i][row][run] = ir_mutable(ir, tiler->out, total->name->name, start);
    }
    if (!are_constant)
        fetch_starts(tiler);
}

/* The epilogue for the columns of a run that exist, in a loop that shifts the lanes likewise. */
static const Node *finish_one_by_one(const Tiler *tiler, const Point *row, const Node *first,
                                     int64_t run)
{
    Module *ir = tiler->ir;
    const Product *product = tiler->product;
    const Axis *columns = &product->sides[COLUMNS];
    const Node *position = index_name(ir, "position");
    NodeList body = {0};
    const Point *point = axis_point(ir, columns, position, row, &body);
    for (size_t i = 0; i < product->total_count; i++) {
        const Var *var = tiler->totals[i][0][run];
        const Node *order[VECTOR_BYTES + 1] = {ir_ref(ir, var)};
        for (int64_t lane = 1; lane <= tiler->lanes; lane++)
            order[lane] = ir_index(ir, lane % tiler->lanes);
        point = point_with(ir, point, product->totals[i].name,
                           ir_bind(ir, &body, "result", ir_extract(ir, order[0], ir_index(ir, 0))));
        ir_emit(
            ir, &body,
            ir_assign(ir, var, ir_make(ir, OP_SHUFFLE, var->type, var->type.lanes + 1U, order)));
    }
    ir_emit(ir, &body, at_point(ir, point, product->epilogue));
    const Node *end =
        ir_binary(ir, OP_MIN, index_offset(ir, first, tiler->lanes), axis_extent(ir, columns));
    return serial_loop(ir, ir_range(ir, position->var, first, end, NULL), ir_block_of(ir, &body));
}

static const Node *finish_run(const Tiler *tiler, const Point *row, const Node *first, int64_t run)
{
    Module *ir = tiler->ir;
    const Product *product = tiler->product;
    const Axis *columns = &product->sides[COLUMNS];
    NodeList out = {0};
    const Point *point = axis_point(ir, columns, first, row, &out);
    Runs runs = {tiler->offloader, axis_fastest(columns), .lanes = (unsigned)tiler->lanes};
    for (int64_t lane = 0; lane < tiler->lanes; lane++) {
        const Point *own = point;
        for (size_t i = 0; i < product->total_count; i++) {
            map_put(ir->arena, &runs.varying, product->totals[i].name, product);
            own = point_with(
                ir, own, product->totals[i].name,
                ir_extract(ir, ir_ref(ir, tiler->totals[i][0][run]), ir_index(ir, lane)));
        }
        runs_add(&runs, own);
    }
    EACH_OPERAND(statement, product->epilogue)
        runs_statement(&runs, *statement);
    const Node *plain = finish_one_by_one(tiler, row, first, run);
    if (runs.vectors.count == 0)
        return plain;
    const Node *test =
        logic_and(ir, axis_has_run(ir, columns, first, tiler->lanes), runs_aligned(&runs, point));
    ir_emit(ir, &out, ir_if(ir, test, promise_alignment(ir, ir_block_of(ir, &runs.out)), plain));
    return ir_if(ir, is_inside(ir, columns, first), ir_block_of(ir, &out), NULL);
}

static void emit_epilogue(const Tiler *tiler)
{
    Module *ir = tiler->ir;
    const Axis *rows = &tiler->product->sides[ROWS];
    const Node *row = index_name(ir, "row");
    NodeList body = {0};
    NodeList finish = {0};
    const Node *position = row_position(tiler, row, &body);
    const Point *point = axis_point(ir, rows, position, tiler->place.batch, &finish);
    for (int64_t run = 0; run < tiler->runs; run++)
        ir_emit(ir, &finish, finish_run(tiler, point, run_position(tiler, run, &finish), run));
    ir_emit(ir, &body, ir_if(ir, is_inside(ir, rows, position), ir_block_of(ir, &finish), NULL));
    shift_rows(tiler, &body);
    emit_rows(tiler, row, &body);
}

/* Each four neighbours are a square of two by two, since a pair that loads the same vector from
 * shared memory pays for it once. */
static void seat_members(Tiler *tiler)
{
    Module *ir = tiler->ir;
    const int64_t units[2][2] = {[ROWS] = {2, (int64_t)2 * SIDE_MEMBERS}, [COLUMNS] = {1, 4}};
    for (unsigned side = 0; side < 2; side++) {
        const Node *low = turn_digit(ir, tiler->place.member, 0, units[side][0], 2);
        const Node *high = turn_digit(ir, tiler->place.member, 0, units[side][1], SIDE_MEMBERS / 2);
        tiler->seats[side] =
            ir_bind(ir, tiler->out, side == ROWS ? "row" : "column",
                    index_scale(ir, index_add(ir, low, index_scale(ir, high, 2)), tiler->lanes));
    }
}

typedef struct Widths {
    unsigned factors, totals; /* in bytes, together */
    unsigned widest;
} Widths;

static void add_width(Widths *widths, unsigned *sum, const Var *name)
{
    enum {
        REGISTER_BYTES = 4
    };
    unsigned bytes = kind_bytes(name->type.kind);
    bytes = bytes > REGISTER_BYTES ? bytes : REGISTER_BYTES;
    *sum += bytes;
    widths->widest = bytes > widths->widest ? bytes : widths->widest;
}

static Widths measure_widths(const Product *product)
{
    Widths widths = {0};
    for (size_t i = 0; i < product->factor_count; i++)
        add_width(&widths, &widths.factors, product->factors[i].name);
    for (size_t i = 0; i < product->total_count; i++)
        add_width(&widths, &widths.totals, product->totals[i].name);
    return widths;
}

/* Intel's sub-groups divide a thread's registers among their members, so the least has the most.
 * Gives 0 if the chip has no such choice, or is not known. */
static unsigned roomiest_subgroup(const Target *target)
{
    unsigned sizes = target->chip ? target->chip->subgroup_sizes : 1;
    return sizes & 1 ? 0 : sizes & -sizes;
}

static void write_kernel(const Offloader *offloader, const Product *product, int64_t share,
                         Kernel *kernel)
{
    Module *ir = offloader->ir;
    Widths widths = measure_widths(product);
    Tiler tiler = {offloader, ir, product, share, share * SIDE_MEMBERS, .out = &kernel->body};
    bool has_room = share == SMALL_SHARE && widths.factors <= MOST_FACTOR_BYTES / 2;
    tiler.slab = has_room ? 2 * SHORT_SLAB : SHORT_SLAB;
    tiler.lanes = VECTOR_BYTES / widths.widest;
    tiler.runs = share / tiler.lanes;
    tiler.place = place_tiles(ir, &product->batch, product->sides, tiler.size, kernel);
    for (size_t i = 0; i < product->factor_count; i++) {
        const Factor *factor = &product->factors[i];
        const Node *shape[] = {ir_index(ir, 2), ir_index(ir, tiler.slab),
                               ir_index(ir, tiler.size + tiler.lanes)};
        tiler.slabs[i] = ir_buffer(ir, factor->side == ROWS ? "Rows" : "Columns",
                                   factor->name->type.kind, ROLE_LOCAL, COUNT_OF(shape));
        ir_emit(ir, tiler.out, ir_alloc(ir, tiler.slabs[i], SPACE_SHARED, shape));
    }
    kernel->subgroup_size = roomiest_subgroup(offloader->run->target);
    seat_members(&tiler);
    start_totals(&tiler);
    emit_reduction(&tiler);
    emit_epilogue(&tiler);
    kernel->summary = arena_printf(
        ir->arena, "a product of %s by %s over %s, in tiles of %d x %d, with %d x %d in registers",
        axis_names(ir, &product->sides[ROWS]), axis_names(ir, &product->sides[COLUMNS]),
        axis_names(ir, &product->steps), (int)tiler.size, (int)tiler.size, (int)share, (int)share);
}

/* Whether the larger tiles would be well filled, and enough to keep a device busy. */
static const Node *suits_large_tiles(Module *ir, const Product *product)
{
    const int64_t size = (int64_t)LARGE_SHARE * SIDE_MEMBERS;
    const Axis *sides = product->sides;
    const Node *tiles = index_product(ir, NODES(axis_extent(ir, &product->batch),
                                                axis_tiles(ir, &sides[ROWS], size),
                                                axis_tiles(ir, &sides[COLUMNS], size)));
    return logic_and(ir, axes_fill(ir, &sides[ROWS], &sides[COLUMNS], size, size * size * 5 / 8),
                     ir_binary(ir, OP_GE, tiles, ir_index(ir, LEAST_LARGE_TILES)));
}

void tile_product(const Offloader *offloader, const Band *band, Tiling *tiling)
{
    Module *ir = offloader->ir;
    Product product = {0};
    if (!read_reduction(offloader, band, &product) || !find_factors(offloader, band, &product))
        return;
    Widths widths = measure_widths(&product);
    if (widths.factors > MOST_FACTOR_BYTES)
        return;
    ir->span = band->loops[0]->span;
    int64_t wish = offloader->run->options[OPTION_TILES];
    const int64_t size = (int64_t)SMALL_SHARE * SIDE_MEMBERS;
    const Node *steps = axis_extent(ir, &product.steps);
    const Node *test =
        ir_binary(ir, OP_GE, steps, ir_index(ir, wish == TILES_AUTO ? LEAST_STEPS : 1));
    if (wish == TILES_AUTO)
        test = logic_and(
            ir, test,
            axes_fill(ir, &product.sides[ROWS], &product.sides[COLUMNS], size, size * size / 4));
    Kernel *kernel = add_variant(offloader, tiling, test);
    if (!kernel)
        return;
    /* Only NVIDIA's work-items have the registers for so many totals. */
    bool has_large = wish == TILES_AUTO && target_is_cuda(offloader->run->target) &&
                     widths.totals == 4 && widths.factors <= 12;
    Kernel *large =
        has_large ? add_variant(offloader, tiling, suits_large_tiles(ir, &product)) : NULL;
    if (large && node_is(tiling->variants[1].test, true)) {
        tiling->count = 1;
        large = NULL;
        wish = TILES_LARGE;
    }
    write_kernel(offloader, &product, wish == TILES_LARGE ? LARGE_SHARE : SMALL_SHARE, kernel);
    if (large)
        write_kernel(offloader, &product, LARGE_SHARE, large);
}
