/* Finds what is the same for all of a work-group. Unlike the check of convergence, it refuses
 * nothing: whatever it cannot prove uniform is done a work-item at a time. */
#include "transform/launch/launch.h"

static bool differs_itself(const void *context, const Node *node)
{
    const Launch *launch = context;
    if (node_refers(node))
        return map_get(&launch->varying, node->var);
    return (op_info(node->op).effects & EFFECT_OPAQUE) &&
           !(node->op == OP_CALL && node->callee->is_pure);
}

bool may_differ(const Launch *launch, const Node *expression)
{
    return node_find(expression, differs_itself, launch);
}

static bool some_jump_alone(const Launch *launch, const Node *statement)
{
    if (!node_has(statement, EFFECT_BREAKS))
        return false;
    EACH_OPERAND(operand, statement)
        if (some_jump_alone(launch, *operand))
            return true;
    return statement->op == OP_IF && may_differ(launch, statement->args[0]);
}

bool diverges(const Launch *launch, const Node *statement)
{
    /* A vector condition must stay in one region, or it would mask what is saved and restored. */
    return may_differ(launch, statement->args[0]) || type_is_vector(statement->args[0]->type) ||
           (statement->op != OP_IF && some_jump_alone(launch, statement->args[1]));
}

/* `apart` says that only some work-items may get here. Returns whether it learnt anything. */
static bool mark(Launch *launch, const Node *statement, bool apart)
{
    Op op = statement->op;
    bool learnt = false;
    if (op == OP_IF || op == OP_FOR || op == OP_WHILE)
        apart = apart || diverges(launch, statement);
    if (op == OP_IF || op == OP_FOR || op == OP_WHILE || op == OP_BLOCK) {
        EACH_OPERAND(operand, statement)
            learnt |= mark(launch, *operand, apart);
    } else if (op == OP_LET || op == OP_ASSIGN || op == OP_RANGE || op == OP_ALLOC) {
        learnt = !map_get(&launch->varying, statement->var) &&
                 (op == OP_ALLOC ? statement->choice != SPACE_SHARED
                                 : apart || may_differ(launch, statement));
        if (learnt)
            map_put(launch->ir->arena, &launch->varying, statement->var, statement);
    }
    return learnt;
}

void find_varying(Launch *launch, const Node *body)
{
    launch->varying = collect_inner_names(launch, ir_nothing(launch->ir), OP_LOCAL_ID);
    while (mark(launch, body, false))
        continue;
}
