/* How often a range runs. */
#ifndef TIRC_ANALYSIS_TRIPS_H
#define TIRC_ANALYSIS_TRIPS_H

#include "analysis/facts.h"

/* A loop that runs no more often, like a stencil's window, is for unrolling. The loop around it
 * counts as innermost. */
enum {
    TINY_TRIPS = 7
};

/* A constant of 1 or more that the count never passes, as for `a..a + min(8, n)`; else 0. */
int64_t most_trips(const Facts *facts, const Node *range);

/* The count, if it is a constant of 1 or more; else 0. */
int64_t constant_trips(const Facts *facts, const Node *range);

bool prove_runs(Facts *facts, const Node *range);

#endif
