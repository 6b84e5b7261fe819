/* `tirc run` and `tirc bench`: call one function on one engine. */
#include "arguments.h"
#include "commands.h"
#include "console.h"
#include "engine.h"
#include "files.h"
#include "runtime/device/device.h"
#include "scalar/literal.h"
#include "support/clock.h"
#include "timing.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define BENCH_SECONDS 0.25

enum {
    LEAST_RUNS = 5,
    MOST_RUNS = 100000
};

typedef struct Run {
    const Options *options;
    Engine *engine;
    Arguments *arguments;
    Outcome outcome;
} Run;

static void note_random_inputs(Arena *arena, const Given *given, const Arguments *arguments)
{
    Text list = {.arena = arena};
    for (uint32_t i = 0; i < given->signature->parameter_count; i++) {
        const GivenSlot *slot = &given->slots[i];
        Passing passing = given->signature->parameters[i].passing;
        if (slot->is_known || passing == PASS_OUT)
            continue;
        text_printf(&list, " %s", slot->name);
        if (passing == PASS_VALUE)
            text_printf(&list, "=%s", literal_format(slot->kind, arguments->slots[i]).text);
    }
    if (list.length > 0)
        note("made up the missing inputs:%s", list.bytes);
}

static Run run_open(const Options *options)
{
    Arena *arena = options->arena;
    Source file = read_source(arena, options->input);
    Engine *engine =
        engine_open(options, &file, options->engine, options->compiler.pipeline.passes != NULL);
    const Given *given = given_read(options, engine->signature);
    given_require(arena, given, true);
    Placing placing = options->command == COMMAND_BENCH ? PLACE_STAGGERED : PLACE_AT_END;
    Recipe recipe = {given, options->seed, STYLE_SUBSCRIPTS, 1, placing, 0};
    Run run = {options, engine, arguments_new(arena, engine->signature), {0}};
    arguments_require(run.arguments, &recipe);
    note_random_inputs(arena, given, run.arguments);
    return run;
}

static void save_outputs(const Run *run)
{
    Arena *arena = run->options->arena;
    const Signature *signature = run->engine->signature;
    make_folder(arena, run->options->save);
    Batch batch = {.arena = arena};
    for (uint32_t i = 0; i < signature->parameter_count; i++) {
        const Array *array = arguments_output(run->arguments, i);
        const char *name = signature->parameters[i].name;
        if (!array)
            continue;
        /* A .svm file can hold any name. */
        if (strchr(name, '/'))
            fail("will not save a buffer called '%s'", name);
        Text bytes = {.arena = arena};
        array_write_npy(array, &bytes);
        batch_write(&batch, arena_printf(arena, "%s/%s.npy", run->options->save, name), bytes.bytes,
                    bytes.length);
    }
    batch_commit(&batch);
}

static void note_traffic(const TircDevice *device)
{
    const DeviceTally *tally = &device->tally;
    note("on '%s': %" PRIu64 " launches, %" PRIu64 " bytes copied there and %" PRIu64 " back",
         device->info.name, tally->launches, tally->uploaded_bytes, tally->downloaded_bytes);
}

static int run_close(Run *run)
{
    if (run->engine->device && run->options->compiler.pipeline.remarks)
        note_traffic(run->engine->device);
    if (run->outcome.failed)
        engine_show_error(run->options->arena, run->engine, SEVERITY_ERROR, &run->outcome.error);
    else if (run->options->save)
        save_outputs(run);
    arguments_release(run->arguments);
    engine_close(run->engine);
    return run->outcome.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

static void print_outputs(const Run *run)
{
    const Signature *signature = run->engine->signature;
    Text text = {.arena = run->options->arena};
    for (uint32_t i = 0; !run->options->save && i < signature->parameter_count; i++) {
        if (arguments_output(run->arguments, i)) {
            text_printf(&text, "%s: ", signature->parameters[i].name);
            array_print(arguments_output(run->arguments, i), &text);
            text_add(&text, "\n");
        }
    }
    if (signature->result_kind != KIND_VOID)
        text_printf(&text, "result: %s = %s\n", kind_name(signature->result_kind),
                    literal_format(signature->result_kind, run->outcome.result).text);
    output_bytes(text.bytes, text.length);
}

int command_run(const Options *options)
{
    Run run = run_open(options);
    engine_call(run.engine, run.arguments->values, "", &run.outcome);
    if (!run.outcome.failed)
        print_outputs(&run);
    return run_close(&run);
}

static int compare_times(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

static void print_times(const Run *run, double *times, size_t count)
{
    Arena *arena = run->options->arena;
    qsort(times, count, sizeof *times, compare_times);
    double median = (times[(count - 1) / 2] + times[count / 2]) / 2;
    const char *engine = engine_name(run->engine->kind);
    if (run->options->json)
        output_printf("{\"engine\": \"%s\", \"runs\": %zu, \"min_s\": %.9g, \"median_s\": %.9g}\n",
                      engine, count, times[0], median);
    else
        output_printf("@%s on %s: min %s, median %s, over %zu runs\n", run->engine->signature->name,
                      engine, format_time(arena, times[0]), format_time(arena, median), count);
}

int command_bench(const Options *options)
{
    Run run = run_open(options);
    const char **copies = copy_outputs(options->arena, run.arguments);
    /* The first call warms the caches, and faults the pages in. */
    time_call(run.engine, run.arguments, copies, false, &run.outcome);
    VEC(double) times = {0};
    double start = seconds_now();
    for (bool is_last = false; !is_last && !run.outcome.failed;) {
        size_t runs = times.count + 1;
        is_last = options->runs ? runs == options->runs
                                : runs == MOST_RUNS || (runs >= LEAST_RUNS &&
                                                        seconds_now() - start >= BENCH_SECONDS);
        VEC_PUSH(options->arena, &times,
                 time_call(run.engine, run.arguments, copies, is_last, &run.outcome));
    }
    if (!run.outcome.failed && times.items)
        print_times(&run, times.items, times.count);
    return run_close(&run);
}
