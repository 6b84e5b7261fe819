/* Tiles a contraction for the registers and the caches:
 *
 *   for each block of rows and of columns       shared among threads
 *     for each block of the reduction           pack the columns' operands, to stay in L2
 *       for each tile of rows                   pack the rows' operands, to stay in L1
 *         for each tile of columns              load, reduce in registers, and store or finish */
#include "transform/optimize/contraction.h"

#include "analysis/trips.h"
#include "transform/schedule/nest.h"

enum {
    VECTORS_IN_A_ROW = 2,
    MOST_ROWS = 12,
    SPARE_REGISTERS = 4, /* for the operands */
    ROW_VERSIONS = 3,
    /* Each block of rows packs the columns' operands again, so it is long. */
    ROW_BLOCK = 516,
    DEEPEST_BLOCK = 256,
    /* A tile streams its panel slowly enough for L3, so a small L2 need not hold the block. */
    LEAST_BLOCK_BYTES = 512 * 1024,
    WIDEST_WINDOW = 32,
    UNROLLED_UPDATES = 48 /* in a trip of the innermost loop, which hides its own cost */
};

typedef struct Tiler {
    Scheduler *scheduler;
    Contraction contraction;
    int64_t lanes, tile_rows, tile_columns, depth, most_depth, block_columns;
    const Var *root, *row, *column;
    const Var *row_tile, *column_tile;
    LoopList outer;  /* the spatial loops around the blocks of the reduction */
    LoopList blocks; /* of the reduction */
    LoopList inner;  /* the reduction within a block */
    bool is_outermost;
    uint32_t last_old_id; /* buffers with a later one are the tiles' own */
} Tiler;

static int64_t power_below(int64_t limit)
{
    return (int64_t)1 << (63 - __builtin_clzll(limit > 1 ? (uint64_t)limit : 1));
}

static void choose_sizes(Tiler *tiler)
{
    const Target *target = tiler->scheduler->run->target;
    int64_t bytes = tiler->contraction.bytes;
    int64_t accumulators = (int64_t)tiler->contraction.updates.count;
    int64_t lanes = target->vector_bits / 8 / bytes;
    tiler->lanes = lanes < 2 ? 2 : lanes > 32 ? 32 : lanes;
    tiler->tile_columns = VECTORS_IN_A_ROW * tiler->lanes;
    int64_t rows = (target->vector_registers - SPARE_REGISTERS) / VECTORS_IN_A_ROW / accumulators;
    tiler->tile_rows = rows > MOST_ROWS ? MOST_ROWS : rows;
    int64_t panel_bytes =
        target->l1_bytes / 2 < STACK_WORKSPACE_BYTES ? target->l1_bytes / 2 : STACK_WORKSPACE_BYTES;
    tiler->most_depth = panel_bytes / (tiler->tile_rows * bytes);
    int64_t depth = power_below(tiler->most_depth);
    tiler->depth = depth > DEEPEST_BLOCK ? DEEPEST_BLOCK : depth;
    int64_t block_bytes =
        target->l2_bytes / 2 > LEAST_BLOCK_BYTES ? target->l2_bytes / 2 : LEAST_BLOCK_BYTES;
    int64_t tiles = block_bytes / (tiler->depth * tiler->tile_columns * bytes * accumulators);
    tiler->block_columns = power_below(tiles) * tiler->tile_columns;
}

static bool reorder_as(Tiler *tiler, const LoopList *first, const LoopList *second,
                       const Var *third, const Var *fourth)
{
    LoopList order = {0};
    VEC_EACH(loop, first)
        add_loop(tiler->scheduler, &order, *loop);
    VEC_EACH(loop, second)
        add_loop(tiler->scheduler, &order, *loop);
    add_loop(tiler->scheduler, &order, third);
    add_loop(tiler->scheduler, &order, fourth);
    return order.count < 2 || step_on_loops(tiler->scheduler, &primitive_reorder, &order);
}

static const Var *collapse_all(Tiler *tiler, const LoopList *loops)
{
    if (loops->items && loops->count == 1)
        return loops->items[0];
    const Request *collapsed = step_on_loops(tiler->scheduler, &primitive_collapse, loops);
    return collapsed ? collapsed->results[0] : NULL;
}

