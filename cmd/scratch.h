/* Files in a temporary folder, which goes however tirc exits. */
#ifndef TIRC_CMD_SCRATCH_H
#define TIRC_CMD_SCRATCH_H

#include "support/arena.h"

const char *scratch_path(Arena *arena, const char *name);

#endif
