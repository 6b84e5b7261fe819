#include "transform/work.h"

#include "analysis/poly.h"
#include "ir/arith.h"
#include "transform/fold.h"

enum {
    TRANSCENDENTAL_WORK = 32,
    VECTOR_GAIN = 4,
    LARGEST_VALUE = 60 /* nodes */
};

typedef struct Estimator {
    Module *ir;
    const Map *unknown;
    int64_t guess;
    Map declared;
    Map firsts; /* the value of a declared variable in the first iteration of every loop */
    NodeList *out;
} Estimator;

static bool is_known(const Estimator *estimator, const Node *value)
{
    return node_is_pure(value) && !node_uses_any(value, estimator->unknown) &&
           !node_uses_any(value, &estimator->declared);
}

static const Node *take_first(void *context, const Node *node)
{
    const Estimator *estimator = context;
    const Node *first = node->op == OP_VAR ? map_get(&estimator->firsts, node->var) : NULL;
    if (first)
        return first;
    return op_divides(node->op) && node_is(node->args[0], 0) ? node->args[0]
                                                             : fold(estimator->ir, node);
}

static const Node *first_value(Estimator *estimator, const Node *value)
{
    if (!type_is_index(value->type) || value->size > LARGEST_VALUE)
        return NULL;
    value = rewrite_upward(estimator->ir, value, take_first, estimator);
    return is_known(estimator, value) && value->size <= LARGEST_VALUE ? value : NULL;
}

static void learn_first(Estimator *estimator, const Node *declaration)
{
    map_put(estimator->ir->arena, &estimator->firsts, declaration->var,
            declaration->var->role == ROLE_VALUE ? first_value(estimator, declaration->args[0])
                                                 : NULL);
}

/* The first tile is as long as any. Any other loop that starts at an unknown place may start at
 * 0. */
static const Node *estimate_extent(Estimator *estimator, const Node *range)
{
    Module *ir = estimator->ir;
    const Node *extent = index_sub(ir, range->args[1], range->args[0]);
    Poly poly = poly_of(extent, NULL, NULL);
    extent = poly.valid ? poly_build(ir, &poly) : extent;
    if (is_known(estimator, extent))
        return extent;
    if (node_find_op(extent, OP_MIN))
        return first_value(estimator, extent);
    return is_known(estimator, range->args[1]) ? range->args[1] : NULL;
}

static const Node *estimate_trips(Estimator *estimator, const Node *loop)
{
    Module *ir = estimator->ir;
    const Node *range = loop->args[0];
    const Node *extent = loop->op == OP_FOR ? estimate_extent(estimator, range) : NULL;
    if (!extent)
        return ir_index(ir, estimator->guess);
    const Node *step = is_known(estimator, range->args[2])
                           ? fold_with(ir, OP_MAX, range->args[2], 1)
                           : ir_index(ir, 1);
    if (loop->choice == LOOP_VECTORIZE && step->op == OP_CONST)
        step = index_scale(ir, fold_with(ir, OP_MIN, step, CHUNK_WORK), VECTOR_GAIN);
    return fold_with(ir, OP_MIN, fold_with(ir, OP_MAX, index_div(ir, extent, step), 1), CHUNK_WORK);
}

static bool add_weight(void *weight, const Node *node)
{
    if (node->op == OP_ATTRIBUTE)
        return false;
    *(int64_t *)weight += node_calls(node)                 ? CHUNK_WORK
                          : op_is_transcendental(node->op) ? TRANSCENDENTAL_WORK
                                                           : 1;
    return true;
}

static const Node *estimate(Estimator *estimator, const Node *code)
{
    Module *ir = estimator->ir;
    const Node *work = ir_index(ir, 0);
    int64_t straight = 1;
    /* Of two arms with loops, such as the versions of a tile, the first stands for both. */
    size_t count = code->op == OP_IF && node_has(code->args[1], EFFECT_LOOPS) ? 2 : code->count;
    for (const Node *const *operand = code->args; operand < code->args + count; operand++) {
        if ((*operand)->op == OP_LET || (*operand)->op == OP_RANGE)
            learn_first(estimator, *operand);
        if (!node_has(*operand, EFFECT_LOOPS))
            walk(*operand, add_weight, &straight);
        else
            work = ir_bind(ir, estimator->out, "work",
                           index_add(ir, work, estimate(estimator, *operand)));
    }
    work = fold_with(ir, OP_MIN, index_offset(ir, work, straight), CHUNK_WORK);
    if (!node_is_loop(code))
        return work;
    return fold_with(ir, OP_MIN, index_mul(ir, work, estimate_trips(estimator, code)), CHUNK_WORK);
}

const Node *estimate_work(Module *ir, const Map *unknown, const Node *first, const Node *code,
                          int64_t guess, NodeList *out)
{
    Estimator estimator = {ir, unknown, guess, .out = out};
    collect_declarations(ir->arena, code, &estimator.declared);
    if (first) {
        collect_declarations(ir->arena, first, &estimator.declared);
        learn_first(&estimator, first);
    }
    return estimate(&estimator, code);
}