/* Short loops of constant length, such as a convolution's window, stay inside a block. */
static bool block_reduction(Tiler *tiler, const Facts *facts)
{
    const NodeList *loops = &tiler->contraction.reductions;
    int64_t window = 1;
    size_t inside = loops->count;
    size_t cut = SIZE_MAX;
    for (; inside > 0; inside--) {
        int64_t most = most_trips(facts, loops->items[inside - 1]->args[0]);
        bool is_cut = cut != SIZE_MAX;
        if (most && most <= (inside == 1 && !is_cut ? tiler->depth : WIDEST_WINDOW) / window &&
            !(is_cut && tiler->contraction.is_ordered))
            window *= most;
        else if (is_cut)
            break;
        else
            cut = inside - 1;
    }
    for (size_t i = 0; i < loops->count; i++)
        add_loop(tiler->scheduler, i < inside ? &tiler->blocks : &tiler->inner,
                 loop_var(loops->items[i]));
    if (cut == SIZE_MAX)
        return true;
    /* Each place in a window starts the innermost loop anew, so that loop gets all that fits. */
    int64_t share = window > 1 ? power_below(tiler->most_depth / window) : tiler->depth;
    const Var *block = step_split(tiler->scheduler, loop_var(loops->items[cut]), share);
    add_loop(tiler->scheduler, &tiler->blocks, block);
    return block;
}

/* One loop over all the blocks gives threads the most to share. */
static void join_blocks(Tiler *tiler)
{
    const LoopList *outer = &tiler->outer;
    size_t first = outer->count - 1;
    for (; first > 0; first--) {
        const Node *loop = site_of(tiler->scheduler, outer->items[first - 1]).node;
        const Node *inner = node_find_op(loop->args[1], OP_FOR);
        if (loop_var(inner) != outer->items[first] || !holds_only(loop, inner))
            break;
    }
    const Var *joined =
        collapse_all(tiler, &(LoopList){outer->items + first, outer->count - first, 0});
    tiler->root = joined ? joined : outer->items[outer->count - 1];
    /* The proof is short now, before the tiles are cut. */
    tiler->is_outermost = first == 0 && joined && !is_in_loop(tiler->scheduler, joined);
    if (tiler->is_outermost)
        offer_to_threads(tiler->scheduler, joined);
}

/* Leaves the nest as: outer, blocks, row_tile, column_tile, row, column, inner. */
static bool arrange_loops(Tiler *tiler, const Facts *facts)
{
    Scheduler *scheduler = tiler->scheduler;
    tiler->column = tiler->contraction.column;
    tiler->row = collapse_all(tiler, &tiler->contraction.rows);
    if (!tiler->row)
        return false;
    LoopList order = {0};
    const Var *made[] = {
        step_split(scheduler, tiler->row, ROW_BLOCK / tiler->tile_rows * tiler->tile_rows),
        step_split(scheduler, tiler->column, tiler->block_columns), NULL, NULL};
    VEC_EACH(loop, &tiler->contraction.batch)
        add_loop(scheduler, &tiler->outer, *loop);
    add_loop(scheduler, &tiler->outer, made[0]);
    add_loop(scheduler, &tiler->outer, made[1]);
    LoopList reductions = {0};
    VEC_EACH(loop, &tiler->contraction.reductions)
        add_loop(scheduler, &reductions, loop_var(*loop));
    VEC_EACH(loop, &tiler->outer)
        add_loop(scheduler, &order, *loop);
    add_loop(scheduler, &order, tiler->row);
    add_loop(scheduler, &order, tiler->column);
    if (!made[0] || !made[1] || !reorder_as(tiler, &order, &reductions, NULL, NULL))
        return false;

    join_blocks(tiler);
    tiler->last_old_id = scheduler->ir->var_count;
    const Request *tiles =
        take_step(scheduler, &primitive_tile,
                  REQUEST({.var = tiler->row}, {.var = tiler->column}, {.number = tiler->tile_rows},
                          {.number = tiler->tile_columns}));
    if (!tiles || !block_reduction(tiler, facts))
        return false;
    tiler->row_tile = tiles->results[0];
    tiler->column_tile = tiles->results[1];
    if (tiler->blocks.count == 0)
        return true;
    if (tiler->inner.count > 1 && !reorder_as(tiler, &tiler->blocks, &tiler->inner, NULL, NULL))
        return false;
    const Var *block = collapse_all(tiler, &tiler->blocks);
    return block &&
           take_step(scheduler, &primitive_lift, REQUEST({.var = block}, {.var = tiler->row_tile}));
}

static bool step_on(Tiler *tiler, const Primitive *primitive, const Var *loop)
{
    return take_step(tiler->scheduler, primitive, REQUEST({.var = loop}));
}

/* Left to itself, the vectorizer would write several widths of a loop that is never long. */
static void set_lanes(Tiler *tiler, const Var *loop, int64_t lanes)
{
    take_step(tiler->scheduler, &primitive_vectorize, REQUEST({.var = loop}, {.number = lanes}));
}

