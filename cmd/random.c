#include "random.h"

#include <math.h>

/* SplitMix64. */
static uint64_t next(Random *random)
{
    uint64_t bits = random->state += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
}

uint64_t random_below(Random *random, uint64_t bound)
{
    return next(random) % bound;
}

/* At or beside the ends of the integer types, the last exact integers of the float types, and the
 * ends of their normal and subnormal ranges. */
static Scalar extreme_real(Random *random, Kind kind)
{
    static const int exponents[] = {-1074, -1022, -149, -133, -126, -24, -14, -1,  -1,  0,
                                    0,     1,     2,    7,    8,    11,  15,  16,  23,  24,
                                    31,    32,    52,   53,   63,   64,  127, 128, 1023};
    static const double factors[] = {1, 1, 1, 1.25, 1.5, 0};
    double magnitude = factors[random_below(random, sizeof factors / sizeof *factors)];
    int exponent = exponents[random_below(random, sizeof exponents / sizeof *exponents)];
    double sign = random_below(random, 2) ? 1 : -1;
    Scalar bits = scalar_from_double(kind, sign * ldexp(magnitude, exponent));
    return scalar_from_bits(kind, bits + random_below(random, 3) - 1);
}

/* At or beside a power of two, or halfway between two floats above one. */
static uint64_t extreme_integer(Random *random, Kind kind)
{
    static const unsigned precisions[] = {8, 11, 24, 53};
    uint64_t near = (uint64_t)1 << random_below(random, kind_bits(kind));
    uint64_t half = near >> precisions[random_below(random, 4)];
    near += half * random_below(random, 4) + random_below(random, 3) - 1;
    return random_below(random, 2) ? near : -near;
}

static double random_real(Random *random)
{
    static const double specials[] = {NAN, INFINITY, -INFINITY, 0.0, -0.0, 1, -1, 0.5};
    double unit = (double)(next(random) >> 11) * 0x1p-53;
    if (random->style == STYLE_SPECIAL && next(random) % 8 == 0)
        return specials[next(random) % 8];
    if (random->style == STYLE_POSITIVE)
        return 0.125 + unit;
    return (2 * unit - 1) * (random->style <= STYLE_SPECIAL ? 4 : 1);
}

static uint64_t random_integer(Random *random, Kind kind)
{
    uint64_t bits = next(random);
    switch (random->style) {
    case STYLE_SMALL:
        return kind_is(kind, CLASS_SIGNED) ? bits % 19 - 9 : bits % 10;
    case STYLE_SUBSCRIPTS:
        return bits % random->bound;
    case STYLE_POSITIVE:
        return 1 + bits % (random->bound > 1 ? random->bound - 1 : 1);
    default:
        break;
    }
    /* An index that overflows would void the case. */
    if (kind == KIND_INDEX)
        return bits % 2001 - 1000;
    if (random->style == STYLE_EXTREME)
        return extreme_integer(random, kind);
    const uint64_t edges[] = {1, UINT64_MAX, scalar_least(kind), scalar_greatest(kind)};
    return next(random) % 8 == 0 ? edges[bits % 4] : bits;
}

Scalar random_scalar(Random *random, Kind kind)
{
    if (kind_is(kind, CLASS_FLOAT))
        return random->style == STYLE_EXTREME ? extreme_real(random, kind)
                                              : scalar_from_double(kind, random_real(random));
    if (kind_is(kind, CLASS_INTEGER))
        return scalar_from_bits(kind, random_integer(random, kind));
    return kind == KIND_BOOL && next(random) >> 63;
}
