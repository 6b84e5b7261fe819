/* What `offload` and `vectorize` must agree on about the work-group of a row. */
#ifndef TIRC_TRANSFORM_TEAM_SIZE_H
#define TIRC_TRANSFORM_TEAM_SIZE_H

#include "ir/target.h"

#include <limits.h>

/* The most members that it may have. */
static inline unsigned largest_team(const Target *target)
{
    enum {
        ON_ANY_DEVICE = 256
    };
    const Chip *chip = target->chip;
    return chip && chip->group_items != UINT_MAX ? chip->group_items : ON_ANY_DEVICE;
}

#endif
