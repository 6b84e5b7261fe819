#include "transform/schedule/alignment.h"

#include "analysis/prove.h"
#include "analysis/region.h"
#include "ir/arith.h"
#include "transform/simplify.h"

/* How far the first loop's variable can be past the second's, where both touch one element. */
static Poly greatest_lead(Facts *facts, const Node *const *loops, const Interval *const *touched)
{
    Module *ir = facts->ir;
    const Node *ranges[] = {loops[0]->args[0], loops[1]->args[0]};
    Poly slope = interval_slope(ir, touched[0], ranges[0]->var);
    Poly other = interval_slope(ir, touched[1], ranges[1]->var);
    other = poly_add(&other, -1, &slope);
    if (!poly_is(&other, 0) || (!slope.count && !slope.constant))
        return (Poly){0};
    bool falls = slope.count == 0 && slope.constant < 0;
    Poly low = poly_substitute(falls ? &touched[0]->last : &touched[0]->first,
                               ir_ref(ir, ranges[0]->var), poly_constant(0));
    Poly high = poly_substitute(falls ? &touched[1]->first : &touched[1]->last,
                                ir_ref(ir, ranges[1]->var), poly_constant(0));
    Poly gap = falls ? poly_add(&low, -1, &high) : poly_add(&high, -1, &low);
    slope = poly_scale(&slope, falls ? -1 : 1);
    if (!gap.valid || !slope.valid)
        return (Poly){0};
    /* Only whole steps count. */
    const Node *lead = ir_binary(ir, OP_FLOORDIV, poly_build(ir, &gap), poly_build(ir, &slope));
    const Node *spare = index_sub(ir, lead, index_sub(ir, ranges[0]->args[0], ranges[1]->args[0]));
    if (!node_is(ranges[0]->args[2], 1))
        lead = index_sub(ir, lead, ir_binary(ir, OP_FLOORMOD, spare, ranges[0]->args[2]));
    lead = simplify(facts, lead);
    return node_is_pure(lead) ? facts_poly(facts, lead) : (Poly){0};
}

static void align_on(Facts *facts, const Node *first, const Node *second, const Var *buffer,
                     Alignment *alignment)
{
    const Interval *written = guess_iteration(facts, first, buffer);
    const Interval *needed = guess_iteration(facts, second, buffer);
    bool is_first = !alignment->is_linked;
    alignment->is_linked = true;
    for (unsigned d = 0; d < buffer->rank; d++) {
        Poly ahead = greatest_lead(facts, (const Node *[]){first, second},
                                   (const Interval *[]){&written[d], &needed[d]});
        Poly behind = greatest_lead(facts, (const Node *[]){second, first},
                                    (const Interval *[]){&needed[d], &written[d]});
        if (!ahead.valid)
            continue;
        Poly reach = poly_add(&ahead, 1, &behind);
        Poly rise = poly_add(&ahead, -1, &alignment->shift);
        alignment->is_one_to_one &= poly_is(&reach, 0) && (is_first || poly_is(&rise, 0));
        if (is_first || prove_nonnegative(facts, &rise))
            alignment->shift = ahead;
        return;
    }
    alignment->is_found = alignment->is_one_to_one = false;
}

Alignment align_loops(Facts *facts, const Node *first, const Node *second)
{
    Module *ir = facts->ir;
    Alignment alignment = {poly_constant(0), .is_found = true, .is_one_to_one = true};
    Changes changes = collect_changes(ir->arena, ir_block(ir, NODES(first, second)));
    NodeList used = collect_free_variables(ir, first);
    VEC_EACH(use, &used) {
        const Var *var = (*use)->var;
        if (var_is_buffer(var) && map_get(&changes.changed, var) && node_uses(second, var))
            align_on(facts, first, second, var, &alignment);
    }
    const Node *ranges[] = {first->args[0], second->args[0]};
    if (!alignment.is_linked && !node_is(ranges[0]->args[2], 1))
        alignment.shift = facts_difference(facts, ranges[0]->args[0], ranges[1]->args[0]);
    return alignment;
}
