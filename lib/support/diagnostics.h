/* Errors, notes and remarks with their places in the source, and their rendering. */
#ifndef TIRC_SUPPORT_DIAGNOSTICS_H
#define TIRC_SUPPORT_DIAGNOSTICS_H

#include "support/text.h"
#include "support/vec.h"

#include <stdint.h>

/* Lines and byte columns count from 1. Line 0 means no particular place. */
typedef struct Span {
    uint32_t line;
    uint32_t column;
    uint32_t length;
} Span;

typedef struct Source {
    const char *name;
    const char *text; /* as read: it may hold a byte-order mark, CRLF or NUL */
    size_t length;
    uint32_t lines_before; /* when `text` is a later piece of the file */
    uint32_t line_base;    /* what spans add to the numbers of its lines */
    struct Source *next;   /* a further file, whose spans come after this one's */
} Source;

typedef VEC(Source) Sources;

typedef enum Severity {
    SEVERITY_ERROR,
    SEVERITY_WARNING,
    SEVERITY_REMARK,
    SEVERITY_NOTE
} Severity;

typedef struct Diagnostic {
    Severity severity;
    Span span;
    const char *message;
} Diagnostic;

/* Start one as `Diagnostics diagnostics = {.arena = arena}`. */
typedef struct Diagnostics {
    Arena *arena;
    VEC(Diagnostic) list;
    size_t errors;
} Diagnostics;

PRINTF_LIKE(4)
void diagnose(Diagnostics *diagnostics, Severity severity, Span span, const char *format, ...);
void vdiagnose(Diagnostics *diagnostics, Severity severity, Span span, const char *format,
               va_list arguments);

const char *severity_name(Severity severity);

/* Renders as clang does: the place, the message, the source line and a caret. */
void diagnostics_render(const Diagnostics *diagnostics, const Source *source, bool colour,
                        Text *out);

/* Puts a copy of `file` at the end of the chain that starts at `first`, and gives the copy. */
const Source *source_chain(Arena *arena, Source *first, const Source *file);

/* The file of the chain that a span's line is in. */
const Source *source_at(const Source *first, uint32_t line);

/* That line's number in its own file. `included` is the chain after the first, and may be NULL. */
uint32_t source_line(const Source *included, uint32_t line);

/* Where the text starts once any byte-order mark is skipped. */
const char *source_start(const Source *source);

#endif
