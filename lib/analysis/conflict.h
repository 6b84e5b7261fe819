/* Two uses of a buffer or a `var` whose order matters, and how users are told of them. */
#ifndef TIRC_ANALYSIS_CONFLICT_H
#define TIRC_ANALYSIS_CONFLICT_H

#include "ir/ir.h"

/* `earlier` happens in an iteration before that of `later`. */
typedef struct Conflict {
    const Node *earlier, *later; /* NULL if there is no conflict */
    bool earlier_writes, later_writes;
    const Var *var; /* the buffer, or a `var` that carries a value between iterations */
    bool has_example;
    int64_t iterations[2];
    int64_t element[MAX_RANK];
} Conflict;

/* Adds a note for each side of the conflict. */
void explain_conflict(Diagnostics *diagnostics, const Conflict *conflict);

#endif
