#include "frontend/parser.h"

#include <string.h>

const Syntax *parse_type(Parser *parser)
{
    return syntax_new(parser, SYNTAX_NAME, parser_name(parser, "a type"));
}

const Syntax *parse_ranges(Parser *parser)
{
    Syntax *ranges = syntax_new(parser, SYNTAX_LIST, parser->token);
    do {
        Syntax *range = syntax_new(parser, SYNTAX_RANGE, parser_name(parser, "a loop variable"));
        parser_expect(parser, "in");
        syntax_add(parser, range, parse_expression(parser));
        parser_expect(parser, "..");
        syntax_add(parser, range, parse_expression(parser));
        syntax_add(parser, range, parser_accept(parser, "step") ? parse_expression(parser) : NULL);
        if (ranges->parts.count > 0)
            parser_descend(parser);
        syntax_add(parser, ranges, range);
    } while (parser_accept(parser, ",") && parser_at_kind(parser, TOKEN_NAME));
    return ranges;
}

Syntax *parse_binding(Parser *parser)
{
    bool is_mutable = token_is(parser_take(parser), "var");
    Syntax *let = syntax_new(parser, SYNTAX_LET, parser_name(parser, "a name"));
    let->choice = is_mutable ? ROLE_MUTABLE : ROLE_VALUE;
    syntax_add(parser, let, parser_accept(parser, ":") ? parse_type(parser) : NULL);
    parser_expect(parser, "=");
    syntax_add(parser, let, parse_expression(parser));
    return let;
}

/* Expressions up to a ')' or a ';'. */
static const Syntax *parse_arguments(Parser *parser, Syntax *list)
{
    while (!parser->lost && !parser_at(parser, ")") && !parser_at(parser, ";")) {
        syntax_add(parser, list, parse_expression(parser));
        if (!parser_accept(parser, ","))
            break;
    }
    return list;
}

static const Syntax *finish_call(Parser *parser, Syntax *call, Token opening)
{
    syntax_add(parser, call, parse_arguments(parser, syntax_new(parser, SYNTAX_LIST, opening)));
    /* A ';' that ends its line more likely follows a forgotten ')'. */
    bool has_sizes = parser->next.span.line == parser->token.span.line &&
                     !token_is(parser->next, "}") && parser_accept(parser, ";");
    syntax_add(parser, call,
               has_sizes ? parse_arguments(parser, syntax_new(parser, SYNTAX_LIST, opening))
                         : NULL);
    parser_close(parser, opening, ")");
    return syntax_finish(parser, call);
}

static const Syntax *parse_call(Parser *parser)
{
    Syntax *call = syntax_new(parser, SYNTAX_CALL, parser_take(parser));
    call->choice = OP_CALL;
    Token opening = parser->token;
    parser_expect(parser, "(");
    return finish_call(parser, call, opening);
}

static const Syntax *parse_invoke(Parser *parser)
{
    Syntax *call = syntax_new(parser, SYNTAX_CALL, parser_take(parser));
    call->choice = OP_INVOKE;
    Token opening = parser_take(parser);
    if (parser_at_kind(parser, TOKEN_FUNCTION))
        call->text = parser_take(parser).text;
    else
        parser_expected(parser, "the name of an 'esimd func', which starts with '@'");
    if (!parser_at(parser, ")"))
        parser_expect(parser, ",");
    return finish_call(parser, call, opening);
}

/* An expression, or an interval whose ends may be left out. */
static const Syntax *parse_subscript(Parser *parser)
{
    Token first = parser->token;
    const Syntax *start = parser_at(parser, "..") ? NULL : parse_expression(parser);
    if (!parser_accept(parser, ".."))
        return start;
    Syntax *interval = syntax_new(parser, SYNTAX_INTERVAL, first);
    bool is_open = parser_at(parser, ",") || parser_at(parser, "]");
    syntax_add(parser, interval, start);
    syntax_add(parser, interval, is_open ? NULL : parse_expression(parser));
    return syntax_finish(parser, interval);
}

static const Syntax *parse_slices(Parser *parser, const Syntax *view)
{
    while (parser_at(parser, "[")) {
        Syntax *slice = syntax_new(parser, SYNTAX_SLICE, (Token){.span = view->span});
        syntax_add(parser, slice, parse_list(parser, NULL, "[", "]", parse_subscript));
        syntax_add(parser, slice, view);
        view = syntax_finish(parser, slice);
    }
    return view;
}

