#include "analysis/region.h"

#include "analysis/prove.h"
#include "analysis/solver.h"

typedef struct Guesser {
    Facts *facts;
    Map inner; /* the declarations within the code */
    int steps; /* that are left for one bound */
} Guesser;

static const Poly unknown = {.valid = false};

static bool is_clamp(const Node *atom)
{
    return atom->op == OP_MIN || atom->op == OP_MAX || atom->op == OP_CHOOSE ||
           atom->op == OP_SELECT;
}

static bool must_go(const void *context, const Node *atom)
{
    return is_clamp(atom) || node_uses_any(atom, &((const Guesser *)context)->inner);
}

static Poly guess_bound(Guesser *guesser, Poly poly, int64_t side);

static Poly bound_of(Guesser *guesser, const Node *node, int64_t side)
{
    return guess_bound(guesser, facts_poly(guesser->facts, node), side);
}

static bool is_atom(const void *wanted, const Node *atom)
{
    return node_equal(wanted, atom);
}

/* Takes the operand that rises faster with the newest variable: `y + 1` of `min(y + 1, h - 1)`,
 * and 8 of `min(8, h - y)`. */
static Poly unclamp(Guesser *guesser, const Node *clamp, int64_t side)
{
    Poly first = facts_poly(guesser->facts, clamp->args[clamp->count - 2]);
    Poly second = facts_poly(guesser->facts, node_last(clamp));
    Poly lead = poly_add(&first, -1, &second);
    if (!lead.valid || lead.count == 0)
        return lead.constant * side > 0 ? first : second;
    const Node *newest = facts_lead(guesser->facts, &lead);
    Poly rate = poly_coefficient(&lead, newest);
    if (is_clamp(newest))
        return poly_find(&first, is_atom, newest) ? first : second;
    return prove_nonnegative(guesser->facts, &rate) ? first : second;
}

static Poly guess_atom(Guesser *guesser, const Node *atom, int64_t side)
{
    Module *ir = guesser->facts->ir;
    if (is_clamp(atom))
        return unclamp(guesser, atom, side);
    if (!type_is_index(atom->type))
        return unknown;
    if (atom->op == OP_DIV || atom->op == OP_FLOORDIV) {
        Poly dividend = bound_of(guesser, atom->args[0], side);
        return dividend.valid ? poly_atom(ir_with_arg(ir, atom, 0, poly_build(ir, &dividend)))
                              : unknown;
    }
    bool is_remainder = atom->op == OP_MOD || atom->op == OP_FLOORMOD;
    const Node *range = atom->op == OP_VAR ? map_get(&guesser->inner, atom->var) : NULL;
    if (!is_remainder && (!range || range->op != OP_RANGE))
        return unknown;
    if (side < 0)
        return is_remainder ? poly_constant(0) : facts_poly(guesser->facts, range->args[0]);
    Poly end = facts_poly(guesser->facts, (is_remainder ? atom : range)->args[1]);
    return poly_offset(&end, -1);
}

/* `side` is 1 for the greatest value, and -1 for the least. */
static Poly guess_bound(Guesser *guesser, Poly poly, int64_t side)
{
    for (const Node *atom; poly.valid && (atom = poly_find(&poly, must_go, guesser));) {
        if (guesser->steps-- <= 0)
            return unknown;
        Poly rate = poly_coefficient(&poly, atom);
        int64_t sign = prove_nonnegative(guesser->facts, &rate) ? 1 : -1;
        poly = poly_substitute(&poly, atom, guess_atom(guesser, atom, side * sign));
    }
    return poly_has(&poly, ~0U) ? unknown : poly;
}

/* Whichever is further to that side. */
static Poly outermost(Facts *facts, const Poly *a, const Poly *b, int64_t side)
{
    Poly lead = poly_add(a, -1, b);
    lead = poly_scale(&lead, side);
    Poly lag = poly_scale(&lead, -1);
    return prove_nonnegative(facts, &lead) ? *a : prove_nonnegative(facts, &lag) ? *b : unknown;
}

static void widen(Guesser *guesser, const Node *subscript, bool is_first, Interval *interval)
{
    enum {
        STEPS = 32
    };
    for (int64_t side = -1; side <= 1; side += 2) {
        Poly *end = side < 0 ? &interval->first : &interval->last;
        guesser->steps = STEPS;
        Poly bound = bound_of(guesser, subscript, side);
        *end = is_first ? bound : outermost(guesser->facts, end, &bound, side);
    }
    if (!interval->first.valid || !interval->last.valid)
        *interval = (Interval){0};
}

static bool is_inside(Facts *facts, const Node *subscript, const Interval *interval)
{
    Poly value = facts_poly(facts, subscript);
    Poly above = poly_add(&value, -1, &interval->first);
    Poly below = poly_add(&interval->last, -1, &value);
    return above.valid && prove_nonnegative_exactly(facts, &above) &&
           prove_nonnegative_exactly(facts, &below);
}

static Interval *survey(Facts *facts, const Node *code, const Var *buffer, bool proves)
{
    Arena *arena = facts->ir->arena;
    Interval *region = ARENA_NEW(arena, Interval, buffer->rank);
    AccessList accesses = collect_accesses(arena, code);
    Guesser guesser = {.facts = facts};
    collect_declarations(arena, code, &guesser.inner);
    bool is_first = true;
    for (int round = 0; round <= proves; round++) {
        VEC_EACH(access, &accesses) {
            if (access->buffer != buffer)
                continue;
            FactsMark mark = facts_mark(facts);
            facts_follow(facts, access->path);
            for (unsigned d = 0; d < buffer->rank; d++) {
                if (access->subscripts && round == 0)
                    widen(&guesser, access->subscripts[d], is_first, &region[d]);
                else if (!access->subscripts ||
                         !is_inside(facts, access->subscripts[d], &region[d]))
                    region[d] = (Interval){0};
            }
            facts_forget(facts, mark);
            is_first = false;
        }
    }
    return region;
}

Interval *find_region(Facts *facts, const Node *code, const Var *buffer)
{
    return survey(facts, code, buffer, true);
}

static Interval *survey_iteration(Facts *facts, const Node *loop, const Var *buffer, bool proves)
{
    FactsMark mark = facts_mark(facts);
    facts_learn(facts, loop->args[0]);
    Interval *region = survey(facts, loop->args[1], buffer, proves);
    facts_forget(facts, mark);
    return region;
}

Interval *guess_iteration(Facts *facts, const Node *loop, const Var *buffer)
{
    return survey_iteration(facts, loop, buffer, false);
}

Interval *find_iteration(Facts *facts, const Node *loop, const Var *buffer)
{
    return survey_iteration(facts, loop, buffer, true);
}

Poly interval_width(const Interval *interval)
{
    Poly distance = poly_add(&interval->last, -1, &interval->first);
    return poly_offset(&distance, 1);
}

static bool atom_uses(const void *var, const Node *atom)
{
    return node_uses(atom, var);
}

Poly interval_slope(Module *ir, const Interval *interval, const Var *var)
{
    Poly slope;
    Poly rest;
    poly_split(&interval->first, ir_ref(ir, var), &slope, &rest);
    Poly width = interval_width(interval);
    bool is_even = width.valid && !poly_find(&width, atom_uses, var) &&
                   !poly_find(&slope, atom_uses, var) && !poly_find(&rest, atom_uses, var);
    return is_even ? slope : unknown;
}
