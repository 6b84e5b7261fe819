/* Turns the loop nests of host code into kernels and launches. */
#include "transform/offload/offload.h"

#include "ir/device.h"
#include "transform/inline.h"
#include "transform/simplify.h"

#include <string.h>

enum {
    MOST_SIZE_TESTS = 3 /* each doubles a nest's kernels */
};

bool stays_on_host(const Node *node)
{
    const Node *device = node->op == OP_FOR ? loop_attribute(node, "device") : NULL;
    return device && device->op == OP_STRING &&
           (strcmp(device->text, "host") == 0 || strcmp(device->text, "cpu") == 0);
}

static bool is_kept(const void *context, const Node *node)
{
    (void)context;
    return stays_on_host(node);
}

/* The loop with its calls inlined. NULL after an error. */
static const Node *see_through_calls(const Offloader *offloader, const Node *loop)
{
    Module *ir = offloader->ir;
    if (!node_find_op(loop, OP_CALL))
        return loop;
    Function scope = *offloader->host;
    scope.params = (NodeList){0};
    NodeList used = collect_free_variables(ir, loop);
    VEC_EACH(name, &used)
        if ((*name)->op == OP_BUFFER)
            VEC_PUSH(ir->arena, &scope.params, map_get(&offloader->shapes, (*name)->var));
    const Node *body = inline_all(offloader->run, &scope, loop->args[1]);
    return body ? ir_with_arg(ir, loop, 1, body) : NULL;
}

/* What a check that has moved leaves behind would keep the loops around it from nesting. */
static const Node *drop_empty_branch(void *ir, const Node *node)
{
    bool is_empty = node->op == OP_IF && node->args[1]->count + node->args[2]->count == 0;
    return is_empty && node_is_pure(node->args[0]) ? ir_nothing(ir) : node;
}

/* Gives the loop a range that cannot change, and names for the `var`s that it only reads. */
static const Node *settle(const Offloader *offloader, const Node *loop, NodeList *out)
{
    Module *ir = offloader->ir;
    ir->span = loop->span;
    loop = ir_with_arg(ir, loop, 0, range_settle(ir, out, loop->args[0]));
    Changes changes = collect_changes(ir->arena, loop);
    NodeList used = collect_free_variables(ir, loop);
    Map values = {0};
    VEC_EACH(name, &used)
        if ((*name)->var->role == ROLE_MUTABLE && is_invariant(&changes, *name))
            map_put(ir->arena, &values, (*name)->var, ir_bind(ir, out, (*name)->var->name, *name));
    facts_learn(offloader->facts, ir_block_of(ir, out));
    loop = ir_clone(ir, loop, &values);
    FactsMark mark = facts_mark(offloader->facts);
    facts_learn(offloader->facts, loop->args[0]);
    loop = ir_with_arg(ir, loop, 1, simplify(offloader->facts, loop->args[1]));
    facts_forget(offloader->facts, mark);
    return rewrite_upward(ir, loop, drop_empty_branch, ir);
}

static void report_refusal(const Offloader *offloader, const Node *loop, const Freedom *freedom)
{
    const PassRun *run = offloader->run;
    if (!offloader->is_bound && !run->remarks)
        return;
    diagnose(run->diagnostics, offloader->is_bound ? SEVERITY_ERROR : SEVERITY_REMARK, loop->span,
             "%s the loop over '%s': %s", offloader->is_bound ? "cannot bind" : "did not offload",
             loop->args[0]->var->name, freedom->obstacle);
    explain_obstacle(run->diagnostics, freedom);
}

/* A few iterations would leave the device idle, where the loops inside them could fill it. */
static bool is_too_short(const Offloader *offloader, const Node *loop)
{
    if (offloader->is_bound || is_long_range(loop->args[0]))
        return false;
    if (!find_long_loop(loop))
        return !node_has(loop, EFFECT_STORES);
    Band band = {.body = ir_block(offloader->ir, NODES(loop))};
    grow_band(offloader, &band);
    for (size_t level = 0; level < band.depth; level++)
        if (is_long_range(band_range(&band, level)))
            return false;
    return band.depth == 1 && prefers_inner_loop(offloader, &band);
}

