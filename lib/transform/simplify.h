/* The simplifier, for the passes that reason about code which they have just made. */
#ifndef TIRC_TRANSFORM_SIMPLIFY_H
#define TIRC_TRANSFORM_SIMPLIFY_H

#include "analysis/facts.h"

/* `facts` holds before the statement. */
const Node *simplify(Facts *facts, const Node *statement);

#endif
