/* Splits Python into tokens, with its indentation and line ends among them. */
#include "frontend/tvmscript/python.h"

#include <ctype.h>

enum {
    TAB_WIDTH = 8,
    MOST_INDENTS = 100 /* as in Python */
};

typedef struct Tokenizer {
    Diagnostics *diagnostics;
    const char *at, *end, *line_start;
    uint32_t line;
    Span within;
    VEC(PyToken) tokens;
    VEC(size_t) indents;
    VEC(PyToken) brackets; /* the open ones */
} Tokenizer;

const char py_reported[] = "the program has an error";

void py_fail(Diagnostics *diagnostics, Span span, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vdiagnose(diagnostics, SEVERITY_ERROR, span, format, arguments);
    va_end(arguments);
    arena_fail(diagnostics->arena, py_reported);
}

bool py_among(const char *text, const char *words)
{
    size_t length = text ? strlen(text) : 0;
    for (const char *at = words; length > 0 && *at; at += *at == ' ') {
        size_t word = strcspn(at, " ");
        if (word == length && memcmp(at, text, length) == 0)
            return true;
        at += word;
    }
    return false;
}

/* NUL past the end. */
static unsigned char peek(const Tokenizer *t, size_t ahead)
{
    return (size_t)(t->end - t->at) > ahead ? (unsigned char)t->at[ahead] : 0;
}

static bool at_line_end(const Tokenizer *t)
{
    return t->at == t->end || *t->at == '\n' || *t->at == '\r';
}

static bool is_in_name(unsigned char c)
{
    return isalnum(c) || c == '_' || c >= 0x80;
}

static Span here(const Tokenizer *t, size_t length)
{
    Span span = {t->line, (uint32_t)(t->at - t->line_start) + 1, (uint32_t)length};
    return t->within.line ? t->within : span;
}

/* Takes one character, or a whole line end. */
static void advance(Tokenizer *t)
{
    bool ends_line = at_line_end(t);
    t->at += peek(t, 0) == '\r' && peek(t, 1) == '\n' ? 2 : t->at < t->end;
    if (ends_line) {
        t->line++;
        t->line_start = t->at;
    }
}

static void add(Tokenizer *t, PyTokenKind kind, Span span, const char *text)
{
    VEC_PUSH(t->diagnostics->arena, &t->tokens, (PyToken){kind, span, text});
}

static PyToken take(Tokenizer *t, PyTokenKind kind, size_t length)
{
    add(t, kind, here(t, length), arena_string(t->diagnostics->arena, t->at, length));
    t->at += length;
    return t->tokens.items[t->tokens.count - 1];
}

/* Skips a comment too, and gives the width of the blanks. */
static size_t skip_blanks(Tokenizer *t)
{
    size_t width = 0;
    for (; peek(t, 0) == ' ' || peek(t, 0) == '\t' || peek(t, 0) == '\f'; t->at++)
        width += *t->at == '\t' ? TAB_WIDTH - width % TAB_WIDTH : *t->at == ' ';
    if (peek(t, 0) == '#')
        while (!at_line_end(t))
            t->at++;
    return width;
}

/* The first line sets the margin, so a function may be cut out of its class. */
static void indent_to(Tokenizer *t, size_t width)
{
    if (t->indents.count == 0 || width > t->indents.items[t->indents.count - 1]) {
        if (t->indents.count > MOST_INDENTS)
            py_fail(t->diagnostics, here(t, 1), "too many levels of indentation");
        if (t->indents.count > 0)
            add(t, PY_TOKEN_INDENT, here(t, 1), "");
        VEC_PUSH(t->diagnostics->arena, &t->indents, width);
    }
    for (; t->indents.count > 1 && width < t->indents.items[t->indents.count - 1];
         t->indents.count--)
        add(t, PY_TOKEN_DEDENT, here(t, 1), "");
    if (width != t->indents.items[t->indents.count - 1])
        py_fail(t->diagnostics, here(t, 1), "this line's indentation matches no line above it");
}

