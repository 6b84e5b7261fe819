/* The formula is split into cases until each is a set of linear constraints. Then the variables are
 * eliminated, as Fourier and Motzkin did, but only where that is exact for integers; what is left
 * is tested at run time, and the variables take their least values. */
#include "analysis/witness.h"

#include "analysis/prove.h"
#include "analysis/solver.h"
#include "ir/arith.h"

enum {
    STEPS = 400,
    MOST_CONSTRAINTS = 48
};

typedef struct Search {
    Facts *facts;
    Module *ir;
    Map unknowns;
    const Node *action;
    int steps;
    bool failed;
} Search;

/* It is copied for each case, so its lists never grow in place. */
typedef struct Case {
    NodeList unknowns;    /* outermost first */
    PolyList constraints; /* each is 0 or more */
    const Node *values;   /* the `let`s of the unknowns that are gone */
} Case;

#define APPEND(arena, vec, item)        \
    do {                                \
        (vec)->capacity = (vec)->count; \
        VEC_PUSH(arena, vec, item);     \
    } while (0)

static const Node *give_up(Search *search)
{
    search->failed = true;
    return ir_nothing(search->ir);
}

static bool is_spent(Search *search)
{
    search->failed |= search->steps-- <= 0;
    return search->failed;
}

static const Node *solve_case(Search *search, const Node *formula, Case known);

/* Goes on under a condition that has no unknown. */
static const Node *solve_if(Search *search, const Node *condition, const Node *formula, Case known)
{
    if (prove_condition(search->facts, condition, false))
        return ir_nothing(search->ir);
    if (prove_condition(search->facts, condition, true))
        return solve_case(search, formula, known);
    FactsMark mark = facts_mark(search->facts);
    facts_assume(search->facts, condition, true);
    const Node *code = solve_case(search, formula, known);
    facts_forget(search->facts, mark);
    return code->count ? ir_block(search->ir, NODES(ir_if(search->ir, condition, code, NULL)))
                       : code;
}

/* What is subtracted goes to the other side, or a bound at an end of `index` would overflow. */
static const Node *compare_with_zero(Search *search, Op op, const Poly *poly)
{
    Poly added = poly_constant(0);
    for (const Term *term = poly->terms; term < poly->terms + poly->count; term++)
        if (term->factor > 0)
            added.terms[added.count++] = *term;
    Poly taken = poly_add(&added, -1, poly);
    if (added.count == 0) {
        added.constant = -taken.constant;
        taken.constant = 0;
    } else if (op == OP_GE && taken.constant > 0) {
        op = OP_GT;
        taken.constant--;
    }
    return ir_binary(search->ir, op, poly_build(search->ir, &added),
                     poly_build(search->ir, &taken));
}

/* Keeps the tighter of two constraints that differ by a constant. */
static void add_constraint(Search *search, PolyList *constraints, const Poly *poly)
{
    search->failed |= !poly->valid || constraints->count == MOST_CONSTRAINTS;
    VEC_EACH(other, constraints) {
        Poly gap = poly_add(poly, -1, other);
        int64_t constant;
        if (poly_is_constant(&gap, &constant)) {
            *other = constant < 0 ? *poly : *other;
            return;
        }
    }
    VEC_PUSH(search->ir->arena, constraints, *poly);
}

/* weight * unknown >= value, or weight * unknown <= value. The weight is positive. */
typedef struct Bound {
    Poly weight, value;
    bool is_unit;
} Bound;

typedef struct Sorted {
    VEC(Bound) lower, upper;
    PolyList others;
    size_t undecided; /* from 1: a constraint in which the unknown's sign is not known */
    bool is_exact;
} Sorted;

static const Node *rounded_quotient(Module *ir, const Bound *bound, bool rounds_up)
{
    Poly value = bound->value;
    if (bound->is_unit)
        return poly_build(ir, &value);
    const Node *weight = poly_build(ir, &bound->weight);
    const Node *dividend = poly_build(ir, &value);
    /* Adding the weight before dividing could overflow. */
    const Node *quotient =
        ir_binary(ir, OP_FLOORDIV, index_offset(ir, dividend, -rounds_up), weight);
    return index_offset(ir, quotient, rounds_up);
}

