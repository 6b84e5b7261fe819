/* How literals get their types. */
#include "frontend/resolve.h"

#include "scalar/literal.h"

/* Whether an expression is made only of literals, so that its context decides its type. */
typedef enum Flexibility {
    FLEXIBLE_INTEGER,
    FLEXIBLE_FLOAT,
    FIXED
} Flexibility;

static Flexibility flexibility_of(Resolver *resolver, const Syntax *syntax);

static Flexibility flexibility_of_all(Resolver *resolver, size_t count, const Syntax *const *all)
{
    Flexibility result = FLEXIBLE_INTEGER;
    for (size_t i = count; i-- > 0 && result != FIXED;) {
        Flexibility one = flexibility_of(resolver, all[i]);
        result = one > result ? one : result;
    }
    return result;
}

static Flexibility flexibility_of_operation(Resolver *resolver, const Syntax *syntax, Op op)
{
    size_t count = syntax->parts.count;
    const Syntax *const *parts = syntax->parts.items;
    if ((op == OP_CHOOSE || op == OP_SELECT) && count == 3)
        return flexibility_of_all(resolver, 2, parts + 1);
    if ((op == OP_RAMP || op == OP_BROADCAST) && count > 1)
        return flexibility_of_all(resolver, count - 1, parts);
    bool keeps_kind = op == OP_EXTRACT || op == OP_SHUFFLE || op == OP_CONCAT ||
                      op_is_horizontal(op) || op_is_collective(op);
    if (keeps_kind && count > 0)
        return flexibility_of_all(resolver, op == OP_CONCAT ? count : 1, parts);
    if (op != OP_VECTOR && (!op_is_scalar(op) || scalar_op_info((ScalarOp)op)->gives_bool))
        return FIXED;
    Flexibility operands = flexibility_of_all(resolver, count, parts);
    bool needs_floats = op != OP_VECTOR && scalar_op_info((ScalarOp)op)->classes == CLASS_FLOAT;
    return needs_floats && operands != FIXED ? FLEXIBLE_FLOAT : operands;
}

static Flexibility flexibility_of(Resolver *resolver, const Syntax *syntax)
{
    Scalar ignored;
    syntax = spell_out(resolver, syntax);
    if (syntax->kind == SYNTAX_NUMBER)
        return literal_parse(KIND_I64, syntax->text, &ignored) == LITERAL_NOT_INTEGER
                   ? FLEXIBLE_FLOAT
                   : FLEXIBLE_INTEGER;
    if (syntax->kind == SYNTAX_REDUCER)
        return flexibility_of(resolver, part(syntax, 1));
    if (syntax->kind != SYNTAX_OPERATOR && syntax->kind != SYNTAX_APPLY)
        return FIXED;
    size_t known = map_count(&resolver->flexibilities, syntax);
    if (known > 0)
        return (Flexibility)(known - 1);
    Op op = syntax->kind == SYNTAX_OPERATOR ? syntax->choice : find_builtin(syntax->text);
    Flexibility found = flexibility_of_operation(resolver, syntax, op);
    *map_counter(resolver->ir->arena, &resolver->flexibilities, syntax) = (size_t)found + 1;
    return found;
}

Kind literal_kind(Resolver *resolver, const Syntax *syntax, Kind hint)
{
    if (kind_is(hint, CLASS_NUMBER))
        return hint;
    Flexibility flexibility = flexibility_of(resolver, syntax);
    return flexibility == FIXED ? KIND_VOID : flexibility == FLEXIBLE_FLOAT ? KIND_F32 : KIND_INDEX;
}

bool resolve_peers(Resolver *resolver, size_t count, const Syntax *const *peers, Kind hint,
                   const Node **nodes)
{
    Flexibility together = flexibility_of_all(resolver, count, peers);
    Kind kind = hint;
    if (together != FIXED && !kind_is(hint, CLASS_NUMBER))
        kind = together == FLEXIBLE_FLOAT ? KIND_F32 : KIND_INDEX;
    bool resolved = true;
    for (size_t i = count; i-- > 0;)
        nodes[i] = NULL;
    for (size_t i = 0, fixed = 0; i < count; i++) {
        if (flexibility_of(resolver, peers[i]) != FIXED)
            continue;
        nodes[i] = resolve_expression(resolver, peers[i], kind);
        resolved &= nodes[i] != NULL;
        if (nodes[i] && fixed++ == 0)
            kind = nodes[i]->type.kind;
    }
    for (size_t i = 0; i < count && resolved; i++) {
        if (!nodes[i])
            nodes[i] = resolve_expression(resolver, peers[i], kind);
        resolved = nodes[i] != NULL;
    }
    return resolved;
}

const Node *resolve_number(Resolver *resolver, const Syntax *syntax, Kind kind)
{
    Scalar value = 0;
    LiteralStatus status = literal_parse(kind, syntax->text, &value);
    resolver->ir->span = syntax->span;
    if (status == LITERAL_OK)
        return ir_const(resolver->ir, type_scalar(kind), value);
    if (status == LITERAL_NOT_INTEGER)
        return resolver_error(resolver, syntax->span, "%s is a float, but its context needs %s",
                              syntax->text, kind_name(kind));
    return resolver_error(resolver, syntax->span, "%s does not fit in %s", syntax->text,
                          kind_name(kind));
}
