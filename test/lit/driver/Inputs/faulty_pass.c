/* Stands in for `contract`, and mistreats each subtraction of i32 in the way that FAULT names. */
#include "transform/pass.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

static const Node *mistreat(void *ir, const Node *node)
{
    const char *fault = getenv("FAULT");
    if (!fault || node->op != OP_SUB || node->type.kind != KIND_I32)
        return node;
    if (strcmp(fault, "crash") == 0)
        raise(SIGSEGV);
    if (strcmp(fault, "invalid") == 0 || strcmp(fault, "late") == 0)
        return ir_bool(ir, true);
    return ir_binary(ir, OP_SUB, node->args[1], node->args[0]);
}

static bool is_late(void)
{
    const char *fault = getenv("FAULT");
    return fault && strcmp(fault, "late") == 0;
}

static const Node *run(const PassRun *run, const Function *function)
{
    return is_late() ? function->body : rewrite_upward(run->ir, function->body, mistreat, run->ir);
}

static void finish(const PassRun *run)
{
    VEC_EACH(function, &run->ir->functions)
        if (is_late())
            (*function)->body = rewrite_upward(run->ir, (*function)->body, mistreat, run->ir);
}

const Pass pass_contract = {"contract", "has a planted fault", .run = run, .finish = finish};