static void add_bound(Search *search, Sorted *sorted, Poly weight, Poly value, bool is_lower)
{
    Bound bound = {weight, value, poly_is(&weight, 1)};
    Poly quotient;
    Poly rest;
    if (!bound.is_unit && poly_divide(&value, &weight, &quotient, &rest) &&
        !poly_uses_any(&rest, &search->unknowns)) {
        bound.value = rest;
        Poly rounded = poly_constant(0);
        if (rest.count || rest.constant)
            rounded = poly_atom(rounded_quotient(search->ir, &bound, is_lower));
        bound = (Bound){poly_constant(1), poly_add(&quotient, 1, &rounded), true};
    } else if (!bound.is_unit && !poly_uses_any(&value, &search->unknowns)) {
        bound = (Bound){poly_constant(1), poly_atom(rounded_quotient(search->ir, &bound, is_lower)),
                        true};
    }
    if (is_lower)
        VEC_PUSH(search->ir->arena, &sorted->lower, bound);
    else
        VEC_PUSH(search->ir->arena, &sorted->upper, bound);
}

static Sorted sort_constraints(Search *search, const Case *known, const Node *unknown)
{
    Sorted sorted = {0};
    for (size_t i = 0; i < known->constraints.count; i++) {
        Poly weight;
        Poly rest;
        poly_split(&known->constraints.items[i], unknown, &weight, &rest);
        Poly negated = poly_scale(&weight, -1);
        if (!weight.valid || poly_uses_any(&weight, &search->unknowns))
            return (Sorted){0};
        if (poly_is(&weight, 0))
            add_constraint(search, &sorted.others, &rest);
        else if (prove_positive(search->facts, &weight))
            add_bound(search, &sorted, weight, poly_scale(&rest, -1), true);
        else if (prove_positive(search->facts, &negated))
            add_bound(search, &sorted, negated, rest, false);
        else
            sorted.undecided = i + 1;
    }
    sorted.is_exact = !sorted.undecided && sorted.lower.count > 0;
    VEC_EACH(lower, &sorted.lower)
        VEC_EACH(upper, &sorted.upper)
            sorted.is_exact &= lower->is_unit || upper->is_unit;
    return sorted;
}

static Case without_unknown(Search *search, const Case *known, size_t position, Sorted *sorted)
{
    Module *ir = search->ir;
    const Node *least = NULL;
    VEC_EACH(lower, &sorted->lower) {
        const Node *value = rounded_quotient(ir, lower, true);
        least = least ? ir_binary(ir, OP_MAX, least, value) : value;
        VEC_EACH(upper, &sorted->upper) {
            Poly above = poly_mul(&lower->weight, &upper->value);
            Poly below = poly_mul(&upper->weight, &lower->value);
            Poly room = poly_add(&above, -1, &below);
            add_constraint(search, &sorted->others, &room);
        }
    }
    Case rest = {.constraints = sorted->others,
                 .values =
                     ir_block(ir, NODES(ir_let(ir, known->unknowns.items[position]->var, least),
                                        known->values))};
    for (size_t i = 0; i < known->unknowns.count; i++)
        if (i != position)
            VEC_PUSH(ir->arena, &rest.unknowns, known->unknowns.items[i]);
    return rest;
}

static Case with_replaced(Search *search, Case known, size_t position, const Poly *constraint)
{
    PolyList old = known.constraints;
    known.constraints = (PolyList){0};
    for (size_t i = 0; i < old.count; i++)
        if (i != position || constraint)
            VEC_PUSH(search->ir->arena, &known.constraints,
                     i == position ? *constraint : old.items[i]);
    return known;
}

