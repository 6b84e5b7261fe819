/* The checks of subscripts, for code that changes a buffer's shape before they may have been
 * made. */
#ifndef TIRC_TRANSFORM_CHECK_SUBSCRIPTS_H
#define TIRC_TRANSFORM_CHECK_SUBSCRIPTS_H

#include "ir/ir.h"
#include "ir/target.h"

static inline bool needs_checks(const Target *target)
{
    return !target->unchecked || target->kind == TARGET_VM;
}

/* The access with one subscript checked against `shape`, an OP_PARAM or an OP_ALLOC. */
const Node *check_subscript(Module *ir, const Node *shape, const Node *access, unsigned dimension);

#endif
