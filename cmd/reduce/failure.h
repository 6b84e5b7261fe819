/* Tells how a file fails, so that the reducer keeps one failure and does not drift to another. */
#ifndef TIRC_CMD_REDUCE_FAILURE_H
#define TIRC_CMD_REDUCE_FAILURE_H

#include "../options.h"

typedef struct Failure {
    const char *kind; /* its messages, without what shrinking may change; NULL if the file passes */
    const char *output;
    int status; /* as `wait` gives it */
    double seconds;
} Failure;

/* Runs the --test program on the file, or compiles it for --emit, or else checks it, in a process
 * of its own. A file that takes longer than `patience` seconds passes. */
Failure try_file(Arena *arena, const Options *options, const Source *file, double patience);

#endif
