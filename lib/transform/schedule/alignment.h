/* Guesses how the iterations of two loops line up. */
#ifndef TIRC_TRANSFORM_SCHEDULE_ALIGNMENT_H
#define TIRC_TRANSFORM_SCHEDULE_ALIGNMENT_H

#include "transform/schedule/scheduler.h"

/* How two loops line up: iteration i of the second needs those of the first up to i + shift. */
typedef struct Alignment {
    Poly shift;
    bool is_linked;     /* one writes a buffer that the other uses */
    bool is_found;      /* the subscripts of each such buffer move alike */
    bool is_one_to_one; /* and it has nothing to do with any other iteration of the first */
} Alignment;

/* A guess, for fuse to prove. `facts` hold before the second. */
Alignment align_loops(Facts *facts, const Node *first, const Node *second);

#endif
