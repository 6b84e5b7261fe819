#include "support/diagnostics.h"

#include "support/map.h"

#include <string.h>

/* A long line is shown only this many bytes to either side of the caret. */
enum {
    CONTEXT_BYTES = 120
};

typedef VEC(const char *) LineStarts;

void vdiagnose(Diagnostics *diagnostics, Severity severity, Span span, const char *format,
               va_list arguments)
{
    Text message = {.arena = diagnostics->arena};
    text_vprintf(&message, format, arguments);
    VEC_PUSH(diagnostics->arena, &diagnostics->list,
             (Diagnostic){severity, span, text_string(&message)});
    diagnostics->errors += severity == SEVERITY_ERROR;
}

void diagnose(Diagnostics *diagnostics, Severity severity, Span span, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vdiagnose(diagnostics, severity, span, format, arguments);
    va_end(arguments);
}

const char *severity_name(Severity severity)
{
    static const char *const names[] = {"error", "warning", "remark", "note"};
    return names[severity];
}

const char *source_start(const Source *source)
{
    bool marked = source->length >= 3 && memcmp(source->text, "\xEF\xBB\xBF", 3) == 0;
    return source->text + (marked ? 3 : 0);
}

/* A line ends at LF, CRLF or CR, as it does for the lexer. */
static LineStarts find_lines(Arena *arena, const Source *source)
{
    LineStarts starts = {0};
    const char *end = source->text + source->length;
    VEC_PUSH(arena, &starts, source_start(source));
    for (const char *at = source_start(source); at < end; at++)
        if (*at == '\n' || (*at == '\r' && (at + 1 == end || at[1] != '\n')))
            VEC_PUSH(arena, &starts, at + 1);
    return starts;
}

const Source *source_chain(Arena *arena, Source *first, const Source *file)
{
    Source *last = first;
    while (last->next)
        last = last->next;
    last->next = arena_copy(arena, file, 1, sizeof *file);
    last->next->next = NULL;
    last->next->line_base =
        last->line_base + last->lines_before + (uint32_t)find_lines(arena, last).count;
    return last->next;
}

const Source *source_at(const Source *first, uint32_t line)
{
    while (first->next && line > first->next->line_base)
        first = first->next;
    return first;
}

uint32_t source_line(const Source *included, uint32_t line)
{
    bool is_included = included && line > included->line_base;
    return is_included ? line - source_at(included, line)->line_base : line;
}

static bool continues_character(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}

static void render_excerpt(Span span, const char *line, const char *next_line, bool colour,
                           Text *out)
{
    size_t length = (size_t)(next_line - line);
    while (length > 0 && (line[length - 1] == '\n' || line[length - 1] == '\r'))
        length--;
    size_t caret = span.column > 0 ? span.column - 1 : 0;
    if (caret > length)
        caret = length;
    size_t first = caret > CONTEXT_BYTES ? caret - CONTEXT_BYTES : 0;
    size_t end = length > caret + CONTEXT_BYTES ? caret + CONTEXT_BYTES : length;
    while (first > 0 && continues_character(line[first]))
        first--;
    while (end < length && continues_character(line[end]))
        end++;

    size_t margin = out->length;
    text_printf(out, "%5u", span.line);
    int margin_width = (int)(out->length - margin);
    text_add(out, " | ");
    for (size_t i = first; i < end; i++) {
        bool is_control = (unsigned char)line[i] < ' ' && line[i] != '\t';
        text_append(out, is_control ? "?" : &line[i], 1);
    }
    text_printf(out, "\n%*s | ", margin_width, "");
    for (size_t i = first; i < caret; i++)
        if (!continues_character(line[i]))
            text_add(out, line[i] == '\t' ? "\t" : " ");
    text_add(out, colour ? "\033[1;32m^" : "^");
    for (size_t i = caret + 1; i < caret + span.length && i < end; i++)
        if (!continues_character(line[i]))
            text_add(out, "~");
    text_add(out, colour ? "\033[0m\n" : "\n");
}

static void render(const Diagnostic *item, const Source *source, const LineStarts *lines,
                   bool colour, Text *out)
{
    static const char *const colours[] = {"\033[1;31m", "\033[1;35m", "\033[1;34m", "\033[1;36m"};
    const char *bold = colour ? "\033[0;1m" : "";
    Span span = item->span;
    span.line -= source->line_base;
    text_printf(out, "%s%s:", bold, source->name);
    if (span.line > 0)
        text_printf(out, "%u:%u:", span.line, span.column);
    text_printf(out, " %s%s: %s%s%s\n", colour ? colours[item->severity] : "",
                severity_name(item->severity), bold, item->message, colour ? "\033[0m" : "");
    size_t line = span.line - source->lines_before;
    if (lines->items && span.line > source->lines_before && line <= lines->count)
        render_excerpt(span, lines->items[line - 1],
                       line < lines->count ? lines->items[line] : source->text + source->length,
                       colour, out);
}

void diagnostics_render(const Diagnostics *diagnostics, const Source *source, bool colour,
                        Text *out)
{
    Map lines_of = {0};
    VEC_EACH(item, &diagnostics->list) {
        const Source *file = source_at(source, item->span.line);
        if (!map_get(&lines_of, file)) {
            LineStarts lines = file->text ? find_lines(out->arena, file) : (LineStarts){0};
            map_put(out->arena, &lines_of, file, arena_copy(out->arena, &lines, 1, sizeof lines));
        }
        render(item, file, map_get(&lines_of, file), colour, out);
    }
}
