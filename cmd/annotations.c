#include "annotations.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define PREFIX "expected-"

enum {
    ANY_LINE = -1
};

typedef struct Line {
    const char *start;
    const char *text; /* a copy, without the line's end */
    uint32_t number;
} Line;

typedef VEC(Line) Lines;

typedef struct Expectation {
    Severity severity;
    int64_t line;
    const char *text;
    Span span;
} Expectation;

typedef VEC(Expectation) Expectations;

static Lines read_lines(Arena *arena, const Source *source)
{
    Lines lines = {0};
    const char *end = source->text + source->length;
    for (const char *at = source_start(source); at < end;) {
        const char *start = at;
        while (at < end && *at != '\n' && *at != '\r')
            at++;
        VEC_PUSH(arena, &lines,
                 (Line){start, arena_string(arena, start, (size_t)(at - start)),
                        source->lines_before + (uint32_t)lines.count + 1});
        at += end - at > 1 && at[0] == '\r' && at[1] == '\n' ? 2 : at < end;
    }
    return lines;
}

static bool skip(const char **text, const char *word)
{
    bool found = strncmp(*text, word, strlen(word)) == 0;
    *text += found ? strlen(word) : 0;
    return found;
}

static const char *after_blanks(const char *text)
{
    return text + strspn(text, " \t");
}

/* A marker is a comment, so it can stay at the top of the piece that it starts. */
Sources split_source(Arena *arena, const Source *source)
{
    Sources pieces = {0};
    Source piece = *source;
    Lines lines = read_lines(arena, source);
    VEC_EACH(line, &lines) {
        const char *text = after_blanks(line->text);
        if (!skip(&text, "// -----") || *after_blanks(text))
            continue;
        size_t length = (size_t)(line->start - piece.text);
        Source before = piece;
        before.text = arena_string(arena, piece.text, length);
        before.length = length;
        VEC_PUSH(arena, &pieces, before);
        piece.text = line->start;
        piece.length -= length;
        piece.lines_before = line->number - 1;
    }
    VEC_PUSH(arena, &pieces, piece);
    return pieces;
}

/* The nearest line in one direction that has no expectation of its own. */
static int64_t neighbour(const Lines *lines, const Line *line, int direction)
{
    const Line *last = direction < 0 ? lines->items : &lines->items[lines->count - 1];
    while (line != last && strstr(line->text, PREFIX))
        line += direction;
    return line->number;
}

/* Reads what follows an @. */
static int64_t read_place(const char **text, const Lines *lines, const Line *line)
{
    if (skip(text, "*"))
        return ANY_LINE;
    if (skip(text, "above"))
        return neighbour(lines, line, -1);
    if (skip(text, "below"))
        return neighbour(lines, line, 1);
    bool is_relative = **text == '+' || **text == '-';
    char *end;
    int64_t number = (int32_t)strtol(*text, &end, 10);
    *text = end;
    return is_relative ? line->number + number : number;
}

/* Reads what follows "expected-", and returns where it ends. */
static const char *read_expectation(const char *text, const Lines *lines, const Line *line,
                                    Expectations *expectations, Diagnostics *problems)
{
    Expectation expectation = {.line = line->number};
    expectation.span.line = line->number;
    expectation.span.column = (uint32_t)(text - line->text - strlen(PREFIX) + 1);
    while (!skip(&text, severity_name(expectation.severity)))
        if (expectation.severity++ == SEVERITY_NOTE)
            return text;
    text = after_blanks(text);
    if (skip(&text, "@"))
        expectation.line = read_place(&text, lines, line);
    text = after_blanks(text);
    int copies = isdigit((unsigned char)*text) ? *text++ - '0' : 1;
    text = after_blanks(text);
    const char *end = skip(&text, "{{") ? strstr(text, "}}") : NULL;
    if (!end) {
        diagnose(problems, SEVERITY_ERROR, expectation.span,
                 "an expectation needs its text between {{ and }}");
        return text;
    }
    expectation.text = arena_string(problems->arena, text, (size_t)(end - text));
    while (copies-- > 0)
        VEC_PUSH(problems->arena, expectations, expectation);
    return end;
}

static Expectations read_expectations(const Source *source, Diagnostics *problems)
{
    Expectations expectations = {0};
    Lines lines = read_lines(problems->arena, source);
    VEC_EACH(line, &lines) {
        const char *at = strstr(line->text, "//");
        while (at && (at = strstr(at, PREFIX)))
            at = read_expectation(at + strlen(PREFIX), &lines, line, &expectations, problems);
    }
    return expectations;
}

/* Uses up an expectation that the diagnostic meets. */
static bool meet_one(Expectations *expectations, const Diagnostic *diagnostic)
{
    VEC_EACH(expected, expectations) {
        if (expected->text && expected->severity == diagnostic->severity &&
            (expected->line == ANY_LINE || expected->line == diagnostic->span.line) &&
            strstr(diagnostic->message, expected->text)) {
            expected->text = NULL;
            return true;
        }
    }
    return false;
}

Diagnostics verify_diagnostics(const Source *source, const Diagnostics *actual)
{
    Diagnostics problems = {.arena = actual->arena};
    Expectations expectations = read_expectations(source, &problems);
    VEC_EACH(diagnostic, &actual->list)
        if (!meet_one(&expectations, diagnostic))
            diagnose(&problems, SEVERITY_ERROR, diagnostic->span, "unexpected %s: %s",
                     severity_name(diagnostic->severity), diagnostic->message);
    VEC_EACH(expected, &expectations)
        if (expected->text)
            diagnose(&problems, SEVERITY_ERROR, expected->span,
                     "expected %s \"%s\" was not produced", severity_name(expected->severity),
                     expected->text);
    return problems;
}
