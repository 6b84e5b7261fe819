/* Gives each variable its place in a frame, once, so that a call needs no search. */
#include "reference/machine.h"

static void place(Reference *reference, Plan *plan, const Var *var)
{
    size_t *used = var_is_buffer(var) ? &plan->buffers : &plan->variables;
    reference->places[var->id] = (uint32_t)*used;
    *used += var->type.lanes;
}

/* Returns the scratch that the node needs: room for its operands, for evaluating the hungriest of
 * them above those, and for its result. */
static size_t plan_node(Reference *reference, Plan *plan, const Node *node)
{
    if (node_declares(node))
        place(reference, plan, node->var);
    size_t operands = 0;
    size_t hungriest = 0;
    EACH_OPERAND(operand, node) {
        size_t need = plan_node(reference, plan, *operand);
        hungriest = need > hungriest ? need : hungriest;
        operands += width_of(*operand);
    }
    return operands + hungriest + node->type.lanes;
}

const Reference *reference_new(Arena *arena, const Module *module,
                               const Signature *const *signatures)
{
    Reference *reference = ARENA_NEW(arena, Reference, 1);
    reference->places = ARENA_NEW(arena, uint32_t, (size_t)module->var_count + 1);
    for (size_t i = 0; i < module->functions.count; i++) {
        const Function *function = module->functions.items[i];
        Plan *plan = ARENA_NEW(arena, Plan, 1);
        plan->signature = signatures[i];
        VEC_EACH(param, &function->params)
            place(reference, plan, (*param)->var);
        VEC_EACH(size, &function->sizes)
            place(reference, plan, *size);
        plan->scratch = function->body ? plan_node(reference, plan, function->body) : 0;
        map_put(arena, &reference->plans, function, plan);
    }
    return reference;
}
