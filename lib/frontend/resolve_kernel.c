/* Launches, parts and atomics. */
#include "frontend/resolve.h"

#include "ir/arith.h"
#include "ir/device.h"
#include "ir/grid.h"
#include "ir/walk.h"

static bool check_constants(Resolver *resolver, const NodeList *global, const NodeList *local)
{
    for (size_t d = 0; d < global->count; d++) {
        int64_t size = 0;
        int64_t group = 1;
        if (node_is_int(global->items[d], &size) && size < 0)
            return resolver_error(resolver, global->items[d]->span,
                                  "a global size cannot be negative");
        if (d < local->count && node_is_int(local->items[d], &group) && group < 1)
            return resolver_error(resolver, local->items[d]->span,
                                  "a local size must be 1 or more");
        if (size % group != 0)
            return resolver_error(resolver, local->items[d]->span,
                                  "the local size %lld does not divide the global size %lld",
                                  (long long)group, (long long)size);
    }
    return true;
}

static const Node *resolve_grid(Resolver *resolver, const Syntax *syntax)
{
    NodeList lists[3] = {0};
    size_t rank = part(syntax, 0)->parts.count;
    if (rank < 1 || rank > MAX_GRID_RANK)
        return resolver_error(resolver, part(syntax, 0)->span,
                              "a range has 1 to %d dimensions, not %zu", MAX_GRID_RANK, rank);
    for (size_t i = 0; i < 3; i++) {
        const Syntax *list = part(syntax, i);
        if (list && list->parts.count != rank)
            return resolver_error(resolver, list->span,
                                  "this has rank %zu, but 'global' has rank %zu", list->parts.count,
                                  rank);
        if (list && !resolve_shape(resolver, list, &lists[i]))
            return NULL;
    }
    if (!check_constants(resolver, &lists[0], &lists[1]))
        return NULL;
    resolver->ir->span = syntax->span;
    return resolver_check(resolver, ir_grid(resolver->ir, (unsigned)rank, lists[0].items,
                                            lists[1].items, lists[2].items));
}

const Node *resolve_launch(Resolver *resolver, const Syntax *syntax)
{
    NodeList args = {0};
    const Function *kernel = resolve_arguments(resolver, part(syntax, 0), &args);
    const Node *grid = resolve_grid(resolver, part(syntax, 1));
    if (!kernel || !grid)
        return NULL;
    VEC_PUSH(resolver->ir->arena, &args, grid);
    resolver->ir->span = syntax->span;
    Node head = {.op = OP_LAUNCH, .type = TYPE_VOID, .callee = kernel};
    return resolver_check(resolver, ir_node(resolver->ir, &head, args.count, args.items));
}

const Node *resolve_part(Resolver *resolver, const Syntax *syntax)
{
    const Node *own = resolve_grid(resolver, part(syntax, 0));
    const Node *whole = resolve_grid(resolver, part(syntax, 1));
    const Node *body = resolve_block(resolver, part(syntax, 2));
    if (!own || !whole)
        return NULL;
    resolver->ir->span = syntax->span;
    Node head = {.op = OP_PART, .choice = syntax->choice, .type = TYPE_VOID};
    return resolver_check(resolver, ir_node(resolver->ir, &head, NODES(own, whole, body)));
}

const Node *resolve_atomic(Resolver *resolver, const Syntax *syntax, Atomic atomic)
{
    if (part(syntax, 0)->kind != SYNTAX_ELEMENT)
        return resolver_error(resolver, part(syntax, 0)->span,
                              "'%s' takes an element, such as X[0]", syntax->text);
    const Node *element = resolve_expression(resolver, part(syntax, 0), KIND_VOID);
    if (!element)
        return NULL;
    const Node *args[MAX_RANK + 3];
    size_t count = 0;
    EACH_OPERAND(operand, element)
        args[count++] = *operand;
    for (size_t i = 1; i < syntax->parts.count; i++) {
        args[count] = resolve_expression(resolver, part(syntax, i), element->type.kind);
        if (!args[count++])
            return NULL;
    }
    resolver->ir->span = syntax->span;
    Node head = {.op = OP_ATOMIC, .choice = atomic, .type = element->type};
    return resolver_check(resolver, ir_node(resolver->ir, &head, count, args));
}

unsigned resolve_subgroup_size(Resolver *resolver, const Syntax *syntax)
{
    enum {
        LARGEST = 64
    };
    syntax = spell_out(resolver, syntax);
    const Node *size =
        syntax->kind == SYNTAX_NUMBER ? resolve_number(resolver, syntax, KIND_INDEX) : NULL;
    if (size && lanes_are_valid((int64_t)size->value) && size->value <= LARGEST)
        return (unsigned)size->value;
    if (size || syntax->kind != SYNTAX_NUMBER)
        resolver_error(resolver, syntax->span,
                       "a sub-group's size is a number: a power of two up to %d", LARGEST);
    return 0;
}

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
