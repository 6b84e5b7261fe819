#include "measure.h"

#include "../commands.h"
#include "../compare.h"
#include "../console.h"
#include "../timing.h"
#include "support/clock.h"

#include <stdlib.h>

#define SECONDS_FOR_EACH 0.1
#define HOPELESS 2.0 /* times the time to beat */

enum {
    LEAST_ROUNDS = 4
};

static Engine *open_plan(const Options *options, const Source *file, const Plan *plan)
{
    Options planned = plan_options(options, plan);
    return engine_open(arena_copy(options->arena, &planned, 1, sizeof planned), file,
                       options->engine, true);
}

static void require_return(Arena *arena, const Engine *engine, const Outcome *outcome)
{
    if (!outcome->failed)
        return;
    engine_show_error(arena, engine, SEVERITY_ERROR, &outcome->error);
    exit(EXIT_FAILURE);
}

void measure_plans(const Workload *workload, size_t count, const Plan *plans, double to_beat,
                   double *seconds)
{
    Arena *arena = workload->options->arena;
    Engine *engines[2];
    for (size_t i = 0; i < count; i++) {
        engines[i] = open_plan(workload->options, &workload->file, &plans[i]);
        seconds[i] = INFINITY;
    }
    const char **copies = copy_outputs(arena, workload->arguments);
    double end = seconds_now() + SECONDS_FOR_EACH * (double)(count * count);
    for (size_t round = 0; round < LEAST_ROUNDS * count || seconds_now() < end; round++) {
        for (size_t i = 0; i < count; i++) {
            Outcome outcome;
            double taken = time_call(engines[i], workload->arguments, copies, false, &outcome);
            require_return(arena, engines[i], &outcome);
            seconds[i] = fmin(seconds[i], taken);
        }
        if (round > 0 && seconds[0] > HOPELESS * to_beat && seconds[0] > SECONDS_FOR_EACH / 100)
            return;
    }
}

static Trial run_plan(const Workload *workload, const Options *options, const Plan *plan)
{
    Engine *engine = open_plan(options, &workload->file, plan);
    Trial trial = {.arguments = arguments_new(options->arena, engine->signature)};
    arguments_require(trial.arguments, &workload->recipe);
    engine_call(engine, trial.arguments->values, "", &trial.outcome);
    require_return(options->arena, engine, &trial.outcome);
    return trial;
}

/* Half the digits of the largest value. */
static Slack allowance(Kind kind, double largest)
{
    return (Slack){.inherited = sqrt(slack_epsilon(kind)) * largest};
}

static double magnitude(Kind kind, Scalar value)
{
    double size = kind_is(kind, CLASS_FLOAT) ? fabs(scalar_to_double(kind, value)) : 0;
    return isfinite(size) ? size : 0;
}

static Shadow shadow_of(const Array *array, bool is_exact)
{
    double largest = 0;
    for (int64_t i = 0; !is_exact && i < array->count; i++)
        largest = fmax(largest,
                       magnitude(array->kind, scalar_load(array->kind, array_element(array, i))));
    return (Shadow){.uniform = allowance(array->kind, largest)};
}

/* Describes the first difference, or gives NULL. */
static const char *compare_with_unscheduled(const Workload *workload, const Options *options,
                                            const Plan *plan)
{
    Arena *arena = options->arena;
    bool is_exact = options->compiler.fp == FP_STRICT;
    Plan plain = plan_unscheduled(arena, plan);
    Trial expected = run_plan(workload, options, &plain);
    Trial actual = run_plan(workload, options, plan);
    const Signature *signature = expected.arguments->signature;
    Kind kind = signature->result_kind;
    Tolerance tolerance = {.fp = options->compiler.fp,
                           .shadows = ARENA_NEW(arena, Shadow, signature->parameter_count)};
    if (!is_exact && kind != KIND_VOID)
        tolerance.result = allowance(kind, magnitude(kind, expected.outcome.result));
    for (uint32_t i = 0; i < signature->parameter_count; i++)
        if (arguments_output(expected.arguments, i))
            tolerance.shadows[i] = shadow_of(arguments_output(expected.arguments, i), is_exact);
    const char *difference = compare_trials(arena, &expected, &tolerance, &actual, &(Tally){0});
    arguments_release(expected.arguments);
    arguments_release(actual.arguments);
    return difference;
}

/* The scalars that were given, but for those that decide a shape. */
static Words arguments_for_any_size(Arena *arena, const Given *given)
{
    Words kept = {0};
    for (const GivenSlot *slot = given->slots; slot < given->slots + given->count; slot++)
        if (slot->text && !slot->file && !slot->uses && slot->kind != KIND_INDEX)
            VEC_PUSH(arena, &kept, arena_printf(arena, "%s=%s", slot->name, slot->text));
    return kept;
}

void verify_plan(const Workload *workload, const Plan *plan)
{
    Options options = *workload->options;
    const char *difference = compare_with_unscheduled(workload, &options, plan);
    /* Rounding can lawfully make any difference, but not if the order is kept. */
    if (difference && options.compiler.fp != FP_STRICT) {
        Options strict = options;
        options_make_strict(&strict);
        note("at these sizes %s; comparing again with --fp=strict", difference);
        difference = compare_with_unscheduled(workload, &strict, plan);
    }
    if (difference)
        fail("the tuned code differs from unscheduled code: %s", difference);
    options = plan_options(&options, plan);
    options.arguments = arguments_for_any_size(options.arena, workload->recipe.given);
    check_file(&options, &workload->file);
}
