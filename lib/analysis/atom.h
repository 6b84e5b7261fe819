/* What an atom's own operator says about its value. */
#ifndef TIRC_ANALYSIS_ATOM_H
#define TIRC_ANALYSIS_ATOM_H

#include "analysis/facts.h"

/* Polynomials that are 0 or more wherever the atom has been evaluated. */
typedef struct Bounds {
    unsigned count;
    Poly nonnegative[6];
    Poly divisor; /* valid if the atom divides by it, and it is positive */
} Bounds;

/* `is_nonnegative` settles the signs that the bounds depend on. */
typedef bool (*SignTest)(void *context, const Poly *poly);
void atom_bounds(Facts *facts, const Node *atom, SignTest is_nonnegative, void *context,
                 Bounds *bounds);

#endif