static const Node *offload_settled(Offloader *offloader, const Node *loop, Freedom *freedom)
{
    Module *ir = offloader->ir;
    if (is_too_short(offloader, loop)) {
        freedom->obstacle = "it is too short";
        return NULL;
    }
    const Node *code = offload_band(offloader, &(Band){.body = ir_block(ir, NODES(loop))});
    if (code)
        return code;
    *freedom = examine_loop(offloader, loop, !offloader->is_bound, NULL);
    /* Where the subscripts show which iterations meet, the loops inside may do better. */
    const Conflict *conflict = &freedom->conflict;
    bool scatters = conflict->earlier && var_is_buffer(conflict->var) && !offloader->is_bound &&
                    (!conflict->has_example || !find_long_loop(loop->args[1]));
    const Node *atomic = scatters ? accumulate_atomically(offloader, loop, conflict->var) : NULL;
    if (atomic)
        return offload_settled(offloader, atomic, freedom);
    if (!freedom->obstacle && freedom->carried.reductions.count > 0)
        code = offload_reduction(offloader, loop, freedom);
    if (!freedom->obstacle)
        freedom->obstacle = "a buffer's shape, or its range, is not known before the launch";
    return code;
}

/* Takes back the kernels that were made since the module had `count` functions. */
static void drop_kernels(const Offloader *offloader, size_t count)
{
    Module *ir = offloader->ir;
    size_t dropped = ir->functions.count - count;
    size_t host = 0;
    while (ir->functions.items[host] != offloader->host)
        host++;
    memmove(ir->functions.items + host - dropped, ir->functions.items + host,
            (ir->functions.count - host) * sizeof(Function *));
    ir->functions.count = count;
}

static const Node *visit(void *context, const Node *node);

/* Offloads a copy of the loop for each outcome of the test. */
static const Node *offload_cases(Offloader *offloader, const Node *loop, const Node *test)
{
    Module *ir = offloader->ir;
    ir->span = loop->span;
    const Node *cases =
        simplify(offloader->facts, ir_if(ir, test, loop, ir_clone(ir, loop, &(Map){0})));
    collect_declarations(ir->arena, cases, &offloader->shapes);
    offloader->size_tests++;
    cases = visit(offloader, cases);
    offloader->size_tests--;
    return cases;
}

static const Node *offload_loop(Offloader *offloader, const Node *loop)
{
    Module *ir = offloader->ir;
    Diagnostics *diagnostics = offloader->run->diagnostics;
    size_t errors = diagnostics->errors;
    size_t functions = ir->functions.count;
    const Node *whole = see_through_calls(offloader, loop);
    if (!whole)
        return loop;
    /* A callee says where its loops run, whether or not it has been inlined. */
    if (!offloader->is_bound && (node_find(whole, is_kept, NULL) || find_binding(whole)))
        return NULL;
    NodeList out = {0};
    Freedom freedom = {0};
    FactsMark mark = facts_mark(offloader->facts);
    whole = settle(offloader, whole, &out);
    const Node *test =
        offloader->size_tests < MOST_SIZE_TESTS ? find_size_test(offloader, whole) : NULL;
    const Node *code =
        test ? offload_cases(offloader, whole, test) : offload_settled(offloader, whole, &freedom);
    facts_forget(offloader->facts, mark);
    offloader->accumulated = (Map){0};
    if (code)
        return ir_block(ir, NODES(ir_block_of(ir, &out), code));
    drop_kernels(offloader, functions);
    if (diagnostics->errors == errors)
        report_refusal(offloader, loop, &freedom);
    return offloader->is_bound ? loop : NULL;
}

/* A loop around launches, or one that fills no buffer, is the host's anyway. */
static const Node *visit_host_only(Offloader *offloader, const Node *loop, const HostOnly *found)
{
    Diagnostics *diagnostics = offloader->run->diagnostics;
    size_t errors = diagnostics->errors;
    if (!offloader->is_bound) {
        const Node *result = rewrite_with_facts(offloader->facts, loop, visit, offloader);
        if (diagnostics->errors > errors || node_find_op(result, OP_LAUNCH) ||
            !node_has(loop, EFFECT_STORES | EFFECT_ASSIGNS))
            return result;
        Freedom freedom = examine_loop(offloader, loop, true, NULL);
        if (freedom.obstacle) {
            report_refusal(offloader, loop, &freedom);
            return result;
        }
    }
    report_host_only(diagnostics, found);
    diagnose(diagnostics, SEVERITY_NOTE, loop->span,
             "this loop would run there; with(device = \"host\") keeps a loop on the host");
    return loop;
}

static const Node *unbind(void *ir, const Node *node)
{
    if (node->op != OP_FOR || !loop_attribute(node, "bind") || !loop_is_optional(node))
        return node;
    return ir_loop_with(ir, ir_loop_with(ir, node, "bind", NULL), "optional", NULL);
}

