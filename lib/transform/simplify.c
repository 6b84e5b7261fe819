/* Folds constants, spreads cheap definitions, tidies index arithmetic, and settles the conditions
 * that the facts decide. */
#include "transform/simplify.h"

#include "analysis/access.h"
#include "analysis/prove.h"
#include "ir/arith.h"
#include "transform/fold.h"
#include "transform/pass.h"

typedef struct Simplifier {
    Module *ir;
    Facts *facts;
    Map assigned;
    Map replacements; /* of variables */
    Map unproved;     /* the `let`s that rest on a check */
} Simplifier;

static const Node *smaller(const Node *node, const Node *candidate)
{
    return candidate->size < node->size ? candidate : node;
}

static const Node *simplify_sum(Simplifier *simplifier, const Node *node)
{
    Poly expanded = facts_poly(simplifier->facts, node);
    int64_t constant;
    if (poly_is_constant(&expanded, &constant))
        return ir_index(simplifier->ir, constant);
    Poly poly = poly_of(node, NULL, NULL);
    poly_join_divisions(&poly, NULL, NULL);
    return poly.valid ? smaller(node, poly_build(simplifier->ir, &poly)) : node;
}

/* (d * q + r) / d is q, and the remainder r, when 0 <= r < d and, if it truncates, q >= 0. */
static const Node *simplify_division(Simplifier *simplifier, const Node *node)
{
    Facts *facts = simplifier->facts;
    Poly dividend = facts_poly(facts, node->args[0]);
    Poly divisor = facts_poly(facts, node->args[1]);
    bool is_remainder = node->op == OP_MOD || node->op == OP_FLOORMOD;
    int64_t modulus;
    if (is_remainder && poly_is_constant(&divisor, &modulus) &&
        prove_multiple(facts, &dividend, modulus))
        return ir_index(simplifier->ir, 0);
    Poly quotient;
    Poly rest;
    if (!poly_divide(&dividend, &divisor, &quotient, &rest) ||
        poly_has(&dividend, EFFECTS_GUARDED) || !prove_below(facts, &rest, &divisor))
        return node;
    bool truncates = node->op == OP_DIV || node->op == OP_MOD;
    bool is_exact = poly_is(&rest, 0);
    if (truncates && !is_exact && !prove_nonnegative(facts, &quotient))
        return node;
    return poly_build(simplifier->ir, is_remainder ? &rest : &quotient);
}

static const Node *simplify_extreme(Simplifier *simplifier, const Node *node)
{
    Op wins = node->op == OP_MIN ? OP_LE : OP_GE;
    for (size_t i = 0; i < 2; i++)
        if (prove_comparison(simplifier->facts, wins, node->args[i], node->args[1 - i]))
            return node->args[i];
    return node;
}

/* As can_drop, but a division is harmless too if its divisor is known not to be 0. */
static bool is_harmless(Facts *facts, const Node *node)
{
    enum {
        LARGEST_TREE = 48
    };
    if (can_drop(node) || node->size > LARGEST_TREE || !op_is_scalar(node->op))
        return can_drop(node);
    EACH_OPERAND(operand, node)
        if (!is_harmless(facts, *operand))
            return false;
    Poly divisor = op_divides(node->op) ? facts_poly(facts, node->args[1]) : poly_constant(1);
    return prove_nonzero(facts, &divisor);
}

/* What is known of a quotient, a remainder or a checked value holds only if its check passed. So an
 * answer that uses it must not let the value go unused, and its error with it. */
static bool rests_on_check(Simplifier *simplifier, const Node *node)
{
    if (node->op == OP_VAR)
        return map_get(&simplifier->unproved, node->var) != NULL;
    if (node->op == OP_CHECKED)
        return true;
    /* Nothing is known of these from their operands. */
    if (op_info(node->op).effects & (EFFECT_LOADS | EFFECTS_CALL))
        return false;
    EACH_OPERAND(operand, node)
        if (rests_on_check(simplifier, *operand))
            return true;
    if (!op_divides(node->op) || !node_has(node, EFFECT_FAILS) || !poly_holds_type(node->type))
        return false;
    Poly divisor = facts_poly(simplifier->facts, node->args[1]);
    return !prove_nonzero(simplifier->facts, &divisor);
}

static bool would_lose_error(Simplifier *simplifier, const Node *before, const Node *after)
{
    return after != before && node_uses_any(before, &simplifier->unproved) &&
           rests_on_check(simplifier, before) && !rests_on_check(simplifier, after);
}

