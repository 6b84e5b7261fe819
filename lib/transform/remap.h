/* Turns a kernel's parts into plain code. */
#ifndef TIRC_TRANSFORM_REMAP_H
#define TIRC_TRANSFORM_REMAP_H

#include "transform/pass.h"

/* The kernel's body with no part in it. Functions that it calls may gain clones in the module.
 * A pass that puts `let`s in expressions starts from this, since a part's ranges can hold none. */
const Node *remap_kernel(const PassRun *run, const Function *kernel);

/* The same, with no call to a `func` either. NULL after an error. */
const Node *whole_kernel_body(const PassRun *run, const Function *kernel);

#endif
