/* What `lower-blocks` proves about a schedule block, once the blocks within it are plain loops. */
#ifndef TIRC_TRANSFORM_BLOCKS_BLOCKS_H
#define TIRC_TRANSFORM_BLOCKS_BLOCKS_H

#include "analysis/facts.h"
#include "ir/block.h"
#include "transform/pass.h"

/* Reports an axis that is not of the kind that it claims. `facts` holds before the block, and
 * `outer` has the ranges, axes and `let`s that are in scope there, in order. */
void check_axes(const PassRun *run, Facts *facts, const NodeList *outer, const Node *block);

/* Reports each access that may be outside the stated regions. `facts` holds inside the block, and
 * `shapes` is as collect_shapes gives it. */
void check_regions(const PassRun *run, Facts *facts, const Map *shapes, const Node *block);

/* With remarks, shows the regions that are not stated. `facts` holds before the block. */
void show_regions(const PassRun *run, Facts *facts, const Map *shapes, const Node *block);

/* The tests that every axis but the spatial ones is at the start of its domain. */
NodeList init_conditions(Module *ir, const Node *block);

/* The code, under all the conditions. */
const Node *under_conditions(Module *ir, const NodeList *conditions, const Node *code);

#endif
