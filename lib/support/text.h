/* A growing run of bytes in an arena, always followed by a NUL. */
#ifndef TIRC_SUPPORT_TEXT_H
#define TIRC_SUPPORT_TEXT_H

#include "support/arena.h"

#include <stdarg.h>

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

/* Start one as `Text text = {.arena = arena}`. */
typedef struct Text {
    Arena *arena;
    char *bytes;
    size_t length;
    size_t capacity;
} Text;

void text_append(Text *text, const void *bytes, size_t length);
void text_add(Text *text, const char *string);
PRINTF_LIKE(2) void text_printf(Text *text, const char *format, ...);
void text_vprintf(Text *text, const char *format, va_list arguments);

/* Adds `string` in double quotes, with the escapes of a .tir string. */
void text_add_quoted(Text *text, const char *string);

/* Likewise as a JSON string. A byte that is not part of valid UTF-8 becomes U+FFFD. */
void text_add_json(Text *text, const char *string);

bool text_equal(const Text *a, const Text *b);

/* Never NULL. */
const char *text_string(const Text *text);

PRINTF_LIKE(2) const char *arena_printf(Arena *arena, const char *format, ...);

#endif
