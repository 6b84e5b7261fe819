/* Recovers (i, j) from f / n and f % n, so that the cheap tier can tell their values apart. */
#ifndef TIRC_ANALYSIS_COLLAPSED_H
#define TIRC_ANALYSIS_COLLAPSED_H

#include "analysis/solver.h"

/* If a loop over 0..m * n divides its variable by n, gives the nest over the quotient and the
 * remainder, which has the same iterations. Else NULL. */
const Node *expand_collapsed(Facts *facts, const Node *loop);

/* Where two subscripts of both lists are a quotient and a remainder, adds what was divided. */
void add_dividends(const Facts *facts, PolyList *first, PolyList *second);

#endif
