/* Sets a copy of a nest aside for sizes so small that the later steps would not pay. */
#include "transform/schedule/nest.h"

#include "ir/arith.h"
#include "transform/simplify.h"

/* The count of a loop in the nest, as it is known before the nest. Else refuses, and gives NULL. */
static const Node *count_before(Scheduler *scheduler, const Site *nest, const Var *loop)
{
    Site site = site_of(scheduler, loop);
    if (site.node != nest->node &&
        require_around(scheduler, &site, loop_var(nest->node)) == SIZE_MAX)
        return NULL;
    const Node *count = bounded_count(nest->facts, site.node->args[0]);
    Changes changes = collect_changes(scheduler->ir->arena, nest->node);
    if (node_is_pure(count) && is_invariant(&changes, count))
        return count;
    refuse_step_for(scheduler, site.node, "the count of '%s' is not known before the nest",
                    loop->name);
    return NULL;
}

static bool apply_exempt(Scheduler *scheduler, Request *request)
{
    Module *ir = scheduler->ir;
    Site nest = site_of(scheduler, request->operands[0].var);
    const Operand *end = request->operands + request->count;
    const Node *is_large = ir_bool(ir, true);
    for (const Operand *at = request->operands + 1; at < end; at++) {
        const Operand *limit = at;
        while (limit < end && limit->var)
            limit++;
        if (limit == at || limit == end)
            return refuse_step(scheduler, "each list of loops must be followed by one number");
        /* The factors are capped, so that the product cannot overflow. */
        const Node *cap = ir_index(ir, limit->number + 1);
        const Node *product = NULL;
        for (; at < limit; at++) {
            const Node *count = count_before(scheduler, &nest, at->var);
            if (!count)
                return false;
            product = product ? index_mul(ir, ir_binary(ir, OP_MIN, product, cap),
                                          ir_binary(ir, OP_MIN, count, cap))
                              : count;
        }
        is_large = logic_and(ir, is_large, ir_binary(ir, OP_GE, product, cap));
    }
    is_large = simplify(nest.facts, is_large);
    if (is_large->op == OP_CONST)
        return refuse_step(scheduler, "the counts are %s that small",
                           node_is(is_large, true) ? "never" : "always");
    const Node *copy = copy_renamed(scheduler, nest.node, "small", &(Map){0});
    Var *var = (Var *)loop_var(copy);
    var->name = scheduler->step->results.count ? result_name(scheduler, 0, NULL) : var->name;
    request->results[0] = var;
    replace_site(scheduler, &nest, ir_if(ir, is_large, nest.node, copy));
    return true;
}

const Primitive primitive_exempt = {"exempt", "llx*", "copy = exempt(nest, loops..., count, ...)",
                                    1, apply_exempt};
