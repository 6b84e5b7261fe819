#include "runtime/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

int error_printf(TircError *error, const char *format, ...)
{
    /* Formatted aside, so that the old message may be one of the arguments. */
    char message[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    memcpy(error->message, message, strlen(message) + 1);
    return -1;
}

int error_assertion(TircError *error, const char *message, const int64_t *values, size_t count)
{
    error->message[0] = '\0';
    const char *hole;
    for (size_t i = 0; i < count && (hole = strstr(message, "{}")); i++) {
        error_printf(error, "%s%.*s%" PRId64, error->message, (int)(hole - message), message,
                     values[i]);
        message = hole + 2;
    }
    return error_printf(error, "%s%s", error->message, message);
}

int error_subscript(TircError *error, const char *what, int64_t subscript, int64_t extent)
{
    return error_printf(error,
                        "subscript %" PRId64 " is out of bounds for %s, whose extent is %" PRId64,
                        subscript, what, extent);
}

int error_division_by_zero(TircError *error)
{
    return error_printf(error, "division by zero");
}

int error_index_overflow(TircError *error)
{
    return error_printf(error, "index arithmetic overflowed");
}

int error_call_depth(TircError *error)
{
    return error_printf(error, "calls are nested more than %d deep", MAX_CALL_DEPTH);
}

void error_name_file(TircError *error, const char *name, uint32_t line_base)
{
    error_printf(error, "%s:%u:%u: %s", name, error->line - line_base, error->column,
                 error->message);
    error->line = error->column = 0;
}

int error_of_status(TircError *error, ScalarStatus status)
{
    return status == SCALAR_DIVIDED_BY_ZERO ? error_division_by_zero(error)
                                            : error_index_overflow(error);
}
