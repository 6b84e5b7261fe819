#include "frontend/parser.h"

#include <string.h>

enum {
    MAX_ERRORS = 20
};

bool token_is(Token token, const char *text)
{
    return (token.kind == TOKEN_SYMBOL || token.kind == TOKEN_RESERVED ||
            token.kind == TOKEN_NAME) &&
           token.text[0] == text[0] && strcmp(token.text, text) == 0;
}

static void give_up(Parser *parser)
{
    parser->lexer.at = parser->lexer.end;
    parser->token.kind = parser->next.kind = TOKEN_END;
    parser->lost = parser->gave_up = true;
}

Token parser_take(Parser *parser)
{
    parser->previous = parser->token;
    parser->token = parser->next;
    parser->next = lexer_next(&parser->lexer);
    if (parser->lexer.diagnostics->errors >= MAX_ERRORS && !parser->gave_up) {
        diagnose(parser->lexer.diagnostics, SEVERITY_NOTE, (Span){0}, "too many errors; stopping");
        give_up(parser);
    }
    return parser->previous;
}

Parser parser_start(const Source *source, Diagnostics *diagnostics)
{
    Parser parser = {.lexer = lexer_start(source, diagnostics)};
    parser_take(&parser);
    parser_take(&parser);
    return parser;
}

bool parser_at(const Parser *parser, const char *text)
{
    return !parser->lost && token_is(parser->token, text);
}

bool parser_at_kind(const Parser *parser, TokenKind kind)
{
    return !parser->lost && parser->token.kind == kind;
}

bool parser_accept(Parser *parser, const char *text)
{
    if (!parser_at(parser, text))
        return false;
    parser_take(parser);
    return true;
}

void parser_error(Parser *parser, Span span, const char *format, ...)
{
    if (!parser->lost && !parser->gave_up && parser->token.kind != TOKEN_INVALID) {
        va_list arguments;
        va_start(arguments, format);
        vdiagnose(parser->lexer.diagnostics, SEVERITY_ERROR, span, format, arguments);
        va_end(arguments);
    }
    parser->lost = true;
}

static Span after_previous(const Parser *parser)
{
    Span span = parser->previous.span;
    return (Span){span.line, span.column + span.length, 1};
}

void parser_expected(Parser *parser, const char *what)
{
    Token token = parser->token;
    if (token.kind == TOKEN_END)
        parser_error(parser, after_previous(parser), "expected %s, but the file ends", what);
    else if (token.kind == TOKEN_STRING)
        parser_error(parser, token.span, "expected %s, not a string", what);
    else
        parser_error(parser, token.span, "expected %s, not %s'%s%s'", what,
                     token.kind == TOKEN_RESERVED ? "the reserved word " : "",
                     token.kind == TOKEN_FUNCTION ? "@" : "", token.text);
}

void parser_expect(Parser *parser, const char *text)
{
    if (parser->lost || parser_accept(parser, text))
        return;
    bool ends_statement = strcmp(text, ";") == 0;
    if (ends_statement &&
        (parser->token.span.line > parser->previous.span.line || parser_at(parser, "}"))) {
        /* It was only forgotten, so what follows can be read as it stands. */
        parser_error(parser, after_previous(parser), "expected ';'");
        parser->lost = parser->token.kind == TOKEN_INVALID;
    } else {
        parser_expected(parser, arena_printf(parser->lexer.diagnostics->arena, "'%s'", text));
    }
}

void parser_close(Parser *parser, Token opening, const char *closing)
{
    Diagnostics *diagnostics = parser->lexer.diagnostics;
    size_t errors = diagnostics->errors;
    bool closes = parser_at(parser, closing);
    parser_expect(parser, closing);
    if (!closes && diagnostics->errors > errors)
        diagnose(diagnostics, SEVERITY_NOTE, opening.span, "to match this '%s'", opening.text);
}

Token parser_name(Parser *parser, const char *what)
{
    if (parser_at_kind(parser, TOKEN_NAME))
        return parser_take(parser);
    parser_expected(parser, what);
    return parser->token;
}

static void refuse_depth(Parser *parser)
{
    parser_error(parser, parser->token.span, "this nests more than %d levels deep", MAX_NESTING);
    give_up(parser);
}

void parser_descend(Parser *parser)
{
    if (++parser->nesting > MAX_NESTING)
        refuse_depth(parser);
}

Syntax *syntax_new(Parser *parser, SyntaxKind kind, Token token)
{
    Syntax syntax = {.kind = kind, .span = token.span, .text = token.text};
    return arena_copy(parser->lexer.diagnostics->arena, &syntax, 1, sizeof syntax);
}

void syntax_add(Parser *parser, Syntax *syntax, const Syntax *part)
{
    VEC_PUSH(parser->lexer.diagnostics->arena, &syntax->parts, part);
    if (part && part->depth >= syntax->depth)
        syntax->depth = part->depth + (syntax->kind != SYNTAX_LIST);
    if (syntax->depth > MAX_NESTING)
        refuse_depth(parser);
}

Syntax *syntax_finish(const Parser *parser, Syntax *syntax)
{
    Span end = after_previous(parser);
    if (end.line == syntax->span.line && end.column > syntax->span.column)
        syntax->span.length = end.column - syntax->span.column;
    return syntax;
}

void parse_items(Parser *parser, Syntax *list, const char *closing, ParseItem item)
{
    while (!parser->lost && !parser_at(parser, closing)) {
        syntax_add(parser, list, item(parser));
        if (!parser_accept(parser, ","))
            break;
    }
}

Syntax *parse_list(Parser *parser, Syntax *list, const char *opening, const char *closing,
                   ParseItem item)
{
    Token open = parser->token;
    if (!list)
        list = syntax_new(parser, SYNTAX_LIST, open);
    parser_expect(parser, opening);
    parse_items(parser, list, closing, item);
    parser_close(parser, open, closing);
    return syntax_finish(parser, list);
}
