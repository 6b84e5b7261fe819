/* A reduction down each column of a tall matrix has too few iterations to fill a device. So a first
 * launch reduces pieces of the columns, and a second one runs the band over their results. */
#include "transform/offload/offload.h"

enum {
    FULL_DEVICE = 1 << 18, /* work-items */
    SHORTEST_PIECE = 32,
    FEWEST_PIECES = 4
};

typedef struct Columns {
    Offloader *offloader;
    const Band *band;
    size_t position; /* of the loop, in the band's body */
    NodeList lets;   /* before it */
    Freedom freedom;
} Columns;

/* Whether it is an element that no other iteration of the band, or of the loop, loads. */
static bool is_streamed(const void *context, const Node *node)
{
    const Columns *columns = context;
    bool is_own =
        node->op == OP_LOAD && node_uses(node, columns->freedom.promoted.loop->args[0]->var);
    for (size_t level = 0; level < columns->band->depth && is_own; level++)
        is_own = node_uses(node, band_range(columns->band, level)->var);
    return is_own;
}

/* The loop will run before all of the band's stores, so it must have nothing to do with them. */
static bool can_run_first(const Columns *columns)
{
    Module *ir = columns->offloader->ir;
    Changes changes = collect_changes(ir->arena, columns->band->body);
    NodeList used = collect_free_variables(
        ir, ir_block(ir, NODES(ir_block_of(ir, &columns->lets), columns->freedom.promoted.loop)));
    VEC_EACH(name, &used)
        if ((*name)->op == OP_BUFFER && map_get(&changes.changed, (*name)->var))
            return false;
    return true;
}

static bool find_column(Columns *columns)
{
    const Offloader *offloader = columns->offloader;
    Module *ir = offloader->ir;
    const Band *band = columns->band;
    const Node *const *at = band->body->args;
    const Node *const *end = at + band->body->count;
    for (; at < end && ((*at)->op == OP_LET || (*at)->op == OP_STORE); at++)
        ir_emit(ir, &columns->lets, (*at)->op == OP_LET ? *at : NULL);
    Map names = band_names(ir, band);
    if (at == end || (*at)->op != OP_FOR || (*at)->choice != LOOP_PLAIN ||
        node_has((*at)->args[1], EFFECT_LOOPS) || !is_long_range((*at)->args[0]) ||
        !node_is_pure((*at)->args[0]) || !node_is((*at)->args[0]->args[2], 1) ||
        node_uses_any((*at)->args[0], &names))
        return false;
    columns->position = (size_t)(at - band->body->args);
    FactsMark mark = enter_band(offloader, band);
    facts_learn(offloader->facts, ir_block_of(ir, &columns->lets));
    columns->freedom = examine_loop(offloader, *at, true, &names);
    facts_forget(offloader->facts, mark);
    const Freedom *freedom = &columns->freedom;
    return !freedom->obstacle && !freedom->guard && freedom->carried.reductions.count > 0 &&
           node_find(freedom->promoted.loop, is_streamed, columns) && can_run_first(columns);
}

/* The two bands. A column's partial results lie along a row, for the second. */
typedef struct Steps {
    NodeList buffers;
    Band first, second;
} Steps;

