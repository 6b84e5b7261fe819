/* `tirc tune`: climbs from the first script to the fastest one near it. */
#include "../child.h"
#include "../commands.h"
#include "../console.h"
#include "../files.h"
#include "../timing.h"
#include "backend/describe.h"
#include "measure.h"
#include "support/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORTH_A_CHANGE 0.98 /* of the time before it */
#define PATIENCE 5.0        /* times what the first plan took to compile and measure */

enum {
    BAR_WIDTH = 24
};

typedef struct Tuner {
    Workload workload;
    Plan start, best;
    double start_seconds, best_seconds;
    Map tried; /* by text */
    size_t timed, skipped;

    double began, trial_limit, deadline;
    bool has_explained;   /* what a second interruption does */
    const char *activity; /* for the progress bar, once the search is over */

    size_t count; /* the plans that the child has */
    Plan plans[2];
    double to_beat;
} Tuner;

static void clear_progress(void)
{
    if (isatty(STDERR_FILENO))
        fputs("\r\033[K", stderr);
}

static void show_progress(const Tuner *tuner)
{
    const Options *options = tuner->workload.options;
    if (!isatty(STDERR_FILENO))
        return;
    double elapsed = seconds_now() - tuner->began;
    double done = tuner->activity ? 1 : elapsed / options->budget;
    char bar[BAR_WIDTH + 1] = "";
    for (int i = 0; i < BAR_WIDTH; i++)
        bar[i] = i < done * BAR_WIDTH ? '#' : '-';
    fprintf(stderr, "\r[%s] %.0f s, %zu timed, %.2fx%s\033[K", bar, elapsed, tuner->timed,
            tuner->start_seconds / tuner->best_seconds, tuner->activity ? tuner->activity : "");
}

/* The first interruption ends only the search. */
static bool is_wanted(void *context)
{
    Tuner *tuner = context;
    bool is_finishing = tuner->activity != NULL;
    if (is_finishing && interruptions() == 1 && !tuner->has_explained) {
        clear_progress();
        note("checking the best script so far; interrupt again to abandon it");
        tuner->has_explained = true;
    }
    return interruptions() <= is_finishing && seconds_now() < tuner->deadline;
}

static bool show_and_wait(void *tuner)
{
    show_progress(tuner);
    return is_wanted(tuner);
}

static void measure(void *context, void *seconds)
{
    const Tuner *tuner = context;
    measure_plans(&tuner->workload, tuner->count, tuner->plans, tuner->to_beat, seconds);
}

/* Times the plan, beside a rival unless that is NULL. False if it was refused, or was stopped. */
static bool time_plan(Tuner *tuner, const Plan *plan, const Plan *rival, double *seconds)
{
    bool is_first = tuner->timed == 0;
    tuner->count = rival ? 2 : 1;
    tuner->plans[0] = *plan;
    tuner->plans[1] = rival ? *rival : *plan;
    tuner->to_beat = is_first || rival ? INFINITY : tuner->best_seconds;
    return child_run(&(Child){measure, is_first ? is_wanted : show_and_wait, tuner, seconds,
                              tuner->count * sizeof(double), !is_first, NULL});
}

static bool has_budget(const Tuner *tuner)
{
    const Options *options = tuner->workload.options;
    return interruptions() == 0 && seconds_now() < tuner->began + options->budget &&
           (!options->trials || tuner->timed + tuner->skipped <= options->trials);
}

/* One measurement is only a hint, since the machine's speed drifts. The two must meet. */
static bool is_improvement(Tuner *tuner, const Plan *plan)
{
    double end = tuner->began + tuner->workload.options->budget;
    double seconds[2];
    tuner->deadline = fmin(end, seconds_now() + tuner->trial_limit);
    bool was_timed = time_plan(tuner, plan, NULL, seconds);
    ++*(was_timed ? &tuner->timed : &tuner->skipped);
    tuner->deadline = end;
    if (!was_timed || seconds[0] > tuner->best_seconds ||
        !time_plan(tuner, plan, &tuner->best, seconds))
        return false;
    tuner->start_seconds *= seconds[1] / tuner->best_seconds;
    bool is_better = seconds[0] < WORTH_A_CHANGE * seconds[1];
    tuner->best_seconds = seconds[!is_better];
    return is_better;
}

static bool is_new(Tuner *tuner, const Plan *plan)
{
    Arena *arena = tuner->workload.options->arena;
    const char *text = plan_text(arena, plan);
    bool is_unseen = !map_get_name(&tuner->tried, text);
    map_put_name(arena, &tuner->tried, text, text);
    return is_unseen;
}

/* After a gain it goes on from the same place among the new neighbours, so that every kind of
 * change gets its turn. It ends when none is faster. */
