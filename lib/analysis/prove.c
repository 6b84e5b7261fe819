#include "analysis/prove.h"

#include "analysis/atom.h"

/* The search backtracks, so each proof gets a fixed number of steps. */
enum {
    STEPS = 160,
    HASTY_STEPS = 16,
    DEEPEST = 24,
    FACTS_TRIED = 12 /* for one atom, newest first */
};

typedef struct Prover {
    Facts *facts;
    int steps;
    int depth;
} Prover;

static bool nonnegative(void *context, const Poly *goal);

static int steps_for(const Facts *facts)
{
    return facts->is_hasty ? HASTY_STEPS : STEPS;
}

static bool has_sign(Prover *prover, const Poly *poly, int64_t sign, int64_t margin)
{
    Poly signed_poly = poly_scale(poly, sign);
    signed_poly = poly_offset(&signed_poly, -margin);
    return nonnegative(prover, &signed_poly);
}

/* The goal is a * atom + ..., and a's sign is known. */
typedef struct Goal {
    const Poly *poly;
    const Node *atom;
    Poly magnitude; /* of a */
    int64_t sign;
} Goal;

/* With a fact f = c * atom + ... >= 0, and c of a's sign, |c| * goal - |a| * f is free of the atom
 * and no more than |c| * goal. If it is above -|c|, the integer goal is above -1. */
static bool prove_with(Prover *prover, const Goal *goal, const Poly *fact, const Poly *divisor)
{
    Poly weight = poly_coefficient(fact, goal->atom);
    weight = poly_scale(&weight, goal->sign);
    Poly excess = divisor && divisor->valid ? poly_add(&weight, -1, divisor) : poly_constant(1);
    if (!poly_is(&excess, 0) && !has_sign(prover, &weight, 1, 1))
        return false;
    Poly raised = poly_offset(goal->poly, 1);
    raised = poly_mul(&raised, &weight);
    Poly used = poly_mul(fact, &goal->magnitude);
    Poly left = poly_add(&raised, -1, &used);
    return has_sign(prover, &left, 1, 1);
}

/* min, max and a choice each equal one of two operands. */
static bool prove_by_cases(Prover *prover, const Node *atom, const Poly *coefficient,
                           const Poly *rest)
{
    bool chooses = atom->op == OP_CHOOSE || atom->op == OP_SELECT;
    if (!chooses && atom->op != OP_MIN && atom->op != OP_MAX)
        return false;
    bool proved = true;
    for (size_t i = chooses; i < atom->count && proved; i++) {
        Poly value = facts_poly(prover->facts, atom->args[i]);
        value = poly_mul(&value, coefficient);
        value = poly_add(&value, 1, rest);
        FactsMark mark = facts_mark(prover->facts);
        /* Learning from an ordering takes no proof, so this cannot start another search. */
        if (chooses && atom->args[0]->op >= OP_LT && atom->args[0]->op <= OP_GE)
            facts_assume(prover->facts, atom->args[0], i == 1);
        if (!chooses) {
            Poly margin = facts_difference(prover->facts, atom->args[i], atom->args[1 - i]);
            margin = poly_scale(&margin, atom->op == OP_MAX ? 1 : -1);
            facts_assume_nonnegative(prover->facts, &margin);
        }
        proved = nonnegative(prover, &value);
        facts_forget(prover->facts, mark);
    }
    return proved;
}

static bool prove_by_bounds(Prover *prover, const Goal *goal)
{
    int tried = 0;
    for (const Fact *fact = facts_about(prover->facts, goal->atom); fact && tried++ < FACTS_TRIED;
         fact = fact->older)
        if (fact->modulus == 0 && prove_with(prover, goal, &fact->poly, NULL))
            return true;
    Bounds bounds;
    atom_bounds(prover->facts, goal->atom, nonnegative, prover, &bounds);
    for (unsigned i = 0; i < bounds.count; i++)
        if (prove_with(prover, goal, &bounds.nonnegative[i], &bounds.divisor))
            return true;
    return false;
}

static bool eliminate(Prover *prover, const Poly *poly, const Node *lead)
{
    Goal goal = {.poly = poly, .atom = lead};
    Poly coefficient;
    Poly rest;
    poly_split(poly, goal.atom, &coefficient, &rest);
    goal.sign = has_sign(prover, &coefficient, 1, 0)    ? 1
                : has_sign(prover, &coefficient, -1, 0) ? -1
                                                        : 0;
    goal.magnitude = poly_scale(&coefficient, goal.sign);
    return (goal.sign != 0 && prove_by_bounds(prover, &goal)) ||
           prove_by_cases(prover, goal.atom, &coefficient, &rest);
}

/* A goal that has been tried. Only the terms in use are kept. */
typedef struct Verdict {
    size_t version;
    int64_t constant;
    const Term *terms;
    unsigned count;
    bool is_proved;
} Verdict;

static bool is_same_goal(const void *left, const void *right)
{
    const Verdict *a = left;
    const Verdict *b = right;
    bool same = a->version == b->version && a->constant == b->constant && a->count == b->count;
    for (unsigned i = 0; same && i < a->count; i++) {
        same = a->terms[i].factor == b->terms[i].factor && a->terms[i].degree == b->terms[i].degree;
        for (unsigned k = 0; same && k < a->terms[i].degree; k++)
            same = node_equal(a->terms[i].atoms[k], b->terms[i].atoms[k]);
    }
    return same;
}

