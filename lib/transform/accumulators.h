/* Makes an accumulation in memory, such as S[0] += A[j], look like any other reduction. */
#ifndef TIRC_TRANSFORM_ACCUMULATORS_H
#define TIRC_TRANSFORM_ACCUMULATORS_H

#include "analysis/facts.h"

/* To be run as `before`, the loop, `after`. */
typedef struct Promoted {
    NodeList before;
    const Node *loop;
    NodeList after;
} Promoted;

/* Gives a `var` to each element that the loop only accumulates into. This reorders the operations.
 * `facts` holds before the loop, whose range must give the same values after it. */
Promoted promote_accumulators(Facts *facts, const Node *loop);

#endif
