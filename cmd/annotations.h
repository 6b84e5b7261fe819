/* The comments that tests put in a source file: `// -----` and `// expected-error {{text}}`. */
#ifndef TIRC_CMD_ANNOTATIONS_H
#define TIRC_CMD_ANNOTATIONS_H

#include "support/diagnostics.h"

Sources split_source(Arena *arena, const Source *source);

/* Gives an error for each diagnostic that no comment expects, and each expectation not met. */
Diagnostics verify_diagnostics(const Source *source, const Diagnostics *actual);

#endif
