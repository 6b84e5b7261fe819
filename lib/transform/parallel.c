/* Proves that the iterations of each `parallel for` can run in any order. */
#include "transform/pass.h"

#include "analysis/reduction.h"
#include "transform/accumulators.h"
#include "transform/jumps.h"

typedef struct Prover {
    const PassRun *run;
    Facts *facts;
} Prover;

static void refuse(const Prover *prover, const Node *loop)
{
    diagnose(prover->run->diagnostics, SEVERITY_ERROR, loop->span,
             "cannot run the loop over '%s' in parallel", loop->args[0]->var->name);
}

static void prove_parallel(const Prover *prover, const Node *loop)
{
    const PassRun *run = prover->run;
    const Node *exit = find_exit(loop->args[1]);
    const Node *unknown = find_unknown_effect(run->ir->arena, loop->args[1]);
    if (exit || unknown) {
        refuse(prover, loop);
        diagnose(run->diagnostics, SEVERITY_NOTE, (exit ? exit : unknown)->span, "%s",
                 exit ? "this stops the later iterations from running"
                      : "the effects of this are unknown, so its order must be kept");
        return;
    }
    loop = promote_accumulators(prover->facts, loop).loop;
    Carried carried = find_carried(run->ir, loop, run->target->fp == FP_STRICT);
    Dependence dependence = {carried.conflict, NULL};
    if (!carried.conflict.earlier)
        dependence = find_dependence(prover->facts, loop, 0, true);
    if (dependence.conflict.earlier) {
        refuse(prover, loop);
        explain_conflict(run->diagnostics, &dependence.conflict);
    } else if (run->remarks) {
        diagnose(run->diagnostics, SEVERITY_REMARK, loop->span,
                 "the iterations of the loop over '%s' are independent%s", loop->args[0]->var->name,
                 dependence.guard ? ", given a test at run time" : "");
    }
}

static const Node *visit(void *context, const Node *node)
{
    const Prover *prover = context;
    if (!node_has(node, EFFECT_LOOPS))
        return node;
    if (node->op == OP_FOR && node->choice == LOOP_PARALLEL)
        prove_parallel(prover, node);
    return rewrite_with_facts(prover->facts, node, visit, context);
}

static const Node *run_parallel(const PassRun *run, const Function *function)
{
    return visit(&(Prover){run, facts_new(run->ir, function)}, function->body);
}

const Pass pass_parallel = {
    .name = "parallel",
    .summary = "prove that each `parallel for` may run in any order",
    .run = run_parallel,
};
