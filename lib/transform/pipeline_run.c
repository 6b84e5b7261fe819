/* Runs a pipeline's passes over a module. */
#include "transform/pipeline.h"

#include "ir/device.h"
#include "ir/print.h"
#include "ir/verify.h"
#include "support/clock.h"

typedef VEC(Function *) FunctionList;

/* Longer chains of calls are cut, which costs only some inlining. */
enum {
    LONGEST_CHAIN = 200
};

typedef struct CallOrder {
    Arena *arena;
    Map seen;
    FunctionList functions;
    NodeList calls;
} CallOrder;

static bool collect_call(void *context, const Node *node)
{
    CallOrder *order = context;
    if (node_calls(node))
        VEC_PUSH(order->arena, &order->calls, node);
    return node_has(node, EFFECT_OPAQUE);
}

static void add_after_callees(CallOrder *order, const Function *function, unsigned chain)
{
    if (!function->body || chain > LONGEST_CHAIN || map_get(&order->seen, function))
        return;
    map_put(order->arena, &order->seen, function, function);
    size_t first = order->calls.count;
    walk(function->body, collect_call, order);
    for (size_t i = first, end = order->calls.count; i < end; i++)
        add_after_callees(order, order->calls.items[i]->callee, chain + 1);
    VEC_PUSH(order->arena, &order->functions, (Function *)function);
}

typedef struct Overview {
    bool has_traits, has_device_code;
    Map traits, device_code;
} Overview;

const Map *module_traits(const PassRun *run)
{
    Overview *overview = run->overview;
    if (!overview->has_traits)
        overview->traits = find_traits(run->ir);
    overview->has_traits = true;
    return &overview->traits;
}

bool is_device_code(const PassRun *run, const Function *function)
{
    Overview *overview = run->overview;
    for (size_t i = 0; !overview->has_device_code && i < run->ir->functions.count; i++)
        if (run->ir->functions.items[i]->kind == FUNCTION_KERNEL ||
            run->ir->functions.items[i]->is_esimd)
            collect_reachable(run->ir->arena, run->ir->functions.items[i], &overview->device_code);
    overview->has_device_code = true;
    return map_get(&overview->device_code, function) != NULL;
}

/* Returns whether any function changed, came or went. */
static bool finish_pass(const Pass *pass, const PassRun *run)
{
    const Module *ir = run->ir;
    NodeList bodies = {0};
    VEC_EACH(function, &ir->functions)
        VEC_PUSH(ir->arena, &bodies, (*function)->body);
    pass->finish(run);
    bool changed = bodies.count != ir->functions.count;
    for (size_t i = 0; i < bodies.count && !changed; i++)
        changed = bodies.items[i] != ir->functions.items[i]->body;
    return changed;
}

/* The same, for all of a pass. */
static bool run_step(const PipelineStep *step, PassRun run)
{
    CallOrder order = {.arena = run.ir->arena};
    size_t count = run.ir->functions.count;
    for (size_t i = 0; i < count && step->pass->run; i++)
        add_after_callees(&order, run.ir->functions.items[i], 0);
    bool changed = false;
    run.options = step->options;
    run.overview = &(Overview){0};
    VEC_EACH(function, &order.functions) {
        run.ir->span = (*function)->span;
        const Node *body = step->pass->run(&run, *function);
        changed |= body != (*function)->body;
        (*function)->body = ir_block(run.ir, 1, &body);
    }
    if (step->pass->finish)
        changed |= finish_pass(step->pass, &run);
    return changed || run.ir->functions.count > count;
}

bool pipeline_run(const Pipeline *pipeline, Module *module, Diagnostics *diagnostics, Text *log)
{
    size_t errors = diagnostics->errors;
    PassRun run = {module, pipeline->target, diagnostics, .remarks = pipeline->options.remarks};
    const PassObserver *observer = &pipeline->options.observer;
    Text times = {.arena = module->arena};
    double began = seconds_now();
    double in_passes = 0;
    bool sound = verify_module(module, LEVEL_HIGH, "parsing", diagnostics);
    VEC_EACH(step, &pipeline->steps) {
        if (!sound)
            return false;
        const char *name = step->pass->name;
        if (observer->before)
            observer->before(observer->context, step->pass);
        double start = seconds_now();
        bool changed = run_step(step, run);
        double elapsed = 1e3 * (seconds_now() - start);
        in_passes += elapsed;
        text_printf(&times, "%10.3f ms  %s\n", elapsed, name);
        if (step->print) {
            text_printf(log, "// IR after %s\n", name);
            print_module(module, log);
        }
        sound = diagnostics->errors == errors &&
                (!changed || verify_module(module, LEVEL_HIGH, name, diagnostics));
        if (sound && observer->after)
            observer->after(observer->context, step->pass, module, changed);
    }
    if (sound && pipeline->options.lower)
        sound =
            verify_module(module, pipeline->target->kind == TARGET_GPU ? LEVEL_DEVICE : LEVEL_LOW,
                          "lowering", diagnostics);
    double total = 1e3 * (seconds_now() - began);
    if (pipeline->options.time_passes)
        text_printf(
            log,
            "%s%10.3f ms  (verifying and printing)\n%10.3f ms  total\n%10zu KiB of memory so far\n",
            text_string(&times), total - in_passes, total, module->arena->taken >> 10);
    return sound;
}
