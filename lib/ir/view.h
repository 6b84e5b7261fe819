/* Views, OP_SLICE and OP_RESHAPE, which stand only where a call or a launch passes a buffer. */
#ifndef TIRC_IR_VIEW_H
#define TIRC_IR_VIEW_H

#include "ir/ir.h"

/* A slice's ->value has these bits for each dimension of what it cuts. */
enum {
    CUT_HAS_START = 1,
    CUT_HAS_END = 2,
    CUT_IS_POINT = 4,
    CUT_BITS = 4
};

/* What a slice takes of one dimension. A point has only a start, and the view lacks the dimension.
 */
typedef struct Cut {
    unsigned start, end; /* positions among the slice's operands; 0 if it is left out */
    bool is_point;
} Cut;

Cut slice_cut(const Node *slice, unsigned dimension);

/* These two take an OP_BUFFER too. Any other node has no buffer. */
const Var *view_buffer(const Node *view);
unsigned view_rank(const Node *view);

/* The failures, for the oracle and the back ends. Each takes the buffer's name last. */
#define BAD_INTERVAL "the range {}..{} is not within 0..{}, dimension %u of '%s'"
#define BAD_POINT "subscript {} is not within 0..{}, dimension %u of '%s'"
#define NEGATIVE_RESHAPE "a dimension of {} cannot be given to '%s'"
#define UNEQUAL_RESHAPE "cannot reshape {} elements of '%s' into a shape that holds another number"
#define SCATTERED_RESHAPE "cannot reshape elements of '%s' that are not contiguous"

#endif
