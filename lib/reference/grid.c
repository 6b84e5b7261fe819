/* Ranges, and where a work-item is in them: the builtins, and the mappings of parts. */
#include "reference/kernel.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static int check_dimension(Machine *machine, int64_t global, int64_t local)
{
    if (global < 0)
        return error_printf(machine->error, "a global size cannot be negative, but is %" PRId64,
                            global);
    if (local < 1)
        return error_printf(machine->error, "a local size must be 1 or more, but is %" PRId64,
                            local);
    Fit *fit = &machine->evaluation->fit;
    if (global % local == 0) {
        fit->divided++;
        return 0;
    }
    fit->local = local;
    fit->global = global;
    return error_printf(machine->error,
                        "the local size %" PRId64 " does not divide the global size %" PRId64,
                        local, global);
}

static bool is_empty(const int64_t *extents)
{
    return extents[0] == 0 || extents[1] == 0 || extents[2] == 0;
}

static bool overflows(const Grid *grid)
{
    int64_t count = 1, last;
    for (unsigned d = 0; d < grid->rank && !is_empty(grid->global); d++)
        if (__builtin_mul_overflow(count, grid->global[d], &count) ||
            __builtin_add_overflow(grid->offset[d], grid->global[d] - 1, &last))
            return true;
    return false;
}

bool grid_read(Machine *machine, const Node *node, const Value *values, Grid *grid)
{
    unsigned rank = node->choice;
    *grid = (Grid){rank, .global = {1, 1, 1}, .local = {1, 1, 1}, .groups = {1, 1, 1}};
    waver_if_unsure(machine, values, node->count);
    for (unsigned d = 0; d < rank; d++) {
        grid->global[d] = (int64_t)values[d].bits;
        grid->local[d] = (int64_t)values[rank + d].bits;
        grid->offset[d] = (int64_t)values[2 * rank + d].bits;
        if (!succeeds(machine, node, check_dimension(machine, grid->global[d], grid->local[d])))
            return false;
        grid->groups[d] = grid->global[d] / grid->local[d];
    }
    if (!overflows(grid))
        return true;
    machine->evaluation->ending = ENDING_UNDEFINED;
    return succeeds(machine, node, error_index_overflow(machine->error));
}

/* Returns whether the row-major position lies within the extents. */
static bool unravel(int64_t position, const int64_t *extents, int64_t *ids)
{
    for (unsigned d = MAX_GRID_RANK; d-- > 0; position /= extents[d])
        ids[d] = position % extents[d];
    return position == 0;
}

static int64_t distance_of(const Item *item, unsigned d)
{
    return item->group_id[d] * item->grid->local[d] + item->local_id[d];
}

Item item_at(Launch *launch, int64_t group, int64_t member)
{
    Item item = {.launch = launch, .member = member, .grid = &launch->grid};
    unravel(group, launch->grid.groups, item.group_id);
    unravel(member, launch->grid.local, item.local_id);
    return item;
}

static int64_t answer_dimension(const Item *item, Op builtin, Scalar d)
{
    const Grid *grid = item->grid;
    if (d >= grid->rank)
        return builtin == OP_GLOBAL_SIZE || builtin == OP_LOCAL_SIZE || builtin == OP_NUM_GROUPS;
    switch (builtin) {
    case OP_GLOBAL_ID:
        return grid->offset[d] + distance_of(item, (unsigned)d);
    case OP_GLOBAL_SIZE:
        return grid->global[d];
    case OP_GLOBAL_OFFSET:
        return grid->offset[d];
    case OP_LOCAL_ID:
        return item->local_id[d];
    case OP_LOCAL_SIZE:
        return grid->local[d];
    case OP_GROUP_ID:
        return item->group_id[d];
    default:
        return grid->groups[d];
    }
}

Value answer_builtin(const Item *item, Op builtin, const Value *operands)
{
    if (op_asks_dimension(builtin))
        return (Value){(Scalar)answer_dimension(item, builtin, operands->bits), operands->slack};
    int64_t size = item->launch->subgroup_size;
    int64_t answer = builtin == OP_SUBGROUP_SIZE       ? size
                     : builtin == OP_SUBGROUP_ID       ? item->member / size
                     : builtin == OP_SUBGROUP_LOCAL_ID ? item->member % size
                                                       : (item->launch->members - 1) / size + 1;
    return (Value){.bits = (Scalar)answer};
}

