/* Tiles a band whose accesses disagree about which loop walks along memory. The body runs with
 * neighbouring members along one loop. The accesses that walk along the other are made before it
 * or after it, with the members turned, and their values wait in shared memory. */
#include "transform/offload/tiles.h"

enum {
    LARGE_TILE = 64,
    SMALL_TILE = 32,
    MOST_BYTES = 28, /* of an iteration, so that the tiles fit the 32 KiB that any device has */
    ROW_MEMBERS = 8, /* with a vector each, they fill a cache line, and miss each other's banks */
    BANK_BYTES = 4,
    LEAST_EXTENT = 8,
    LARGEST_ELEMENTWISE = 400 /* nodes: the body is copied for each element of a member */
};

enum {
    TURNED, /* the side along which the staged accesses walk */
    PLAIN
};

typedef struct Turner {
    const Offloader *offloader;
    Axis batch;
    Axis sides[2];
    const Node *seats[2]; /* stand for an iteration's place in the tile */
    Op leader;            /* the kind of some access that walks along the plain side */
    Changes changes;
    Map staged;     /* the element of a tile, for each load with its guard */
    NodeList reads; /* a `let` for each staged load, and then: */
    NodeList fills; /* its store to a tile */
    const Node *body;
    NodeList drains; /* the staged stores */
    VEC(const Var *) tiles;
    unsigned bytes; /* of an element of each tile, together */
} Turner;

static const Node *side_range(const Turner *turner, unsigned side)
{
    return axis_fastest(&turner->sides[side]);
}

static bool walks_only_along(const Turner *turner, const Node *access, unsigned side)
{
    return gait_of(turner->offloader, access, side_range(turner, side)) >= GAIT_NEAR &&
           gait_of(turner->offloader, access, side_range(turner, 1 - side)) == GAIT_FAR;
}

static bool is_stray(const Turner *turner, const Node *access)
{
    unsigned bytes = turner->bytes + kind_bytes(access->args[0]->var->type.kind);
    return walks_only_along(turner, access, TURNED) && bytes <= MOST_BYTES;
}

static bool leads(const void *context, const Node *node)
{
    const Turner *turner = context;
    return node->op == turner->leader && walks_only_along(turner, node, PLAIN);
}

static const Node *new_tile(Turner *turner, const Var *buffer)
{
    Module *ir = turner->offloader->ir;
    const Var *tile = ir_buffer(ir, "Tile", buffer->type.kind, ROLE_LOCAL, 2);
    VEC_PUSH(ir->arena, &turner->tiles, tile);
    turner->bytes += kind_bytes(buffer->type.kind);
    return ir_load(ir, tile, turner->seats);
}

static const Node *store_to(Module *ir, const Node *element, const Node *value)
{
    return ir_store(ir, element->args[0]->var, element->args + 1, value);
}

static const Node *stage_loads(void *context, const Node *node, const Node *guard)
{
    Turner *turner = context;
    Module *ir = turner->offloader->ir;
    if (node->op != OP_LOAD)
        return rewrite_guarded(ir, node, guard, stage_loads, turner);
    const Node *value = guard_value(ir, guard, node);
    const Node *element = node_map_get(&turner->staged, node);
    element = element ? element : node_map_get(&turner->staged, value);
    if (element)
        return element;
    if (!is_stray(turner, node) || !is_invariant(&turner->changes, value))
        return rewrite_guarded(ir, node, guard, stage_loads, turner);
    element = new_tile(turner, node->args[0]->var);
    node_map_put(ir->arena, &turner->staged, value, element);
    ir_emit(ir, &turner->fills, store_to(ir, element, ir_bind(ir, &turner->reads, "read", value)));
    return element;
}

/* A store can wait if every iteration makes it, and nothing else touches its buffer. */
static bool can_wait(const Turner *turner, const Node *body, size_t position)
{
    const Node *store = body->args[position];
    const Var *buffer = store->args[0]->var;
    for (size_t i = 0; i < body->count; i++)
        if (node_uses(i == position ? node_last(store) : body->args[i], buffer))
            return false;
    for (unsigned d = 1; d <= buffer->rank; d++)
        if (!is_invariant(&turner->changes, store->args[d]))
            return false;
    return true;
}

static void stage_accesses(Turner *turner, const Node *body)
{
    Module *ir = turner->offloader->ir;
    NodeList out = {0};
    for (size_t i = 0; i < body->count; i++) {
        const Node *statement = stage_loads(turner, body->args[i], ir_bool(ir, true));
        if (statement->op == OP_STORE && is_stray(turner, statement) && can_wait(turner, body, i)) {
            const Node *element = new_tile(turner, statement->args[0]->var);
            ir_emit(ir, &turner->drains,
                    ir_with_arg(ir, body->args[i], statement->count - 1, element));
            statement = store_to(ir, element, node_last(statement));
        }
        ir_emit(ir, &out, statement);
    }
    turner->body = ir_block_of(ir, &out);
}

