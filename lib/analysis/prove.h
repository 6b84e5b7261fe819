/* The cheap tier of reasoning. It replaces the newest atom of a goal by one of its bounds, until a
 * constant is left. False always means "not proved", never "disproved". */
#ifndef TIRC_ANALYSIS_PROVE_H
#define TIRC_ANALYSIS_PROVE_H

#include "analysis/facts.h"

bool prove_nonnegative(Facts *facts, const Poly *poly);
bool prove_positive(Facts *facts, const Poly *poly);
bool prove_nonzero(Facts *facts, const Poly *poly);

/* 0 <= poly < end */
bool prove_below(Facts *facts, const Poly *poly, const Poly *end);

bool prove_multiple(Facts *facts, const Poly *poly, int64_t modulus);

/* For scalar integers. */
bool prove_comparison(Facts *facts, Op op, const Node *a, const Node *b);

/* Whether a scalar condition is sure to be `holds`. */
bool prove_condition(Facts *facts, const Node *condition, bool holds);

#endif
