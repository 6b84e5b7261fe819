#include "frontend/format.h"

#include "frontend/lexer.h"
#include "frontend/tvmscript/tvmscript.h"

#include <string.h>

enum {
    INDENT = 2,
    CONTINUATION = 4,
    FARTHEST_ALIGNMENT = 60,
    MAX_BRACKETS = 500
};

/* A token or a comment, as it is written. */
typedef struct Piece {
    Token token; /* zeroed for a comment */
    const char *text;
    size_t length;
    size_t breaks, blanks; /* the line ends before it, and the blanks after those */
} Piece;

typedef VEC(Piece) Pieces;

static bool is_comment(const Piece *piece)
{
    return !piece->token.text;
}

static bool is(const Piece *piece, const char *text)
{
    return piece->length == strlen(text) && memcmp(piece->text, text, piece->length) == 0;
}

static bool is_any(const Piece *piece, const char *characters)
{
    return piece->length == 1 && strchr(characters, piece->text[0]);
}

static bool is_line_end(const char *at, const char *end)
{
    return *at == '\n' || (*at == '\r' && (at + 1 == end || at[1] != '\n'));
}

static const char *end_of_comment(const char *at, const char *end)
{
    if (at[1] == '*')
        return (const char *)memmem(at + 2, (size_t)(end - at) - 2, "*/", 2) + 2;
    while (at < end && *at != '\n' && *at != '\r')
        at++;
    while (at[-1] == ' ' || at[-1] == '\t')
        at--;
    return at;
}

/* Adds the comments of what the lexer skipped, and gives the next piece with its blanks counted. */
static Piece read_gap(Arena *arena, Pieces *pieces, const char *at, const char *end)
{
    Piece next = {0};
    while (at < end) {
        if (*at == '/') {
            next.text = at;
            at = end_of_comment(at, end);
            next.length = (size_t)(at - next.text);
            VEC_PUSH(arena, pieces, next);
            next = (Piece){0};
        } else {
            bool ends_line = is_line_end(at++, end);
            next.breaks += ends_line;
            next.blanks = ends_line ? 0 : next.blanks + 1;
        }
    }
    return next;
}

/* Stops at the first error. The last piece is the end of the text. */
static bool read_pieces(const Source *source, Pieces *pieces, Diagnostics *diagnostics)
{
    Lexer lexer = lexer_start(source, diagnostics);
    bool in_body = false;
    for (;;) {
        const char *gap = lexer.at;
        Token token = lexer_next(&lexer);
        if (diagnostics->errors > 0)
            return false;
        const char *start = lexer.at - token.span.length;
        Piece piece = read_gap(diagnostics->arena, pieces, gap, start);
        piece = (Piece){token, start, token.span.length, piece.breaks, piece.blanks};
        VEC_PUSH(diagnostics->arena, pieces, piece);
        if (token.kind == TOKEN_END)
            return true;
        in_body = is(&piece, "{") || (in_body && !is(&piece, "}"));
        lexer.in_script = in_body;
    }
}

typedef struct Bracket {
    const Piece *opening; /* NULL for the file */
    size_t outer;         /* the indent of its closing bracket */
    size_t inner;         /* that of the lines inside it */
    bool holds_lines;     /* it is a block whose statements each start a line */
    unsigned questions;   /* the `?`s that await their `:` */
} Bracket;

typedef struct Layout {
    Text *out;
    Diagnostics *diagnostics;
    VEC(Bracket) brackets;
    size_t column, indent; /* on this line */
    const Piece *token;    /* the latest, with what it turned out to be: */
    bool is_operand, is_prefix, ends_statement, closes_lines;
    bool needs_break; /* no line has started since the statement ended */
} Layout;

static Bracket *innermost(const Layout *layout)
{
    return &layout->brackets.items[layout->brackets.count - 1];
}

/* A block that was written on one line stays so, if it has one simple statement at most. */
static bool stays_on_line(const Piece *opening)
{
    unsigned statements = 0, depth = 0;
    for (const Piece *piece = opening + 1; piece->length > 0; piece++) {
        depth += (unsigned)is(piece, "(") - (unsigned)is(piece, ")");
        statements += depth == 0 && is(piece, ";");
        if (piece->breaks > 0 || statements > 1 || is(piece, "{"))
            return false;
        if (is(piece, "}"))
            return true;
    }
    return false;
}