static const Node *split_on_sign(Search *search, Case known, const Node *unknown, size_t position)
{
    const Node *done = ir_bool(search->ir, true);
    Poly weight;
    Poly rest;
    poly_split(&known.constraints.items[position], unknown, &weight, &rest);
    const Node *rising = solve_if(search, compare_with_zero(search, OP_GT, &weight), done, known);
    const Node *falling = solve_if(search, compare_with_zero(search, OP_LT, &weight), done, known);
    const Node *flat = solve_if(search, compare_with_zero(search, OP_EQ, &weight), done,
                                with_replaced(search, known, position, &rest));
    return ir_block(search->ir, NODES(rising, falling, flat));
}

static const Node *eliminate(Search *search, Case known)
{
    Module *ir = search->ir;
    const Node *done = ir_bool(ir, true);
    for (size_t i = 0; i < known.constraints.count; i++)
        if (!poly_uses_any(&known.constraints.items[i], &search->unknowns))
            return solve_if(search, compare_with_zero(search, OP_GE, &known.constraints.items[i]),
                            done, with_replaced(search, known, i, NULL));
    if (known.unknowns.count == 0)
        return ir_clone(ir, ir_block(ir, NODES(known.values, search->action)), &(Map){0});
    const Node *unsigned_unknown = NULL;
    size_t undecided = 0;
    for (size_t i = known.unknowns.count; i-- > 0;) {
        Sorted sorted = sort_constraints(search, &known, known.unknowns.items[i]);
        if (sorted.is_exact)
            return solve_case(search, done, without_unknown(search, &known, i, &sorted));
        if (sorted.undecided && !undecided) {
            unsigned_unknown = known.unknowns.items[i];
            undecided = sorted.undecided;
        }
    }
    return undecided ? split_on_sign(search, known, unsigned_unknown, undecided - 1)
                     : give_up(search);
}

/* The innermost operator on an unknown index that is not arithmetic. */
static const Node *find_nonlinear(const Search *search, const Node *node)
{
    if (!node_uses_any(node, &search->unknowns))
        return NULL;
    EACH_OPERAND(operand, node) {
        const Node *found = find_nonlinear(search, *operand);
        if (found)
            return found;
    }
    Op op = node->op;
    bool is_linear = op == OP_VAR || op == OP_ADD || op == OP_SUB || op == OP_MUL || op == OP_NEG;
    return type_is_index(node->type) && !is_linear ? node : NULL;
}

typedef struct Swap {
    const Node *from, *to;
} Swap;

static const Node *swap_node(void *context, const Node *node)
{
    const Swap *swap = context;
    return node_equal(node, swap->from) ? swap->to : node;
}

static const Node *swap(Module *ir, const Node *formula, const Node *from, const Node *to)
{
    return rewrite_upward(ir, formula, swap_node, &(Swap){from, to});
}

/* `node` is `then` where the condition holds. */
static const Node *split_choice(Search *search, const Node *formula, Case known, const Node *node,
                                const Node *const choice[3])
{
    Module *ir = search->ir;
    const Node *then =
        solve_case(search, logic_and(ir, choice[0], swap(ir, formula, node, choice[1])), known);
    const Node *otherwise = solve_case(
        search, logic_and(ir, logic_not(ir, choice[0]), swap(ir, formula, node, choice[2])), known);
    return ir_block(ir, NODES(then, otherwise));
}

static const Node *add_unknown(Search *search, Case *known, const Var *var)
{
    map_put(search->ir->arena, &search->unknowns, var, var);
    APPEND(search->ir->arena, &known->unknowns, ir_ref(search->ir, var));
    return ir_ref(search->ir, var);
}

