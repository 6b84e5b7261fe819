/* A device cannot stop with an error, so a kernel's checks are proved, or tested by the host before
 * the launch, or dropped with a warning. */
#include "transform/pass.h"

#include "ir/device.h"
#include "ir/grid.h"
#include "transform/bind_call.h"
#include "transform/host_checks/hazards.h"
#include "transform/inline.h"
#include "transform/remap.h"

#include <string.h>

static void warn_once(Diagnostics *diagnostics, Span span, const char *warning)
{
    VEC_EACH(earlier, &diagnostics->list)
        if (earlier->span.line == span.line && earlier->span.column == span.column &&
            strcmp(earlier->message, warning) == 0)
            return;
    diagnose(diagnostics, SEVERITY_WARNING, span, "%s", warning);
}

/* The host's tests for the hazards. The rest get warnings. */
static const Node *test_hazards(const PassRun *run, Facts *facts, const HazardList *hazards)
{
    Module *ir = run->ir;
    NodeList tests = {0};
    VEC_EACH(hazard, hazards) {
        const Node *test = test_hazard(facts, hazard);
        ir_emit(ir, &tests, test);
        if (!test)
            warn_once(run->diagnostics, hazard->action->span,
                      arena_printf(ir->arena, "%s, since it cannot be tested before the launch",
                                   hazard->warning));
    }
    return ir_block_of(ir, &tests);
}

static bool checks_all_lanes(const void *context, const Node *node)
{
    (void)context;
    bool moves_lanes =
        !op_is_lanewise(node->op) && !type_is_void(node->type) && node->op != OP_LET_IN;
    EACH_OPERAND(operand, node)
        if (moves_lanes && type_is_vector((*operand)->type) && node_has(*operand, EFFECT_FAILS))
            return true;
    return false;
}

static bool escapes_mask(const void *context, const Node *node)
{
    for (size_t i = 1; op_is_conditional(node->op) && i < node->count; i++)
        if (type_is_vector(node->args[0]->type) &&
            node_find(node->args[i], checks_all_lanes, context))
            return true;
    return false;
}

/* Hazards are found a lane at a time, but a vector condition does not mask the operand of a shuffle
 * or the like. Where that matters, the masks are written out. NULL after an error. */
static const Node *body_to_inspect(const PassRun *run, const Function *kernel)
{
    Function whole = *kernel;
    whole.body = whole_kernel_body(run, kernel);
    if (!whole.body || !node_find(whole.body, escapes_mask, NULL))
        return whole.body;
    whole.body = pass_predicate.run(run, &whole);
    return pass_sequence.run(run, &whole);
}

typedef struct Host {
    const PassRun *run;
    Facts *facts;
    Map shapes;
} Host;

static const Node *check_launch(Host *host, const Node *launch)
{
    Module *ir = host->run->ir;
    const Node *body = body_to_inspect(host->run, launch->callee);
    if (!body)
        return launch;
    /* The launch's own errors come first. */
    NodeList out = {0};
    Map values = {0};
    bind_call(ir, &host->shapes, launch_as_call(ir, launch), &out, &values);
    const Node *grid = grid_bind(ir, node_last(launch), &out);
    FactsMark mark = facts_mark(host->facts);
    facts_learn(host->facts, ir_block_of(ir, &out));
    HazardList hazards =
        find_hazards(host->facts, launch->callee, ir_clone(ir, body, &values), grid);
    const Node *tests = test_hazards(host->run, host->facts, &hazards);
    facts_forget(host->facts, mark);
    /* A loop that only checked has left nothing to run. */
    if (launch->callee->is_outlined && !node_has(body, EFFECT_STORES))
        launch = ir_nothing(ir);
    return tests->count ? ir_block(ir, NODES(ir_block_of(ir, &out), tests, launch)) : launch;
}

static const Node *visit(void *context, const Node *node)
{
    Host *host = context;
    if (!node_has(node, EFFECT_OPAQUE) || !type_is_void(node->type))
        return node;
    return node->op == OP_LAUNCH ? check_launch(host, node)
                                 : rewrite_with_facts(host->facts, node, visit, host);
}

/* Device code with no launch to stand before: all that is not proved is unchecked. */
static void warn_of_all(const PassRun *run, const Function *function)
{
    const Node *body = body_to_inspect(run, function);
    HazardList hazards =
        body ? find_hazards(facts_new(run->ir, function), function, body, NULL) : (HazardList){0};
    if (hazards.count == 0)
        return;
    diagnose(run->diagnostics, SEVERITY_WARNING, function->span,
             "the checks in @%s are skipped on a device, since %s", function->name,
             function->kind == FUNCTION_KERNEL ? "nothing here launches it"
                                               : "invoke_simd reaches it");
    diagnose(run->diagnostics, SEVERITY_NOTE, hazards.items[0].action->span, "this is the first");
}

static bool invokes(const void *callee, const Node *node)
{
    return node->op == OP_INVOKE && node->callee == callee;
}

static bool has_no_launch(const Module *module, const Function *function)
{
    if (function->kind == FUNCTION_KERNEL || function->exported_rank)
        return function->exported_rank > 0;
    for (size_t i = 0; function->is_esimd && i < module->functions.count; i++)
        if (module->functions.items[i]->body &&
            node_find(module->functions.items[i]->body, invokes, function))
            return true;
    return false;
}

static const Node *run_host_checks(const PassRun *run, const Function *function)
{
    if (has_no_launch(run->ir, function))
        warn_of_all(run, function);
    if (!node_find_op(function->body, OP_LAUNCH))
        return function->body;
    Function whole = *function;
    whole.body = expose_calls(run, function);
    Host host = {run, facts_new(run->ir, function), collect_shapes(run->ir->arena, &whole)};
    return visit(&host, whole.body);
}

static const Node *drop_check(void *ir, const Node *node)
{
    if (node->op == OP_CHECKED)
        return node->args[0];
    bool was_check = node->op == OP_EVALUATE && !node_has(node, EFFECTS_KEEP);
    return was_check || node->op == OP_ASSERT ? ir_nothing(ir) : node;
}

/* A func that the host may call too keeps its checks, until the device has its own copy. */
static void drop_checks(const PassRun *run)
{
    Module *ir = run->ir;
    Map traits = find_traits(ir);
    VEC_EACH(function, &ir->functions)
        if ((*function)->kind == FUNCTION_KERNEL || (map_count(&traits, *function) & TRAIT_ASKS))
            (*function)->body =
                rewrite_upward(ir, pass_sequence.run(run, *function), drop_check, ir);
}

const Pass pass_host_checks = {
    .name = "host-checks",
    .summary = "test a kernel's checks before its launch, and warn of those that cannot be",
    .run = run_host_checks,
    .finish = drop_checks,
};
