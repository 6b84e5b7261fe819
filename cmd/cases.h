/* The sizes and data that `tirc check` tries. */
#ifndef TIRC_CMD_CASES_H
#define TIRC_CMD_CASES_H

#include "arguments.h"

typedef VEC(Recipe) Recipes;

/* Chooses, in several ways, each size and index parameter that was not given. */
Recipes choose_cases(const Options *options, const Given *given, const Function *function);

/* Whether any input is random, so that other data could help a case that failed. */
bool has_random_inputs(const Given *given);

#endif
