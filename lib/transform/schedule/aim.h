/* Moves the focus to what a step of a given script names. */
#ifndef TIRC_TRANSFORM_SCHEDULE_AIM_H
#define TIRC_TRANSFORM_SCHEDULE_AIM_H

#include "transform/schedule/scheduler.h"

/* Leaves as the body the nests that the step names, in the innermost long block that has them all.
 * A short function is left whole. It says nothing of a wrong name. */
void aim_at_step(Scheduler *scheduler, const Primitive *primitive, const Step *step);

#endif
