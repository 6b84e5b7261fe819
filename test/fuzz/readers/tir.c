/* .tir text, with its schedules: the formatter, the front end and the passes. */
#include "frontend/format.h"
#include "harness.h"

#include <string.h>

static void format_and_compile(Arena *arena, Source source)
{
    format_source(&source, &(Text){.arena = arena}, &(Diagnostics){.arena = arena});
    harness_program(arena, source);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (memmem(data, size, "include", strlen("include")))
        return -1; /* it could name any file */
    harness_with_source("input.tir", data, size, format_and_compile);
    return 0;
}
