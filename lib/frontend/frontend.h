/* Turns .tir text, or TVMScript, into IR. */
#ifndef TIRC_FRONTEND_FRONTEND_H
#define TIRC_FRONTEND_FRONTEND_H

#include "ir/ir.h"

enum {
    MAX_SOURCE_BYTES = 64 * 1024 * 1024
};

/* Gives NULL after one or more errors. Each file that it includes is read, and added to the chain
 * of `source`. Call it under arena_protect. */
Module *frontend_read(Arena *arena, Source *source, Diagnostics *diagnostics);

/* Reads a file of scripts, each of which replaces its function's own. False after an error. */
bool frontend_read_scripts(Module *module, const Source *source, Diagnostics *diagnostics);

#endif
