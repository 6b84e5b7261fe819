/* Schedule blocks: their axes, regions and `init`, which come before their statements. */
#include "frontend/resolve.h"

#include "ir/block.h"

typedef struct Header {
    NodeList axes, regions;
    const Node *init;
    unsigned stated; /* a bit for each RegionKind */
} Header;

static const Node *resolve_axis(Resolver *resolver, const Syntax *syntax, AxisKind kind)
{
    Module *ir = resolver->ir;
    const Syntax *written = part(syntax, 0);
    const Node *value = resolve_index(resolver, written, "an axis");
    const Node *start = NULL;
    const Node *end = NULL;
    const Node *source =
        value && value->op == OP_VAR ? map_get(&resolver->ranges, value->var) : NULL;
    if (syntax->parts.count > 1) {
        start = resolve_index(resolver, part(syntax, 1), "a bound");
        end = resolve_index(resolver, part(syntax, 2), "a bound");
    } else if (source) {
        start = source->args[0];
        end = source->args[1];
    } else if (value) {
        resolver_error(resolver, written->span,
                       "this is no loop's variable, so the axis needs a domain, such as 'in 0..n'");
    }
    ir->span = syntax->span;
    Node head = {.op = OP_AXIS, .choice = kind, .type = TYPE_VOID};
    head.var = ir_var(ir, syntax->text, TYPE_INDEX, ROLE_VALUE);
    scope_declare(resolver, syntax, head.var);
    if (!value || !start || !end)
        return NULL;
    const Node *axis = resolver_check(resolver, ir_node(ir, &head, NODES(start, end, value)));
    map_put(ir->arena, &resolver->ranges, head.var, axis);
    return axis;
}

static const Node *resolve_region(Resolver *resolver, const Syntax *syntax, RegionKind kind)
{
    Module *ir = resolver->ir;
    const Symbol *symbol = scope_find(resolver, syntax);
    if (!symbol)
        return NULL;
    if (!var_is_buffer(symbol->var))
        return resolver_error(resolver, syntax->span, "'%s' is not a buffer", symbol->name);
    bool has_rows = symbol->row_lanes > 1;
    size_t rank = symbol->var->rank - has_rows;
    if (syntax->kind == SYNTAX_ELEMENT && syntax->parts.count != rank)
        return resolver_error(resolver, syntax->span, "'%s' has %zu dimension%s, not %zu",
                              symbol->name, rank, rank == 1 ? "" : "s", syntax->parts.count);
    NodeList args = {0};
    ir->span = syntax->span;
    VEC_PUSH(ir->arena, &args, ir_ref(ir, symbol->var));
    VEC_EACH(interval, &syntax->parts) {
        const Node *start = resolve_index(resolver, part(*interval, 0), "a bound");
        const Node *end = part(*interval, 1)
                              ? resolve_index(resolver, part(*interval, 1), "a bound")
                          : start ? ir_binary(ir, OP_ADD, start, ir_index(ir, 1))
                                  : NULL;
        if (!start || !end)
            return NULL;
        VEC_PUSH(ir->arena, &args, start);
        VEC_PUSH(ir->arena, &args, end);
    }
    ir->span = syntax->span;
    if (has_rows && syntax->kind == SYNTAX_ELEMENT) {
        VEC_PUSH(ir->arena, &args, ir_index(ir, 0));
        VEC_PUSH(ir->arena, &args, ir_index(ir, symbol->row_lanes));
    }
    Node head = {.op = OP_REGION, .choice = kind, .type = TYPE_VOID};
    return resolver_check(resolver, ir_node(ir, &head, args.count, args.items));
}

/* Returns false for a statement of the body. */
static bool resolve_clause(Resolver *resolver, const Syntax *clause, Header *header)
{
    Module *ir = resolver->ir;
    switch (clause->kind) {
    case SYNTAX_AXES:
        VEC_EACH(axis, &clause->parts)
            ir_emit(ir, &header->axes, resolve_axis(resolver, *axis, clause->choice));
        return true;
    case SYNTAX_REGIONS:
        header->stated |= 1U << clause->choice;
        VEC_EACH(region, &clause->parts)
            ir_emit(ir, &header->regions, resolve_region(resolver, *region, clause->choice));
        return true;
    case SYNTAX_INIT:
        if (header->init)
            resolver_error(resolver, clause->span, "a block has only one 'init'");
        header->init = resolve_block(resolver, part(clause, 0));
        return true;
    default:
        return false;
    }
}

const Node *resolve_named_block(Resolver *resolver, const Syntax *syntax)
{
    if (syntax->kind != SYNTAX_NAMED)
        return resolver_error(resolver, syntax->span,
                              "'%s' belongs at the start of a 'block', before its statements",
                              syntax->text);
    Module *ir = resolver->ir;
    Header header = {0};
    Syntax statements = *part(syntax, 0);
    scope_enter(resolver);
    while (statements.parts.count > 0 && resolve_clause(resolver, part(&statements, 0), &header)) {
        statements.parts.items++;
        statements.parts.count--;
    }
    const Node *body = resolve_block(resolver, &statements);
    scope_leave(resolver);
    ir->span = syntax->span;
    NodeList args = header.axes;
    VEC_EACH(region, &header.regions)
        VEC_PUSH(ir->arena, &args, *region);
    VEC_PUSH(ir->arena, &args, header.init ? header.init : ir_nothing(ir));
    VEC_PUSH(ir->arena, &args, body);
    Node head = {.op = OP_NAMED, .choice = header.stated, .type = TYPE_VOID, .text = syntax->text};
    return resolver_check(resolver, ir_node(ir, &head, args.count, args.items));
}