static bool is_worth_a_side(const Node *range)
{
    int64_t start;
    int64_t end;
    return is_long_range(range) || !node_is_int(range->args[0], &start) ||
           !node_is_int(range->args[1], &end) || end - start >= LEAST_EXTENT;
}

static bool try_sides(Turner *turner, const Band *band, size_t turned, size_t plain)
{
    const Offloader *offloader = turner->offloader;
    if (turned == plain || !is_worth_a_side(band_range(band, turned)) ||
        !is_worth_a_side(band_range(band, plain)))
        return false;
    Turner trial = *turner;
    for (size_t level = 0; level < band->depth; level++)
        axis_add(offloader,
                 level == turned  ? &trial.sides[TURNED]
                 : level == plain ? &trial.sides[PLAIN]
                                  : &trial.batch,
                 band_range(band, level));
    if (node_find(band->body, leads, &trial))
        stage_accesses(&trial, band->body);
    if (trial.tiles.count > 0)
        *turner = trial;
    return trial.tiles.count > 0;
}

/* The body follows a store if it can, and else a load. */
static bool choose_sides(Turner *turner, const Band *band)
{
    static const Op leaders[] = {OP_STORE, OP_LOAD};
    for (size_t i = 0; i < COUNT_OF(leaders); i++) {
        turner->leader = leaders[i];
        for (size_t plain = band->depth; plain-- > 0;)
            for (size_t turned = band->depth; turned-- > 0;)
                if (try_sides(turner, band, turned, plain))
                    return true;
    }
    return false;
}

/* One pass of the work-group over its tile. */
typedef struct Sweep {
    const Turner *turner;
    const TilePlace *place;
    int64_t size;
    unsigned side; /* along which neighbouring members lie */
    const Node *code;
} Sweep;

static const Point *seat_point(const Sweep *sweep, const Point *point, unsigned side,
                               const Node *seat, bool clamps, NodeList *out)
{
    Module *ir = sweep->turner->offloader->ir;
    const Axis *axis = &sweep->turner->sides[side];
    const Node *position = index_add(ir, sweep->place->origins[side], seat);
    point = point_with(ir, point, sweep->turner->seats[side]->var, seat);
    return axis_point(ir, axis, clamps ? axis_clamp(ir, axis, position, 1, out) : position, point,
                      out);
}

/* Every member's elements at once, so that all their loads are under way together. Those past the
 * end, if there may be any, repeat the last. */
static Runs sweep_at_once(const Sweep *sweep, unsigned lanes, bool clamps)
{
    const Turner *turner = sweep->turner;
    Module *ir = turner->offloader->ir;
    const Node *member = sweep->place->member;
    unsigned side = sweep->side;
    Runs runs = {turner->offloader,
                 side_range(turner, side),
                 {turner->sides, turner->sides + 1},
                 .lanes = lanes};
    map_put(ir->arena, &runs.varying, turner->seats[side]->var, turner);
    int64_t row = sweep->size / lanes;
    int64_t across = lanes == 1 ? SMALL_TILE : row < ROW_MEMBERS ? row : ROW_MEMBERS;
    for (int64_t turn = 0; turn * TILE_MEMBERS < row * sweep->size; turn++) {
        const Node *part = turn_digit(ir, member, turn, across * sweep->size, row / across);
        const Node *seat =
            index_add(ir, turn_digit(ir, member, turn, 1, across), index_scale(ir, part, across));
        seat = ir_bind(ir, &runs.out, "seat", index_scale(ir, seat, lanes));
        const Node *line =
            ir_bind(ir, &runs.out, "line", turn_digit(ir, member, turn, across, sweep->size));
        const Point *point =
            seat_point(sweep, sweep->place->batch, 1 - side, line, clamps, &runs.out);
        point = seat_point(sweep, point, side, seat, clamps, &runs.out);
        for (unsigned lane = 0; lane < lanes; lane++)
            runs_add(&runs,
                     point_with(ir, point, turner->seats[side]->var, index_offset(ir, seat, lane)));
    }
    EACH_OPERAND(statement, sweep->code)
        runs_statement(&runs, *statement);
    return runs;
}

static const Node *sweep_in_loops(const Sweep *sweep)
{
    Module *ir = sweep->turner->offloader->ir;
    const Node *ranges[2];
    NodeList body = {0};
    const Point *point = sweep->place->batch;
    for (unsigned side = 0; side < 2; side++) {
        bool is_fast = side == sweep->side;
        int64_t members = is_fast ? SMALL_TILE : TILE_MEMBERS / SMALL_TILE;
        const Node *left = index_sub(ir, axis_extent(ir, &sweep->turner->sides[side]),
                                     sweep->place->origins[side]);
        const Var *seat = ir_var(ir, is_fast ? "seat" : "line", TYPE_INDEX, ROLE_VALUE);
        ranges[is_fast] = ir_range(
            ir, seat, turn_digit(ir, sweep->place->member, 0, is_fast ? 1 : SMALL_TILE, members),
            ir_binary(ir, OP_MIN, left, ir_index(ir, sweep->size)), ir_index(ir, members));
        point = seat_point(sweep, point, side, ir_ref(ir, seat), false, &body);
    }
    ir_emit(ir, &body, at_point(ir, point, sweep->code));
    return serial_loop(ir, ranges[0], serial_loop(ir, ranges[1], ir_block_of(ir, &body)));
}

