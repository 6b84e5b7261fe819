/* The divisions in tanh and erf. On a CUDA device `/` and `sqrt` are long, and have branches, for
 * the sake of operands that cannot come up there. For f32, a few of Newton's steps take their
 * place, and are within 0.51 ulp of each. `a` is a name. */
#ifndef TIRC_TRANSFORM_QUOTIENTS_H
#define TIRC_TRANSFORM_QUOTIENTS_H

#include "ir/target.h"
#include "transform/chain.h"

/* a / (a + 2), where a is from 0 to 2^100. */
const Node *over_two_more(Chain *chain, const Target *target, const Node *a);

/* a / sqrt(b), where b is from 1 to 2^100. */
const Node *over_root(Chain *chain, const Target *target, const Node *a, const Node *b);

#endif
