/* The sizes and data that `tirc check` tries. */
#ifndef TIRC_CMD_CASES_H
#define TIRC_CMD_CASES_H

#include "arguments.h"
#include "reference/reference.h"

typedef VEC(Recipe) Recipes;

/* Chooses, in several ways, each size and index parameter that was not given. */
Recipes choose_cases(const Options *options, const Given *given, const Function *function);

/* Cases like `recipe`, which failed as `fit` says, with chosen sizes raised so that the local size
 * may divide. `multiple` is one of all the local sizes met so far. */
Recipes raise_sizes(Arena *arena, const Given *given, const Recipe *recipe, Fit fit,
                    int64_t multiple);

/* Whether any input is random, so that other data could help a case that failed. */
bool has_random_inputs(const Given *given);

#endif
