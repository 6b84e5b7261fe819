#include "analysis/safety.h"

#include "analysis/prove.h"
#include "analysis/solver.h"

bool prove_inside(Facts *facts, const Node *subscript, const Node *extent)
{
    Poly poly = facts_poly(facts, subscript);
    Poly room = facts_difference(facts, extent, subscript);
    room = poly_offset(&room, -1);
    /* The solver knows no more than the cheap tier does about a value read from memory. */
    bool (*prove)(Facts *, const Poly *) =
        poly_has(&poly, EFFECT_LOADS) ? prove_nonnegative : prove_nonnegative_exactly;
    return prove(facts, &room) && prove(facts, &poly);
}

typedef struct Safety {
    Facts *facts;
    const Map *shapes;
    bool holds;
} Safety;

static bool is_safe_itself(const Safety *safety, const Node *node)
{
    if (node->op == OP_LOAD) {
        const Node *shape = map_get(safety->shapes, node->args[0]->var);
        bool is_inside = shape && !type_is_vector(node->type);
        for (unsigned d = 0; is_inside && d < shape->var->rank; d++)
            is_inside = prove_inside(safety->facts, node->args[1 + d], shape->args[d]);
        return is_inside;
    }
    if (op_divides(node->op) && node_has(node, EFFECT_FAILS) &&
        !kind_is(node->type.kind, CLASS_FLOAT)) {
        Poly divisor = facts_poly(safety->facts, node->args[1]);
        return poly_holds_type(node->type) && prove_nonzero(safety->facts, &divisor);
    }
    return !(op_info(node->op).effects & EFFECTS_GUARDED);
}

static const Node *visit(void *context, const Node *node)
{
    Safety *safety = context;
    if (!safety->holds || !node_has(node, EFFECTS_GUARDED))
        return node;
    safety->holds = is_safe_itself(safety, node);
    return rewrite_with_facts(safety->facts, node, visit, safety);
}

bool prove_safe(Facts *facts, const Map *shapes, const Node *code)
{
    Safety safety = {facts, shapes, true};
    visit(&safety, code);
    return safety.holds;
}