/* A whole panel is copied with no test, and one at the edge is filled up with zeros. */
static bool tidy_column_copy(Tiler *tiler, const Var *buffer)
{
    Scheduler *scheduler = tiler->scheduler;
    const Var *column = loop_that_stores(scheduler, buffer);
    Nest copy = nest_at(scheduler, column);
    size_t count = copy.loops.count;
    size_t own = buffer->rank;
    const Node *load = node_find_op(copy.site.node, OP_LOAD);
    Pace pace = pace_of(&copy, load, column);
    if (pace == PACE_CONTIGUOUS && own > 2) {
        LoopList order = {0};
        for (size_t i = count - own + 1; i + 1 < count; i++)
            add_loop(scheduler, &order, loop_var(copy.loops.items[i]));
        reorder_as(tiler, &order, &(LoopList){0}, loop_var(copy.loops.items[count - own]), NULL);
    }
    const Request *versions = take_step(scheduler, &primitive_specialize, REQUEST({.var = column}));
    if (!versions)
        return false;
    if (versions->results[0])
        step_on(tiler, &primitive_pad, versions->results[0]);
    if (versions->results[0] && pace != PACE_CONTIGUOUS)
        set_lanes(tiler, versions->results[0], 1);
    if (pace == PACE_STRIDED && own > 2 &&
        pace_of(&copy, load, loop_var(copy.loops.items[count - 2])) == PACE_CONTIGUOUS)
        take_step(
            scheduler, &primitive_unroll,
            REQUEST({.var = loop_var(copy.loops.items[count - 2])}, {.number = tiler->lanes}));
    return pace == PACE_IRREGULAR || step_on(tiler, &primitive_vectorize, column);
}

/* The copy reads along its source's rows, and so writes along its own. */
static bool pack_for_rows(Tiler *tiler, const Nest *kernel, const Node *load, Operand source)
{
    Scheduler *scheduler = tiler->scheduler;
    Operand operands[2 + MAX_RANK] = {source, {.var = tiler->column_tile}};
    size_t count = 2;
    bool walks_rows = pace_of(kernel, load, tiler->row) == PACE_CONTIGUOUS;
    for (size_t i = 0; i < tiler->inner.count && count < COUNT_OF(operands) && !walks_rows; i++)
        if (nest_depends(kernel, load, tiler->inner.items[i]))
            operands[count++].var = tiler->inner.items[i];
    const Request *packed =
        take_step(scheduler, &primitive_cache_read, &(Request){count, operands, {0}});
    if (!packed)
        return false;
    const Var *row = loop_that_stores(scheduler, packed->results[0]);
    if (count == 2) {
        take_step(scheduler, &primitive_specialize, REQUEST({.var = row}));
        return true;
    }
    Nest copy = nest_at(scheduler, row);
    LoopList order = {0};
    add_loop(scheduler, &order, row);
    for (size_t i = copy.loops.count - packed->results[0]->rank; i + 1 < copy.loops.count; i++)
        add_loop(scheduler, &order, loop_var(copy.loops.items[i]));
    const Var *innermost = order.items[order.count - 1];
    Pace pace = pace_of(&copy, node_find_op(copy.site.node, OP_LOAD), innermost);
    int64_t most = most_trips(copy.site.facts, copy.loops.items[copy.loops.count - 2]->args[0]);
    if (step_on_loops(scheduler, &primitive_reorder, &order) && pace == PACE_CONTIGUOUS &&
        most >= tiler->tile_columns)
        set_lanes(tiler, innermost, tiler->lanes);
    return true;
}

typedef struct LoadCount {
    const Var *buffer;
    const Node *end;
    int64_t count;
} LoadCount;

static bool count_load(const void *context, const Node *node)
{
    LoadCount *loads = (LoadCount *)context;
    loads->count += node->op == OP_LOAD && node->args[0]->var == loads->buffer;
    return node == loads->end;
}

static bool pack_operands(Tiler *tiler)
{
    Scheduler *scheduler = tiler->scheduler;
    for (;;) {
        Nest kernel = nest_at(scheduler, tiler->row);
        const Node *load = NULL;
        VEC_EACH(access, &kernel.accesses)
            if (!load && (*access)->op == OP_LOAD &&
                (*access)->args[0]->var->id <= tiler->last_old_id)
                load = *access;
        if (!load)
            return true;
        /* The first load of its buffer in the tile. */
        LoadCount earlier = {load->args[0]->var, kernel.site.node, 1};
        node_find(scheduler->body, count_load, &earlier);
        Operand source = {earlier.buffer, earlier.count, NULL};
        if (nest_depends(&kernel, load, tiler->row)) {
            if (!pack_for_rows(tiler, &kernel, load, source))
                return false;
            continue;
        }
        const Request *packed =
            take_step(scheduler, &primitive_cache_read, REQUEST(source, {.var = tiler->row_tile}));
        if (!packed || (nest_depends(&kernel, load, tiler->column) &&
                        !tidy_column_copy(tiler, packed->results[0])))
            return false;
    }
}

