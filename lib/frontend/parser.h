/* What the parsers of expressions and of statements share. After an error, a parser is `lost`: it
 * sees no more tokens and reports nothing, until a statement or a function picks up again. */
#ifndef TIRC_FRONTEND_PARSER_H
#define TIRC_FRONTEND_PARSER_H

#include "frontend/lexer.h"
#include "frontend/syntax.h"

typedef struct Parser {
    Lexer lexer;
    Token previous, token, next;
    unsigned nesting;
    bool lost;
    bool gave_up;
} Parser;

/* Whether the token is this symbol or word. */
bool token_is(Token token, const char *text);

Parser parser_start(const Source *source, Diagnostics *diagnostics);
Token parser_take(Parser *parser);
bool parser_at(const Parser *parser, const char *text);
bool parser_at_kind(const Parser *parser, TokenKind kind);
bool parser_accept(Parser *parser, const char *text);
void parser_expect(Parser *parser, const char *text);
void parser_close(Parser *parser, Token opening, const char *closing);
Token parser_name(Parser *parser, const char *what);
PRINTF_LIKE(3) void parser_error(Parser *parser, Span span, const char *format, ...);
void parser_expected(Parser *parser, const char *what);

/* Goes a level deeper; the caller lowers parser->nesting again. */
void parser_descend(Parser *parser);

Syntax *syntax_new(Parser *parser, SyntaxKind kind, Token token);
void syntax_add(Parser *parser, Syntax *syntax, const Syntax *part);

/* Stretches the syntax's span over the tokens read since, if they are on its line. */
Syntax *syntax_finish(const Parser *parser, Syntax *syntax);

typedef const Syntax *(*ParseItem)(Parser *parser);

/* Adds items, which commas part, to `list`. It stops before `closing`. */
void parse_items(Parser *parser, Syntax *list, const char *closing, ParseItem item);

/* Adds the items between `opening` and `closing` to `list`, or to a new one if that is NULL. */
Syntax *parse_list(Parser *parser, Syntax *list, const char *opening, const char *closing,
                   ParseItem item);

const Syntax *parse_expression(Parser *parser);
const Syntax *parse_type(Parser *parser);

/* Each range after the first is a level deeper; the caller lowers parser->nesting again. */
const Syntax *parse_ranges(Parser *parser);

/* `let`, `var` or `const`, up to the end of the value. */
Syntax *parse_binding(Parser *parser);

const Syntax *parse_block(Parser *parser);

/* A schedule block, or a part of one's header; NULL if neither is next. */
const Syntax *parse_named_block(Parser *parser);

bool at_script(const Parser *parser);
void parse_script(Parser *parser, WrittenScripts *scripts);

#endif
