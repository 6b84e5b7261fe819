#include "analysis/facts.h"

#include "analysis/prove.h"

typedef struct Binding {
    size_t age; /* rises with each declaration */
    const Node *value;
    const Poly *poly;
    const Var *var;
    const struct Binding *previous; /* the one made before it */
    const struct Binding *hidden;   /* of the same variable */
} Binding;

static Binding *declare(Facts *facts, const Var *var)
{
    Binding *binding = ARENA_NEW(facts->ir->arena, Binding, 1);
    *binding = (Binding){++facts->declared, .var = var, .previous = facts->newest,
                         .hidden = map_get(&facts->bindings, var)};
    facts->newest = binding;
    map_put(facts->ir->arena, &facts->bindings, var, binding);
    return binding;
}

static const Binding *binding_of(const Facts *facts, const Var *var)
{
    const Binding *binding = map_get(&facts->bindings, var);
    return binding || !facts->outer ? binding : map_get(&facts->outer->bindings, var);
}

static const Node *truth_of(const Facts *facts, const Node *condition)
{
    const Node *truth = node_map_get(&facts->truths, condition);
    return truth || !facts->outer ? truth : node_map_get(&facts->outer->truths, condition);
}

static const Poly *defined_poly(const void *context, const Var *var)
{
    const Binding *binding = binding_of(context, var);
    return binding ? binding->poly : NULL;
}

const Node *facts_definition(const Facts *facts, const Var *var)
{
    const Binding *binding = binding_of(facts, var);
    return binding ? binding->value : NULL;
}

Poly facts_poly(const Facts *facts, const Node *node)
{
    Poly poly = poly_of(node, defined_poly, facts);
    poly_join_divisions(&poly, defined_poly, facts);
    VEC_EACH(equation, &facts->equations)
        poly = poly_substitute(&poly, equation->atom, equation->value);
    return poly;
}

void facts_equate(Facts *facts, const Poly *zero)
{
    Equation equation = {0};
    for (const Term *term = zero->terms; term < zero->terms + zero->count; term++) {
        const Node *atom = term->atoms[0];
        Poly coefficient;
        Poly rest;
        int64_t unit;
        poly_split(zero, atom, &coefficient, &rest);
        if (poly_is_constant(&coefficient, &unit) && (unit == 1 || unit == -1) &&
            (!equation.atom || atom == facts_lead(facts, zero)))
            equation = (Equation){atom, poly_scale(&rest, -unit)};
    }
    if (equation.atom)
        VEC_PUSH(facts->ir->arena, &facts->equations, equation);
}

Poly facts_difference(const Facts *facts, const Node *a, const Node *b)
{
    Poly left = facts_poly(facts, a);
    Poly right = facts_poly(facts, b);
    return poly_add(&left, -1, &right);
}

static size_t age_of(const Facts *facts, const Node *node)
{
    const Binding *binding = node->op == OP_VAR ? binding_of(facts, node->var) : NULL;
    size_t age = binding ? binding->age : 0;
    EACH_OPERAND(operand, node) {
        size_t inner = age_of(facts, *operand);
        age = inner > age ? inner : age;
    }
    return age;
}

const Node *facts_lead(const Facts *facts, const Poly *poly)
{
    const Node *lead = NULL;
    size_t lead_age = 0;
    for (const Term *term = poly->terms; term < poly->terms + poly->count; term++) {
        for (unsigned k = 0; k < term->degree; k++) {
            const Node *atom = term->atoms[k];
            size_t age = age_of(facts, atom);
            if (!lead || age > lead_age ||
                (age == lead_age &&
                 (atom->size != lead->size ? atom->size > lead->size : atom->hash > lead->hash))) {
                lead = atom;
                lead_age = age;
            }
        }
    }
    return lead;
}

/* A proof only ever moves on to older atoms, and the facts are a stack. So any fact above the last
 * one that matters will do too, though it changes more often. */
