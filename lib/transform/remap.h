/* Turns a kernel's parts into plain code. */
#ifndef TIRC_TRANSFORM_REMAP_H
#define TIRC_TRANSFORM_REMAP_H

#include "transform/pass.h"

/* The kernel's body with no part in it. Functions that it calls may gain clones in the module. */
const Node *remap_kernel(const PassRun *run, const Function *kernel);

#endif