/* A nest's optional bindings are met all together, or are all dropped. */
static const Node *try_bindings(Offloader *offloader, const Node *loop)
{
    Module *ir = offloader->ir;
    const PassRun *run = offloader->run;
    PassRun quiet = *run;
    quiet.diagnostics = &(Diagnostics){.arena = ir->arena};
    size_t functions = ir->functions.count;
    offloader->run = &quiet;
    const Node *code = visit(offloader, ir_loop_with(ir, loop, "optional", NULL));
    offloader->run = run;
    bool is_met = quiet.diagnostics->errors == 0;
    if (run->remarks)
        diagnose(run->diagnostics, SEVERITY_REMARK, loop->span, "%s",
                 is_met ? "the loops become a launch, as they are bound"
                        : "the bindings are dropped, since they are not proved to be safe");
    if (is_met)
        return code;
    drop_kernels(offloader, functions);
    return visit(offloader, rewrite_upward(ir, loop, unbind, ir));
}

static const Node *visit_loop(Offloader *offloader, const Node *loop)
{
    if (loop_attribute(loop, "bind") && loop_is_optional(loop))
        return try_bindings(offloader, loop);
    offloader->is_bound = loop_attribute(loop, "bind") != NULL;
    bool is_offered = offloader->run->options[OPTION_AUTO] && !find_binding(loop);
    if (!offloader->is_bound &&
        (!is_offered || (traits_of(offloader->traits, loop) & TRAIT_LAUNCHES)))
        return NULL;
    if (traits_of(offloader->traits, loop) & TRAIT_LAUNCHES) {
        report_refusal(offloader, loop, &(Freedom){.obstacle = "it launches a kernel"});
        return loop;
    }
    HostOnly found = find_host_only(offloader->ir->arena, loop);
    return found.place ? visit_host_only(offloader, loop, &found) : offload_loop(offloader, loop);
}

static const Node *visit(void *context, const Node *node)
{
    Offloader *offloader = context;
    if (!node_has(node, EFFECT_LOOPS) || !type_is_void(node->type) || node_is_vector_if(node))
        return node;
    bool is_loop = node->op == OP_FOR && !node_find(node, is_kept, NULL);
    const Node *code = is_loop ? visit_loop(offloader, node) : NULL;
    return code ? code : rewrite_with_facts(offloader->facts, node, visit, offloader);
}

static const Node *offload_function(const PassRun *run, const Function *function, const Map *traits)
{
    Module *ir = run->ir;
    Function sequenced = *function;
    sequenced.body = pass_sequence.run(run, function);
    if (run->options[OPTION_AUTO])
        sequenced.body = localize_scratch(ir, sequenced.body);
    Offloader offloader = {run, ir, function, facts_new(ir, function), .traits = traits};
    offloader.shapes = collect_shapes(ir->arena, &sequenced);
    const Node *body = visit(&offloader, sequenced.body);
    return run->options[OPTION_AUTO] ? place_serial_code(&offloader, body) : body;
}

static bool has_work(const PassRun *run)
{
    VEC_EACH(function, &run->ir->functions)
        if ((*function)->body && find_binding((*function)->body))
            return true;
    return run->options[OPTION_AUTO];
}

/* A loop inlines its callees as they were written, so no body is replaced until all are done. */
static void offload_module(const PassRun *run)
{
    Module *ir = run->ir;
    if (!has_work(run))
        return;
    Map traits = find_traits(ir);
    size_t count = ir->functions.count;
    Function **functions = arena_copy(ir->arena, ir->functions.items, count, sizeof(Function *));
    for (size_t i = 0; i < count && run->options[OPTION_AUTO]; i++) {
        if (functions[i]->kind != FUNCTION_KERNEL)
            continue;
        HostOnly found = find_host_only(ir->arena, functions[i]->body);
        if (found.place)
            report_host_only(run->diagnostics, &found);
    }
    const Node **bodies = ARENA_NEW(ir->arena, const Node *, count);
    for (size_t i = 0; i < count; i++) {
        bool is_host = functions[i]->kind == FUNCTION_HOST && !is_device_code(run, functions[i]) &&
                       !(map_count(&traits, functions[i]) & TRAIT_ASKS);
        ir->span = functions[i]->span;
        bodies[i] = is_host ? offload_function(run, functions[i], &traits) : functions[i]->body;
    }
    for (size_t i = 0; i < count; i++)
        functions[i]->body = bodies[i];
}

const Pass pass_offload = {
    .name = "offload",
    .summary = "turn the host's loop nests into kernels and launches",
    .finish = offload_module,
    .options = {{"auto", "also loops that are bound to no id; default 1", 1, NULL, 0, 1, false},
                {"tiles", "for products and transposes; default auto, by the sizes and from -O2",
                 TILES_AUTO, "auto|large|small|none", 0, 0, false}},
};
