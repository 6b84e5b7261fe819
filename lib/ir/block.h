/* The parts of a schedule block, an OP_NAMED: see docs/language.md. */
#ifndef TIRC_IR_BLOCK_H
#define TIRC_IR_BLOCK_H

#include "ir/ir.h"

typedef enum AxisKind {
    AXIS_SPATIAL,
    AXIS_REDUCE,
    AXIS_ORDERED, /* starts `init` as a reduction axis does, but claims nothing */
    AXIS_KINDS
} AxisKind;

typedef enum RegionKind {
    REGION_READS,
    REGION_WRITES,
    REGION_KINDS
} RegionKind;

static inline const char *axis_word(AxisKind kind)
{
    return kind == AXIS_SPATIAL ? "spatial" : kind == AXIS_REDUCE ? "reduce" : "ordered";
}

static inline const char *region_word(RegionKind kind)
{
    return kind == REGION_READS ? "reads" : "writes";
}

#define EACH_AXIS(axis, block)                                             \
    for (const Node *const *axis = (block)->args; /* NOLINT(bugprone-*) */ \
         (*(axis))->op == OP_AXIS; (axis)++)

static inline bool block_states(const Node *block, RegionKind kind)
{
    return (block->choice >> kind & 1) != 0;
}

static inline const Node *block_init(const Node *block)
{
    return block->args[block->count - 2];
}

#endif