static Tuple tuple_of(unsigned rank, const int64_t *values)
{
    Tuple tuple = {""};
    for (size_t d = 0, used = 0; d < rank; d++)
        used += (size_t)snprintf(tuple.text + used, sizeof tuple.text - used, "%s%" PRId64,
                                 d ? ", " : "", values[d]);
    return tuple;
}

Tuple item_name(const Item *item)
{
    int64_t ids[MAX_GRID_RANK];
    for (unsigned d = 0; d < MAX_GRID_RANK; d++)
        ids[d] = answer_dimension(item, OP_GLOBAL_ID, d);
    return tuple_of(item->grid->rank, ids);
}

static int expect_same(TircError *error, const char *what, unsigned stated_rank,
                       const int64_t *stated, unsigned rank, const int64_t *actual)
{
    if (stated_rank == rank && memcmp(stated, actual, rank * sizeof *actual) == 0)
        return 0;
    return error_printf(error, "this part is for a launch with %s(%s), but the launch has %s(%s)",
                        what, tuple_of(stated_rank, stated).text, what,
                        tuple_of(rank, actual).text);
}

static int check_part(const Launch *launch, Mapping mapping, const Grid *own, const Grid *stated,
                      TircError *error)
{
    const Grid *whole = &launch->grid;
    if (expect_same(error, "global", stated->rank, stated->global, whole->rank, whole->global) ||
        expect_same(error, "local", stated->rank, stated->local, whole->rank, whole->local) ||
        expect_same(error, "offset", stated->rank, stated->offset, whole->rank, whole->offset))
        return -1;
    if (mapping != MAPPING_GROUPS || is_empty(own->global) ||
        own->local[0] * own->local[1] * own->local[2] == launch->members)
        return 0;
    return error_printf(error, "local(%s) and local(%s) do not hold equally many work-items",
                        tuple_of(own->rank, own->local).text,
                        tuple_of(whole->rank, whole->local).text);
}

/* Moves ids among the `from` extents to the `to` extents. Returns whether they have a place. */
static bool carry(bool same_rank, const int64_t *from, const int64_t *to, int64_t *ids)
{
    if (same_rank)
        return ids[0] < to[0] && ids[1] < to[1] && ids[2] < to[2];
    return !is_empty(to) && unravel((ids[0] * from[1] + ids[1]) * from[2] + ids[2], to, ids);
}

static bool enter_part(Item *item, Mapping mapping, const Grid *own)
{
    const Grid *whole = item->grid;
    int64_t distances[MAX_GRID_RANK];
    for (unsigned d = 0; d < MAX_GRID_RANK; d++) {
        distances[d] = distance_of(item, d);
        if (mapping == MAPPING_IDS && own->rank == whole->rank &&
            (__builtin_sub_overflow(whole->offset[d] + distances[d], own->offset[d],
                                    &distances[d]) ||
             distances[d] < 0))
            return false;
    }
    item->grid = own;
    if (mapping == MAPPING_GROUPS)
        return carry(own->rank == whole->rank, whole->groups, own->groups, item->group_id) &&
               unravel(item->member, own->local, item->local_id);
    bool has_place = carry(own->rank == whole->rank, whole->global, own->global, distances);
    for (unsigned d = 0; d < MAX_GRID_RANK; d++) {
        item->group_id[d] = distances[d] / own->local[d];
        item->local_id[d] = distances[d] % own->local[d];
    }
    return has_place;
}

/* Back ends take a part's word for its ranges, so nothing is defined if that is wrong. */
bool execute_part(Machine *machine, const Node *part, Value *scratch)
{
    const Item *outer = machine->item;
    Grid grids[2];
    for (unsigned i = 0; i < 2; i++)
        if (!evaluate_operands(machine, part->args[i], NULL, scratch) ||
            !grid_read(machine, part->args[i], scratch, &grids[i]))
            return false;
    if (!succeeds(machine, part,
                  check_part(outer->launch, part->choice, &grids[0], &grids[1], machine->error))) {
        machine->evaluation->ending = ENDING_BROKE_PROMISE;
        return false;
    }
    Item inner = *outer;
    if (!enter_part(&inner, part->choice, &grids[0]))
        return true;
    machine->item = &inner;
    Flow flow = execute(machine, part->args[2], NULL, scratch);
    machine->item = outer;
    return flow != FLOW_FAILED;
}
