#include "support/text.h"

#include "support/vec.h"

#include <stdio.h>
#include <string.h>

static char *extend(Text *text, size_t length)
{
    text->bytes =
        vec_reserve(text->arena, text->bytes, &text->capacity, text->length + length + 1, 1);
    char *room = text->bytes + text->length;
    text->length += length;
    room[length] = '\0';
    return room;
}

void text_append(Text *text, const void *bytes, size_t length)
{
    if (length > 0)
        memcpy(extend(text, length), bytes, length);
}

void text_add(Text *text, const char *string)
{
    text_append(text, string, strlen(string));
}

void text_vprintf(Text *text, const char *format, va_list arguments)
{
    va_list measured;
    va_copy(measured, arguments);
    int length = vsnprintf(NULL, 0, format, measured);
    va_end(measured);
    if (length > 0)
        vsnprintf(extend(text, (size_t)length), (size_t)length + 1, format, arguments);
}

void text_printf(Text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(text, format, arguments);
    va_end(arguments);
}

/* The length of the UTF-8 character that starts here, or 0 if none does. */
static size_t character_length(const unsigned char *bytes)
{
    static const unsigned least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (bytes[0] < 0xC0 || bytes[0] >= 0xF8)
        return bytes[0] < 0x80;
    size_t length = bytes[0] < 0xE0 ? 2 : bytes[0] < 0xF0 ? 3 : 4;
    unsigned code = bytes[0] & (0x7F >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3F);
    }
    bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code >= least[length] && code <= 0x10FFFF && !is_surrogate ? length : 0;
}

void text_add_quoted(Text *text, const char *string)
{
    text_add(text, "\"");
    for (const unsigned char *next = (const unsigned char *)string; *next;) {
        size_t length = character_length(next);
        if (*next == '"' || *next == '\\')
            text_printf(text, "\\%c", *next);
        else if (*next == '\n' || *next == '\t')
            text_add(text, *next == '\n' ? "\\n" : "\\t");
        else if (*next < ' ' || *next == 0x7f || length == 0)
            text_printf(text, "\\x%02x", *next);
        else
            text_append(text, next, length);
        next += length > 0 ? length : 1;
    }
    text_add(text, "\"");
}

void text_add_json(Text *text, const char *string)
{
    text_add(text, "\"");
    for (const unsigned char *next = (const unsigned char *)string; *next;) {
        size_t length = character_length(next);
        if (*next == '"' || *next == '\\')
            text_printf(text, "\\%c", *next);
        else if (*next < ' ' || length == 0)
            text_printf(text, "\\u%04x", length == 0 ? 0xFFFD : *next);
        else
            text_append(text, next, length);
        next += length > 0 ? length : 1;
    }
    text_add(text, "\"");
}

bool text_equal(const Text *a, const Text *b)
{
    return a->length == b->length && memcmp(text_string(a), text_string(b), a->length) == 0;
}

const char *text_string(const Text *text)
{
    return text->bytes ? text->bytes : "";
}

const char *arena_printf(Arena *arena, const char *format, ...)
{
    Text text = {.arena = arena};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&text, format, arguments);
    va_end(arguments);
    return text_string(&text);
}