/* The quotient becomes an unknown. Where the divisor is 0, another check has failed already. */
static const Node *name_quotient(Search *search, const Node *formula, Case known, const Node *node)
{
    Module *ir = search->ir;
    const Node *zero = ir_index(ir, 0);
    const Node *dividend = node->args[0];
    const Node *divisor = node->args[1];
    if (node_uses_any(divisor, &search->unknowns))
        return give_up(search);
    if (prove_comparison(search->facts, OP_GE, divisor, zero)) {
        const Node *quotient =
            add_unknown(search, &known, ir_var(ir, "quotient", TYPE_INDEX, ROLE_VALUE));
        const Node *rest = index_sub(ir, dividend, index_mul(ir, quotient, divisor));
        const Node *inside =
            logic_and(ir, ir_binary(ir, OP_GE, rest, zero), ir_binary(ir, OP_LT, rest, divisor));
        formula = swap(ir, formula, ir_binary(ir, OP_FLOORDIV, dividend, divisor), quotient);
        formula = swap(ir, formula, ir_binary(ir, OP_FLOORMOD, dividend, divisor), rest);
        return solve_if(search, ir_binary(ir, OP_GT, divisor, zero), logic_and(ir, inside, formula),
                        known);
    }
    const Node *mirrored =
        ir_binary(ir, node->op, ir_unary(ir, OP_NEG, dividend), ir_unary(ir, OP_NEG, divisor));
    mirrored = node->op == OP_FLOORMOD ? ir_unary(ir, OP_NEG, mirrored) : mirrored;
    const Node *positive = solve_if(search, ir_binary(ir, OP_GT, divisor, zero), formula, known);
    const Node *negative = solve_if(search, ir_binary(ir, OP_LT, divisor, zero),
                                    swap(ir, formula, node, mirrored), known);
    return ir_block(ir, NODES(positive, negative));
}

/* A truncating division floors the magnitudes. */
static const Node *split_truncation(Search *search, const Node *formula, Case known,
                                    const Node *node)
{
    Module *ir = search->ir;
    const Node *zero = ir_index(ir, 0);
    const Node *dividend = node->args[0];
    const Node *divisor = node->args[1];
    bool is_natural = prove_comparison(search->facts, OP_GE, divisor, zero);
    const Node *size = is_natural ? divisor : ir_unary(ir, OP_ABS, divisor);
    Op op = node->op == OP_DIV ? OP_FLOORDIV : OP_FLOORMOD;
    const Node *choice[] = {
        ir_binary(ir, OP_GE, dividend, zero), ir_binary(ir, op, dividend, size),
        ir_unary(ir, OP_NEG, ir_binary(ir, op, ir_unary(ir, OP_NEG, dividend), size))};
    for (size_t i = 1; i <= 2 && !is_natural && op == OP_FLOORDIV; i++)
        choice[i] = ir_ternary(ir, OP_SELECT, ir_binary(ir, OP_LT, divisor, zero),
                               ir_unary(ir, OP_NEG, choice[i]), choice[i]);
    return split_choice(search, formula, known, node, choice);
}

static const Node *as_index(const Search *search, const Node *node);

/* A sized integer's value, but for a multiple of its type's range. */
static const Node *unwrapped(const Search *search, const Node *node)
{
    Module *ir = search->ir;
    Op op = node->op;
    bool wraps = op == OP_ADD || op == OP_SUB || op == OP_MUL || op == OP_NEG;
    if (!node_uses_any(node, &search->unknowns))
        return ir_cast(ir, KIND_INDEX, node);
    if (op == OP_CAST) {
        Kind from = node->args[0]->type.kind;
        bool narrows = from != KIND_INDEX && poly_holds_type(node->args[0]->type) &&
                       kind_bits(from) >= kind_bits(node->type.kind);
        return (narrows ? unwrapped : as_index)(search, node->args[0]);
    }
    if (!wraps && !op_divides(op) && op != OP_MIN && op != OP_MAX)
        return NULL;
    const Node *args[2];
    for (size_t i = 0; i < node->count; i++) {
        args[i] = (wraps ? unwrapped : as_index)(search, node->args[i]);
        if (!args[i])
            return NULL;
    }
    return ir_apply(ir, op, node->count, args);
}

