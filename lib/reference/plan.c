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

static const Plan *plan_device_code(const Reference *reference, const Function *function);

static void follow_calls(const Reference *reference, Plan *plan, const Node *node, size_t level)
{
    plan->waits |= node->op == OP_BARRIER || node->op == OP_INVOKE || op_is_collective(node->op) ||
                   (node->op == OP_ALLOC && node->choice == SPACE_SHARED);
    EACH_OPERAND(operand, node)
        follow_calls(reference, plan, *operand, level + 1);
    if (node_calls(node)) {
        const Plan *callee = plan_device_code(reference, node->callee);
        plan->waits |= callee->waits;
        level += callee->depth;
    }
    plan->depth = level > plan->depth ? level : plan->depth;
}

/* Device code does not recurse. */
static const Plan *plan_device_code(const Reference *reference, const Function *function)
{
    Plan *plan = map_get(&reference->plans, function);
    if (function->body && plan->depth == 0)
        follow_calls(reference, plan, function->body, 1);
    return plan;
}

const Reference *reference_new(Arena *arena, const Module *module,
                               const Signature *const *signatures)
{
    Reference *reference = ARENA_NEW(arena, Reference, 1);
    reference->included = module->included;
    reference->places = ARENA_NEW(arena, uint32_t, (size_t)module->var_count + 1);
    for (size_t i = 0; i < module->functions.count; i++) {
        const Function *function = module->functions.items[i];
        Plan *plan = ARENA_NEW(arena, Plan, 1);
        plan->signature = signatures[i];
        VEC_EACH(param, &function->params)
            place(reference, plan, (*param)->var);
        VEC_EACH(size, &function->sizes)
            place(reference, plan, *size);
        if (function->body)
            plan->scratch = plan_node(reference, plan, function->body);
        map_put(arena, &reference->plans, function, plan);
    }
    VEC_EACH(function, &module->functions)
        if ((*function)->kind == FUNCTION_KERNEL)
            plan_device_code(reference, *function);
    return reference;
}
