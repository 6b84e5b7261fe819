/* Builders for scalar index arithmetic and logic that fold the trivial cases. */
#ifndef TIRC_IR_ARITH_H
#define TIRC_IR_ARITH_H

#include "ir/build.h"

const Node *index_add(Module *ir, const Node *a, const Node *b);
const Node *index_sub(Module *ir, const Node *a, const Node *b);
const Node *index_mul(Module *ir, const Node *a, const Node *b);
const Node *index_div(Module *ir, const Node *a, const Node *b);
const Node *index_mod(Module *ir, const Node *a, const Node *b);
const Node *index_offset(Module *ir, const Node *a, int64_t by);
const Node *index_scale(Module *ir, const Node *a, int64_t by);

const Node *index_product(Module *ir, size_t count, const Node *const *factors);

/* How many units hold a count of 0 or more, and the multiple of the unit that they make. */
const Node *index_divide_up(Module *ir, const Node *count, const Node *unit);
const Node *index_round_up(Module *ir, const Node *count, const Node *unit);

const Node *index_all_positive(Module *ir, size_t count, const Node *const *values);

/* The position of `ids` in a row-major array of `extents`, and back. */
const Node *index_linearize(Module *ir, size_t rank, const Node *const *ids,
                            const Node *const *extents);
void index_delinearize(Module *ir, size_t rank, const Node *position, const Node *const *extents,
                       const Node **ids);

/* The lazy && and ||. */
const Node *logic_and(Module *ir, const Node *a, const Node *b);
const Node *logic_or(Module *ir, const Node *a, const Node *b);
const Node *logic_not(Module *ir, const Node *a);

/* The test that a range is not empty. */
const Node *range_runs(Module *ir, const Node *range);

/* How often a range runs; 0 or less if never. */
const Node *range_count(Module *ir, const Node *range);

/* The same, even where an empty range's ends are so far apart that their difference overflows. */
const Node *range_safe_count(Module *ir, const Node *range);

/* Emits a `let` for each operand that is not pure, and checks the step. */
const Node *range_settle(Module *ir, NodeList *statements, const Node *range);

/* The assert that a range's step is positive, or NULL if it plainly is. */
const Node *range_check_step(Module *ir, const Node *range);

/* A block of asserts that no dimension of an `alloc` is negative. */
const Node *alloc_checks(Module *ir, const Node *alloc);

/* One lane of a ramp, a broadcast or a scalar of type index; NULL for any other vector. */
const Node *affine_lane(Module *ir, const Node *node, unsigned lane);

/* The offsets of a buffer's elements are among the `count` that start at `first`. */
typedef struct Offsets {
    const Node *first;
    const Node *count;
} Offsets;

Offsets shape_offsets(Module *ir, const Node *declaration);
const Node *shape_offset_of(Module *ir, const Node *declaration, const Node *const *subscripts);

#endif