/* An integer's value as index arithmetic, or NULL. */
static const Node *as_index(const Search *search, const Node *node)
{
    Module *ir = search->ir;
    Kind kind = node->type.kind;
    if (kind == KIND_BOOL || !poly_holds_type(node->type))
        return NULL;
    if (kind == KIND_INDEX || !node_uses_any(node, &search->unknowns))
        return ir_cast(ir, KIND_INDEX, node);
    const Node *value = unwrapped(search, node);
    if (!value || kind == KIND_I64)
        return value;
    int64_t least = (int64_t)scalar_least(kind);
    const Node *range = ir_index(ir, (int64_t)1 << kind_bits(kind));
    return index_offset(ir, ir_binary(ir, OP_FLOORMOD, index_offset(ir, value, -least), range),
                        least);
}

/* A shift or a mask by a constant, as arithmetic; else NULL. */
static const Node *as_arithmetic(Module *ir, const Node *node)
{
    int64_t by;
    if (node->count != 2 || !node_is_int(node->args[1], &by) || by < 0 || by == INT64_MAX)
        return NULL;
    if (node->op == OP_BIT_AND && (by & (by + 1)) == 0)
        return ir_binary(ir, OP_FLOORMOD, node->args[0], ir_index(ir, by + 1));
    if ((node->op == OP_SHL || node->op == OP_SHR) && by < 62)
        return ir_binary(ir, node->op == OP_SHL ? OP_MUL : OP_FLOORDIV, node->args[0],
                         ir_index(ir, (int64_t)1 << by));
    return NULL;
}

static const Node *linearize(Search *search, const Node *formula, Case known, const Node *node)
{
    Module *ir = search->ir;
    const Node *a = node->args[0];
    const Node *b = node_last(node);
    switch (node->op) {
    case OP_CHOOSE:
    case OP_SELECT:
        return split_choice(search, formula, known, node, node->args);
    case OP_MIN:
    case OP_MAX:
        return split_choice(
            search, formula, known, node,
            (const Node *[]){ir_binary(ir, node->op == OP_MIN ? OP_LE : OP_GE, a, b), a, b});
    case OP_ABS:
        return split_choice(
            search, formula, known, node,
            (const Node *[]){ir_binary(ir, OP_GE, a, ir_index(ir, 0)), a, ir_unary(ir, OP_NEG, a)});
    case OP_DIV:
    case OP_MOD:
        return split_truncation(search, formula, known, node);
    case OP_FLOORDIV:
    case OP_FLOORMOD:
        return name_quotient(search, formula, known, node);
    default:
        a = node->op == OP_CAST ? as_index(search, a) : as_arithmetic(ir, node);
        return a ? solve_case(search, swap(ir, formula, node, a), known) : give_up(search);
    }
}

static bool hides_unknown(const void *context, const Node *atom)
{
    const Search *search = context;
    return atom->op != OP_VAR && node_uses_any(atom, &search->unknowns);
}

static const Node *solve_comparison(Search *search, const Node *first, const Node *rest, Case known)
{
    Module *ir = search->ir;
    const Node *a = first->args[0];
    const Node *b = first->args[1];
    if (first->op == OP_EQ || first->op == OP_NE) {
        bool is_equal = first->op == OP_EQ;
        const Node *both =
            ir_binary(ir, is_equal ? OP_AND : OP_OR, ir_binary(ir, is_equal ? OP_LE : OP_LT, a, b),
                      ir_binary(ir, is_equal ? OP_GE : OP_GT, a, b));
        return solve_case(search, logic_and(ir, both, rest), known);
    }
    bool is_less = first->op == OP_LT || first->op == OP_LE;
    Poly room = poly_of(ir_binary(ir, OP_SUB, is_less ? b : a, is_less ? a : b), NULL, NULL);
    room = poly_offset(&room, first->op == OP_LT || first->op == OP_GT ? -1 : 0);
    if (!room.valid || poly_find(&room, hides_unknown, search))
        return give_up(search);
    APPEND(ir->arena, &known.constraints, room);
    return solve_case(search, rest, known);
}

