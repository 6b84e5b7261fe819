/* Stores only a part of a temporary, and changes its subscripts to suit. */
#ifndef TIRC_TRANSFORM_SCHEDULE_LAYOUT_H
#define TIRC_TRANSFORM_SCHEDULE_LAYOUT_H

#include "transform/schedule/temporary.h"

/* The part of a temporary that is stored. */
typedef struct Layout {
    Module *ir;
    const Var *buffer;
    const Node *extents[MAX_RANK];
    const Node *bases[MAX_RANK]; /* the subscript that is stored first; NULL in one that rolls */
} Layout;

Layout whole_layout(const Temporary *temporary);

/* Keeps only an interval of a dimension. With `rolls`, that may move, and wraps around. */
void narrow_layout(Facts *facts, Layout *layout, unsigned dimension, const Interval *interval,
                   bool rolls);

/* If rows roll, makes each a whole number of cache lines, so that no vector straddles two. */
void align_rolling_rows(Facts *facts, Layout *layout);

/* A new `alloc` for the buffer, and then the code with its subscripts changed to suit. */
const Node *apply_layout(const Temporary *temporary, const Layout *layout, const Node *code);

#endif
