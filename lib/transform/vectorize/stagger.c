/* Gives one counter to an inner loop whose start differs from lane to lane. Its variable is then a
 * ramp, which can read memory in whole vectors, and no longer a vector of counters. */
#include "transform/vectorize/vectorize.h"

#include "analysis/prove.h"
#include "ir/arith.h"

typedef struct Stagger {
    Facts *facts;
    const Node *outer; /* the range that becomes lanes */
    const Map *varying;
} Stagger;

static bool is_uniform(const Stagger *stagger, const Poly *poly)
{
    return poly->valid && !poly_uses_any(poly, stagger->varying);
}

/* The first iteration's start, if the others' follow within one step, as in `lane..n step 64`. */
static const Node *find_least_start(const Stagger *stagger, const Node *range)
{
    Facts *facts = stagger->facts;
    Module *ir = facts->ir;
    Poly start = facts_poly(facts, range->args[0]);
    Poly slope;
    Poly rest;
    poly_split(&start, ir_ref(ir, stagger->outer->var), &slope, &rest);
    int64_t gap;
    if (!poly_is_constant(&slope, &gap) || gap < 1 || !is_uniform(stagger, &rest))
        return NULL;
    const Node *const *outer = stagger->outer->args;
    const Node *spread = index_scale(ir, index_sub(ir, outer[1], outer[0]), gap);
    /* A step that is not constant is most likely the size of the range. */
    if (range->args[2]->op == OP_CONST && !prove_comparison(facts, OP_LE, spread, range->args[2]))
        return NULL;
    return index_add(ir, poly_build(ir, &rest), index_scale(ir, outer[0], gap));
}

static const Node *share_counter(const Stagger *stagger, const Node *loop)
{
    Module *ir = stagger->facts->ir;
    const Node *range = loop->args[0];
    if (!node_is_pure(range) || node_has(loop->args[1], EFFECT_BREAKS) ||
        !node_uses_any(range->args[0], stagger->varying) ||
        node_uses_any(range->args[2], stagger->varying))
        return loop;
    const Node *end = range->args[1];
    const Node *body = loop->args[1];
    Poly extent = facts_difference(stagger->facts, end, range->args[0]);
    const Node *least =
        node_uses_any(end, stagger->varying) ? NULL : find_least_start(stagger, range);
    if (least) {
        body = ir_if(ir, ir_binary(ir, OP_LT, ir_ref(ir, range->var), end), body, NULL);
        end = range_safe_count(ir, ir_range(ir, range->var, least, end, NULL));
    } else if (is_uniform(stagger, &extent)) {
        end = poly_build(ir, &extent);
    } else {
        return loop;
    }
    const Var *counter = ir_var(ir, "advance", TYPE_INDEX, ROLE_VALUE);
    const Node *own = ir_let(ir, range->var, index_add(ir, range->args[0], ir_ref(ir, counter)));
    loop = ir_with_arg(ir, loop, 0, ir_range(ir, counter, ir_index(ir, 0), end, range->args[2]));
    return ir_with_arg(ir, loop, 1, ir_block(ir, NODES(own, body)));
}

static const Node *visit(void *context, const Node *node)
{
    const Stagger *stagger = context;
    if (!node_has(node, EFFECT_LOOPS))
        return node;
    node = rewrite_with_facts(stagger->facts, node, visit, context);
    return node->op == OP_FOR ? share_counter(stagger, node) : node;
}

const Node *share_inner_counters(Facts *facts, const Node *loop, const Map *varying)
{
    Stagger stagger = {facts, loop->args[0], varying};
    return rewrite_with_facts(facts, loop, visit, &stagger);
}
