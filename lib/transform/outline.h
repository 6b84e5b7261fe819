/* Makes a kernel of code that is written in terms of its host's variables. */
#ifndef TIRC_TRANSFORM_OUTLINE_H
#define TIRC_TRANSFORM_OUTLINE_H

#include "ir/ir.h"

/* Adds a kernel with the name, the position, the options and the body of `draft` before `host`, and
 * gives its launch. Its parameters are the variables that the body uses. NULL if their values and
 * shapes cannot be passed to a kernel, or if a device would take them as more than `room`
 * arguments. `shapes` is the host's. */
const Node *outline_kernel(Module *ir, Function draft, const Node *grid, const Function *host,
                           const Map *shapes, size_t room);

#endif
