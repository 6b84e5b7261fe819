/* Launches, parts and atomics. */
#include "frontend/resolve.h"

#include "ir/grid.h"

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
    const Node *element = resolve_element_argument(resolver, syntax);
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
