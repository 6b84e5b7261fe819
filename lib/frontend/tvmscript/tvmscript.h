/* Turns TVMScript, the Python that TVM prints its programs in, into IR: see docs/tvmscript.md. */
#ifndef TIRC_FRONTEND_TVMSCRIPT_TVMSCRIPT_H
#define TIRC_FRONTEND_TVMSCRIPT_TVMSCRIPT_H

#include "ir/ir.h"

/* By its name if that ends in .py or .tir, and otherwise by its text. */
bool tvmscript_recognizes(const Source *source);

/* Gives NULL after an error. Call it under arena_protect. */
Module *tvmscript_read(Arena *arena, const Source *source, Diagnostics *diagnostics);

#endif
