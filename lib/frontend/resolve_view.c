/* Slices and reshapes, where a buffer is passed. */
#include "frontend/resolve.h"

#include "ir/view.h"

#include <string.h>

static const Node *need_buffer(Resolver *resolver, const Node *node)
{
    if (node && !view_buffer(node))
        return resolver_error(resolver, node->span, "this is not a buffer, so it has no views");
    return node;
}

static bool add_bound(Resolver *resolver, const Syntax *bound, NodeList *args)
{
    const Node *node = bound ? resolve_index(resolver, bound, "a subscript") : NULL;
    if (node)
        VEC_PUSH(resolver->ir->arena, args, node);
    return node || !bound;
}

static const Node *resolve_slice(Resolver *resolver, const Node *whole, const Syntax *subscripts,
                                 Span span)
{
    if (!whole || !need_buffer(resolver, whole))
        return NULL;
    unsigned rank = view_rank(whole);
    if (subscripts->parts.count > rank)
        return resolver_error(resolver, span, "this takes at most %u subscript%s, not %zu", rank,
                              rank == 1 ? "" : "s", subscripts->parts.count);
    Node head = {.op = OP_SLICE, .choice = (uint8_t)rank, .type = whole->type};
    NodeList args = {0};
    VEC_PUSH(resolver->ir->arena, &args, whole);
    for (size_t d = 0; d < subscripts->parts.count; d++) {
        const Syntax *subscript = part(subscripts, d);
        bool is_point = subscript->kind != SYNTAX_INTERVAL;
        const Syntax *start = is_point ? subscript : part(subscript, 0);
        const Syntax *end = is_point ? NULL : part(subscript, 1);
        if (!add_bound(resolver, start, &args) || !add_bound(resolver, end, &args))
            return NULL;
        Scalar bits =
            (start ? CUT_HAS_START : 0) | (end ? CUT_HAS_END : 0) | (is_point ? CUT_IS_POINT : 0);
        head.value |= bits << (CUT_BITS * d);
        head.choice -= is_point;
    }
    resolver->ir->span = span;
    return resolver_check(resolver, ir_node(resolver->ir, &head, args.count, args.items));
}

static const Node *resolve_reshape(Resolver *resolver, const Syntax *syntax)
{
    size_t count = syntax->parts.count;
    if (count < 1 || count > MAX_RANK + 1)
        return resolver_error(resolver, syntax->span,
                              "'reshape' takes a buffer and up to %d dimensions", MAX_RANK);
    const Node *args[MAX_RANK + 1];
    for (size_t i = 0; i < count; i++) {
        args[i] = i == 0 ? need_buffer(resolver, resolve_view(resolver, part(syntax, 0)))
                         : resolve_index(resolver, part(syntax, i), "a dimension");
        if (!args[i])
            return NULL;
    }
    resolver->ir->span = syntax->span;
    Node head = {.op = OP_RESHAPE, .choice = (uint8_t)(count - 1), .type = args[0]->type};
    return resolver_check(resolver, ir_node(resolver->ir, &head, count, args));
}

const Node *resolve_view(Resolver *resolver, const Syntax *syntax)
{
    if (syntax->kind == SYNTAX_SLICE)
        return resolve_slice(resolver, resolve_view(resolver, part(syntax, 1)), part(syntax, 0),
                             syntax->span);
    if (syntax->kind == SYNTAX_APPLY && strcmp(syntax->text, op_info(OP_RESHAPE).spelling) == 0)
        return resolve_reshape(resolver, syntax);
    if (syntax->kind != SYNTAX_ELEMENT)
        return resolve_argument(resolver, syntax, KIND_VOID);
    const Symbol *symbol = scope_find(resolver, syntax);
    resolver->ir->span = syntax->span;
    return resolve_slice(resolver, symbol ? ir_ref(resolver->ir, symbol->var) : NULL, syntax,
                         syntax->span);
}
