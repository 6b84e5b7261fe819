/* Whatever either tier proves from random facts must hold at every point of a box that meets them.
 */
#include "unit.h"

#include "analysis/prove.h"
#include "analysis/solver.h"
#include "ir/print.h"

enum {
    TRIALS = 3000,
    VARIABLES = 3,
    FACTS = 4,
    REACH = 6,
    SIDE = 2 * REACH + 1
};

typedef struct Trial {
    Module ir;
    uint64_t state;
    const Node *variables[VARIABLES];
    const Node *conditions[FACTS];
    Scalar point[VARIABLES];
    unsigned tested_proofs;
} Trial;

static unsigned draw(Trial *trial, size_t choices)
{
    trial->state = trial->state * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)((trial->state >> 33) % choices);
}

static const Node *draw_condition(Trial *trial, unsigned depth);

static const Node *draw_value(Trial *trial, unsigned depth)
{
    static const Op ops[] = {OP_ADD, OP_ADD, OP_SUB, OP_SUB,      OP_MUL,      OP_DIV,    OP_MOD,
                             OP_MIN, OP_MAX, OP_SHR, OP_FLOORDIV, OP_FLOORMOD, OP_BIT_AND};
    Module *ir = &trial->ir;
    if (depth == 0 || draw(trial, 5) == 0)
        return draw(trial, 3) ? trial->variables[draw(trial, VARIABLES)]
                              : ir_index(ir, (int64_t)draw(trial, 7) - 2);
    const Node *a = draw_value(trial, depth - 1);
    const Node *b = draw_value(trial, depth - 1);
    Op op = ops[draw(trial, COUNT_OF(ops))];
    switch (draw(trial, 12)) {
    case 0:
        return ir_ternary(ir, OP_CHOOSE, draw_condition(trial, 0), a, b);
    case 1:
        return ir_unary(ir, OP_ABS, a);
    case 2: {
        Kind narrow = draw(trial, 2) ? KIND_I8 : KIND_U8;
        a = ir_cast(ir, narrow, ir_binary(ir, OP_MUL, a, ir_index(ir, 50)));
        return ir_cast(ir, KIND_INDEX, ir_binary(ir, op, a, ir_cast(ir, narrow, b)));
    }
    default:
        return ir_binary(ir, op, a, b);
    }
}

static const Node *draw_condition(Trial *trial, unsigned depth)
{
    const Node *a = draw_value(trial, depth);
    const Node *b = draw_value(trial, 0);
    if (depth > 0 && draw(trial, 4) == 0)
        return ir_binary(&trial->ir, OP_EQ,
                         ir_binary(&trial->ir, OP_MOD, a, ir_index(&trial->ir, 4)), b);
    return ir_binary(&trial->ir, OP_EQ + draw(trial, 6), a, b);
}

/* False if it divides by zero or overflows at the trial's point. */
static bool value_at(const Trial *trial, const Node *node, Scalar *value)
{
    Scalar operands[2] = {0};
    if (node->count == 0) {
        *value = node->op == OP_VAR ? trial->point[node->var->id - 1] : node->value;
        return true;
    }
    if (!value_at(trial, node->args[0], &operands[0]))
        return false;
    if (node->op == OP_CHOOSE)
        return value_at(trial, node->args[operands[0] ? 1 : 2], value);
    Kind kind = node->args[0]->type.kind;
    *value = scalar_cast(node->type.kind, kind, operands[0]);
    return node->op == OP_CAST || (value_at(trial, node_last(node), &operands[1]) &&
                                   scalar_apply(node->op, kind, operands, value) == SCALAR_OK);
}

static void test_proof(Trial *trial, const Node *claim)
{
    bool tested = false;
    for (int number = 0; number < SIDE * SIDE * SIDE; number++) {
        for (int i = 0, rest = number; i < VARIABLES; i++, rest /= SIDE)
            trial->point[i] = (Scalar)(int64_t)(rest % SIDE - REACH);
        Scalar holds = true;
        for (int i = 0; i < FACTS && holds; i++)
            if (!value_at(trial, trial->conditions[i], &holds))
                holds = false;
        if (!holds || !value_at(trial, claim, &holds))
            continue;
        if (!holds)
            ck_abort_msg("proved %s, which fails at a = %d, b = %d, c = %d",
                         print_expression(trial->ir.arena, claim), (int)trial->point[0],
                         (int)trial->point[1], (int)trial->point[2]);
        tested = true;
    }
    trial->tested_proofs += tested;
}

static void run_trial(void *context)
{
    static const char *const names[VARIABLES] = {"a", "b", "c"};
    Trial *trial = context;
    Module *ir = &trial->ir;
    Function function = {0};
    for (int i = 0; i < VARIABLES; i++) {
        VEC_PUSH(ir->arena, &function.sizes, ir_var(ir, names[i], TYPE_INDEX, ROLE_VALUE));
        trial->variables[i] = ir_ref(ir, function.sizes.items[i]);
    }
    Facts *facts = facts_new(ir, &function);
    for (unsigned i = 0; i < FACTS; i++) {
        trial->conditions[i] = draw_condition(trial, i / 2);
        facts_assume(facts, trial->conditions[i], true);
    }
    const Node *claim = draw_condition(trial, 2);
    if (prove_condition(facts, claim, true))
        test_proof(trial, claim);
    const Node *zero = ir_index(ir, 0);
    const Node *value = draw_value(trial, 2);
    Poly poly = facts_poly(facts, value);
    if (prove_nonnegative_exactly(facts, &poly))
        test_proof(trial, ir_binary(ir, OP_GE, value, zero));
    if (prove_multiple(facts, &poly, 2))
        test_proof(trial,
                   ir_binary(ir, OP_EQ, ir_binary(ir, OP_MOD, value, ir_index(ir, 2)), zero));
}

START_TEST(proofs_hold_by_brute_force)
{
    Trial trial = {.state = 1};
    for (int i = 0; i < TRIALS; i++) {
        Arena arena = {0};
        trial.ir = (Module){.arena = &arena};
        ck_assert(arena_protect(&arena, run_trial, &trial));
        arena_release(&arena);
    }
    ck_assert_uint_gt(trial.tested_proofs, TRIALS / 8);
}
END_TEST

UNIT_TESTS("prover", proofs_hold_by_brute_force)
