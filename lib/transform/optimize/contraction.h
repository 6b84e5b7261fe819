/* A contraction is a reduction in which some operands stay the same along one spatial loop, the
 * rows, and the others along another, the columns. So a tile of results can share its loads. */
#ifndef TIRC_TRANSFORM_OPTIMIZE_CONTRACTION_H
#define TIRC_TRANSFORM_OPTIMIZE_CONTRACTION_H

#include "transform/optimize/optimizer.h"

typedef struct Contraction {
    const Var *root;  /* the outermost of these loops */
    NodeList updates; /* the statements that accumulate */
    LoopList batch;   /* the other spatial loops */
    LoopList rows;    /* one, or several that can be collapsed */
    const Var *column;
    NodeList reductions; /* their loops, outermost first */
    unsigned bytes;      /* of the widest accumulator */
    bool is_guarded;     /* by a condition that packing cannot take in */
    bool is_ordered;     /* the order of each reduction must be kept */
} Contraction;

bool find_contraction(const Nest *nest, Contraction *contraction);

/* Keeps a plain copy of the nest for sizes at which packing would cost more than it saves. */
void exempt_small_sizes(const Nest *nest, const Contraction *contraction);

#endif
