/* What tirc says when it, or the program that it runs, crashes or is found at fault. */
#ifndef TIRC_CMD_INTERNAL_ERROR_H
#define TIRC_CMD_INTERNAL_ERROR_H

#include "transform/pipeline.h"

/* Call it before the words are parsed, which reorders them. */
void remember_command(Arena *arena, int count, char *const *words);

/* From now on a crash is a message and status 1. A device's runtime may undo this as it loads. */
void catch_crashes(void);

/* Keeps track of the pass that a crash would be in. */
PassObserver watch_passes(void);

/* Until this is called with NULL, a crash is the program's: raw addresses, externs and --unchecked
 * allow that. */
void blame_crashes_on_program(const char *engine, const char *circumstances);

/* Says how to reproduce it, if one of the diagnostics is an internal error. */
void explain_internal_errors(const Diagnostics *diagnostics);

#endif
