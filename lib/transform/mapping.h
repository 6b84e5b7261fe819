/* Where a work-item of a launch stands in one of its parts. docs/kernels.md has the rules. */
#ifndef TIRC_TRANSFORM_MAPPING_H
#define TIRC_TRANSFORM_MAPPING_H

#include "ir/grid.h"

typedef struct Mapped {
    const Node *inside; /* whether the work-item has a place in the part */
    Place place;        /* may be evaluated only if so */
} Mapped;

/* `whole` is the work-item's place in the launch. An id that the part leaves as it is comes back as
 * the very same node. */
Mapped map_part(Module *ir, const Node *part, Place *whole);

#endif
