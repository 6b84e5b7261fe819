/* Finds the values that a loop carries from one iteration to the next, and which are reductions. */
#ifndef TIRC_ANALYSIS_REDUCTION_H
#define TIRC_ANALYSIS_REDUCTION_H

#include "analysis/dependence.h"

typedef struct Reduction {
    const Var *var;
    Op combiner;
} Reduction;

typedef struct Carried {
    VEC(Reduction) reductions;
    Conflict conflict; /* for a `var` from outside that is assigned in any other way */
    bool is_ordered;   /* the conflict is only that `strict` forbids reordering */
} Carried;

/* With `strict`, a sum or product of floats must keep its order, so it is a conflict. */
Carried find_carried(Module *ir, const Node *loop, bool strict);

/* If `value` only combines `running` with other things, as in s + a - b or max(a, s), gives the
 * place where it reads `running`, and sets the combiner. Else NULL. */
const Node *find_accumulation(const Node *value, const Node *running, Op *combiner);

/* The same for a store, and the element that it writes. */
const Node *find_accumulating_load(Module *ir, const Node *store, Op *combiner);

/* Whether --fp=strict fixes the order of such a reduction. */
static inline bool is_ordered_in_strict(Op combiner, Kind kind)
{
    return kind_is(kind, CLASS_FLOAT) && combiner != OP_MIN && combiner != OP_MAX;
}

/* What a partial result starts from. For a sum of floats it is -0, which changes nothing. */
Scalar reduction_start(Op combiner, Kind kind);

#endif