size_t facts_version(const Facts *facts, const Node *atom)
{
    enum {
        MOST_SKIPPED = 256
    };
    size_t age = age_of(facts, atom);
    size_t newest = facts->known.count;
    size_t floor = newest > MOST_SKIPPED ? newest - MOST_SKIPPED : 0;
    while (newest > floor && facts->known.items[newest - 1]->age > age)
        newest--;
    return newest ? facts->known.items[newest - 1]->serial : 0;
}

const Fact *facts_about(const Facts *facts, const Node *atom)
{
    const Fact *fact = node_map_get(&facts->by_lead, atom);
    return fact || !facts->outer ? fact : node_map_get(&facts->outer->by_lead, atom);
}

static void add_fact(Facts *facts, const Poly *poly, int64_t modulus)
{
    Arena *arena = facts->ir->arena;
    if (!poly->valid || poly->count == 0 || poly_has(poly, EFFECTS_VARY))
        return;
    if (facts->known.count == facts->allocated) {
        VEC_PUSH(arena, &facts->known, ARENA_NEW(arena, Fact, 1));
        facts->allocated++;
    } else {
        facts->known.count++;
    }
    Fact *fact = facts->known.items[facts->known.count - 1];
    const Node *lead = facts_lead(facts, poly);
    const Fact *older = facts_about(facts, lead);
    const Fact *congruence = modulus ? fact : older ? older->congruence : NULL;
    *fact = (Fact){*poly, modulus, lead, older, congruence, age_of(facts, lead), ++facts->serials};
    node_map_put(arena, &facts->by_lead, lead, fact);
}

void facts_assume_nonnegative(Facts *facts, const Poly *poly)
{
    add_fact(facts, poly, 0);
}

static void assume_at_least(Facts *facts, const Node *a, const Node *b, int64_t margin)
{
    Poly difference = facts_difference(facts, a, b);
    difference = poly_offset(&difference, -margin);
    add_fact(facts, &difference, 0);
}

FactsMark facts_mark(const Facts *facts)
{
    return (FactsMark){facts->known.count, facts->conditions.count, facts->equations.count,
                       facts->declared};
}

void facts_forget(Facts *facts, FactsMark mark)
{
    Arena *arena = facts->ir->arena;
    facts->equations.count = mark.equations;
    while (facts->known.count > mark.known) {
        const Fact *fact = facts->known.items[--facts->known.count];
        node_map_put(arena, &facts->by_lead, fact->lead, fact->older);
    }
    while (facts->conditions.count > mark.conditions)
        node_map_put(arena, &facts->truths, facts->conditions.items[--facts->conditions.count],
                     NULL);
}

void facts_rewind(Facts *facts, FactsMark mark)
{
    facts_forget(facts, mark);
    for (; facts->newest && facts->newest->age > mark.declared;
         facts->newest = facts->newest->previous)
        map_put(facts->ir->arena, &facts->bindings, facts->newest->var, facts->newest->hidden);
}

bool facts_recall(const Facts *facts, const Node *condition, bool holds)
{
    const Node *truth = truth_of(facts, condition);
    return truth && truth->value == holds;
}

/* `x % 8 == r` and `x & 7 == r` both say that x - r is a multiple of 8. */
static void assume_remainder(Facts *facts, const Node *remainder, const Node *value)
{
    if (remainder->op == OP_VAR && facts_definition(facts, remainder->var))
        remainder = facts_definition(facts, remainder->var);
    int64_t modulus;
    if (remainder->count != 2 || !node_is_int(remainder->args[1], &modulus) || modulus < 1 ||
        modulus == INT64_MAX)
        return;
    if (remainder->op == OP_BIT_AND && (modulus & (modulus + 1)) == 0)
        modulus++;
    else if (remainder->op != OP_MOD && remainder->op != OP_FLOORMOD)
        return;
    Poly difference = facts_difference(facts, remainder->args[0], value);
    add_fact(facts, &difference, modulus);
}

