/* Reads a list of passes with their options, as in "a,b{option=1}". */
#ifndef TIRC_TRANSFORM_PASS_LIST_H
#define TIRC_TRANSFORM_PASS_LIST_H

#include "transform/pipeline.h"

/* Adds to `steps`. Returns NULL, or what is wrong with the list, which may be NULL. */
const char *read_steps(Arena *arena, const char *list, PipelineSteps *steps);

/* A line for each pass, and for each of its options. */
void describe_passes(Text *out);

#endif
