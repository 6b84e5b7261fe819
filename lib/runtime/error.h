/* Run-time errors, worded once for the oracle, the VM and native code. Each returns -1 and leaves
 * the position alone: the caller knows it. */
#ifndef TIRC_RUNTIME_ERROR_H
#define TIRC_RUNTIME_ERROR_H

#include "scalar/scalar.h"
#include "support/text.h"
#include "tirc/runtime.h"

/* What went wrong, for a host that has kinds of exceptions. */
typedef enum Fault {
    FAULT_NONE,
    FAULT_OTHER,
    FAULT_TYPE,  /* of an argument or its elements; also their count */
    FAULT_VALUE, /* anything else about an argument */
    FAULT_SUBSCRIPT,
    FAULT_ASSERTION,
    FAULT_DIVISION,
    FAULT_DEPTH,
    FAULT_MEMORY
} Fault;

PRINTF_LIKE(2) int error_printf(TircError *error, const char *format, ...);

/* A failed `assert`. Each {} in the message shows one of the values, while they last. */
int error_assertion(TircError *error, const char *message, const int64_t *values, size_t count);

/* A failed `checked`. `what` reads like "dimension 0 of 'X'". */
int error_subscript(TircError *error, const char *what, int64_t subscript, int64_t extent);

int error_division_by_zero(TircError *error);
int error_index_overflow(TircError *error);
int error_call_depth(TircError *error);

/* For a position in an included file. An error has no field for a file, and its line would be taken
 * for one of the first, so the position moves into the message. */
void error_name_file(TircError *error, const char *name, uint32_t line_base);

/* For any status but SCALAR_OK. */
int error_of_status(TircError *error, ScalarStatus status);

#endif
