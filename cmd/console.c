#include "console.h"

#include "internal_error.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool uses_colour;

void console_use_colour(bool colour)
{
    uses_colour = colour;
}

static void show(Severity severity, const char *format, va_list arguments)
{
    const char *colour = severity == SEVERITY_ERROR ? "31" : "36";
    if (uses_colour)
        fprintf(stderr, "\033[0;1mtirc: \033[1;%sm%s: \033[0;1m", colour, severity_name(severity));
    else
        fprintf(stderr, "tirc: %s: ", severity_name(severity));
    vfprintf(stderr, format, arguments);
    fputs(uses_colour ? "\033[0m\n" : "\n", stderr);
}

void note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    show(SEVERITY_NOTE, format, arguments);
    va_end(arguments);
}

void show_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    show(SEVERITY_ERROR, format, arguments);
    va_end(arguments);
}

void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    show(SEVERITY_ERROR, format, arguments);
    va_end(arguments);
    exit(EXIT_FAILURE);
}

void fail_usage(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    show(SEVERITY_ERROR, format, arguments);
    va_end(arguments);
    exit(EXIT_USAGE);
}

void show_diagnostics(const Diagnostics *diagnostics, const Source *source)
{
    Text text = {.arena = diagnostics->arena};
    diagnostics_render(diagnostics, source, uses_colour, &text);
    fwrite(text_string(&text), 1, text.length, stderr);
    explain_internal_errors(diagnostics);
}

void show_log(const Compilation *compilation)
{
    fwrite(text_string(&compilation->log), 1, compilation->log.length, stderr);
}

static void finish_output(bool written)
{
    if (!written || fflush(stdout) != 0)
        fail("cannot write to standard output: %s", strerror(errno));
}

void output_bytes(const void *bytes, size_t length)
{
    finish_output(length == 0 || fwrite(bytes, 1, length, stdout) == length);
}

void output_printf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vprintf(format, arguments);
    va_end(arguments);
    finish_output(length >= 0);
}
