/* Proofs that code can run where it did not before. */
#ifndef TIRC_ANALYSIS_SAFETY_H
#define TIRC_ANALYSIS_SAFETY_H

#include "analysis/facts.h"

/* 0 <= subscript < extent, for scalars. */
bool prove_inside(Facts *facts, const Node *subscript, const Node *extent);

/* Whether nothing in the code can fail, or load from outside a buffer. `shapes` is from
 * collect_shapes; a load from a buffer that it lacks is not safe. */
bool prove_safe(Facts *facts, const Map *shapes, const Node *code);

#endif