static void assume_comparison(Facts *facts, Op op, const Node *a, const Node *b)
{
    if (op == OP_NE)
        op = prove_comparison(facts, OP_GE, a, b)   ? OP_GT
             : prove_comparison(facts, OP_LE, a, b) ? OP_LT
                                                    : OP_NE;
    if (op == OP_EQ || op == OP_GE || op == OP_GT)
        assume_at_least(facts, a, b, op == OP_GT);
    if (op == OP_EQ || op == OP_LE || op == OP_LT)
        assume_at_least(facts, b, a, op == OP_LT);
    if (op == OP_EQ) {
        assume_remainder(facts, a, b);
        assume_remainder(facts, b, a);
    }
}

/* Gives false if it was recorded already. */
static bool record_truth(Facts *facts, const Node *key, bool holds)
{
    if (truth_of(facts, key))
        return false;
    node_map_put(facts->ir->arena, &facts->truths, key, ir_bool(facts->ir, holds));
    VEC_PUSH(facts->ir->arena, &facts->conditions, key);
    return true;
}

static void assume(Facts *facts, const Node *condition, bool holds, unsigned names_left)
{
    if (type_is_vector(condition->type) || node_has(condition, EFFECTS_CALL))
        return;
    if (!node_has(condition, EFFECTS_VARY) && !record_truth(facts, condition, holds))
        return;
    Op op = condition->op;
    if (op == OP_VAR && names_left > 0 && facts_definition(facts, condition->var)) {
        assume(facts, facts_definition(facts, condition->var), holds, names_left - 1);
    } else if (op == OP_NOT) {
        assume(facts, condition->args[0], !holds, names_left);
    } else if (holds ? op == OP_AND || op == OP_BIT_AND : op == OP_OR || op == OP_BIT_OR) {
        assume(facts, condition->args[0], holds, names_left);
        assume(facts, condition->args[1], holds, names_left);
    } else if (op_is_comparison(op) && poly_holds_type(condition->args[0]->type)) {
        assume_comparison(facts, holds ? op : op_opposite(op), condition->args[0],
                          condition->args[1]);
    }
}

void facts_assume(Facts *facts, const Node *condition, bool holds)
{
    enum {
        NAMES_FOLLOWED = 8
    };
    assume(facts, condition, holds, NAMES_FOLLOWED);
}

static void learn_let(Facts *facts, const Var *var, const Node *value)
{
    Binding *binding = declare(facts, var);
    if (var->role != ROLE_VALUE || node_has(value, EFFECTS_VARY | EFFECT_NESTS))
        return;
    Poly poly = facts_poly(facts, value);
    binding->value = value;
    binding->poly = poly.valid ? arena_copy(facts->ir->arena, &poly, 1, sizeof poly) : NULL;
}

/* If m * n is positive, neither is 0. */
static void learn_factors(Facts *facts, const Poly *positive)
{
    if (!positive->valid || positive->count != 1 || positive->constant > 0)
        return;
    const Term *product = positive->terms;
    for (unsigned k = 0; k < product->degree && product->degree > 1; k++) {
        Poly factor = poly_atom(product->atoms[k]);
        Poly less_one = poly_offset(&factor, -1);
        if (prove_nonnegative(facts, &factor))
            add_fact(facts, &less_one, 0);
    }
}

static void learn_range(Facts *facts, const Node *range)
{
    const Node *start = range->args[0];
    const Node *end = range->args[1];
    int64_t step = 1;
    if (!node_is_int(range->args[2], &step) || step < 1)
        step = 1;
    Poly extent = facts_difference(facts, end, start);
    int64_t last_gap = step > 1 && prove_multiple(facts, &extent, step) ? step : 1;
    assume_at_least(facts, end, start, last_gap);
    learn_factors(facts, &extent);
    declare(facts, range->var);
    const Node *var = ir_ref(facts->ir, range->var);
    assume_at_least(facts, var, start, 0);
    assume_at_least(facts, end, var, last_gap);
    Poly advance = facts_difference(facts, var, start);
    if (step > 1)
        add_fact(facts, &advance, step);
}

/* Many buffers share a few dimensions, so each is recorded like a condition, and learnt once. */
static void learn_shape(Facts *facts, const Node *declaration)
{
    for (unsigned d = 0; d < declaration->var->rank; d++) {
        if (!record_truth(facts, declaration->args[d], true))
            continue;
        Poly dimension = facts_poly(facts, declaration->args[d]);
        add_fact(facts, &dimension, 0);
    }
}

