/* Picks a range that covers every piece, keeping the shape of one of them: a piece of the same rank
 * then needs only a guard, and a flat one only a multiplication. */
#include "transform/fuse/fuse.h"

#include "analysis/prove.h"
#include "ir/arith.h"

static const Node *total_items(Module *ir, const Node *grid)
{
    return index_product(ir, grid->choice, grid->args);
}

static const Node *group_items(Module *ir, const Node *grid)
{
    return index_product(ir, grid->choice, grid->args + grid->choice);
}

static const Node *larger(Facts *facts, const Node *a, const Node *b)
{
    return prove_comparison(facts, OP_GE, a, b)   ? a
           : prove_comparison(facts, OP_GE, b, a) ? b
                                                  : ir_binary(facts->ir, OP_MAX, a, b);
}

static const Node *divide_upward(Module *ir, const Node *a, const Node *b)
{
    return node_is(b, 1) ? a : index_div(ir, index_offset(ir, index_add(ir, a, b), -1), b);
}

/* An extent that reaches `needed`, and stays a multiple of `local`. */
static const Node *cover(Facts *facts, const Node *extent, const Node *needed, const Node *local)
{
    if (prove_comparison(facts, OP_GE, extent, needed))
        return extent;
    return larger(facts, extent,
                  index_mul(facts->ir, divide_upward(facts->ir, needed, local), local));
}

/* The piece whose local size the others must match: one that cooperates, or else any with one. */
static const Piece *find_leader(const Fusion *fusion, bool keeps_groups)
{
    const Piece *leader = NULL;
    for (const Piece *piece = fusion->pieces + fusion->count; piece-- > fusion->pieces;) {
        bool cooperates = piece->traits & TRAIT_COOPERATES;
        if (cooperates || (keeps_groups && grid_has_local(piece->grid) &&
                           !(leader && (leader->traits & TRAIT_COOPERATES))))
            leader = piece;
    }
    return leader;
}

static Obstacle choose_mappings(Fusion *fusion, const Piece *leader, bool keeps_groups)
{
    Facts *facts = fusion->facts;
    for (size_t i = 0; i < fusion->count; i++) {
        const Piece *piece = &fusion->pieces[i];
        bool cooperates = piece->traits & TRAIT_COOPERATES;
        fusion->mappings[i] = MAPPING_ITEMS;
        if (!cooperates && !(leader && keeps_groups && grid_has_local(piece->grid)))
            continue;
        const Node *items = group_items(facts->ir, piece->grid);
        const Node *wanted = group_items(facts->ir, leader->grid);
        Poly difference = facts_difference(facts, items, wanted);
        if (prove_comparison(facts, OP_EQ, items, wanted) ||
            (cooperates && assume_zero(fusion, &difference)))
            fusion->mappings[i] = MAPPING_GROUPS;
        else if (cooperates)
            return (Obstacle){.reason =
                                  "work-groups of different sizes cannot both keep their members"};
    }
    return (Obstacle){0};
}

static const Node *widest_grid(const Fusion *fusion)
{
    const Node *widest = fusion->pieces[0].grid;
    for (size_t i = 1; i < fusion->count; i++)
        if (fusion->pieces[i].grid->choice > widest->choice)
            widest = fusion->pieces[i].grid;
    return widest;
}

typedef struct Extents {
    unsigned rank;
    const Node *global[MAX_GRID_RANK], *local[MAX_GRID_RANK], *offset[MAX_GRID_RANK];
} Extents;

static void cover_alike(Facts *facts, Extents *extents, const Node *grid, Mapping mapping)
{
    Module *ir = facts->ir;
    for (unsigned d = 0; d < extents->rank; d++) {
        const Node *local = extents->local[d];
        if (mapping == MAPPING_ITEMS)
            extents->global[d] = cover(facts, extents->global[d], grid_global(grid, d), local);
        else
            extents->global[d] = larger(facts, extents->global[d],
                                        node_equal(grid_local(grid, d), local)
                                            ? grid_global(grid, d)
                                            : index_mul(ir, grid_groups(ir, grid, d), local));
    }
}

/* A piece of another rank is covered by growing the slowest dimension. */
static void cover_unlike(Facts *facts, Extents *extents, const Node *grid)
{
    Module *ir = facts->ir;
    const Node *needed = total_items(ir, grid);
    if (prove_comparison(facts, OP_GE, index_product(ir, extents->rank, extents->global), needed))
        return;
    for (unsigned d = 1; d < extents->rank; d++)
        extents->global[d] = larger(facts, extents->global[d], extents->local[d]);
    const Node *row = index_product(ir, extents->rank - 1, extents->global + 1);
    extents->global[0] =
        cover(facts, extents->global[0], divide_upward(ir, needed, row), extents->local[0]);
}

Obstacle choose_range(Fusion *fusion, bool keeps_groups)
{
    Module *ir = fusion->facts->ir;
    const Piece *leader = find_leader(fusion, keeps_groups);
    Obstacle obstacle = choose_mappings(fusion, leader, keeps_groups);
    if (obstacle.reason)
        return obstacle;
    const Node *model = leader ? leader->grid : widest_grid(fusion);
    Extents extents = {.rank = model->choice};
    for (unsigned d = 0; d < extents.rank; d++) {
        extents.global[d] = grid_global(model, d);
        extents.local[d] = leader ? grid_local(model, d) : ir_index(ir, 1);
        extents.offset[d] = grid_offset(model, d);
    }
    for (size_t i = 0; i < fusion->count; i++)
        if (fusion->pieces[i].grid->choice == extents.rank)
            cover_alike(fusion->facts, &extents, fusion->pieces[i].grid, fusion->mappings[i]);
    for (size_t i = 0; i < fusion->count; i++)
        if (fusion->pieces[i].grid->choice != extents.rank)
            cover_unlike(fusion->facts, &extents, fusion->pieces[i].grid);
    fusion->extents = (NodeList){0};
    for (unsigned d = 0; d < extents.rank; d++)
        if (!node_is_pure(extents.global[d]))
            extents.global[d] = ir_bind(ir, &fusion->extents, "extent", extents.global[d]);
    facts_learn(fusion->facts, ir_block_of(ir, &fusion->extents));
    fusion->grid =
        ir_grid(ir, extents.rank, extents.global, leader ? extents.local : NULL, extents.offset);
    return obstacle;
}
