/* Compares what a call left behind with what the oracle's did. */
#ifndef TIRC_CMD_COMPARE_H
#define TIRC_CMD_COMPARE_H

#include "arguments.h"
#include "engine.h"

/* One call: its arguments, afterwards, and how it ended. */
typedef struct Trial {
    Arguments *arguments;
    Outcome outcome;
} Trial;

/* Counts of results, by how they were compared. */
typedef struct Tally {
    uint64_t exact, approximate, undecided;
} Tally;

/* Describes the first difference, or gives NULL. Both calls must have returned. */
const char *compare_trials(Arena *arena, const Trial *expected, const Tolerance *tolerance,
                           const Trial *actual, Tally *tally);

#endif
