/* Seeded random values, the same on every machine. */
#ifndef TIRC_CMD_RANDOM_H
#define TIRC_CMD_RANDOM_H

#include "scalar/scalar.h"

typedef enum Style {
    STYLE_WIDE,       /* integers over all their range, and floats within 4 of zero */
    STYLE_SPECIAL,    /* the same, with some NaNs, infinities and zeros */
    STYLE_SMALL,      /* integers within 9 of zero, and floats within 1 */
    STYLE_EXTREME,    /* numbers beside powers of two, where rounding and conversions turn */
    STYLE_SUBSCRIPTS, /* integers from 0 to below the bound, and floats within 1 of zero */
    STYLE_POSITIVE    /* the same, without zeros and negatives: divisors and steps */
} Style;

typedef struct Random {
    uint64_t state;
    Style style;
    uint64_t bound; /* from 1 to 127 */
} Random;

uint64_t random_below(Random *random, uint64_t bound);
Scalar random_scalar(Random *random, Kind kind);

#endif
