/* Python's tokens, and the syntax of as much of it as TVMScript uses. */
#ifndef TIRC_FRONTEND_TVMSCRIPT_PYTHON_H
#define TIRC_FRONTEND_TVMSCRIPT_PYTHON_H

#include "support/diagnostics.h"

#include <string.h>

typedef enum PyTokenKind {
    PY_TOKEN_END,
    PY_TOKEN_NEWLINE,
    PY_TOKEN_INDENT,
    PY_TOKEN_DEDENT,
    PY_TOKEN_NAME,
    PY_TOKEN_NUMBER, /* the text is without underscores */
    PY_TOKEN_STRING, /* the text is what stands between the quotes */
    PY_TOKEN_SYMBOL
} PyTokenKind;

typedef struct PyToken {
    PyTokenKind kind;
    Span span;
    const char *text;
} PyToken;

/* Each with its text, then its parts. A part in brackets is NULL when it is left out. */
typedef enum PyKind {
    PY_NAME,
    PY_NUMBER,
    PY_STRING,
    PY_LIST,        /* or a tuple, or the statements of a suite; items... */
    PY_DICT,        /* a key, its value, ... */
    PY_KEYWORD,     /* an argument's name; its value */
    PY_ATTRIBUTE,   /* its name; the object */
    PY_CALL,        /* the callee, arguments... */
    PY_INDEX,       /* the object, subscripts... */
    PY_SLICE,       /* [start], [stop], [step] */
    PY_UNARY,       /* the operator; its operand */
    PY_BINARY,      /* the operator; its operands */
    PY_CONDITIONAL, /* condition, value, the other value */
    PY_LAMBDA,
    PY_ASSIGN, /* "=", or "+=" and the like; target, [annotation], [value] */
    PY_FOR,    /* target, what it runs over, suite */
    PY_WHILE,  /* condition, suite */
    PY_IF,     /* condition, suite, [suite] */
    PY_WITH,   /* [target], context, suite */
    PY_ASSERT, /* condition, [message] */
    PY_JUMP,   /* "return", "break" or "continue"; [value] */
    PY_PARAM,  /* its name; [annotation], [default] */
    PY_DEF     /* its name; a list of parameters, [result], suite */
} PyKind;

typedef struct Py Py;

struct Py {
    PyKind kind;
    unsigned depth;
    Span span;
    const char *text;
    VEC(const Py *) parts;
};

/* Reports an error, and unwinds the arena with `py_reported` as the reason. */
PRINTF_LIKE(3) _Noreturn void py_fail(Diagnostics *diagnostics, Span span, const char *format, ...);
extern const char py_reported[];

/* The last token is PY_TOKEN_END. If `within` has a line, that is the place of every token. */
const PyToken *py_tokenize(const Source *source, Span within, Diagnostics *diagnostics);

const Py *py_parse_def(const PyToken *at, Diagnostics *diagnostics);

/* Expressions, with commas between them, up to the end of a statement. */
const Py *py_parse_value(const PyToken *at, Diagnostics *diagnostics);

static inline bool py_same(const char *text, const char *other)
{
    return text && strcmp(text, other) == 0;
}

/* Whether the text is one of the words, which have a space between them. */
bool py_among(const char *text, const char *words);

static inline bool py_token_in(const PyToken *token, const char *words)
{
    return token->kind != PY_TOKEN_STRING && py_among(token->text, words);
}

static inline const Py *py_part(const Py *py, size_t position)
{
    return py->parts.items[position];
}

/* A call's argument at that position or with one of those keywords; else NULL. */
const Py *py_argument(const Py *call, size_t position, const char *keywords);

#endif