static uint32_t hash_goal(const Verdict *verdict)
{
    uint32_t hash = hash_mix((uint32_t)verdict->version, (uint64_t)verdict->constant);
    for (const Term *term = verdict->terms; term < verdict->terms + verdict->count; term++)
        hash = hash_mix(hash, term->atoms[0]->hash + (uint64_t)term->factor);
    return hash;
}

/* Unrolled and tiled code asks the same things again and again, so the answers are kept. */
static bool nonnegative(void *context, const Poly *goal)
{
    Prover *prover = context;
    Facts *facts = prover->facts;
    if (!goal->valid || goal->count == 0)
        return goal->valid && goal->constant >= 0;
    const Node *lead = facts_lead(facts, goal);
    Verdict verdict = {2 * facts_version(facts, lead) + facts->is_hasty, goal->constant,
                       goal->terms, goal->count, false};
    uint32_t hash = hash_goal(&verdict);
    const Verdict *known = map_get_hashed(&facts->verdicts, &verdict, hash, is_same_goal);
    if (known && (known->is_proved || facts->equations.count == 0))
        return known->is_proved;
    if (prover->steps-- <= 0 || prover->depth == DEEPEST)
        return false;
    prover->depth++;
    verdict.is_proved = eliminate(prover, goal, lead);
    prover->depth--;
    /* A search that ran out of steps says nothing of the goals that it passed on its way. */
    bool is_final = verdict.is_proved || prover->steps > 0 || prover->depth == 0;
    if (is_final && facts->equations.count == 0) {
        Arena *arena = facts->ir->arena;
        verdict.terms = arena_copy(arena, goal->terms, goal->count, sizeof(Term));
        const Verdict *kept = arena_copy(arena, &verdict, 1, sizeof verdict);
        map_put_hashed(arena, &facts->verdicts, kept, hash, is_same_goal, kept);
    }
    return verdict.is_proved;
}

bool prove_nonnegative(Facts *facts, const Poly *poly)
{
    return nonnegative(&(Prover){facts, steps_for(facts), 0}, poly);
}

bool prove_positive(Facts *facts, const Poly *poly)
{
    return has_sign(&(Prover){facts, steps_for(facts), 0}, poly, 1, 1);
}

bool prove_nonzero(Facts *facts, const Poly *poly)
{
    return prove_positive(facts, poly) ||
           has_sign(&(Prover){facts, steps_for(facts), 0}, poly, -1, 1);
}

bool prove_below(Facts *facts, const Poly *poly, const Poly *end)
{
    Poly room = poly_add(end, -1, poly);
    return prove_nonnegative(facts, poly) && prove_positive(facts, &room);
}

static bool is_multiple(Prover *prover, const Poly *poly, int64_t modulus)
{
    Poly divisor = poly_constant(modulus);
    Poly ignored;
    Poly rest;
    if (!poly_divide(poly, &divisor, &ignored, &rest))
        return false;
    if (rest.count == 0 || prover->steps-- <= 0)
        return rest.count == 0 && rest.constant == 0;
    const Node *atom = facts_lead(prover->facts, &rest);
    Poly coefficient;
    Poly others;
    poly_split(&rest, atom, &coefficient, &others);
    int tried = 0;
    for (const Fact *fact = facts_about(prover->facts, atom);
         fact && fact->congruence && tried++ < FACTS_TRIED; fact = fact->older) {
        fact = fact->congruence;
        Poly weight = poly_coefficient(&fact->poly, atom);
        int64_t unit;
        if (!poly_is_constant(&weight, &unit) || (unit != 1 && unit != -1))
            continue;
        Poly dropped = poly_scale(&coefficient, fact->modulus);
        Poly used = poly_mul(&coefficient, &fact->poly);
        Poly left = poly_add(&rest, -unit, &used);
        if (is_multiple(prover, &dropped, modulus) && is_multiple(prover, &left, modulus))
            return true;
    }
    return is_multiple(prover, &coefficient, modulus) && is_multiple(prover, &others, modulus);
}

bool prove_multiple(Facts *facts, const Poly *poly, int64_t modulus)
{
    return modulus > 0 && is_multiple(&(Prover){facts, DEEPEST, 0}, poly, modulus);
}

bool prove_comparison(Facts *facts, Op op, const Node *a, const Node *b)
{
    bool reversed = op == OP_LT || op == OP_LE;
    Poly difference = facts_difference(facts, reversed ? b : a, reversed ? a : b);
    switch (op) {
    case OP_EQ:
        return prove_nonnegative(facts, &difference) && prove_comparison(facts, OP_LE, a, b);
    case OP_NE:
        return prove_nonzero(facts, &difference);
    case OP_LT:
    case OP_GT:
        return prove_positive(facts, &difference);
    default:
        return prove_nonnegative(facts, &difference);
    }
}

bool prove_condition(Facts *facts, const Node *condition, bool holds)
{
    if (condition->op == OP_CONST)
        return condition->value == holds;
    if (facts_recall(facts, condition, holds))
        return true;
    int64_t modulus;
    if (condition->op == (holds ? OP_EQ : OP_NE) && condition->args[0]->op == OP_MOD &&
        node_is(condition->args[1], 0) && node_is_int(condition->args[0]->args[1], &modulus)) {
        Poly dividend = facts_poly(facts, condition->args[0]->args[0]);
        if (prove_multiple(facts, &dividend, modulus))
            return true;
    }
    return op_is_comparison(condition->op) && poly_holds_type(condition->args[0]->type) &&
           prove_comparison(facts, holds ? condition->op : op_opposite(condition->op),
                            condition->args[0], condition->args[1]);
}
