#include "transform/mapping.h"

#include "ir/arith.h"

typedef struct Row {
    const Node *at[MAX_GRID_RANK];
} Row;

/* Carries ids among the `from` extents to ids among the `to` extents. */
static Row carry(Module *ir, Mapped *mapped, Place *whole, const Node *const *ids, Op extents)
{
    const Node **to = place_row(&mapped->place, extents);
    unsigned rank = mapped->place.rank;
    Row result = {0};
    if (rank == whole->rank) {
        for (unsigned d = 0; d < rank; d++) {
            result.at[d] = ids[d];
            if (!node_equal(to[d], place_row(whole, extents)[d]))
                mapped->inside = logic_and(ir, mapped->inside, ir_binary(ir, OP_LT, ids[d], to[d]));
        }
        return result;
    }
    const Node *position = index_linearize(ir, whole->rank, ids, place_row(whole, extents));
    const Node *count = index_product(ir, rank, to);
    if (!node_equal(count, index_product(ir, whole->rank, place_row(whole, extents))))
        mapped->inside = ir_binary(ir, OP_LT, position, count);
    index_delinearize(ir, rank, position, to, result.at);
    return result;
}

static bool agree(Place *own, Place *whole, Op builtin, unsigned dimension)
{
    return own->rank == whole->rank &&
           node_equal(place_row(own, builtin)[dimension], place_row(whole, builtin)[dimension]);
}

static void map_items(Module *ir, Mapped *mapped, Place *whole, bool keeps_ids)
{
    Place *own = &mapped->place;
    Row distances = {0};
    bool shifted[MAX_GRID_RANK] = {0};
    for (unsigned d = 0; d < whole->rank; d++) {
        const Node *id = place_row(whole, OP_GLOBAL_ID)[d];
        shifted[d] =
            keeps_ids && own->rank == whole->rank && !agree(own, whole, OP_GLOBAL_OFFSET, d);
        const Node *offset = place_row(shifted[d] ? own : whole, OP_GLOBAL_OFFSET)[d];
        distances.at[d] = index_sub(ir, id, offset);
        if (shifted[d])
            mapped->inside = logic_and(ir, mapped->inside, ir_binary(ir, OP_GE, id, offset));
    }
    distances = carry(ir, mapped, whole, distances.at, OP_GLOBAL_SIZE);
    for (unsigned d = 0; d < own->rank; d++) {
        const Node *local = place_row(own, OP_LOCAL_SIZE)[d];
        bool same_local = !shifted[d] && agree(own, whole, OP_LOCAL_SIZE, d);
        place_row(own, OP_GLOBAL_ID)[d] =
            shifted[d] || agree(own, whole, OP_GLOBAL_OFFSET, d)
                ? place_row(whole, OP_GLOBAL_ID)[d]
                : index_add(ir, distances.at[d], place_row(own, OP_GLOBAL_OFFSET)[d]);
        place_row(own, OP_LOCAL_ID)[d] =
            same_local ? place_row(whole, OP_LOCAL_ID)[d] : index_mod(ir, distances.at[d], local);
        place_row(own, OP_GROUP_ID)[d] =
            same_local ? place_row(whole, OP_GROUP_ID)[d] : index_div(ir, distances.at[d], local);
    }
}

/* Groups and their members are carried apart: one linear global id would tear 2-D groups. */
static void map_groups(Module *ir, Mapped *mapped, Place *whole)
{
    Place *own = &mapped->place;
    Row groups = carry(ir, mapped, whole, place_row(whole, OP_GROUP_ID), OP_NUM_GROUPS);
    bool same_local = true;
    for (unsigned d = 0; d < own->rank; d++)
        same_local &= agree(own, whole, OP_LOCAL_SIZE, d);
    const Node *member = index_linearize(ir, whole->rank, place_row(whole, OP_LOCAL_ID),
                                         place_row(whole, OP_LOCAL_SIZE));
    const Node **members = place_row(own, OP_LOCAL_ID);
    index_delinearize(ir, own->rank, member, place_row(own, OP_LOCAL_SIZE), members);
    for (unsigned d = 0; d < own->rank; d++) {
        members[d] = same_local ? place_row(whole, OP_LOCAL_ID)[d] : members[d];
        const Node *first = index_mul(ir, groups.at[d], place_row(own, OP_LOCAL_SIZE)[d]);
        place_row(own, OP_GROUP_ID)[d] = groups.at[d];
        place_row(own, OP_GLOBAL_ID)[d] = same_local && agree(own, whole, OP_GLOBAL_OFFSET, d)
                                              ? place_row(whole, OP_GLOBAL_ID)[d]
                                              : index_add(ir, index_add(ir, first, members[d]),
                                                          place_row(own, OP_GLOBAL_OFFSET)[d]);
    }
}

Mapped map_part(Module *ir, const Node *part, Place *whole)
{
    Mapped mapped = {ir_bool(ir, true), place_in(ir, part->args[0])};
    if (part->choice == MAPPING_GROUPS)
        map_groups(ir, &mapped, whole);
    else
        map_items(ir, &mapped, whole, part->choice == MAPPING_IDS);
    return mapped;
}
