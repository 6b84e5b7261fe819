/* The driver's messages, and its exits. */
#ifndef TIRC_CMD_CONSOLE_H
#define TIRC_CMD_CONSOLE_H

#include "compiler/compile.h"

enum {
    EXIT_USAGE = 2
};

void console_use_colour(bool colour);

/* Print "tirc: error: ..." and exit, with status 1 and 2. */
PRINTF_LIKE(1) _Noreturn void fail(const char *format, ...);
PRINTF_LIKE(1) _Noreturn void fail_usage(const char *format, ...);

/* Print "tirc: error: ..." and "tirc: note: ...". */
PRINTF_LIKE(1) void show_error(const char *format, ...);
PRINTF_LIKE(1) void note(const char *format, ...);

void show_diagnostics(const Diagnostics *diagnostics, const Source *source);
void show_log(const Compilation *compilation);

/* Writes to standard output at once, and fails if that cannot be done. */
void output_bytes(const void *bytes, size_t length);
PRINTF_LIKE(1) void output_printf(const char *format, ...);

#endif
