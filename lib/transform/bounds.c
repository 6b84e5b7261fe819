/* Removes the checks that are proved to pass. One whose subscript moves linearly through a loop is
 * made before the loop instead, at both ends. */
#include "transform/pass.h"

#include "analysis/access.h"
#include "analysis/safety.h"
#include "ir/arith.h"

static bool is_inside(Facts *facts, const Node *check)
{
    const Node *subscript = check->args[0];
    const Node *extent = check->args[1];
    if (type_is_vector(extent->type) && extent->op != OP_BROADCAST)
        return false;
    extent = affine_lane(facts->ir, extent, 0);
    const Node *first = affine_lane(facts->ir, subscript, 0);
    const Node *last = affine_lane(facts->ir, subscript, subscript->type.lanes - 1U);
    return first && !node_has(extent, EFFECTS_CALL) && prove_inside(facts, first, extent) &&
           (last == first || prove_inside(facts, last, extent));
}

/* A statement that was a check keeps only the calls in its subscript. */
static const Node *drop_if_unchecked(Module *ir, const Node *before, const Node *after)
{
    if (before->op != OP_EVALUATE || before->args[0]->op != OP_CHECKED ||
        after->args[0]->op == OP_CHECKED)
        return after;
    NodeList rest = {0};
    if (node_has(after, EFFECTS_CALL))
        ir_bind(ir, &rest, "unused", after->args[0]);
    return ir_block_of(ir, &rest);
}

typedef struct Mover {
    Facts *facts;
    const Node *range;
    Changes changes;
    const Node *guard; /* the unchanging condition that the current place is under */
    NodeList checks;
    bool is_past_check; /* one that stays, and that those of later loads may have been proved by */
} Mover;

static bool is_not_invariant(const void *changes, const Node *atom)
{
    return !is_invariant(changes, atom);
}

/* A subscript that moves by more than 1 could overflow at the last iteration, and wrap back inside.
 * So the test goes no further than to where it has surely left. */
static const Node *steps_to_test(Module *ir, const Node *range, const Poly *slope,
                                 const Node *extent)
{
    const Node *steps = index_offset(ir, range_count(ir, range), -1);
    const Node *pace = index_mul(ir, poly_build(ir, slope), range->args[2]);
    if (node_is(pace, 1) || node_is(pace, -1))
        return steps;
    pace = ir_binary(ir, OP_MAX, ir_unary(ir, OP_ABS, pace), ir_index(ir, 1));
    return ir_binary(ir, OP_MIN, steps, index_offset(ir, index_div(ir, extent, pace), 1));
}

/* The check at both ends of the loop, or false if the subscript is not linear in it. */
static bool move_check(Mover *mover, const Node *check)
{
    Module *ir = mover->facts->ir;
    const Node *range = mover->range;
    Poly subscript = facts_poly(mover->facts, check->args[0]);
    Poly slope;
    Poly rest;
    poly_split(&subscript, ir_ref(ir, range->var), &slope, &rest);
    if (!rest.valid || !is_invariant(&mover->changes, check->args[1]) ||
        poly_find(&slope, is_not_invariant, &mover->changes) ||
        poly_find(&rest, is_not_invariant, &mover->changes) ||
        node_has(check->args[0], EFFECT_NESTS))
        return false;
    if (mover->is_past_check &&
        (poly_has(&subscript, EFFECT_LOADS) || node_has(check->args[1], EFFECT_LOADS) ||
         node_has(mover->guard, EFFECT_LOADS)))
        return false;
    ir->span = check->span;
    const Node *steps = steps_to_test(ir, range, &slope, check->args[1]);
    const Node *ends[] = {range->args[0],
                          index_add(ir, range->args[0], index_mul(ir, steps, range->args[2]))};
    for (size_t i = 0; i < (slope.count || slope.constant ? 2U : 1U); i++) {
        const Node *at =
            index_add(ir, poly_build(ir, &rest), index_mul(ir, poly_build(ir, &slope), ends[i]));
        const Node *moved = ir_evaluate(ir, ir_with_arg(ir, check, 0, at));
        ir_emit(ir, &mover->checks,
                node_is(mover->guard, true) ? moved : ir_if(ir, mover->guard, moved, NULL));
    }
    return true;
}

/* Looks only where every iteration goes. */
static const Node *move_from(void *context, const Node *node)
{
    Mover *mover = context;
    Module *ir = mover->facts->ir;
    if (!node_has(node, EFFECT_FAILS) || node->op == OP_REDUCE || node->op == OP_LET_IN)
        return node;
    if (node->op == OP_IF && !type_is_vector(node->args[0]->type) &&
        is_invariant(&mover->changes, node->args[0])) {
        const Node *outer = mover->guard;
        for (size_t arm = 1; arm <= 2; arm++) {
            mover->guard =
                logic_and(ir, outer, arm == 1 ? node->args[0] : logic_not(ir, node->args[0]));
            node = ir_with_arg(ir, node, arm, move_from(mover, node->args[arm]));
        }
        mover->guard = outer;
        return node;
    }
    if (op_is_conditional(node->op) || node->op == OP_FOR)
        return ir_with_arg(ir, node, 0, move_from(mover, node->args[0]));
    const Node *result = rewrite_operands(ir, node, move_from, mover);
    if (result->op == OP_CHECKED && move_check(mover, result))
        return result->args[0];
    mover->is_past_check |= (result->op == OP_ALLOC && alloc_bytes(result) == UINT64_MAX) ||
                            (result->op == OP_EVALUATE && result->args[0]->op == OP_CHECKED);
    return drop_if_unchecked(ir, node, result);
}

static const Node *prove_node(void *context, const Node *node);

static const Node *move_checks(Facts *facts, const Node *loop)
{
    Module *ir = facts->ir;
    const Node *range = loop->args[0];
    /* With any way out, a later iteration's access might never have happened. */
    if (node_has(loop->args[1], EFFECTS_CALL | EFFECTS_JUMP) || range_check_step(ir, range) ||
        node_has(range, EFFECTS_CALL | EFFECT_NESTS))
        return loop;
    Mover mover = {facts, range, collect_changes(ir->arena, loop), ir_bool(ir, true), {0}, false};
    loop = ir_with_arg(ir, loop, 1, move_from(&mover, loop->args[1]));
    if (mover.checks.count == 0)
        return loop;
    ir->span = loop->span;
    const Node *runs = range_runs(ir, range);
    const Node *checks = prove_node(facts, ir_if(ir, runs, ir_block_of(ir, &mover.checks), NULL));
    return ir_block(ir, NODES(checks, loop));
}

static const Node *prove_node(void *context, const Node *node)
{
    Facts *facts = context;
    if (!node_has(node, EFFECT_FAILS))
        return node;
    const Node *result = rewrite_with_facts(facts, node, prove_node, facts);
    if (result->op == OP_CHECKED && is_inside(facts, result))
        return result->args[0];
    if (result->op == OP_FOR && node_has(result->args[1], EFFECT_FAILS))
        return move_checks(facts, result);
    return drop_if_unchecked(facts->ir, node, result);
}

static const Node *run_bounds(const PassRun *run, const Function *function)
{
    return prove_node(facts_new(run->ir, function), function->body);
}

const Pass pass_bounds = {
    .name = "bounds",
    .summary = "prove checks away, or move them out of loops",
    .run = run_bounds,
};
