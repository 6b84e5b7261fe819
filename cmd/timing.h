/* Times calls, for `bench` and `tune`. */
#ifndef TIRC_CMD_TIMING_H
#define TIRC_CMD_TIMING_H

#include "arguments.h"
#include "engine.h"

/* Such as "1.234 ms". */
const char *format_time(Arena *arena, double seconds);

/* What each writable array holds now, for time_call to put back. */
const char **copy_outputs(Arena *arena, const Arguments *arguments);

double time_call(Engine *engine, const Arguments *arguments, const char *const *copies,
                 bool is_last, Outcome *outcome);

#endif