static void search(Tuner *tuner)
{
    const Workload *workload = &tuner->workload;
    Plans near = plan_neighbours(workload->options, &workload->file, &tuner->best);
    is_new(tuner, &tuner->best);
    for (size_t at = 0, left = near.count; left > 0 && has_budget(tuner); at++) {
        const Plan *plan = &near.items[at %= near.count];
        left--;
        if (!is_new(tuner, plan) || !is_improvement(tuner, plan))
            continue;
        tuner->best = *plan;
        near = plan_neighbours(workload->options, &workload->file, &tuner->best);
        left = near.count;
        at--;
    }
}

static void confirm_gain(Tuner *tuner)
{
    double seconds[2];
    tuner->activity = ", timing the best again";
    if (tuner->best.items == tuner->start.items)
        return;
    if (time_plan(tuner, &tuner->best, &tuner->start, seconds) &&
        seconds[0] < WORTH_A_CHANGE * seconds[1]) {
        tuner->best_seconds = seconds[0];
        tuner->start_seconds = seconds[1];
    } else {
        tuner->best = tuner->start;
        tuner->best_seconds = tuner->start_seconds;
    }
}

static void verify(void *context, void *result)
{
    const Tuner *tuner = context;
    verify_plan(&tuner->workload, &tuner->best);
    *(bool *)result = true;
}

static Compilation compile_or_exit(const Workload *workload, EngineKind kind, bool optimize)
{
    Compilation job = engine_job(workload->options, &workload->file, kind, optimize);
    bool compiled = compile(workload->options->arena, &job) &&
                    module_entry(job.module, job.entry, &job.diagnostics);
    show_log(&job);
    if (!compiled || optimize)
        show_diagnostics(&job.diagnostics, &job.source);
    if (!compiled)
        exit(EXIT_FAILURE);
    return job;
}

static void prepare(Tuner *tuner, const Options *options)
{
    Arena *arena = options->arena;
    Workload *workload = &tuner->workload;
    *workload = (Workload){options, .file = read_source(arena, options->input)};
    if (vm_recognizes(workload->file.text, workload->file.length))
        fail_usage("'%s' is bytecode; tirc tune needs the source", workload->file.name);
    Compilation written = compile_or_exit(workload, ENGINE_REF, false);
    const Function *entry =
        module_entry(written.module, options->compiler.entry, &written.diagnostics);
    const Signature *signature = describe_function(arena, entry);
    const Given *given = given_read(options, signature);
    given_require(arena, given, true);
    Compilation optimized = compile_or_exit(workload, options->engine, true);
    tuner->start = tuner->best = plan_of(&optimized, written.module, entry);
    if (tuner->start.count == 0)
        fail("@%s has no loop to schedule", entry->name);

    workload->recipe = (Recipe){given, options->seed, STYLE_SUBSCRIPTS, 1, PLACE_STAGGERED, 0};
    workload->arguments = arguments_new(arena, signature);
    arguments_require(workload->arguments, &workload->recipe);
    /* Loaded once here, and not by each child. */
    if (options->engine == ENGINE_CPU)
        open_llvm_plugin(&written.diagnostics);
}

static _Noreturn void give_up(Tuner *tuner, const char *why)
{
    fail("%s; no script was written", is_wanted(tuner) ? why : "interrupted");
}

static void report(const Tuner *tuner)
{
    Arena *arena = tuner->workload.options->arena;
    const char *outcome = tuner->best.items == tuner->start.items
                              ? "none was faster than the first"
                              : arena_printf(arena, "the best is %.2f times as fast as the first",
                                             tuner->start_seconds / tuner->best_seconds);
    note("timed %zu scripts and skipped %zu; %s, at %s", tuner->timed, tuner->skipped, outcome,
         format_time(arena, tuner->best_seconds));
}

int command_tune(const Options *options)
{
    Tuner tuner = {.deadline = INFINITY};
    prepare(&tuner, options);
    count_interruptions();
    tuner.began = seconds_now();
    if (!time_plan(&tuner, &tuner.start, NULL, &tuner.start_seconds))
        give_up(&tuner, "the program cannot be timed with these arguments");
    tuner.timed = 1;
    tuner.best_seconds = tuner.start_seconds;
    tuner.trial_limit = 1 + PATIENCE * (seconds_now() - tuner.began);
    search(&tuner);

    tuner.deadline = INFINITY;
    confirm_gain(&tuner);
    clear_progress();
    report(&tuner);
    bool is_right = false;
    if (!child_run(&(Child){verify, is_wanted, &tuner, &is_right, sizeof is_right, false, NULL}))
        give_up(&tuner, "the script did not pass its checks");
    const char *text = plan_text(options->arena, &tuner.best);
    write_file(options->arena, options->output, text, strlen(text));
    arguments_release(tuner.workload.arguments);
    return EXIT_SUCCESS;
}
