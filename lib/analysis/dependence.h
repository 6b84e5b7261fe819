/* The one dependence query: can two iterations of a loop touch one element, with a write? */
#ifndef TIRC_ANALYSIS_DEPENDENCE_H
#define TIRC_ANALYSIS_DEPENDENCE_H

#include "analysis/access.h"
#include "analysis/conflict.h"
#include "analysis/solver.h"

typedef struct Dependence {
    Conflict conflict;
    const Node *guard; /* if not NULL, there is no conflict only where this holds before the loop */
} Dependence;

/* Whether there is no conflict, even without a test. */
static inline bool is_ruled_out(Dependence dependence)
{
    return !dependence.conflict.earlier && !dependence.guard;
}

/* How the iterations would be run: `lanes` of them in lockstep, statement by statement, or, if
 * `lanes` is 0, all in any order. `facts` holds before the loop. An unknown answer is a conflict.
 * Finding an example takes longer. */
Dependence find_dependence(Facts *facts, const Node *loop, unsigned lanes, bool wants_example);

/* The same for any order, on `only` that buffer unless it is NULL, and with no guard that uses a
 * key of `unknown_before`. Two accesses in one `part` are taken not to race, as a launch
 * promises. */
Dependence find_race(Facts *facts, const Node *loop, const Var *only, const Map *unknown_before);

/* Which pairs of accesses a change to a loop would put in the other order. */
typedef struct Reversal {
    const Var *inner; /* if set, the loop goes inside this one, and what is around it goes too */
    size_t cut;       /* else, the loop is cut in two before this statement of its body */
    bool is_strict;   /* a sum or product of floats must keep its order */
} Reversal;

/* A dependence, through memory or a `var`, that the change would reverse. To fuse two loops is to
 * undo a cut, so that is asked of the fused loop. */
Conflict find_reversal(Facts *facts, const Node *loop, Reversal reversal, bool wants_example);

#endif
