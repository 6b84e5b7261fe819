/* Splits source text into tokens. */
#ifndef TIRC_FRONTEND_LEXER_H
#define TIRC_FRONTEND_LEXER_H

#include "support/diagnostics.h"

typedef enum TokenKind {
    TOKEN_END,
    TOKEN_INVALID, /* already reported */
    TOKEN_NAME,
    TOKEN_RESERVED,
    TOKEN_FUNCTION, /* @name; the text is without the @ */
    TOKEN_NUMBER,
    TOKEN_STRING, /* the text is what the escapes mean */
    TOKEN_SYMBOL
} TokenKind;

typedef struct Token {
    TokenKind kind;
    Span span;
    const char *text;
} Token;

typedef struct Lexer {
    Diagnostics *diagnostics;
    const char *at;
    const char *end;
    const char *line_start;
    uint32_t line;
    bool in_script; /* where `#` and `.` are symbols */
} Lexer;

Lexer lexer_start(const Source *source, Diagnostics *diagnostics);
Token lexer_next(Lexer *lexer);

bool is_reserved_word(const char *word);

#endif
