/* Decides a vector condition from its first or its last lane, where it is monotone in the lane. */
#include "transform/vectorize/vectorize.h"

#include "ir/arith.h"

/* The slope of an index ramp or broadcast, or NULL. Sized integers may wrap between two lanes. */
static const Node *slope_of(Module *ir, const Node *node)
{
    if (node->type.kind != KIND_INDEX || (node->op != OP_RAMP && node->op != OP_BROADCAST))
        return NULL;
    return node->op == OP_RAMP ? node->args[1] : ir_index(ir, 0);
}

static const Node *compare_lane(Module *ir, Op op, const Node *comparison, unsigned lane)
{
    return ir_binary(ir, op, affine_lane(ir, comparison->args[0], lane),
                     affine_lane(ir, comparison->args[1], lane));
}

/* Both sides are linear in the lane, so an ordering that holds at both ends holds between them.
 * If it is known which way their difference runs, one end decides. */
static const Node *all_lanes_compare(Module *ir, Op op, const Node *comparison)
{
    const Node *left = slope_of(ir, comparison->args[0]);
    const Node *right = slope_of(ir, comparison->args[1]);
    if (!left || !right || op == OP_EQ)
        return ir_bool(ir, false);
    if (op == OP_NE)
        return logic_or(ir, all_lanes_compare(ir, OP_LT, comparison),
                        all_lanes_compare(ir, OP_GT, comparison));
    const Node *first = compare_lane(ir, op, comparison, 0);
    const Node *last = compare_lane(ir, op, comparison, comparison->type.lanes - 1U);
    int64_t slope;
    if (!node_is_int(index_sub(ir, left, right), &slope))
        return logic_and(ir, first, last);
    return (slope > 0) == (op == OP_LT || op == OP_LE) ? last : first;
}

const Node *all_lanes_are(const Widener *widener, const Node *condition, bool holds)
{
    Module *ir = widener->ir;
    const Node *const *named =
        condition->op == OP_VAR ? map_get(&widener->conditions, condition->var) : NULL;
    if (named)
        return named[holds];
    Op op = condition->op;
    if (op == OP_NOT)
        return all_lanes_are(widener, condition->args[0], !holds);
    if (op == OP_AND || op == OP_BIT_AND || op == OP_OR || op == OP_BIT_OR) {
        const Node *left = all_lanes_are(widener, condition->args[0], holds);
        const Node *right = all_lanes_are(widener, condition->args[1], holds);
        bool needs_both = (op == OP_AND || op == OP_BIT_AND) == holds;
        /* Skipping the condition must not skip a check in it. */
        if (node_has(condition->args[0], EFFECT_FAILS))
            return ir_bool(ir, false);
        return needs_both ? logic_and(ir, left, right) : logic_or(ir, left, right);
    }
    if (!node_is_pure(condition))
        return ir_bool(ir, false);
    if (op == OP_BROADCAST)
        return holds ? condition->args[0] : logic_not(ir, condition->args[0]);
    if (op_is_comparison(op))
        return all_lanes_compare(ir, holds ? op : op_opposite(op), condition);
    return ir_bool(ir, false);
}

void name_condition(Widener *widener, const Var *name, const Node *condition)
{
    enum {
        LARGEST_TEST = 200
    };
    const Node **tests = ARENA_NEW(widener->ir->arena, const Node *, 2);
    for (int holds = 0; holds < 2; holds++)
        tests[holds] = all_lanes_are(widener, condition, holds);
    if (tests[0]->size + tests[1]->size <= LARGEST_TEST)
        map_put(widener->ir->arena, &widener->conditions, name, tests);
}
