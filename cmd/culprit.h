/* Finds the first pass after which a program no longer gives the oracle's results. */
#ifndef TIRC_CMD_CULPRIT_H
#define TIRC_CMD_CULPRIT_H

#include "engine.h"

/* Runs the failing case on the engine, and describes how it differs from the oracle, or gives NULL.
 */
typedef const char *FindDifference(void *context, Engine *engine);

/* Runs the engine's passes again, evaluates the program after each, and prints a note. */
void name_culprit(const Options *options, const Engine *engine, FindDifference *find,
                  void *context);

#endif