/* The author's line breaks stay, but for those that the braces and semicolons decide. */
static size_t count_breaks(const Layout *layout, const Piece *piece)
{
    const Piece *before = piece - 1;
    size_t breaks = piece->breaks > 2 ? 2 : piece->breaks;
    if (is(before, "{") && breaks > 1)
        return 1;
    if (is_comment(piece))
        return breaks;
    if (is(piece, "}") && innermost(layout)->holds_lines)
        return 1;
    if (!is_comment(before) && (is_any(piece, "{;") || (is(piece, "else") && layout->closes_lines)))
        return 0;
    if (is(before, "}") && layout->closes_lines && layout->brackets.count == 1)
        return 2;
    return layout->needs_break && breaks == 0 && !is(piece, "else") ? 1 : breaks;
}

static size_t count_indent(const Layout *layout, const Piece *piece)
{
    const Bracket *bracket = innermost(layout);
    if (is_any(piece, ")]}"))
        return bracket->outer;
    bool continues = bracket->holds_lines && !layout->ends_statement && !is(piece, "{");
    return bracket->inner + (continues ? CONTINUATION : 0);
}

static size_t count_blanks(const Layout *layout, const Piece *piece)
{
    const Piece *before = piece - 1;
    if (is_comment(piece)) /* a column of them stays one */
        return piece->blanks > 0 ? piece->blanks : piece->text[1] == '/';
    if (is_comment(before))
        return piece->blanks > 0;
    if (is_any(piece, ",;)]") || is_any(before, "([") || layout->is_prefix)
        return 0;
    if (is_any(before, ",;"))
        return 1;
    if (is(piece, "..") || is(before, "..") || is_any(piece, "#.") || is_any(before, "#."))
        return 0;
    if (is_any(piece, "(["))
        return !layout->is_operand;
    if (is(piece, ":"))
        return innermost(layout)->questions > 0;
    return !(is(before, "{") && is(piece, "}"));
}

static void write_blanks(Layout *layout, const Piece *piece)
{
    size_t breaks = count_breaks(layout, piece);
    size_t blanks = breaks > 0 ? count_indent(layout, piece) : count_blanks(layout, piece);
    text_printf(layout->out, "%.*s%*s", (int)breaks, "\n\n", (int)blanks, "");
    layout->column = (breaks > 0 ? 0 : layout->column) + blanks;
    if (breaks > 0) {
        layout->indent = blanks;
        layout->needs_break = false;
    }
}

static void write_text(Layout *layout, const Piece *piece)
{
    const char *end = piece->text + piece->length;
    for (const char *at = piece->text; at < end; at++) {
        if (is_line_end(at, end)) {
            text_add(layout->out, "\n");
            layout->column = 0;
        } else if (*at != '\r') {
            text_append(layout->out, at, 1);
            layout->column += (*at & 0xC0) != 0x80;
        }
    }
}

static void open_bracket(Layout *layout, const Piece *piece)
{
    Bracket bracket = {piece, layout->indent, layout->indent + CONTINUATION, false, 0};
    if (is(piece, "{")) {
        bracket.outer = innermost(layout)->inner;
        bracket.inner = bracket.outer + INDENT;
        bracket.holds_lines = !stays_on_line(piece);
    } else if (piece[1].breaks == 0 && layout->column <= FARTHEST_ALIGNMENT) {
        bracket.inner = layout->column;
    }
    if (layout->brackets.count > MAX_BRACKETS)
        diagnose(layout->diagnostics, SEVERITY_ERROR, piece->token.span,
                 "brackets nest over %d deep", MAX_BRACKETS);
    VEC_PUSH(layout->diagnostics->arena, &layout->brackets, bracket);
}

static void close_bracket(Layout *layout, const Piece *piece)
{
    const Piece *opening = innermost(layout)->opening;
    const char *wanted = is(piece, ")") ? "(" : is(piece, "]") ? "[" : "{";
    if (opening && is(opening, wanted)) {
        layout->closes_lines = innermost(layout)->holds_lines;
        layout->brackets.count--;
        return;
    }
    diagnose(layout->diagnostics, SEVERITY_ERROR, piece->token.span, "this '%s' closes no '%s'",
             piece->token.text, wanted);
    if (opening)
        diagnose(layout->diagnostics, SEVERITY_NOTE, opening->token.span, "this '%s' is still open",
                 opening->token.text);
}

