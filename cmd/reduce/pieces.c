#include "pieces.h"

#include "frontend/format.h"
#include "frontend/tvmscript/tvmscript.h"

#include <string.h>

static Pieces read_lines(Arena *arena, const Source *file)
{
    Pieces lines = {0};
    for (const char *at = file->text, *end = at + file->length; at < end;) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        size_t length = (size_t)((newline ? newline + 1 : end) - at);
        VEC_PUSH(arena, &lines, (Piece){at, length, TOKEN_INVALID, 0});
        at += length;
    }
    return lines;
}

Pieces pieces_read(Arena *arena, const Source *file)
{
    Diagnostics diagnostics = {.arena = arena};
    if (tvmscript_recognizes(file) || !format_source(file, &(Text){.arena = arena}, &diagnostics))
        return read_lines(arena, file);
    Pieces tokens = {0};
    Lexer lexer = lexer_start(file, &diagnostics);
    lexer.in_script = true;
    for (Token token; (token = lexer_next(&lexer)).kind != TOKEN_END;) {
        const char *text = lexer.at - token.span.length;
        int opens = token.kind != TOKEN_SYMBOL ? 0
                    : strchr("([{", *text)     ? 1
                    : strchr(")]}", *text)     ? -1
                                               : 0;
        VEC_PUSH(arena, &tokens, (Piece){text, token.span.length, token.kind, opens});
    }
    return tokens;
}

Source pieces_write(Arena *arena, const Pieces *pieces, const char *name)
{
    Text text = {.arena = arena}, laid_out = {.arena = arena};
    bool are_lines = pieces->count > 0 && pieces->items->kind == TOKEN_INVALID;
    for (size_t at = 0; at < pieces->count; at++) {
        const Piece *piece = &pieces->items[at];
        /* Neighbours in the file stay as close as they were, as in `i#2`. */
        if (!are_lines && at > 0 && piece[-1].text + piece[-1].length != piece->text)
            text_add(&text, starts_statement(pieces, at) ? "\n" : " ");
        text_append(&text, piece->text, piece->length);
    }
    Source file = {name, text_string(&text), .length = text.length};
    if (!are_lines && format_source(&file, &laid_out, &(Diagnostics){.arena = arena}))
        return (Source){name, text_string(&laid_out), .length = laid_out.length};
    return file;
}

bool piece_is(const Pieces *pieces, size_t at, const char *text)
{
    return at < pieces->count && pieces->items[at].length == strlen(text) &&
           memcmp(pieces->items[at].text, text, strlen(text)) == 0;
}

size_t end_of_atom(const Pieces *pieces, size_t at)
{
    if (at >= pieces->count || pieces->items[at].opens < 0)
        return at;
    int depth = 0;
    do
        depth += pieces->items[at++].opens;
    while (depth > 0 && at < pieces->count);
    return at;
}

bool starts_statement(const Pieces *pieces, size_t at)
{
    return at == 0 || pieces->items[at - 1].kind == TOKEN_INVALID ||
           piece_is(pieces, at - 1, ";") || piece_is(pieces, at - 1, "{") ||
           (piece_is(pieces, at - 1, "}") && !piece_is(pieces, at, "else"));
}

size_t end_of_statement(const Pieces *pieces, size_t at)
{
    for (size_t next; (next = end_of_atom(pieces, at)) > at;) {
        at = next;
        if (starts_statement(pieces, at))
            break;
    }
    return at;
}
