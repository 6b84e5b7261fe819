/* How far a value may lawfully lie from the oracle's. The language lets a back end fuse, reorder
 * and approximate, so the oracle can carry a bound on that with each value that it computes. */
#ifndef TIRC_REFERENCE_SLACK_H
#define TIRC_REFERENCE_SLACK_H

#include "ir/op.h"
#include "ir/target.h"

#include <math.h>

/* A zeroed one is exact. A sum keeps enough to bound its error in any order, and a product enough
 * to tell whether some order leaves the range of floats. */
typedef struct Slack {
    double inherited; /* for a sum, the slack of its terms */
    double weight;    /* for a sum, the magnitudes of its terms, added */
    uint64_t terms;   /* 0 if it is no sum */
    float rise, fall; /* for a product, the binary orders of its factors above 1, and below */
} Slack;

typedef struct Value {
    Scalar bits;
    Slack slack;
} Value;

/* The value could be anything. An integer or a bool has either this or no slack. */
#define SLACK_UNKNOWN ((Slack){.inherited = INFINITY})

static inline bool slack_exists(Slack slack)
{
    return slack.inherited > 0 || slack.terms > 2;
}

/* An ulp of a normal number is at most this much of it. */
double slack_epsilon(Kind kind);

/* The greatest distance from the value. */
double slack_radius(Kind kind, Slack slack);

/* For a ScalarOp that gave `result` from operands of `kind`. */
Slack slack_of_operation(Op op, Kind kind, const Value *operands, Scalar result, FpMode fp);
Slack slack_of_cast(Kind to, Kind from, const Value *operand, Scalar result);

/* What a device is allowed beyond the language's rules. */
typedef enum Leeway {
    LEEWAY_MATH = 1 << 0,     /* its own math functions, in every mode */
    LEEWAY_DIVISION = 1 << 1, /* `/` and `sqrt` of f32 that are not rounded correctly */
    LEEWAY_NO_LIBM = 1 << 2   /* tirc's own math functions, where --fp=strict would call libm */
} Leeway;

/* Widens what slack_of_operation gave. */
Slack slack_with_leeway(Slack slack, Op op, Kind kind, Scalar result, unsigned leeway);

#endif
