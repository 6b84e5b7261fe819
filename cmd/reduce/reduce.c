/* `tirc reduce`: cuts a failing file down for as long as it fails in the same way. It knows
 * brackets and no grammar: a cut that leaves no valid program fails in another way, and is undone.
 */
#include "../child.h"
#include "../commands.h"
#include "../console.h"
#include "../files.h"
#include "failure.h"
#include "frontend/frontend.h"
#include "frontend/tvmscript/tvmscript.h"
#include "ir/print.h"
#include "pieces.h"
#include "runtime/vm/vm.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

enum {
    LONGEST_CUT = 6, /* atoms: `, X: inout f32[n]` has as many */
    PATIENCE = 5     /* times as long as the first try took */
};

typedef struct Reducer {
    const Options *options;
    const char *kind; /* of the failure to keep */
    double patience;
    const char *name; /* which tells the language, and where includes are */
    Pieces pieces;
    Text best; /* the smallest file that has been seen to fail */
    size_t tries, cuts;
} Reducer;

static bool still_fails(Reducer *reducer, Arena *arena, const Source *file)
{
    const char *kind = try_file(arena, reducer->options, file, reducer->patience).kind;
    reducer->tries++;
    if (!kind || strcmp(kind, reducer->kind) != 0)
        return false;
    reducer->best.length = 0;
    text_append(&reducer->best, file->text, file->length);
    return true;
}

/* The pieces from `first` up to `end` give way to no more than as many others. */
typedef struct Cut {
    Reducer *reducer;
    size_t first, end;
    Pieces others;
    Arena arena; /* for this try alone */
    bool is_kept;
} Cut;

static void make_cut(void *context)
{
    Cut *cut = context;
    Pieces *pieces = &cut->reducer->pieces, shorter = {0};
    for (size_t at = 0; at < cut->first; at++)
        VEC_PUSH(&cut->arena, &shorter, pieces->items[at]);
    VEC_EACH(piece, &cut->others)
        VEC_PUSH(&cut->arena, &shorter, *piece);
    for (size_t at = cut->end; at < pieces->count; at++)
        VEC_PUSH(&cut->arena, &shorter, pieces->items[at]);
    Source file = pieces_write(&cut->arena, &shorter, cut->reducer->name);
    cut->is_kept = still_fails(cut->reducer, &cut->arena, &file);
    if (!cut->is_kept)
        return;
    cut->reducer->cuts++;
    pieces->count = 0;
    VEC_EACH(piece, &shorter)
        pieces->items[pieces->count++] = *piece;
}

static bool try_cut(Reducer *reducer, size_t first, size_t end, Piece *others, size_t count)
{
    Cut cut = {reducer, first, end, {others, count, count}, .is_kept = false};
    if (first == end || interruptions() > 0)
        return false;
    if (!arena_protect(&cut.arena, make_cut, &cut))
        fail("%s", cut.arena.failure);
    arena_release(&cut.arena);
    return cut.is_kept;
}

/* Goes backwards, so that a use goes before its declaration. Each cut that is kept doubles the
 * next, which takes long runs of idle statements in few tries. */
static void cut_statements(Reducer *reducer, size_t first)
{
    Pieces *pieces = &reducer->pieces;
    Arena *arena = reducer->options->arena;
    VEC(size_t) starts = {0};
    size_t end = first;
    for (size_t next; (next = end_of_statement(pieces, end)) > end; end = next)
        VEC_PUSH(arena, &starts, end);
    for (size_t left = starts.count, run = 1; left > 0 && starts.items;) {
        run = run < left ? run : left;
        bool is_cut = try_cut(reducer, starts.items[left - run], end, NULL, 0);
        if (is_cut || run == 1) {
            left -= run;
            end = starts.items[left];
        }
        run = is_cut ? 2 * run : (run + 1) / 2;
    }
}

static void cut_all_statements(Reducer *reducer)
{
    cut_statements(reducer, 0);
    for (size_t at = 0; at < reducer->pieces.count; at++)
        if (piece_is(&reducer->pieces, at, "{"))
            cut_statements(reducer, at + 1);
}

/* Puts the inside of a block in its statement's place, and an argument in its call's. */
static bool unwrap(Reducer *reducer, size_t first, size_t end)
{
    Pieces *pieces = &reducer->pieces;
    for (size_t at = first, next; at < end; at = next) {
        next = end_of_atom(pieces, at);
        bool is_block = piece_is(pieces, at, "{");
        if (pieces->items[at].opens <= 0 || is_block != piece_is(pieces, end - 1, "}"))
            continue;
        for (size_t start = at + 1, stop = start; start < next - 1; start = ++stop) {
            while (stop < next - 1 && (is_block || !piece_is(pieces, stop, ",")))
                stop = end_of_atom(pieces, stop);
            if (try_cut(reducer, first, end, &pieces->items[start], stop - start))
                return true;
        }
    }
    return false;
}

