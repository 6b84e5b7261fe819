/* Keeps the arithmetic that a pass adds from overflowing where the program's own does not. */
#ifndef TIRC_TRANSFORM_OVERFLOW_H
#define TIRC_TRANSFORM_OVERFLOW_H

#include "ir/build.h"

/* Whether it is a constant that any count of lanes or of copies may multiply. */
bool is_short_stride(const Node *stride);

/* A loop's counter after one more step, or the greatest index if it would pass that. */
const Node *next_counter(Module *ir, const Node *counter, const Node *step);

/* The test that a range is far enough from the ends of `index` to be counted, and taken several
 * steps at a time; NULL if its step is short. */
const Node *range_is_modest(Module *ir, const Node *range);

/* The test that a product of factors of 0 or more is well within `index`. */
const Node *product_fits(Module *ir, size_t count, const Node *const *factors);

#endif
