/* The loops over work-groups. For native code they are cut into chunks, boxes that each hold about
 * as much work as makes a thread worth waking, whatever the range's shape. */
#include "transform/launch/launch.h"

#include "transform/fold.h"
#include "transform/work.h"

enum {
    GUESSED_TRIPS = 256,
    /* Work-items that may become lanes come in multiples of these. */
    WIDE_GRAIN = 64,
    NARROW_GRAIN = 8
};

typedef struct Chunker {
    Launch *launch;
    Module *ir;
    Map inner; /* what is not known before the loops */
    NodeList out;
} Chunker;

static const Node *groups_in_chunk(Chunker *chunker, const Node *body)
{
    Module *ir = chunker->ir;
    Launch *launch = chunker->launch;
    const Node *items =
        index_div(ir, ir_index(ir, CHUNK_WORK),
                  estimate_work(ir, &chunker->inner, NULL, body, GUESSED_TRIPS, &chunker->out));
    if (!node_is(launch->items, 1))
        return fold_with(ir, OP_MAX, index_div(ir, items, launch->items), 1);
    items = fold_with(ir, OP_BIT_AND, items, -WIDE_GRAIN);
    if (items->op == OP_CONST && items->value > 0)
        return items;
    const Node *total =
        index_product(ir, launch->place.rank, place_row(&launch->place, OP_NUM_GROUPS));
    const Node *are_few = fold_with(ir, OP_LT, total, (int64_t)WIDE_GRAIN * NARROW_GRAIN);
    return ir_binary(
        ir, OP_MAX, items,
        ir_ternary(ir, OP_SELECT, are_few, ir_index(ir, NARROW_GRAIN), ir_index(ir, WIDE_GRAIN)));
}

/* The last dimension takes all it can of a chunk. A size is NULL where a dimension is not cut. */
static void shape_chunks(Chunker *chunker, const Node *room, const Node **sizes,
                         const Node **counts)
{
    Module *ir = chunker->ir;
    Place *place = &chunker->launch->place;
    for (unsigned d = place->rank; d-- > 0;) {
        const Node *extent = place_row(place, OP_NUM_GROUPS)[d];
        room = ir_bind(ir, &chunker->out, "size", room);
        if (node_is(extent, 1))
            continue;
        const Node *count = index_offset(ir, index_div(ir, index_offset(ir, extent, -1), room), 1);
        counts[d] = ir_bind(ir, &chunker->out, "chunks", count);
        sizes[d] = node_is(count, 1) ? NULL : room;
        room = fold_with(ir, OP_MAX, index_div(ir, room, extent), 1);
    }
}

const Node *loop_over_groups(Launch *launch, const Node *body, const Node *group)
{
    Module *ir = launch->ir;
    Span span = ir->span;
    unsigned rank = launch->place.rank;
    NodeList each = {0};
    group = lift_buffers(launch, choose_spaces(ir, group), OP_GROUP_ID, &each);
    bool is_lanes = each.count == 0 && node_is(launch->items, 1);
    ir->span = span;

    Chunker chunker = {launch, ir, .inner = collect_inner_names(launch, body, OP_GROUP_ID)};
    const Node *one = ir_index(ir, 1);
    const Node *sizes[MAX_GRID_RANK] = {0};
    const Node *counts[MAX_GRID_RANK] = {one, one, one};
    if (launch->run->target->kind != TARGET_VM)
        shape_chunks(&chunker, groups_in_chunk(&chunker, body), sizes, counts);
    const Var *chunk = ir_var(ir, "chunk", TYPE_INDEX, ROLE_VALUE);
    const Node *position[MAX_GRID_RANK];
    index_delinearize(ir, rank, ir_ref(ir, chunk), counts, position);

    for (unsigned d = rank; d-- > 0;) {
        const Node *start = ir_index(ir, 0);
        const Node *end = place_row(&launch->place, OP_NUM_GROUPS)[d];
        if (sizes[d]) {
            /* The `max` changes nothing, but shows that ids are not negative. */
            start = fold_with(ir, OP_MAX, index_mul(ir, position[d], sizes[d]), 0);
            start = ir_bind(ir, &each, "first", start);
            end = ir_bind(ir, &each, "stop",
                          ir_binary(ir, OP_MIN, index_add(ir, start, sizes[d]), end));
        }
        const Var *id = place_row(&launch->place, OP_GROUP_ID)[d]->var;
        group = ir_for(ir, ir_range(ir, id, start, end, NULL), group);
        if (is_lanes && d + 1 == rank)
            group = ir_loop_with(ir, group, "independent", ir_bool(ir, true));
    }
    ir_emit(ir, &each, group);
    const Node *all = ir_block_of(ir, &each);
    if (sizes[0] || sizes[1] || sizes[2]) {
        const Node *range =
            ir_range(ir, chunk, ir_index(ir, 0), index_product(ir, rank, counts), NULL);
        all = ir_loop_with(ir, ir_for(ir, range, all), "threads", one);
    }
    ir_emit(ir, &chunker.out, all);
    return ir_block_of(ir, &chunker.out);
}