void facts_learn(Facts *facts, const Node *node)
{
    switch (node->op) {
    case OP_LET:
        learn_let(facts, node->var, node->args[0]);
        break;
    case OP_RANGE:
        learn_range(facts, node);
        break;
    case OP_ALLOC:
        learn_shape(facts, node);
        break;
    case OP_ASSERT:
        facts_assume(facts, node->args[0], true);
        break;
    case OP_EVALUATE:
        if (node->args[0]->op == OP_CHECKED) {
            assume_at_least(facts, node->args[0]->args[0], ir_index(facts->ir, 0), 0);
            assume_at_least(facts, node->args[0]->args[1], node->args[0]->args[0], 1);
        }
        break;
    case OP_IF:
        if (statement_always_jumps(node->args[1]))
            facts_assume(facts, node->args[0], false);
        else if (statement_always_jumps(node->args[2]))
            facts_assume(facts, node->args[0], true);
        break;
    case OP_BLOCK:
        EACH_OPERAND(statement, node)
            facts_learn(facts, *statement);
        break;
    default:
        break;
    }
}

Facts *facts_new(Module *ir, const Function *function)
{
    Facts *facts = ARENA_NEW(ir->arena, Facts, 1);
    facts->ir = ir;
    VEC_EACH(size, &function->sizes)
        declare(facts, *size);
    VEC_EACH(param, &function->params)
        declare(facts, (*param)->var);
    VEC_EACH(param, &function->params)
        learn_shape(facts, *param);
    return facts;
}

Facts *facts_within(const Facts *outer)
{
    Facts *facts = ARENA_NEW(outer->ir->arena, Facts, 1);
    *facts = (Facts){outer->ir, outer, .declared = outer->declared};
    return facts;
}

/* `previous` is the operand before, or for either arm of a conditional its condition. */
static void enter_operand(Facts *facts, const Node *parent, size_t position, const Node *previous)
{
    switch (parent->op) {
    case OP_BLOCK:
    case OP_REDUCE:
    case OP_FOR:
        if (parent->op != OP_FOR || position == 1)
            facts_learn(facts, previous);
        break;
    case OP_LET_IN:
        learn_let(facts, parent->var, previous);
        break;
    case OP_IF:
    case OP_CHOOSE:
    case OP_WHILE:
    case OP_AND:
    case OP_OR:
        facts_assume(facts, previous, position == 1 && parent->op != OP_OR);
        break;
    default:
        break;
    }
}

void facts_enter(Facts *facts, const Node *parent, size_t position)
{
    bool has_arms = parent->op == OP_IF || parent->op == OP_CHOOSE;
    for (size_t i = has_arms && position ? position : 1; i <= position; i++)
        enter_operand(facts, parent, i, parent->args[has_arms ? 0 : i - 1]);
}

typedef struct ScopedRewrite {
    Facts *facts;
    const Node *parent;
    Rewrite rewrite;
    void *context;
    FactsMark outside;
    size_t position;
    const Node *previous;
} ScopedRewrite;

static const Node *rewrite_next(void *context, const Node *operand)
{
    ScopedRewrite *scoped = context;
    bool has_arms = scoped->parent->op == OP_IF || scoped->parent->op == OP_CHOOSE;
    if (has_arms)
        facts_forget(scoped->facts, scoped->outside);
    if (scoped->position > 0)
        enter_operand(scoped->facts, scoped->parent, scoped->position, scoped->previous);
    operand = scoped->rewrite(scoped->context, operand);
    if (scoped->position++ == 0 || !has_arms)
        scoped->previous = operand;
    return operand;
}

const Node *rewrite_with_facts(Facts *facts, const Node *node, Rewrite rewrite, void *context)
{
    ScopedRewrite scoped = {facts, node, rewrite, context, facts_mark(facts), 0, NULL};
    node = rewrite_operands(facts->ir, node, rewrite_next, &scoped);
    facts_forget(facts, scoped.outside);
    return node;
}