static bool ends_operand(const Layout *layout, const Piece *piece)
{
    if (piece->token.kind == TOKEN_SYMBOL)
        return is_any(piece, ")]");
    if (piece->token.kind == TOKEN_RESERVED) /* the last three are steps of a schedule */
        return is(piece, "true") || is(piece, "false") || is(piece, "inf") || is(piece, "nan") ||
               is(piece, "parallel") || is(piece, "vectorize") || is(piece, "unroll");
    return !(layout->is_operand && (is(piece, "step") || is(piece, "strides")));
}

static void follow_token(Layout *layout, const Piece *piece)
{
    layout->token = piece;
    layout->is_prefix = is_any(piece, "!~") || (is(piece, "-") && !layout->is_operand);
    layout->is_operand = ends_operand(layout, piece);
    layout->closes_lines = false;
    if (is_any(piece, "([{"))
        open_bracket(layout, piece);
    if (is_any(piece, ")]}"))
        close_bracket(layout, piece);
    Bracket *bracket = innermost(layout);
    /* A reducer's value that starts a line hangs, and does not line up with the ranges. */
    if (is(piece, ":") && bracket->questions == 0 && piece[1].breaks > 0 && !bracket->holds_lines)
        bracket->inner = bracket->outer + CONTINUATION;
    bracket->questions += is(piece, "?");
    bracket->questions -= is(piece, ":") && bracket->questions > 0;
    layout->needs_break = layout->ends_statement = bracket->holds_lines && is_any(piece, "{;}");
}

static void lay_out(const Pieces *pieces, Text *out, Diagnostics *diagnostics)
{
    Layout layout = {out, diagnostics, .ends_statement = true};
    VEC_PUSH(diagnostics->arena, &layout.brackets, (Bracket){.holds_lines = true});
    for (const Piece *piece = pieces->items; piece->length > 0; piece++) {
        if (piece > pieces->items)
            write_blanks(&layout, piece);
        write_text(&layout, piece);
        if (!is_comment(piece))
            follow_token(&layout, piece);
        if (diagnostics->errors > 0)
            return;
    }
    text_add(out, out->length > 0 ? "\n" : "");
    const Piece *opening = innermost(&layout)->opening;
    if (opening)
        diagnose(diagnostics, SEVERITY_ERROR, opening->token.span, "this '%s' is never closed",
                 opening->token.text);
    else if (!layout.ends_statement)
        diagnose(diagnostics, SEVERITY_ERROR, layout.token->token.span,
                 "expected ';' or a block after this");
}

/* Nonsense such as `! =` would become something else once its blank is gone. */
static void require_same_tokens(const Pieces *pieces, const Text *out, Diagnostics *diagnostics)
{
    Source result = {"", text_string(out), .length = out->length};
    Lexer lexer = lexer_start(&result, &(Diagnostics){.arena = diagnostics->arena});
    lexer.in_script = true;
    VEC_EACH(piece, pieces) {
        if (is_comment(piece))
            continue;
        Token token = lexer_next(&lexer);
        if (token.kind != piece->token.kind || strcmp(token.text, piece->token.text) != 0) {
            diagnose(diagnostics, SEVERITY_ERROR, piece->token.span,
                     "'%s' cannot stand before what follows it", piece->token.text);
            return;
        }
    }
}

bool format_source(const Source *source, Text *out, Diagnostics *diagnostics)
{
    if (tvmscript_recognizes(source)) {
        diagnose(diagnostics, SEVERITY_ERROR, (Span){0},
                 "this is TVMScript, and only .tir is formatted");
        return false;
    }
    Pieces pieces = {0};
    if (read_pieces(source, &pieces, diagnostics))
        lay_out(&pieces, out, diagnostics);
    if (diagnostics->errors == 0)
        require_same_tokens(&pieces, out, diagnostics);
    return diagnostics->errors == 0;
}
