/* Picks a range that covers every piece, keeping the shape of one of them: a piece of the same rank
 * then needs only a guard, and a flat one only a multiplication. */
#include "transform/fuse/fuse.h"

#include "analysis/prove.h"
#include "ir/arith.h"
#include "transform/overflow.h"

enum {
    FREE_ITEMS = 4096, /* so many idle work-items are not worth avoiding */
    MAX_SHIFT = 16     /* nor is the idle border that offsets so far apart leave */
};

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

static Obstacle choose_mappings(Fusion *fusion, const Piece *leader, Layout layout)
{
    Facts *facts = fusion->facts;
    for (size_t i = 0; i < fusion->count; i++) {
        const Piece *piece = &fusion->pieces[i];
        bool cooperates = piece->traits & TRAIT_COOPERATES;
        fusion->mappings[i] = layout.alignment == ALIGN_IDS ? MAPPING_IDS : MAPPING_ITEMS;
        if (!cooperates && !(leader && layout.keeps_groups && grid_has_local(piece->grid)))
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
        const Node *needed = grid_global(grid, d);
        if (mapping == MAPPING_IDS && !node_equal(grid_offset(grid, d), extents->offset[d]))
            needed = index_add(ir, needed, index_sub(ir, grid_offset(grid, d), extents->offset[d]));
        if (mapping != MAPPING_GROUPS)
            extents->global[d] = cover(facts, extents->global[d], needed, local);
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

static const Node *flat_grid(Module *ir, const Node *grid)
{
    const Node *global = total_items(ir, grid);
    const Node *local = group_items(ir, grid);
    return grid->choice == 1 ? grid : ir_grid(ir, 1, &global, &local, NULL);
}

static bool needs_division(const Fusion *fusion, unsigned rank)
{
    for (size_t i = 0; i < fusion->count; i++) {
        unsigned own = fusion->pieces[i].grid->choice;
        if (own > 1 && own != rank && fusion->mappings[i] != MAPPING_GROUPS)
            return true;
    }
    return false;
}

/* Lowers the offsets to those of each piece that keeps its ids. False if that would move a leader's
 * work-groups. */
static bool reach_back(const Fusion *fusion, Extents *extents, const Piece *leader)
{
    Facts *facts = fusion->facts;
    for (size_t i = 0; i < fusion->count; i++) {
        const Node *grid = fusion->pieces[i].grid;
        if (fusion->mappings[i] != MAPPING_IDS || grid->choice != extents->rank)
            continue;
        for (unsigned d = 0; d < extents->rank; d++) {
            const Node *offset = grid_offset(grid, d);
            if (prove_comparison(facts, OP_LE, extents->offset[d], offset))
                continue;
            if (leader)
                return false;
            extents->offset[d] = prove_comparison(facts, OP_LE, offset, extents->offset[d])
                                     ? offset
                                     : ir_binary(facts->ir, OP_MIN, offset, extents->offset[d]);
        }
    }
    return true;
}

/* Whether the grid may outgrow both: covering (m, 1) and (1, n) takes m * n work-items. */
static bool may_stray(Facts *facts, const Node *a, const Node *b, Alignment alignment)
{
    unsigned longer = 0;
    unsigned shorter = 0;
    for (unsigned d = 0; d < a->choice && a->choice == b->choice; d++) {
        Poly shift = facts_difference(facts, grid_offset(a, d), grid_offset(b, d));
        int64_t constant;
        if (alignment == ALIGN_IDS && !(poly_is_constant(&shift, &constant) &&
                                        constant >= -MAX_SHIFT && constant <= MAX_SHIFT))
            return true;
        longer |= (unsigned)!prove_comparison(facts, OP_LE, grid_global(a, d), grid_global(b, d))
                  << d;
        shorter |= (unsigned)!prove_comparison(facts, OP_GE, grid_global(a, d), grid_global(b, d))
                   << d;
    }
    return alignment != ALIGN_POSITIONS && longer && shorter &&
           __builtin_popcount(longer | shorter) > 1;
}

static const Node *test_compactness(const Fusion *fusion, const Extents *extents,
                                    Alignment alignment)
{
    Facts *facts = fusion->facts;
    Module *ir = facts->ir;
    const Node *affordable = ir_index(ir, FREE_ITEMS);
    bool strays = false;
    for (const Piece *piece = fusion->pieces; piece < fusion->pieces + fusion->count; piece++) {
        affordable = index_add(ir, total_items(ir, piece->grid), affordable);
        for (const Piece *other = fusion->pieces; other < piece && !strays; other++)
            strays = may_stray(facts, piece->grid, other->grid, alignment);
    }
    const Node *items = index_product(ir, extents->rank, extents->global);
    if (!strays || prove_comparison(facts, OP_LE, items, affordable))
        return ir_bool(ir, true);
    if (prove_comparison(facts, OP_GT, items, affordable))
        return ir_bool(ir, false);
    return logic_and(ir, product_fits(ir, extents->rank, extents->global),
                     ir_binary(ir, OP_LE, items, affordable));
}

Obstacle choose_range(Fusion *fusion, Layout layout)
{
    Module *ir = fusion->facts->ir;
    const Piece *leader = find_leader(fusion, layout.keeps_groups);
    Obstacle obstacle = choose_mappings(fusion, leader, layout);
    if (obstacle.reason)
        return obstacle;
    const Node *model = leader ? leader->grid : widest_grid(fusion);
    if (layout.alignment == ALIGN_POSITIONS)
        model = flat_grid(ir, model);
    Extents extents = {.rank = model->choice};
    for (unsigned d = 0; d < extents.rank; d++) {
        extents.global[d] = grid_global(model, d);
        extents.local[d] = leader ? grid_local(model, d) : ir_index(ir, 1);
        extents.offset[d] = grid_offset(model, d);
    }
    if (!fusion->may_divide && needs_division(fusion, extents.rank))
        return (Obstacle){
            .reason =
                "a part would have to divide to find its ids, which only fuse{divide=yes} allows"};
    if (!reach_back(fusion, &extents, leader))
        return (Obstacle){.reason = "a range starts before the work-groups do"};
    for (size_t i = 0; i < fusion->count; i++)
        if (fusion->pieces[i].grid->choice == extents.rank)
            cover_alike(fusion->facts, &extents, fusion->pieces[i].grid, fusion->mappings[i]);
    for (size_t i = 0; i < fusion->count; i++)
        if (fusion->pieces[i].grid->choice != extents.rank)
            cover_unlike(fusion->facts, &extents, fusion->pieces[i].grid);
    fusion->is_compact = test_compactness(fusion, &extents, layout.alignment);
    if (node_is(fusion->is_compact, false))
        return (Obstacle){.reason = "most of a range that covers both would be idle"};
    fusion->extents = (NodeList){0};
    for (unsigned d = 0; d < extents.rank; d++)
        if (!node_is_pure(extents.global[d]))
            extents.global[d] = ir_bind(ir, &fusion->extents, "extent", extents.global[d]);
    facts_learn(fusion->facts, ir_block_of(ir, &fusion->extents));
    fusion->grid =
        ir_grid(ir, extents.rank, extents.global, leader ? extents.local : NULL, extents.offset);
    return obstacle;
}
