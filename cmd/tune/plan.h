/* The scripts of a program, and the scripts near them. */
#ifndef TIRC_CMD_TUNE_PLAN_H
#define TIRC_CMD_TUNE_PLAN_H

#include "../options.h"

typedef struct Assignment {
    const char *function;
    Script script;
    bool is_tuned; /* the entry runs it */
} Assignment;

typedef VEC(Assignment) Plan;
typedef VEC(Plan) Plans;

/* The scripts that the compilation was given or chose, and an empty one for each other function
 * with loops that the entry runs. `written` is the entry's module, which no pass has changed. */
Plan plan_of(const Compilation *compilation, const Module *written, const Function *entry);

/* An empty script for each function of the plan. */
Plan plan_unscheduled(Arena *arena, const Plan *plan);

const char *plan_text(Arena *arena, const Plan *plan);

/* The options, with the plan as their only schedule, and no remarks or logs. */
Options plan_options(const Options *options, const Plan *plan);

/* The plans that are one change away, the likelier changes first. Many will be refused. */
Plans plan_neighbours(const Options *options, const Source *file, const Plan *plan);

#endif
