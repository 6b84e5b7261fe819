/* The parts of lower-launches, in the order in which launch.c takes a kernel's body through them.
 *
 * A body is first written for one work-item, whose ids are variables that nothing declares yet. It
 * is then cut into regions, each of which all of a work-group runs before the next, and each region
 * gets its own loops over the work-items. */
#ifndef TIRC_TRANSFORM_LAUNCH_LAUNCH_H
#define TIRC_TRANSFORM_LAUNCH_LAUNCH_H

#include "ir/arith.h"
#include "ir/grid.h"
#include "transform/pass.h"

typedef struct Launch {
    const PassRun *run;
    Module *ir;
    Place place;       /* a local id is 0 where the local size is 1 */
    const Node *items; /* in a work-group */
    const Node *item;  /* the row-major position among them */
    const Var *marker; /* the variable of the loop that stands for a region */
    Map varying;       /* the variables and buffers that may differ within a work-group */
} Launch;

/* invoke.c: writes each invoke_simd as a call by the first of its sub-group. */
const Node *expand_invokes(Module *ir, const Node *body);

/* subgroups.c: writes the sub-group builtins with ids, shared buffers and barriers. */
const Node *expand_subgroups(Launch *launch, const Node *body, unsigned subgroup_size);

/* uniform.c: fills in launch->varying. */
void find_varying(Launch *launch, const Node *body);
bool may_differ(const Launch *launch, const Node *expression);

/* Whether the work-items may take different ways through an `if` or a loop. */
bool diverges(const Launch *launch, const Node *statement);

/* split.c: gives code for a whole work-group, with no barrier. It is not yet valid IR, since a
 * region may use what an earlier one declares. */
const Node *split_at_barriers(Launch *launch, const Node *body);

static inline bool is_region(const Launch *launch, const Node *node)
{
    return node->op == OP_FOR && node->args[0]->var == launch->marker;
}

/* private.c: one buffer for the group, in place of a private one that outlives its region. */
typedef struct Pooled {
    const Node *alloc; /* of the pool */
    const Node *code;
} Pooled;

/* With `room`, each work-item has a row of that many elements. Without, the work-item is a new last
 * dimension, which suits vectors, but needs a uniform shape and only uses of single elements. */
Pooled pool_private(Launch *launch, const Node *alloc, const Node *code, const Node *room);
bool uses_only_elements(const Node *code, const Var *buffer);

/* spill.c: carries values from region to region, and replaces each region with its loops. */
const Node *connect_regions(Launch *launch, const Node *code);

/* items.c: a copy of `body` that runs for each work-item of a group. */
const Node *loop_over_items(Launch *launch, const Node *body);

/* storage.c: gives every buffer its place on the stack or the heap. */
const Node *choose_spaces(Module *ir, const Node *code);

/* Emits the `alloc` of a shared buffer with one dimension. */
const Var *declare_shared(Module *ir, NodeList *out, const char *name, Kind kind,
                          const Node *extent);

/* Moves to `before` the heap buffers that every run of `body` can share, one after the other.
 * `ids` are the variables that differ between runs. */
const Node *lift_buffers(Launch *launch, const Node *body, Op ids, NodeList *before);

/* The variables that `body` declares, and the work-item's ids, OP_LOCAL_ID, or the group's too. */
Map collect_inner_names(Launch *launch, const Node *body, Op ids);

/* chunks.c: runs `group` for each work-group. `body` is one work-item's, which shows the work. */
const Node *loop_over_groups(Launch *launch, const Node *body, const Node *group);

#endif
