#include "analysis/trips.h"

#include "analysis/prove.h"

enum {
    DEEPEST_MINIMUM = 6
};

/* Replaces each `min` that is added, or `max` that is subtracted, by each of its operands. Where it
 * is also a factor of a product, whose sign is not known, it stays. */
static int64_t find_upper_bound(const Facts *facts, const Poly *poly, int depth)
{
    int64_t bound;
    if (poly_is_constant(poly, &bound))
        return bound;
    bound = INT64_MAX;
    if (!poly->valid || depth == DEEPEST_MINIMUM)
        return bound;
    for (const Term *term = poly->terms; term < poly->terms + poly->count; term++) {
        const Node *atom = term->atoms[0];
        if (term->degree != 1 || term->factor == INT64_MIN ||
            atom->op != (term->factor > 0 ? OP_MIN : OP_MAX))
            continue;
        Poly alone = poly_atom(atom);
        Poly rest = poly_add(poly, -term->factor, &alone);
        EACH_OPERAND(operand, atom) {
            Poly value = facts_poly(facts, *operand);
            Poly larger = poly_add(&rest, term->factor, &value);
            int64_t found = find_upper_bound(facts, &larger, depth + 1);
            bound = found < bound ? found : bound;
        }
        break;
    }
    return bound;
}

static int64_t count_steps(const Node *range, int64_t extent)
{
    int64_t step;
    if (extent == INT64_MAX || !node_is_int(range->args[2], &step) || step < 1)
        return 0;
    return extent < 1 ? 1 : (extent - 1) / step + 1;
}

int64_t most_trips(const Facts *facts, const Node *range)
{
    Poly extent = facts_difference(facts, range->args[1], range->args[0]);
    return count_steps(range, find_upper_bound(facts, &extent, 0));
}

int64_t constant_trips(const Facts *facts, const Node *range)
{
    Poly extent = facts_difference(facts, range->args[1], range->args[0]);
    int64_t constant;
    return poly_is_constant(&extent, &constant) && constant > 0 ? count_steps(range, constant) : 0;
}

bool prove_runs(Facts *facts, const Node *range)
{
    return prove_comparison(facts, OP_LT, range->args[0], range->args[1]);
}
