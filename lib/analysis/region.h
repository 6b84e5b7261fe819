/* The box that some code keeps to within a buffer, in terms of the variables around that code. */
#ifndef TIRC_ANALYSIS_REGION_H
#define TIRC_ANALYSIS_REGION_H

#include "analysis/access.h"

/* Both ends are included, and are pure. They are not `valid` if nothing is known. */
typedef struct Interval {
    Poly first, last;
} Interval;

/* An interval for each dimension, in one iteration of a loop, before which `facts` holds. It looks
 * through guards and clamps, as if `min(y + 1, h - 1)` were `y + 1`, so it may pass the buffer's
 * ends, and it may be wrong. */
Interval *guess_iteration(Facts *facts, const Node *loop, const Var *buffer);

/* The same, with only the intervals that are proved. */
Interval *find_iteration(Facts *facts, const Node *loop, const Var *buffer);

/* Those, for all of any code. */
Interval *find_region(Facts *facts, const Node *code, const Var *buffer);

Poly interval_width(const Interval *interval);

/* How far both ends move when `var` rises by 1; not valid if they move unevenly. */
Poly interval_slope(Module *ir, const Interval *interval, const Var *var);

#endif
