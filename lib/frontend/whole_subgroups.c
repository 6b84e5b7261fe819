/* Makes sure that no sub-group of a kernel that has an invoke_simd lacks a lane. */
#include "frontend/resolve.h"

#include "ir/arith.h"
#include "ir/device.h"
#include "ir/grid.h"
#include "ir/walk.h"

typedef struct Filler {
    Resolver *resolver;
    Map traits;
} Filler;

/* Evaluates a launch's operands in their order, so that its range can be read twice. */
static const Node *settle_range(Module *ir, const Node *launch, NodeList *out)
{
    const Node *grid = node_last(launch);
    if (node_is_pure(grid))
        return launch;
    for (size_t i = 0; i + 1 < launch->count; i++)
        launch = ir_with_arg(ir, launch, i, ir_bind(ir, out, "argument", launch->args[i]));
    for (size_t i = 0; i < grid->count; i++)
        grid = ir_with_arg(ir, grid, i, ir_bind(ir, out, "extent", grid->args[i]));
    return ir_with_arg(ir, launch, launch->count - 1, grid);
}

static void fill_subgroups(Resolver *resolver, const Node *launch, NodeList *out)
{
    Module *ir = resolver->ir;
    ir->span = node_last(launch)->span;
    launch = settle_range(ir, launch, out);
    const Node *grid = node_last(launch);
    unsigned rank = grid->choice;
    unsigned lanes = kernel_subgroup_size(launch->callee);
    const Node *count = index_product(ir, rank, grid->args + rank);
    const char *what = "work-items in a group";
    if (!grid_has_local(grid)) {
        const Node *local[MAX_GRID_RANK];
        for (unsigned d = 0; d < rank; d++)
            local[d] = ir_index(ir, d + 1 == rank ? lanes : 1);
        count = grid_global(grid, rank - 1);
        what = "work-items in the last dimension";
        grid = ir_grid(ir, rank, grid->args, local, grid->args + 2 * (size_t)rank);
    }
    const char *need =
        arena_printf(ir->arena, "@%s uses invoke_simd, so it needs a multiple of %u %s",
                     launch->callee->name, lanes, what);
    const Node *rest = index_mod(ir, count, ir_index(ir, lanes));
    const Node *check = ir_assert(ir, ir_binary(ir, OP_EQ, rest, ir_index(ir, 0)),
                                  arena_printf(ir->arena, "%s, but has {}", need), NODES(count));
    int64_t known;
    bool is_known = node_is_int(count, &known);
    if (is_known && known % lanes != 0)
        resolver_error(resolver, grid->span, "%s, but has %lld", need, (long long)known);
    /* A program that was printed has its check already. */
    if (!is_known && !(out->count > 0 && node_equal(out->items[out->count - 1], check)))
        ir_emit(ir, out, check);
    ir_emit(ir, out, ir_with_arg(ir, launch, launch->count - 1, grid));
}

static const Node *fill_block(void *context, const Node *node)
{
    const Filler *filler = context;
    if (node->op != OP_BLOCK)
        return node;
    NodeList out = {0};
    EACH_OPERAND(statement, node) {
        if ((*statement)->op == OP_LAUNCH &&
            (map_count(&filler->traits, (*statement)->callee) & TRAIT_INVOKES))
            fill_subgroups(filler->resolver, *statement, &out);
        else
            ir_emit(filler->resolver->ir, &out, *statement);
    }
    return ir_with_args(filler->resolver->ir, node, out.count, out.items);
}

void require_whole_subgroups(Resolver *resolver)
{
    bool has_esimd = false;
    VEC_EACH(function, &resolver->ir->functions)
        has_esimd |= (*function)->is_esimd;
    if (!has_esimd)
        return;
    Filler filler = {resolver, find_traits(resolver->ir)};
    VEC_EACH(function, &resolver->ir->functions)
        if (map_count(&filler.traits, *function) & TRAIT_LAUNCHES)
            (*function)->body =
                rewrite_upward(resolver->ir, (*function)->body, fill_block, &filler);
}
