#include "frontend/lexer.h"

#include "scalar/literal.h"

#include <stdlib.h>
#include <string.h>

Lexer lexer_start(const Source *source, Diagnostics *diagnostics)
{
    const char *start = source_start(source);
    return (Lexer){diagnostics,
                   start,
                   source->text + source->length,
                   start,
                   source->line_base + source->lines_before + 1,
                   false};
}

/* NUL past the end. */
static char peek(const Lexer *lexer, size_t ahead)
{
    return (char)((size_t)(lexer->end - lexer->at) > ahead ? lexer->at[ahead] : '\0');
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_hex_digit(char c)
{
    return is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'f');
}

static bool starts_name(char c)
{
    return c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

static bool at_line_end(const Lexer *lexer)
{
    return lexer->at == lexer->end || *lexer->at == '\n' || *lexer->at == '\r';
}

static Span span_from(const Lexer *lexer, const char *start)
{
    return (Span){lexer->line, (uint32_t)(start - lexer->line_start) + 1,
                  (uint32_t)(lexer->at - start)};
}

static void advance_over_lines(Lexer *lexer)
{
    char c = *lexer->at++;
    if (c == '\n' || (c == '\r' && peek(lexer, 0) != '\n')) {
        lexer->line++;
        lexer->line_start = lexer->at;
    }
}

static void skip_block_comment(Lexer *lexer)
{
    lexer->at += 2;
    Span opening = span_from(lexer, lexer->at - 2);
    while (lexer->at < lexer->end && !(peek(lexer, 0) == '*' && peek(lexer, 1) == '/'))
        advance_over_lines(lexer);
    if (lexer->at == lexer->end)
        diagnose(lexer->diagnostics, SEVERITY_ERROR, opening, "this comment is never closed");
    else
        lexer->at += 2;
}

static void skip_blanks(Lexer *lexer)
{
    for (;;) {
        char c = peek(lexer, 0);
        if (c == ' ' || (c >= '\t' && c <= '\r')) {
            advance_over_lines(lexer);
        } else if (c == '/' && peek(lexer, 1) == '/') {
            while (!at_line_end(lexer))
                lexer->at++;
        } else if (c == '/' && peek(lexer, 1) == '*') {
            skip_block_comment(lexer);
        } else {
            return;
        }
    }
}

static Token token_from(const Lexer *lexer, TokenKind kind, const char *start)
{
    return (Token){kind, span_from(lexer, start),
                   arena_string(lexer->diagnostics->arena, start, (size_t)(lexer->at - start))};
}

static void skip_word(Lexer *lexer)
{
    while (starts_name(peek(lexer, 0)) || is_digit(peek(lexer, 0)))
        lexer->at++;
}

bool is_reserved_word(const char *word)
{
    static const char *const reserved[] = {
        "let",   "var",      "alloc",  "parallel", "vectorize", "unroll",  "for",
        "while", "if",       "else",   "assert",   "launch",    "barrier", "break",
        "in",    "continue", "return", "true",     "false",     "inf",     "nan"};
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        if (*word == reserved[i][0] && strcmp(word, reserved[i]) == 0)
            return true;
    return false;
}

static Token lex_word(Lexer *lexer)
{
    const char *start = lexer->at++;
    skip_word(lexer);
    Token token = token_from(lexer, *start == '@' ? TOKEN_FUNCTION : TOKEN_NAME, start);
    if (is_reserved_word(token.text))
        token.kind = TOKEN_RESERVED;
    token.text += token.kind == TOKEN_FUNCTION;
    return token;
}

static Token lex_number(Lexer *lexer)
{
    const char *start = lexer->at;
    bool is_hex = peek(lexer, 0) == '0' && (peek(lexer, 1) | 0x20) == 'x';
    skip_word(lexer);
    if (peek(lexer, 0) == '.' && peek(lexer, 1) != '.') {
        lexer->at++;
        skip_word(lexer);
    }
    if (!is_hex && (lexer->at[-1] | 0x20) == 'e' &&
        (peek(lexer, 0) == '+' || peek(lexer, 0) == '-')) {
        lexer->at++;
        skip_word(lexer);
    }
    Token token = token_from(lexer, TOKEN_NUMBER, start);
    Scalar ignored;
    if (literal_parse(KIND_I64, token.text, &ignored) == LITERAL_MALFORMED) {
        bool bare_point = *start == '.' || lexer->at[-1] == '.';
        diagnose(lexer->diagnostics, SEVERITY_ERROR, token.span, "'%s' is not a number%s",
                 token.text, bare_point ? "; a point needs a digit on both sides" : "");
        token.kind = TOKEN_INVALID;
    }
    return token;
}

/* Reads what follows a backslash. Gives NUL if that is no escape. */
static char lex_escape(Lexer *lexer)
{
    static const char letters[] = "ntr\"\\";
    static const char meanings[] = "\n\t\r\"\\";
    if (at_line_end(lexer))
        return '\0';
    char letter = *lexer->at++;
    if (letter == 'x' && is_hex_digit(peek(lexer, 0)) && is_hex_digit(peek(lexer, 1))) {
        char digits[] = {lexer->at[0], lexer->at[1], '\0'};
        lexer->at += 2;
        return (char)strtol(digits, NULL, 16);
    }
    const char *found = strchr(letters, letter);
    return (char)(found ? meanings[found - letters] : '\0');
}

static Token lex_string(Lexer *lexer)
{
    const char *start = lexer->at++;
    Text text = {.arena = lexer->diagnostics->arena};
    TokenKind kind = TOKEN_STRING;
    while (!at_line_end(lexer) && *lexer->at != '"') {
        const char *character = lexer->at++;
        char byte = (char)(*character == '\\' ? lex_escape(lexer) : *character);
        if (byte == '\0' && kind == TOKEN_STRING) {
            diagnose(lexer->diagnostics, SEVERITY_ERROR, span_from(lexer, character),
                     "a string may hold no NUL, and no escapes but \\n \\t \\r \\\" \\\\ \\xNN");
            kind = TOKEN_INVALID;
        }
        text_append(&text, &byte, 1);
    }
    if (at_line_end(lexer)) {
        diagnose(lexer->diagnostics, SEVERITY_ERROR, span_from(lexer, start),
                 "this string is not closed on its line");
        kind = TOKEN_INVALID;
    } else {
        lexer->at++;
    }
    return (Token){kind, span_from(lexer, start), text_string(&text)};
}

static Token lex_stray(Lexer *lexer)
{
    const char *start = lexer->at;
    unsigned char byte = (unsigned char)*lexer->at++;
    while (byte >= 0x80 && (unsigned char)peek(lexer, 0) >= 0x80)
        lexer->at++;
    Token token = token_from(lexer, TOKEN_INVALID, start);
    if (byte == '@')
        diagnose(lexer->diagnostics, SEVERITY_ERROR, token.span, "'@' needs a name right after it");
    else if (byte > ' ' && byte < 0x7F)
        diagnose(lexer->diagnostics, SEVERITY_ERROR, token.span, "unexpected character '%c'", byte);
    else
        diagnose(lexer->diagnostics, SEVERITY_ERROR, token.span,
                 "unexpected byte 0x%02X; outside comments and strings, a program is ASCII", byte);
    return token;
}

Token lexer_next(Lexer *lexer)
{
    static const char *const symbols[] = {"..", "->", "<<", ">>", "<=", ">=", "==", "!=", "&&",
                                          "||", "+=", "-=", "*=", "+",  "-",  "*",  "/",  "%",
                                          "&",  "|",  "^",  "~",  "!",  "<",  ">",  "=",  "?",
                                          ":",  ";",  ",",  "(",  ")",  "[",  "]",  "{",  "}"};
    skip_blanks(lexer);
    const char *start = lexer->at;
    char c = peek(lexer, 0);
    if (lexer->at == lexer->end)
        return (Token){TOKEN_END, span_from(lexer, start), ""};
    if (starts_name(c) || (c == '@' && starts_name(peek(lexer, 1))))
        return lex_word(lexer);
    if (is_digit(c) || (c == '.' && is_digit(peek(lexer, 1))))
        return lex_number(lexer);
    if (c == '"')
        return lex_string(lexer);
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        const char *symbol = symbols[i];
        if (symbol[0] == c && (!symbol[1] || symbol[1] == peek(lexer, 1))) {
            lexer->at += strlen(symbol);
            return (Token){TOKEN_SYMBOL, span_from(lexer, start), symbol};
        }
    }
    if (lexer->in_script && (c == '#' || c == '.')) {
        lexer->at++;
        return token_from(lexer, TOKEN_SYMBOL, start);
    }
    return lex_stray(lexer);
}
