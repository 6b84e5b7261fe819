/* Writes a fused launch as a loop nest, so that the dependence query can be asked about it. */
#include "transform/fuse/fuse.h"

#include "ir/arith.h"
#include "transform/mapping.h"

const Node *piece_as_part(const Fusion *fusion, size_t piece, const Node *body)
{
    Module *ir = fusion->facts->ir;
    Node head = {.op = OP_PART,
                 .choice = fusion->mappings[piece],
                 .type = TYPE_VOID,
                 .span = fusion->pieces[piece].launch->span};
    return ir_with_args(ir, &head,
                        NODES(fusion->pieces[piece].grid, fusion->grid, ir_block(ir, 1, &body)));
}

static const Node *add_loop(Module *ir, Nest *nest, const char *name, const Node *extent)
{
    const Var *var = ir_var(ir, name, TYPE_INDEX, ROLE_VALUE);
    nest->ranges[nest->depth++] = ir_range(ir, var, ir_index(ir, 0), extent, NULL);
    return ir_ref(ir, var);
}

Nest nest_of(const Fusion *fusion)
{
    Module *ir = fusion->facts->ir;
    const Node *grid = fusion->grid;
    Nest nest = {.place = place_in(ir, grid), .group_depth = grid->choice};
    const Node **groups = place_row(&nest.place, OP_GROUP_ID);
    const Node **members = place_row(&nest.place, OP_LOCAL_ID);
    for (unsigned d = 0; d < grid->choice; d++)
        groups[d] = add_loop(ir, &nest, "group", grid_groups(ir, grid, d));
    for (unsigned d = 0; d < grid->choice; d++) {
        members[d] = grid_has_local(grid) ? add_loop(ir, &nest, "member", grid_local(grid, d))
                                          : ir_index(ir, 0);
        const Node *distance =
            index_add(ir, index_mul(ir, groups[d], grid_local(grid, d)), members[d]);
        place_row(&nest.place, OP_GLOBAL_ID)[d] = index_add(ir, distance, grid_offset(grid, d));
    }
    for (size_t i = 0; i < fusion->count; i++) {
        const Node *body = fusion->pieces[i].inlined;
        Mapped mapped = map_part(ir, piece_as_part(fusion, i, body), &nest.place);
        nest.bodies[i] = ir_if(ir, mapped.inside, place_answer_all(ir, &mapped.place, body), NULL);
    }
    return nest;
}

Dependence find_crossing(const Fusion *fusion, const Nest *nest, const Node *body, size_t first,
                         size_t end, const Var *only)
{
    Facts *facts = fusion->facts;
    Module *ir = facts->ir;
    Dependence all = {0};
    Map ids = {0};
    FactsMark mark = facts_mark(facts);
    for (size_t level = 0; level < end && !all.conflict.earlier; level++) {
        const Node *loop = body;
        for (size_t inner = nest->depth; inner-- > level;)
            loop = ir_for(ir, nest->ranges[inner], loop);
        Dependence found = level >= first ? find_race(facts, loop, only, &ids) : (Dependence){0};
        all.conflict = found.conflict;
        if (found.guard)
            all.guard = all.guard ? logic_and(ir, all.guard, found.guard) : found.guard;
        facts_learn(facts, nest->ranges[level]);
        map_put(ir->arena, &ids, nest->ranges[level]->var, nest);
    }
    facts_forget(facts, mark);
    return all;
}
