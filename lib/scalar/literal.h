/* Scalars as text, for source files, command lines and printed results. */
#ifndef TIRC_SCALAR_LITERAL_H
#define TIRC_SCALAR_LITERAL_H

#include "scalar/scalar.h"

typedef enum LiteralStatus {
    LITERAL_OK,
    LITERAL_MALFORMED,
    LITERAL_NOT_INTEGER, /* written as a float, for an integer kind */
    LITERAL_OUT_OF_RANGE
} LiteralStatus;

/* Reads `12`, `0xff`, `1.5`, `1e-3`, `inf` or `nan`, with an optional minus, rounding once. A bool
 * is `true` or `false`, and the only handle is 0. */
LiteralStatus literal_parse(Kind kind, const char *text, Scalar *value);

typedef struct LiteralText {
    char text[40];
} LiteralText;

/* The shortest literal that reads back as `value`. A float always looks like one. */
LiteralText literal_format(Kind kind, Scalar value);

#endif
