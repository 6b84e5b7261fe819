/* Module-level constants, which are worked out here and leave only their values in the IR. */
#include "frontend/resolve.h"

#include "scalar/literal.h"

const Constant *find_constant(const Resolver *resolver, const char *name)
{
    const Constant *constant = map_get_name(resolver->constants, name);
    return constant && !map_get_name(&resolver->symbols, name) ? constant : NULL;
}

static const Syntax *number_at(const Resolver *resolver, const Syntax *place, const char *text)
{
    Syntax number = {.kind = SYNTAX_NUMBER, .span = place->span, .text = text};
    return arena_copy(resolver->ir->arena, &number, 1, sizeof number);
}

const Syntax *spell_out(const Resolver *resolver, const Syntax *syntax)
{
    const Constant *constant =
        syntax->kind == SYNTAX_NAME ? find_constant(resolver, syntax->text) : NULL;
    if (!constant || !constant->number)
        return syntax;
    return number_at(resolver, syntax, constant->number);
}

const Syntax *spell_out_signed(const Resolver *resolver, const Syntax *syntax, Kind kind)
{
    if (syntax->kind != SYNTAX_OPERATOR || syntax->choice != OP_NEG)
        return spell_out(resolver, syntax);
    const Syntax *number = spell_out(resolver, part(syntax, 0));
    if (number->kind != SYNTAX_NUMBER || !kind_is(kind, CLASS_SIGNED | CLASS_FLOAT))
        return syntax;
    const char *digits = number->text;
    const char *text =
        *digits == '-' ? digits + 1 : arena_printf(resolver->ir->arena, "-%s", digits);
    Scalar ignored;
    return literal_parse(kind, text, &ignored) == LITERAL_OK ? number_at(resolver, syntax, text)
                                                             : syntax;
}

static bool fold(Resolver *resolver, const Node *node, Scalar *value)
{
    Op op = node->op;
    if (type_is_vector(node->type) ||
        !(op == OP_CONST || op == OP_CAST || op_is_scalar(op) || op_is_conditional(op)))
        return resolver_error(resolver, node->span,
                              "a constant is a scalar made of literals, other constants, "
                              "operators, casts and math builtins");
    *value = node->value;
    if (op == OP_CONST)
        return true;
    if (!fold(resolver, node->args[0], value))
        return false;
    if (op == OP_CHOOSE)
        return fold(resolver, node->args[*value ? 1 : 2], value);
    if (op_is_conditional(op))
        return (*value != 0) == (op == OP_OR) || fold(resolver, node->args[1], value);
    Kind kind = node->args[0]->type.kind;
    if (op == OP_CAST) {
        *value = scalar_cast(node->type.kind, kind, *value);
        return true;
    }
    Scalar operands[3] = {*value};
    for (size_t i = 1; i < node->count; i++)
        if (!fold(resolver, node->args[i], &operands[i]))
            return false;
    ScalarStatus status = scalar_apply((ScalarOp)op, kind, operands, value);
    return status == SCALAR_OK ||
           resolver_error(resolver, node->span, "this constant %s",
                          status == SCALAR_DIVIDED_BY_ZERO ? "divides by zero" : "overflows");
}

const Constant *define_constant(Resolver *resolver, const Syntax *syntax)
{
    Module *ir = resolver->ir;
    Constant *constant = ARENA_NEW(ir->arena, Constant, 1);
    *constant = (Constant){.name = syntax->text, .span = syntax->span};
    const Syntax *written = spell_out(resolver, part(syntax, 1));
    if (!part(syntax, 0) && written->kind == SYNTAX_NUMBER) {
        constant->number = written->text;
        return constant;
    }
    Kind flexible = part(syntax, 0) ? KIND_VOID : literal_kind(resolver, written, KIND_VOID);
    const Node *node;
    if (flexible) {
        node = resolve_expression(resolver, written, flexible == KIND_F32 ? KIND_F64 : KIND_INDEX);
    } else {
        scope_enter(resolver);
        const Node *let = resolve_binding(resolver, syntax);
        scope_leave(resolver);
        node = let ? let->args[0] : NULL;
    }
    Scalar value = 0;
    if (!node || !fold(resolver, node, &value))
        return constant;
    if (flexible && value == 0 && node->op == OP_DIV && type_is_index(node->type) &&
        !node_is(node->args[0], 0))
        diagnose(resolver->diagnostics, SEVERITY_WARNING, node->span,
                 "'%s' is 0, since this divides integers; for a fraction, write 1.0 in place of 1",
                 constant->name);
    if (flexible)
        constant->number =
            arena_printf(ir->arena, "%s", literal_format(node->type.kind, value).text);
    else
        constant->value = ir_const(ir, node->type, value);
    return constant;
}
