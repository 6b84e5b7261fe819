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
    const uint64_t edges[] = {1, UINT64_MAX, scalar_least(kind), scalar_greatest(kind)};
    return next(random) % 8 == 0 ? edges[bits % 4] : bits;
}

Scalar random_scalar(Random *random, Kind kind)
{
    if (kind_is(kind, CLASS_FLOAT))
        return scalar_from_double(kind, random_real(random));
    if (kind_is(kind, CLASS_INTEGER))
        return scalar_from_bits(kind, random_integer(random, kind));
    return kind == KIND_BOOL && next(random) >> 63;
}