static void read_string(Tokenizer *t)
{
    Span span = here(t, 1);
    size_t quotes = peek(t, 1) == peek(t, 0) && peek(t, 2) == peek(t, 0) ? 3 : 1;
    const char *opening = t->at;
    Text text = {.arena = t->diagnostics->arena};
    for (t->at += quotes; !peek(t, quotes - 1) || memcmp(t->at, opening, quotes) != 0; advance(t)) {
        if (t->at == t->end || (quotes == 1 && at_line_end(t)))
            py_fail(t->diagnostics, span, "this string has no end");
        t->at += *t->at == '\\' && peek(t, 1);
        text_append(&text, at_line_end(t) ? " " : t->at, 1);
    }
    t->at += quotes;
    if (!t->within.line && span.line == t->line)
        span.length = (uint32_t)(t->at - opening);
    add(t, PY_TOKEN_STRING, span, text_string(&text));
}

static void read_number(Tokenizer *t)
{
    bool is_hex = tolower(peek(t, 1)) == 'x';
    Text digits = {.arena = t->diagnostics->arena};
    size_t length = 0;
    for (unsigned char c = peek(t, 0), last = 0;
         is_in_name(c) || c == '.' || (!is_hex && tolower(last) == 'e' && (c == '+' || c == '-'));
         last = c, c = peek(t, ++length))
        text_append(&digits, &c, c != '_');
    add(t, PY_TOKEN_NUMBER, here(t, length), text_string(&digits));
    t->at += length;
}

static void read_name(Tokenizer *t)
{
    size_t length = 0;
    while (is_in_name(peek(t, length)))
        length++;
    PyToken name = take(t, PY_TOKEN_NAME, length);
    bool is_prefix =
        (peek(t, 0) == '"' || peek(t, 0) == '\'') && strspn(name.text, "rRbBuUfF") == length;
    t->tokens.count -= is_prefix;
}

static void read_symbol(Tokenizer *t)
{
    unsigned char c = peek(t, 0);
    if (!ispunct(c))
        py_fail(t->diagnostics, here(t, 1), "unexpected byte 0x%02x; the file must be UTF-8 text",
                c);
    size_t length =
        (strchr("*/<>", c) && peek(t, 1) == c) || (c == '-' && peek(t, 1) == '>') ? 2 : 1;
    length += strchr("+-*/%&|^<>=!", c) && peek(t, length) == '=';
    PyToken token = take(t, PY_TOKEN_SYMBOL, length);
    const char *closing = strchr(")]}", c);
    if (strchr("([{", c))
        VEC_PUSH(t->diagnostics->arena, &t->brackets, token);
    else if (closing && t->brackets.count-- == 0)
        py_fail(t->diagnostics, token.span, "this '%c' closes nothing", c);
}

/* One line, with those that brackets or backslashes join to it. */
static void read_line(Tokenizer *t)
{
    for (; t->at < t->end && (!at_line_end(t) || t->brackets.count > 0); skip_blanks(t)) {
        unsigned char c = peek(t, 0);
        bool is_joined = c == '\\' && (peek(t, 1) == '\n' || peek(t, 1) == '\r');
        t->at += is_joined;
        if (at_line_end(t))
            advance(t);
        else if (c == '"' || c == '\'')
            read_string(t);
        else if (isdigit(c) || (c == '.' && isdigit(peek(t, 1))))
            read_number(t);
        else if (is_in_name(c))
            read_name(t);
        else
            read_symbol(t);
    }
    if (t->brackets.count > 0) {
        PyToken open = t->brackets.items[t->brackets.count - 1];
        py_fail(t->diagnostics, open.span, "this '%s' is never closed", open.text);
    }
    add(t, PY_TOKEN_NEWLINE, here(t, 1), "");
}

const PyToken *py_tokenize(const Source *source, Span within, Diagnostics *diagnostics)
{
    const char *start = source_start(source);
    Tokenizer t = {.diagnostics = diagnostics,
                   .at = start,
                   .end = source->text + source->length,
                   .line_start = start,
                   .line = source->line_base + source->lines_before + 1,
                   .within = within};
    for (; t.at < t.end; advance(&t)) {
        size_t width = skip_blanks(&t);
        if (at_line_end(&t))
            continue;
        indent_to(&t, width);
        read_line(&t);
    }
    Span last = t.tokens.count > 0 ? t.tokens.items[t.tokens.count - 1].span : within;
    for (; t.indents.count > 1; t.indents.count--)
        add(&t, PY_TOKEN_DEDENT, last, "");
    add(&t, PY_TOKEN_END, last, "");
    return t.tokens.items;
}
