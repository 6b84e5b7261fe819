/* Finds whether a loop is a reduction into memory, as in C[i, j] += A[i, k] * B[k, j] over k. */
#ifndef TIRC_ANALYSIS_ACCUMULATION_H
#define TIRC_ANALYSIS_ACCUMULATION_H

#include "analysis/reduction.h"

/* Why not; `reason` is NULL if it is one. It is a sentence about the node `culprit`. */
typedef struct Objection {
    const char *reason;
    const Node *culprit;
    const Node *store; /* if not NULL, the accumulation that the culprit disturbs */
} Objection;

/* Whether each write of the loop to the buffer accumulates, into an element that does not move with
 * the loop and whose running value nothing else sees. `facts` holds before the loop. */
Objection object_to_accumulation(Facts *facts, const Node *loop, const Var *buffer);

/* Adds a note for each access. */
void explain_objection(Diagnostics *diagnostics, const Objection *objection);

#endif