static bool simplify_at(Reducer *reducer, size_t at)
{
    static Piece literals[] = {{"0", 1, TOKEN_NUMBER, 0}, {"1", 1, TOKEN_NUMBER, 0}};
    const Pieces *pieces = &reducer->pieces;
    Piece piece = pieces->items[at];
    size_t ends[LONGEST_CUT], statement = end_of_statement(pieces, at), end = at, count = 0;
    while (count < LONGEST_CUT && end < statement)
        ends[count++] = end = end_of_atom(pieces, end);
    if (count == 0)
        return false;
    if (starts_statement(pieces, at) && piece_is(pieces, statement - 1, "}") &&
        unwrap(reducer, at, statement))
        return true;

    bool is_named = piece.kind == TOKEN_NAME || piece.kind == TOKEN_FUNCTION;
    bool has_list = is_named && (piece_is(pieces, at + 1, "(") || piece_is(pieces, at + 1, "["));
    size_t value = end_of_atom(pieces, at + has_list);
    bool is_least = piece_is(pieces, at, "0") || piece_is(pieces, at, "1");
    if (is_named || piece_is(pieces, at, "(") || (piece.kind == TOKEN_NUMBER && !is_least)) {
        for (size_t i = COUNT_OF(literals); i-- > 0;)
            if (try_cut(reducer, at, value, &literals[i], 1))
                return true;
        if (unwrap(reducer, at, value))
            return true;
    }
    while (count > 0)
        if (try_cut(reducer, at, ends[--count], NULL, 0))
            return true;
    return false;
}

static void simplify_all(Reducer *reducer)
{
    for (size_t at = 0; at < reducer->pieces.count && interruptions() == 0;)
        at += !simplify_at(reducer, at);
}

/* TVMScript has no brackets to cut by, and an included file could not be cut at all. */
static Source as_one_tir_file(Reducer *reducer, Source file)
{
    Arena *arena = reducer->options->arena;
    Source chain = file;
    bool is_script = tvmscript_recognizes(&file);
    Module *module = frontend_read(arena, &chain, &(Diagnostics){.arena = arena});
    if (!module || (!is_script && !chain.next))
        return file;
    Text text = {.arena = arena};
    print_module(module, &text);
    Source printed = {is_script ? "reduced.tir" : file.name, text_string(&text),
                      .length = text.length};
    return still_fails(reducer, arena, &printed) ? printed : file;
}

static Failure require_failure(const Options *options, const Source *file)
{
    if (vm_recognizes(file->text, file->length))
        fail_usage("'%s' is bytecode; tirc reduce takes its source", file->name);
    Failure failure = try_file(options->arena, options, file, INFINITY);
    bool is_misused =
        !options->test && WIFEXITED(failure.status) && WEXITSTATUS(failure.status) == EXIT_USAGE;
    fputs(failure.output, stderr);
    if (is_misused)
        exit(EXIT_USAGE);
    if (!failure.kind)
        fail("there is nothing to reduce: %s",
             interruptions() ? "interrupted"
             : options->test ? "the test does not give status 0 for the file"
             : options->compiler.emit != EMIT_NOTHING ? "the file compiles"
                                                      : "the file passes tirc check");
    return failure;
}

int command_reduce(const Options *options)
{
    Arena *arena = options->arena;
    Source file = read_source(arena, options->input);
    count_interruptions();
    Failure failure = require_failure(options, &file);
    Reducer reducer = {options, failure.kind, 5 + PATIENCE * failure.seconds, .best.arena = arena};
    text_append(&reducer.best, file.text, file.length);
    Source whole = as_one_tir_file(&reducer, file);
    reducer.name = whole.name;
    reducer.pieces = pieces_read(arena, &whole);
    for (size_t before = SIZE_MAX; before != reducer.cuts;) {
        before = reducer.cuts;
        cut_all_statements(&reducer);
        if (before == reducer.cuts)
            simplify_all(&reducer);
    }
    write_file(arena, options->output, text_string(&reducer.best), reducer.best.length);
    note("%s from %zu bytes to %zu in %zu tries",
         interruptions() ? "interrupted, having gone" : "went", file.length, reducer.best.length,
         reducer.tries);
    return EXIT_SUCCESS;
}