static unsigned widest_access(const Node *code)
{
    unsigned widest = code->op == OP_BUFFER ? kind_bytes(code->var->type.kind) : 1;
    EACH_OPERAND(operand, code) {
        unsigned bytes = widest_access(*operand);
        widest = bytes > widest ? bytes : widest;
    }
    return widest;
}

/* A whole tile takes vectors if they are aligned. The test is the same for every member, as it must
 * be: without vectors they divide the tile in another way. */
static const Node *sweep_tile(const Sweep *sweep, bool only_reads)
{
    const Turner *turner = sweep->turner;
    Module *ir = turner->offloader->ir;
    Runs runs = only_reads ? sweep_at_once(sweep, 1, true) : (Runs){0};
    const Node *plain = only_reads ? ir_block_of(ir, &runs.out) : sweep_in_loops(sweep);
    unsigned lanes = VECTOR_BYTES / widest_access(sweep->code);
    unsigned each = (unsigned)(sweep->size * sweep->size / TILE_MEMBERS);
    runs = sweep_at_once(sweep, lanes < each ? lanes : each, false);
    if (runs.vectors.count == 0)
        return plain;
    const Node *test = ir_bool(ir, true);
    for (unsigned side = 0; side < 2; side++)
        test = logic_and(
            ir, test,
            axis_has_run(ir, &turner->sides[side], sweep->place->origins[side], sweep->size));
    test = logic_and(ir, test, runs_all_aligned(&runs, sweep->place->batch));
    return ir_if(ir, test, promise_alignment(ir, ir_block_of(ir, &runs.out)), plain);
}

static void write_kernel(const Turner *turner, int64_t size, Kernel *kernel)
{
    Module *ir = turner->offloader->ir;
    TilePlace place = place_tiles(ir, &turner->batch, turner->sides, size, kernel);
    VEC_EACH(tile, &turner->tiles) {
        unsigned bytes = kind_bytes((*tile)->type.kind);
        const Node *shape[] = {ir_index(ir, size),
                               ir_index(ir, size + (bytes < BANK_BYTES ? BANK_BYTES / bytes : 1))};
        ir_emit(ir, &kernel->body, ir_alloc(ir, *tile, SPACE_SHARED, shape));
    }
    const Node *barrier = ir_barrier(ir);
    const Node *before =
        ir_block(ir, NODES(ir_block_of(ir, &turner->reads), ir_block_of(ir, &turner->fills)));
    const Node *after = ir_block_of(ir, &turner->drains);
    if (before->count > 0) {
        ir_emit(ir, &kernel->body,
                sweep_tile(&(Sweep){turner, &place, size, TURNED, before}, true));
        ir_emit(ir, &kernel->body, barrier);
    }
    ir_emit(ir, &kernel->body,
            sweep_tile(&(Sweep){turner, &place, size, PLAIN, turner->body}, false));
    if (after->count > 0) {
        ir_emit(ir, &kernel->body, barrier);
        ir_emit(ir, &kernel->body,
                sweep_tile(&(Sweep){turner, &place, size, TURNED, after}, false));
    }
    kernel->summary = arena_printf(ir->arena, "a transpose of %s and %s, in tiles of %d x %d",
                                   axis_names(ir, &turner->sides[TURNED]),
                                   axis_names(ir, &turner->sides[PLAIN]), (int)size, (int)size);
}

void tile_transpose(const Offloader *offloader, const Band *band, Tiling *tiling)
{
    Module *ir = offloader->ir;
    Turner turner = {.offloader = offloader, .changes = collect_changes(ir->arena, band->body)};
    for (unsigned side = 0; side < 2; side++)
        turner.seats[side] = index_name(ir, "seat");
    if (band->body->size > LARGEST_ELEMENTWISE || !choose_sides(&turner, band))
        return;
    ir->span = band->loops[0]->span;
    int64_t wish = offloader->run->options[OPTION_TILES];
    int64_t size = turner.bytes <= BANK_BYTES && wish != TILES_SMALL ? LARGE_TILE : SMALL_TILE;
    const Node *test = axes_fill(ir, &turner.sides[TURNED], &turner.sides[PLAIN], size,
                                 wish == TILES_AUTO ? size * size / 4 : 1);
    Kernel *kernel = add_variant(offloader, tiling, test);
    if (kernel)
        write_kernel(&turner, size, kernel);
}