static Steps write_steps(const Columns *columns, const Node *pieces, const Node *length)
{
    Offloader *offloader = columns->offloader;
    Module *ir = offloader->ir;
    const Band *band = columns->band;
    const Promoted *promoted = &columns->freedom.promoted;
    const Node *range = promoted->loop->args[0];
    const Node *each =
        ir_range(ir, ir_var(ir, "piece", TYPE_INDEX, ROLE_VALUE), ir_index(ir, 0), pieces, NULL);
    Steps steps = {.first = {{ir_for(ir, each, ir_nothing(ir))}, .depth = band->depth + 1},
                   .second = *band};
    const Node *shape[MAX_BAND];
    const Node *place[MAX_BAND];
    for (size_t level = 0; level < band->depth; level++) {
        const Node *own = band_range(band, level);
        steps.first.loops[level + 1] = band->loops[level];
        shape[level] = trip_count(offloader, own);
        place[level] = index_sub(ir, ir_ref(ir, own->var), own->args[0]);
    }
    shape[band->depth] = pieces;
    place[band->depth] = ir_ref(ir, each->var);
    NodeList begin = {0};
    NodeList end = {0};
    NodeList fold = {0};
    Map partials = {0};
    VEC_EACH(reduction, &columns->freedom.carried.reductions) {
        const Var *var = reduction->var;
        const Var *buffer = ir_buffer(ir, "Pieces", var->type.kind, ROLE_LOCAL, band->depth + 1);
        const Node *alloc = ir_alloc(ir, buffer, SPACE_HEAP, shape);
        ir_emit(ir, &steps.buffers, alloc);
        map_put(ir->arena, &offloader->shapes, buffer, alloc);
        const Node *partial = start_partial(ir, reduction, "partial", &begin);
        map_put(ir->arena, &partials, var, partial);
        ir_emit(ir, &end, ir_store(ir, buffer, place, partial));
        ir_emit(ir, &fold,
                ir_assign(ir, var,
                          ir_binary(ir, reduction->combiner, ir_ref(ir, var),
                                    ir_load(ir, buffer, place))));
    }
    const Node *first =
        ir_bind(ir, &begin, "first",
                index_add(ir, range->args[0], index_mul(ir, place[band->depth], length)));
    const Node *stop = ir_binary(ir, OP_MIN, index_add(ir, first, length), range->args[1]);
    const Node *piece = ir_with_arg(ir, promoted->loop, 0,
                                    ir_with_args(ir, range, NODES(first, stop, range->args[2])));
    steps.first.body = ir_block(ir, NODES(ir_block_of(ir, &columns->lets), ir_block_of(ir, &begin),
                                          ir_clone(ir, piece, &partials), ir_block_of(ir, &end)));
    const Node *body = band->body;
    size_t next = columns->position + 1;
    steps.second.body = ir_block(
        ir, NODES(ir_block(ir, columns->position, body->args), ir_block_of(ir, &promoted->before),
                  ir_clone(ir, ir_for(ir, each, ir_block_of(ir, &fold)), &(Map){0}),
                  ir_block_of(ir, &promoted->after),
                  ir_block(ir, body->count - next, body->args + next)));
    return steps;
}

static bool may_split(const Offloader *offloader, const Band *band)
{
    for (size_t level = 0; level < band->depth; level++)
        if (!node_is(band_range(band, level)->args[2], 1))
            return false;
    return band->depth < MAX_GRID_RANK && !band->needs_team &&
           !target_is_cpu_device(offloader->run->target) &&
           offloader->run->target->optimization > 1 && !node_has(band->body, EFFECT_OPAQUE);
}

const Node *split_columns(Offloader *offloader, const Band *band, const Node *whole)
{
    Module *ir = offloader->ir;
    Columns columns = {offloader, .band = band};
    if (!may_split(offloader, band) || !find_column(&columns))
        return whole;
    const Node *loop = with_headroom(offloader, columns.freedom.promoted.loop);
    columns.freedom.promoted.loop = loop;
    ir->span = loop->span;
    const Node *one = ir_index(ir, 1);
    const Node *count = trip_count(offloader, loop->args[0]);
    const Node *room = ir_index(ir, FULL_DEVICE);
    for (size_t level = 0; level < band->depth; level++)
        room = index_div(
            ir, room, ir_binary(ir, OP_MAX, trip_count(offloader, band_range(band, level)), one));
    room = ir_binary(ir, OP_MIN, room, index_div(ir, count, ir_index(ir, SHORTEST_PIECE)));
    NodeList out = {0};
    const Node *pieces = ir_bind(ir, &out, "pieces", ir_binary(ir, OP_MAX, room, one));
    const Node *length = index_offset(ir, index_div(ir, index_offset(ir, count, -1), pieces), 1);
    length = ir_bind(ir, &out, "length", ir_binary(ir, OP_MAX, length, one));
    Steps steps = write_steps(&columns, pieces, length);
    FactsMark mark = facts_mark(offloader->facts);
    facts_learn(offloader->facts, ir_block_of(ir, &out));
    const Node *first = map_band(offloader, &steps.first);
    const Node *second = first ? map_band(offloader, &steps.second) : NULL;
    facts_forget(offloader->facts, mark);
    if (!second)
        return whole;
    ir->span = loop->span;
    ir_emit(ir, &out,
            ir_if(ir, ir_binary(ir, OP_GE, pieces, ir_index(ir, FEWEST_PIECES)),
                  ir_block(ir, NODES(ir_block_of(ir, &steps.buffers), first, second)), whole));
    return ir_block_of(ir, &out);
}
