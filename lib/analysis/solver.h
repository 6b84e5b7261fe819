/* The exact tier of reasoning: asks isl whether integers exist that meet the facts and some more
 * constraints. Each product of atoms is one unknown, so a solution may be a false one, but "none"
 * is always right. */
#ifndef TIRC_ANALYSIS_SOLVER_H
#define TIRC_ANALYSIS_SOLVER_H

#include "analysis/facts.h"

typedef enum Answer {
    ANSWER_NO,
    ANSWER_YES,
    ANSWER_UNKNOWN
} Answer;

typedef VEC(Poly) PolyList;

/* Whether the facts can hold with each of `zeros` equal to 0. If so, `values` gets the value of
 * each of `shown` in a solution where they are small, in order. */
Answer solve(Facts *facts, const PolyList *zeros, const PolyList *shown, int64_t *values);

/* Tries the cheap tier, then this one. */
bool prove_nonnegative_exactly(Facts *facts, const Poly *poly);

/* The same for low + gap <= high. */
bool prove_gap(Facts *facts, const Node *low, const Node *high, int64_t gap);

#endif