/* Takes the first of the conditions that `formula` joins with &&. */
static const Node *solve_first(Search *search, const Node *first, const Node *rest, Case known)
{
    Module *ir = search->ir;
    if (!node_uses_any(first, &search->unknowns))
        return solve_if(search, first, rest, known);
    bool is_negated = first->op == OP_NOT;
    const Node *joint = is_negated ? first->args[0] : first;
    bool is_and = joint->op == OP_AND || joint->op == OP_BIT_AND;
    if (is_and || joint->op == OP_OR || joint->op == OP_BIT_OR) {
        const Node *left = is_negated ? logic_not(ir, joint->args[0]) : joint->args[0];
        const Node *right = is_negated ? logic_not(ir, joint->args[1]) : joint->args[1];
        if (is_and != is_negated)
            return solve_first(search, left, logic_and(ir, right, rest), known);
        const Node *code = solve_case(search, logic_and(ir, left, rest), known);
        return ir_block(ir, NODES(code, solve_case(search, logic_and(ir, right, rest), known)));
    }
    if (is_negated && logic_not(ir, joint)->op != OP_NOT)
        return solve_first(search, logic_not(ir, joint), rest, known);
    const Node *a = op_is_comparison(first->op) ? as_index(search, first->args[0]) : NULL;
    const Node *b = a ? as_index(search, first->args[1]) : NULL;
    if (!b)
        return give_up(search);
    first = ir_binary(ir, first->op, a, b);
    const Node *nonlinear = find_nonlinear(search, first);
    return nonlinear ? linearize(search, logic_and(ir, first, rest), known, nonlinear)
                     : solve_comparison(search, first, rest, known);
}

static const Node *solve_case(Search *search, const Node *formula, Case known)
{
    if (is_spent(search))
        return ir_nothing(search->ir);
    return node_is(formula, true) ? eliminate(search, known)
                                  : solve_first(search, formula, ir_bool(search->ir, true), known);
}

/* A test may run where the division that it has copied would not have. */
static const Node *avoid_zero(void *ir, const Node *node)
{
    if (!op_divides(node->op) || kind_is(node->type.kind, CLASS_FLOAT) ||
        (node->args[1]->op == OP_CONST && !node_is(node->args[1], 0)))
        return node;
    const Node *divisor = node->args[1];
    const Node *is_zero = ir_binary(ir, OP_EQ, divisor, ir_int(ir, divisor->type, 0));
    return ir_with_arg(ir, node, 1,
                       ir_ternary(ir, OP_SELECT, is_zero, ir_int(ir, divisor->type, 1), divisor));
}

static const Node *within_range(Search *search, Case *known, const Node *range)
{
    Module *ir = search->ir;
    const Node *var = add_unknown(search, known, range->var);
    const Node *started = ir_binary(ir, OP_GE, var, range->args[0]);
    if (!node_is(range->args[2], 1)) {
        const Node *steps = add_unknown(search, known, ir_var(ir, "steps", TYPE_INDEX, ROLE_VALUE));
        const Node *place = index_add(ir, range->args[0], index_mul(ir, steps, range->args[2]));
        started = logic_and(ir, ir_binary(ir, OP_GT, range->args[2], ir_index(ir, 0)),
                            logic_and(ir, ir_binary(ir, OP_GE, steps, ir_index(ir, 0)),
                                      ir_binary(ir, OP_EQ, var, place)));
    }
    return logic_and(ir, started, ir_binary(ir, OP_LT, var, range->args[1]));
}

const Node *at_first_point(Facts *facts, const NodeList *path, const Node *action)
{
    Module *ir = facts->ir;
    Search search = {facts, ir, .steps = STEPS};
    Case known = {.values = ir_nothing(ir)};
    const Node *formula = ir_bool(ir, true);
    VEC_EACH(step, path)
        formula = logic_and(ir, formula,
                            (*step)->op == OP_RANGE ? within_range(&search, &known, *step) : *step);
    /* Whatever the reasoning, this keeps the action from any point that is not on the path. */
    search.action = ir_if(ir, formula, action, NULL);
    const Node *code = solve_case(&search, formula, known);
    return search.failed ? NULL : rewrite_upward(ir, code, avoid_zero, ir);
}
