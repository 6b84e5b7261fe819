/* Whether one statement can move past another. */
#ifndef TIRC_TRANSFORM_SCHEDULE_OBSTACLE_H
#define TIRC_TRANSFORM_SCHEDULE_OBSTACLE_H

#include "transform/schedule/scheduler.h"

/* Why two statements must keep their order: `later`, in the second, needs `earlier` to be done. */
typedef struct Obstacle {
    const Node *earlier, *later; /* NULL if there is none */
    const Var *var;              /* NULL if one of them jumps, or has unknown effects */
} Obstacle;

/* `facts` hold before both. */
Obstacle find_obstacle(Facts *facts, const Node *first, const Node *second);
bool refuse_obstacle(Scheduler *scheduler, const Obstacle *obstacle);

#endif