static bool keep_results_near(Tiler *tiler)
{
    VEC_EACH(update, &tiler->contraction.updates)
        if ((*update)->op == OP_STORE) {
            const Var *buffer = (*update)->args[0]->var;
            Nest kernel = nest_at(tiler->scheduler, tiler->column);
            /* Fission may have given the buffer a dimension, and so a new variable. */
            VEC_EACH(access, &kernel.accesses)
                if ((*access)->op == OP_STORE && (*access)->args[0]->var->name == buffer->name)
                    buffer = (*access)->args[0]->var;
            if (!take_step(tiler->scheduler, &primitive_cache_write,
                           REQUEST({.var = buffer}, {.var = tiler->inner.items[0]})))
                return false;
        }
    return true;
}

static bool is_unpacked(const void *tiler, const Node *access)
{
    return node_is_access(access) &&
           access->args[0]->var->id <= ((const Tiler *)tiler)->last_old_id;
}

/* The nests that start and finish a tile. */
static void tidy_neighbours(Tiler *tiler)
{
    Scheduler *scheduler = tiler->scheduler;
    const Node *tile = site_of(scheduler, tiler->column_tile).node;
    EACH_OPERAND(statement, tile->args[1]) {
        const Node *rows = *statement;
        const Node *columns = rows->op == OP_FOR ? node_find_op(rows->args[1], OP_FOR) : NULL;
        if (!columns || loop_var(columns)->origin != tiler->column->origin ||
            loop_var(columns) == tiler->column)
            continue;
        Operand both[] = {{.var = loop_var(rows)}, {.var = loop_var(columns)}};
        if (!node_find(rows, is_unpacked, tiler) &&
            take_step(scheduler, &primitive_pad, &(Request){2, both, {0}}))
            continue;
        const Request *edge = take_step(scheduler, &primitive_specialize, REQUEST(both[1]));
        unsigned masked_bytes = scheduler->run->target->masked_bytes;
        bool masks_are_fast = masked_bytes && masked_bytes <= tiler->contraction.bytes;
        if (edge && edge->results[0])
            set_lanes(tiler, edge->results[0], masks_are_fast ? tiler->lanes : 1);
    }
}

static bool fill_registers(Tiler *tiler)
{
    Scheduler *scheduler = tiler->scheduler;
    if (!step_on(tiler, &primitive_unroll, tiler->row) ||
        !step_on(tiler, &primitive_vectorize, tiler->column))
        return false;
    Operand operands[ROW_VERSIONS + 2];
    size_t count = 0;
    const Var *loops[] = {tiler->row, tiler->column};
    const int64_t parts[] = {ROW_VERSIONS, VECTORS_IN_A_ROW};
    for (size_t i = 0; i < COUNT_OF(loops); i++) {
        Site site = site_of(scheduler, loops[i]);
        operands[count++] = (Operand){.var = loops[i]};
        int64_t most = most_trips(site.facts, site.node->args[0]);
        int64_t unit = ((i ? tiler->tile_columns : tiler->tile_rows) + parts[i] - 1) / parts[i];
        for (int64_t size = unit; size < most && !constant_trips(site.facts, site.node->args[0]);
             size += unit)
            operands[count++] = (Operand){.number = size};
    }
    if (!take_step(scheduler, &primitive_pad, &(Request){count, operands, {0}}))
        return false;
    /* Only the version for whole tiles runs often enough to be worth more code. */
    const Var *innermost = tiler->inner.items[tiler->inner.count - 1];
    int64_t copies = UNROLLED_UPDATES / (VECTORS_IN_A_ROW * tiler->tile_rows *
                                         (int64_t)tiler->contraction.updates.count);
    if (tiler->contraction.is_guarded)
        step_on(tiler, &primitive_unswitch, innermost);
    Site site = site_of(scheduler, innermost);
    if (most_trips(site.facts, site.node->args[0]) > 2 * copies)
        take_step(scheduler, &primitive_unroll, REQUEST({.var = innermost}, {.number = copies}));
    return true;
}

const Var *tile_contraction(const Nest *nest)
{
    Tiler tiler = {.scheduler = nest->scheduler};
    if (nest->scheduler->run->target->kind != TARGET_CPU ||
        !find_contraction(nest, &tiler.contraction))
        return NULL;
    choose_sizes(&tiler);
    exempt_small_sizes(nest, &tiler.contraction);
    if (!arrange_loops(&tiler, nest->site.facts))
        return NULL;
    /* For when there is only one block. */
    if (tiler.is_outermost)
        offer_to_threads(tiler.scheduler, tiler.row_tile);
    if (!reorder_as(&tiler, &tiler.inner, &(LoopList){0}, tiler.row, tiler.column) ||
        !keep_results_near(&tiler) || !pack_operands(&tiler))
        return NULL;
    tidy_neighbours(&tiler);
    return fill_registers(&tiler) ? tiler.root : NULL;
}