static const Syntax *parse_named(Parser *parser)
{
    Syntax *syntax = syntax_new(parser, SYNTAX_NAME, parser_take(parser));
    if (parser_at(parser, "[")) {
        syntax->kind = SYNTAX_ELEMENT;
        return parse_list(parser, syntax, "[", "]", parse_subscript);
    }
    if (!parser_at(parser, "("))
        return syntax;
    Token opening = parser_take(parser);
    if (parser_at_kind(parser, TOKEN_NAME) && token_is(parser->next, "in")) {
        syntax->kind = SYNTAX_REDUCER;
        unsigned nesting = parser->nesting;
        syntax_add(parser, syntax, parse_ranges(parser));
        parser_expect(parser, ":");
        syntax_add(parser, syntax, parse_expression(parser));
        parser->nesting = nesting;
    } else {
        syntax->kind = SYNTAX_APPLY;
        parse_arguments(parser, syntax);
    }
    parser_close(parser, opening, ")");
    return syntax_finish(parser, syntax);
}

static const Syntax *parse_primary(Parser *parser)
{
    if (parser_at_kind(parser, TOKEN_NUMBER) || parser_at(parser, "inf") ||
        parser_at(parser, "nan"))
        return syntax_new(parser, SYNTAX_NUMBER, parser_take(parser));
    if (parser_at(parser, "true") || parser_at(parser, "false"))
        return syntax_new(parser, SYNTAX_BOOL, parser_take(parser));
    if (parser_at_kind(parser, TOKEN_STRING))
        return syntax_new(parser, SYNTAX_STRING, parser_take(parser));
    if (parser_at_kind(parser, TOKEN_FUNCTION))
        return parse_call(parser);
    if (parser_at(parser, "invoke_simd") && token_is(parser->next, "("))
        return parse_invoke(parser);
    if (parser_at_kind(parser, TOKEN_NAME))
        return parse_slices(parser, parse_named(parser));
    if (parser_at(parser, "let")) {
        Syntax *let = parse_binding(parser);
        parser_expect(parser, "in");
        syntax_add(parser, let, parse_expression(parser));
        return let;
    }
    if (parser_at(parser, "(")) {
        Token opening = parser_take(parser);
        const Syntax *inner = parse_expression(parser);
        parser_close(parser, opening, ")");
        return inner;
    }
    parser_expected(parser, "an expression");
    return syntax_new(parser, SYNTAX_NAME, parser->token);
}

/* The operator that the current token spells, or OP_COUNT. */
static Op current_operator(const Parser *parser, bool unary)
{
    if (!parser_at_kind(parser, TOKEN_SYMBOL) || strchr(";,)]{.:", parser->token.text[0]))
        return OP_COUNT;
    for (Op op = 0; op <= OP_OR; op++) {
        OpInfo info = op_info(op);
        if (info.precedence > 0 && (info.precedence == PRECEDENCE_UNARY) == unary &&
            token_is(parser->token, info.spelling))
            return op;
    }
    return OP_COUNT;
}

static Syntax *take_operator(Parser *parser, Op op)
{
    Syntax *syntax = syntax_new(parser, SYNTAX_OPERATOR, parser_take(parser));
    syntax->choice = op;
    return syntax;
}

static const Syntax *parse_unary(Parser *parser)
{
    Op op = current_operator(parser, true);
    if (op == OP_COUNT)
        return parse_primary(parser);
    Syntax *syntax = take_operator(parser, op);
    parser_descend(parser);
    const Syntax *operand = parse_unary(parser);
    parser->nesting--;
    if (op != OP_NEG || operand->kind != SYNTAX_NUMBER) {
        syntax_add(parser, syntax, operand);
        return syntax;
    }
    syntax->kind = SYNTAX_NUMBER;
    syntax->text = operand->text[0] == '-'
                       ? operand->text + 1
                       : arena_printf(parser->lexer.diagnostics->arena, "-%s", operand->text);
    return syntax_finish(parser, syntax);
}

static const Syntax *parse_binary(Parser *parser, int loosest)
{
    const Syntax *left = parse_unary(parser);
    bool compared = false;
    for (;;) {
        Op op = current_operator(parser, false);
        if (op == OP_COUNT || op_info(op).precedence < loosest)
            return left;
        if (compared && op_is_comparison(op))
            parser_error(parser, parser->token.span,
                         "comparisons do not chain; join them with '&&'");
        compared = op_is_comparison(op);
        if (!compared && token_is(parser->next, "="))
            parser_error(parser, parser->token.span, "there is no '%s='; write 'a = a %s b'",
                         op_info(op).spelling, op_info(op).spelling);
        Syntax *binary = take_operator(parser, op);
        syntax_add(parser, binary, left);
        syntax_add(parser, binary, parse_binary(parser, op_info(op).precedence + 1));
        left = binary;
    }
}

const Syntax *parse_expression(Parser *parser)
{
    parser_descend(parser);
    const Syntax *expression = parse_binary(parser, PRECEDENCE_OR);
    if (parser_at(parser, "?")) {
        Syntax *choice = take_operator(parser, OP_CHOOSE);
        syntax_add(parser, choice, expression);
        syntax_add(parser, choice, parse_expression(parser));
        parser_expect(parser, ":");
        syntax_add(parser, choice, parse_expression(parser));
        expression = choice;
    }
    parser->nesting--;
    return expression;
}
