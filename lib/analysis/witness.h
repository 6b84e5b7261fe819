/* Writes code that finds a point of some nested ranges where a condition holds, with no loop. */
#ifndef TIRC_ANALYSIS_WITNESS_H
#define TIRC_ANALYSIS_WITNESS_H

#include "analysis/facts.h"

/* `path` has ranges and conditions, outermost first, with no effects but divisions. Gives a
 * statement that runs `action` at an early point where all of them hold, if there is one, and never
 * anywhere else. NULL unless they are linear in the ranges' variables, with divisions, `min`, `max`
 * and `?:`. */
const Node *at_first_point(Facts *facts, const NodeList *path, const Node *action);

#endif
