/* The coordinates of a tiled kernel: from work-groups and members to the loops' variables. */
#include "transform/offload/tiles.h"

struct Point {
    const Var *var;
    const Node *value;
    const Point *rest;
};

const Node *index_name(Module *ir, const char *name)
{
    return ir_ref(ir, ir_var(ir, name, TYPE_INDEX, ROLE_VALUE));
}

const Point *point_with(Module *ir, const Point *point, const Var *var, const Node *value)
{
    return arena_copy(ir->arena, &(Point){var, value, point}, 1, sizeof(Point));
}

Map point_values(Module *ir, const Point *point)
{
    Map values = {0};
    for (; point; point = point->rest)
        if (!map_get(&values, point->var))
            map_put(ir->arena, &values, point->var, point->value);
    return values;
}

const Node *at_point(Module *ir, const Point *point, const Node *code)
{
    Map values = point_values(ir, point);
    return ir_clone(ir, code, &values);
}

void axis_add(const Offloader *offloader, Axis *axis, const Node *range)
{
    axis->ranges[axis->depth] = range;
    axis->counts[axis->depth++] = trip_count(offloader, range);
    map_put(offloader->ir->arena, &axis->vars, range->var, range);
}

const Node *axis_extent(Module *ir, const Axis *axis)
{
    return index_product(ir, axis->depth, axis->counts);
}

const char *axis_names(Module *ir, const Axis *axis)
{
    Text names = {.arena = ir->arena};
    for (size_t level = 0; level < axis->depth; level++)
        text_printf(&names, "%s'%s'", level ? ", " : "", axis->ranges[level]->var->name);
    return text_string(&names);
}

/* No tile runs if a count is 0, but a divisor must be seen not to be. */
static const Node *divisor_of(Module *ir, const Axis *axis, size_t level)
{
    const Node *count = axis->counts[level];
    return count->op == OP_CONST && !node_is(count, 0)
               ? count
               : ir_binary(ir, OP_MAX, count, ir_index(ir, 1));
}

const Point *axis_point(Module *ir, const Axis *axis, const Node *position, const Point *point,
                        NodeList *lets)
{
    for (size_t level = axis->depth; level-- > 0;) {
        const Node *range = axis->ranges[level];
        const Node *done = position;
        if (level > 0) {
            position = ir_bind(ir, lets, "position", position);
            done = index_mod(ir, position, divisor_of(ir, axis, level));
            position = index_div(ir, position, divisor_of(ir, axis, level));
        }
        const Node *value = range_at(ir, range, done);
        point = point_with(ir, point, range->var, ir_bind(ir, lets, range->var->name, value));
    }
    return point;
}

const Node *axis_clamp(Module *ir, const Axis *axis, const Node *position, int64_t length,
                       NodeList *lets)
{
    const Node *last = index_offset(ir, axis_extent(ir, axis), -length);
    return ir_bind(ir, lets, "position", ir_binary(ir, OP_MIN, position, last));
}

const Node *axis_has(Module *ir, const Axis *axis, const Node *position)
{
    return ir_binary(ir, OP_LT, position, axis_extent(ir, axis));
}

const Node *axis_has_run(Module *ir, const Axis *axis, const Node *position, int64_t length)
{
    size_t last = axis->depth - 1;
    if (last > 0)
        position = index_mod(ir, position, divisor_of(ir, axis, last));
    return ir_binary(ir, OP_LT, position, index_offset(ir, axis->counts[last], 1 - length));
}

const Node *axis_tiles(Module *ir, const Axis *axis, int64_t size)
{
    return index_divide_up(ir, axis_extent(ir, axis), ir_index(ir, size));
}

const Node *axes_fill(Module *ir, const Axis *a, const Axis *b, int64_t size, int64_t least)
{
    const Node *most = ir_index(ir, size);
    const Node *used = index_mul(ir, ir_binary(ir, OP_MIN, axis_extent(ir, a), most),
                                 ir_binary(ir, OP_MIN, axis_extent(ir, b), most));
    return ir_binary(ir, OP_GE, used, ir_index(ir, least));
}

TilePlace place_tiles(Module *ir, const Axis *batch, const Axis sides[2], int64_t size,
                      Kernel *kernel)
{
    const Node *one = ir_index(ir, 1);
    const Node *members = ir_index(ir, TILE_MEMBERS);
    const Node *global[] = {axis_extent(ir, batch), axis_tiles(ir, &sides[0], size),
                            index_mul(ir, axis_tiles(ir, &sides[1], size), members)};
    const Node *local[] = {one, one, members};
    unsigned rank = batch->depth ? 3 : 2;
    kernel->grid = ir_grid(ir, rank, global + 3 - rank, local + 3 - rank, NULL);
    TilePlace place = {.batch =
                           axis_point(ir, batch, ir_ask(ir, OP_GROUP_ID, 0), NULL, &kernel->body)};
    for (unsigned side = 0; side < 2; side++)
        place.origins[side] =
            ir_bind(ir, &kernel->body, side ? "left" : "top",
                    index_scale(ir, ir_ask(ir, OP_GROUP_ID, rank - 2 + side), size));
    place.member = ir_bind(ir, &kernel->body, "member", ir_ask(ir, OP_LOCAL_ID, rank - 1));
    return place;
}

/* The member has the low bits of the number, and the turn the high ones. */
const Node *turn_digit(Module *ir, const Node *member, int64_t turn, int64_t unit, int64_t base)
{
    const Node *own = unit < TILE_MEMBERS && base > 1 ? index_div(ir, member, ir_index(ir, unit))
                                                      : ir_index(ir, 0);
    if (unit * base < TILE_MEMBERS)
        own = index_mod(ir, own, ir_index(ir, base));
    return index_offset(ir, own, turn * TILE_MEMBERS / unit % base);
}
