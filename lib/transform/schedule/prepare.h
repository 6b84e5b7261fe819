/* The form of a function that schedule steps start from. It is the same at every -O level. */
#ifndef TIRC_TRANSFORM_SCHEDULE_PREPARE_H
#define TIRC_TRANSFORM_SCHEDULE_PREPARE_H

#include "transform/pass.h"

const Node *prepare_body(const PassRun *run, Function function);

#endif
