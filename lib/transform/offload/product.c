/* Writes a product's kernel. A work-group has a square tile of the results, and each member a part
 * of that in registers.
 *
 * Nothing is padded. A row or a column past the end repeats the last, and its results are dropped;
 * a step past the end is not taken. So each total sees just its own values, in their order. */
#include "transform/offload/product.h"

enum {
    LEAST_STEPS = 8,
    LEAST_LARGE_TILES = 96, /* fewer would leave much of a device idle */
    REGISTER_BYTES = 4,
    MOST_FACTOR_BYTES = 28 /* together, so that the slabs fit the 32 KiB that any device has */
};

/* Registers have no subscripts, so a loop over the rows moves each row's totals up by one. */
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
    return ir_if(ir, axis_has(ir, columns, first), ir_block_of(ir, &out), NULL);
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
    ir_emit(ir, &body, ir_if(ir, axis_has(ir, rows, position), ir_block_of(ir, &finish), NULL));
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
    unsigned bytes = kind_bytes(name->type.kind);
    bytes = bytes > REGISTER_BYTES ? bytes : REGISTER_BYTES;
    *sum += bytes;
    widths->widest = bytes > widths->widest ? bytes : widths->widest;
}

static Widths measure_widths(const Product *product)
{
    Widths widths = {.widest = REGISTER_BYTES};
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
                     widths.totals == REGISTER_BYTES && widths.factors <= 3 * REGISTER_BYTES;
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
