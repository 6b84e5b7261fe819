/* What the tuner does with compiled plans. Each of these exits, after a message, on any failure. */
#ifndef TIRC_CMD_TUNE_MEASURE_H
#define TIRC_CMD_TUNE_MEASURE_H

#include "../arguments.h"
#include "plan.h"

typedef struct Workload {
    const Options *options;
    Source file;
    Recipe recipe;
    Arguments *arguments; /* made once, and changed only in a child's copy */
} Workload;

/* The least time of each of one or two plans, whose calls take turns. If the first is
 * plainly slower than `to_beat`, it stops early. */
void measure_plans(const Workload *workload, size_t count, const Plan *plans, double to_beat,
                   double *seconds);

/* Compares the plan's results with those of unscheduled code, and then as `tirc check` does. */
void verify_plan(const Workload *workload, const Plan *plan);

#endif