static const Node *simplify_with_facts(Simplifier *simplifier, const Node *node)
{
    if (op_divides(node->op) && type_is_index(node->type) && can_drop(node->args[0]) &&
        can_drop(node->args[1]))
        return simplify_division(simplifier, node);
    if (node->op == OP_CONST || !is_harmless(simplifier->facts, node))
        return node;
    if (type_equal(node->type, TYPE_BOOL)) {
        for (int truth = 0; truth < 2; truth++)
            if (prove_condition(simplifier->facts, node, truth))
                return ir_bool(simplifier->ir, truth);
        return node;
    }
    if ((node->op == OP_MIN || node->op == OP_MAX) && poly_holds_type(node->type))
        return simplify_extreme(simplifier, node);
    bool is_sum =
        node->op == OP_ADD || node->op == OP_SUB || node->op == OP_MUL || node->op == OP_NEG;
    return is_sum && type_is_index(node->type) ? simplify_sum(simplifier, node) : node;
}

/* Whether a value is better repeated than named. Back ends look for ramps in offsets. */
static bool is_worth_spreading(const Node *value)
{
    if (!node_is_pure(value))
        return false;
    return value->count == 0 ? value->op != OP_STRING
                             : (value->op == OP_BROADCAST || value->op == OP_RAMP) &&
                                   value->size == 1 + value->count;
}

static const Node *simplify_let(Simplifier *simplifier, const Node *let)
{
    Module *ir = simplifier->ir;
    const Var *var = let->var;
    if (map_get(&simplifier->assigned, var))
        return let;
    if (is_worth_spreading(let->args[0])) {
        map_put(ir->arena, &simplifier->replacements, var, let->args[0]);
        return ir_nothing(ir);
    }
    if (var->role != ROLE_VALUE) {
        let = ir_let(ir, ir_var(ir, var->name, var->type, ROLE_VALUE), let->args[0]);
        map_put(ir->arena, &simplifier->replacements, var, ir_ref(ir, let->var));
    }
    if (poly_holds_type(var->type) && rests_on_check(simplifier, let->args[0]))
        map_put(ir->arena, &simplifier->unproved, let->var, let);
    return let;
}

static const Node *simplify_node(void *context, const Node *node);

/* What a constant condition rules out is dropped unread, since the facts in it contradict. */
static const Node *simplify_if(Simplifier *simplifier, const Node *node)
{
    const Node *condition = simplify_node(simplifier, node->args[0]);
    int64_t truth;
    if (node_is_int(condition, &truth) && condition->op == OP_CONST)
        return ir_close_scope(simplifier->ir, simplify_node(simplifier, node->args[truth ? 1 : 2]));
    return rewrite_with_facts(simplifier->facts, ir_with_arg(simplifier->ir, node, 0, condition),
                              simplify_node, simplifier);
}

static const Node *simplify_for(Simplifier *simplifier, const Node *loop)
{
    Module *ir = simplifier->ir;
    const Node *range = simplify_node(simplifier, loop->args[0]);
    if (can_drop(range) && !range_check_step(ir, range) &&
        prove_comparison(simplifier->facts, OP_GE, range->args[0], range->args[1]) &&
        !rests_on_check(simplifier, range))
        return ir_nothing(ir);
    return rewrite_with_facts(simplifier->facts, ir_with_arg(ir, loop, 0, range), simplify_node,
                              simplifier);
}

static const Node *simplify_node(void *context, const Node *node)
{
    Simplifier *simplifier = context;
    Module *ir = simplifier->ir;
    if (node->op == OP_IF)
        return simplify_if(simplifier, node);
    if (node->op == OP_FOR)
        return simplify_for(simplifier, node);
    const Node *replacement =
        node->op == OP_VAR ? map_get(&simplifier->replacements, node->var) : NULL;
    if (replacement)
        return ir_node(ir, replacement, replacement->count, replacement->args);
    node = rewrite_with_facts(simplifier->facts, node, simplify_node, simplifier);
    if (node->op == OP_LET)
        return simplify_let(simplifier, node);
    if ((node->op == OP_ASSERT && node_is(node->args[0], true)) ||
        (node->op == OP_WHILE && node_is(node->args[0], false)))
        return ir_nothing(ir);
    /* A statement that is only a check has to stay one. */
    if (node->op == OP_EVALUATE && node->args[0]->op == OP_BROADCAST)
        return ir_with_arg(ir, node, 0, node->args[0]->args[0]);
    if (type_is_void(node->type))
        return node;
    node = fold(ir, node);
    const Node *settled = simplify_with_facts(simplifier, node);
    return would_lose_error(simplifier, node, settled) ? node : settled;
}

const Node *simplify(Facts *facts, const Node *statement)
{
    Simplifier simplifier = {.ir = facts->ir, .facts = facts};
    simplifier.assigned = collect_changes(facts->ir->arena, statement).changed;
    return simplify_node(&simplifier, statement);
}

/* Tiled code is full of minima that no search can settle. */
static const Node *run_simplify(const PassRun *run, const Function *function)
{
    Facts *facts = facts_new(run->ir, function);
    facts->is_hasty = function->script && function->script->steps.count > 0;
    return simplify(facts, function->body);
}

const Pass pass_simplify = {
    .name = "simplify",
    .summary = "fold constants, tidy index arithmetic, and settle known conditions",
    .run = run_simplify,
};
