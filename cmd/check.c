/* `tirc check`: chooses the rounds in which engines are compared with the oracle, which runs the
 * module as it was written. */
#include "commands.h"
#include "console.h"
#include "devices.h"
#include "files.h"
#include "round.h"

#include <stdlib.h>

static Engine *open_oracle(const Options *options, const Source *file)
{
    bool is_bytecode = vm_recognizes(file->text, file->length);
    if (is_bytecode && !options->source)
        fail_usage("'%s' is bytecode: name the program to compare it with in --source", file->name);
    if (!is_bytecode && options->source)
        fail_usage("--source applies only to a .svm file");
    Options quiet = *options;
    options_quieten(&quiet);
    Source source = *file;
    if (is_bytecode) {
        source = read_source(options->arena, options->source);
        Engine *bytecode = engine_open(options, file, ENGINE_VM, true);
        quiet.compiler.entry = arena_printf(options->arena, "%s", bytecode->signature->name);
        engine_close(bytecode);
    }
    return engine_open(&quiet, &source, ENGINE_REF, false);
}

static Compilation compile_for_device(Options options, const Source *file)
{
    options_use_device_of(&options, options.engine);
    Compilation job = engine_job(&options, file, ENGINE_VM, true);
    compile(options.arena, &job);
    return job;
}

/* The other rounds had the code for a GPU, which is not what `tirc run` gives a CPU. */
static void check_tuned_code(Options options, const Subject *subject)
{
    options_quieten(&options);
    Text usual = compile_for_device(options, &subject->file).artifact;
    options.compiler.chip = chip_named(CHIP_ANY_CPU);
    Text tuned = compile_for_device(options, &subject->file).artifact;
    if (text_equal(&usual, &tuned))
        return;
    Round round = round_run(&options, subject);
    round_print_summary(&round);
}

/* Prints how the engines that the options name agree. Gives false, with the last round, if no case
 * had anything to compare. */
static bool check_engines(const Options *options, const Subject *subject, Round *last)
{
    /* What a tolerance could hide, or leaves undecided, must be exact under --fp=strict. */
    Options *strict = arena_copy(options->arena, options, 1, sizeof *options);
    options_make_strict(strict);
    options_quieten(strict);
    Round rounds[2];
    rounds[0] = round_run(options, subject);
    const Tally *tally = &rounds[0].tally;
    bool was_inexact = tally->approximate + tally->undecided > 0 || rounds[0].met_doubt;
    size_t count = 1;
    if (was_inexact && options->compiler.fp != FP_STRICT && !options->source)
        rounds[count++] = round_run(strict, subject);
    *last = rounds[count - 1];
    if (!round_has_evidence(&rounds[0]) && !round_has_evidence(last))
        return false;
    for (size_t i = 0; i < count; i++)
        round_print_summary(&rounds[i]);
    if (last->has_cpu_device && !options->compiler.chip && !options->source)
        check_tuned_code(*options, subject);
    return true;
}

static void require_agreement(const Options *options, const Subject *subject)
{
    Round last;
    if (!check_engines(options, subject, &last))
        round_refuse_vacuous(&last);
}

/* The first error of compiling the program for the device, or NULL. */
static const char *find_obstacle(const Options *options, const Source *file)
{
    Compilation job = compile_for_device(*options, file);
    VEC_EACH(diagnostic, &job.diagnostics.list)
        if (diagnostic->severity == SEVERITY_ERROR)
            return diagnostic->message;
    return job.device->kernels.count > 0 ? NULL : "none of it would run there";
}

static bool is_at_hand(const Options *options, DeviceKind kind)
{
    const Chip *chip = options->compiler.chip;
    if (chip && (chip->sm != 0) != (kind == DEVICE_CUDA))
        return false;
    TircDevice *device = devices_open(options, kind, &(TircError){0});
    tirc_device_close(device);
    return device != NULL;
}

/* A device that nobody asked for is left out if the program does not suit it. */
static void check_device_at_hand(Options options, const Subject *subject)
{
    const char *obstacle = find_obstacle(&options, &subject->file);
    Round last;
    if (!obstacle && !check_engines(&options, subject, &last))
        obstacle = last.obstacle.message[0] ? last.obstacle.message : "no result is defined there";
    if (obstacle)
        note("@%s was not checked on %s: %s", subject->oracle->signature->name,
             engine_name(options.engine), obstacle);
}

/* A device has tolerances of its own, and so rounds of its own. */
static void check_devices(Options options, const Subject *subject)
{
    options_quieten(&options);
    DeviceKind wanted = options.compiler.device;
    if (wanted == DEVICE_CPU && options.device_choice)
        wanted = !is_at_hand(&options, DEVICE_OPENCL) && is_at_hand(&options, DEVICE_CUDA)
                     ? DEVICE_CUDA
                     : DEVICE_OPENCL;
    for (DeviceKind kind = DEVICE_CPU + 1; kind < DEVICE_KIND_COUNT; kind++) {
        options.engine = engine_for_device(kind);
        if (kind == wanted)
            require_agreement(&options, subject);
        else if (wanted == DEVICE_CPU && is_at_hand(&options, kind))
            check_device_at_hand(options, subject);
    }
}

void check_file(const Options *options, const Source *file)
{
    Subject subject = {.file = *file};
    subject.oracle = open_oracle(options, &subject.file);
    subject.given = given_read(options, subject.oracle->signature);
    given_require(options->arena, subject.given, false);
    subject.cases = choose_cases(options, subject.given, subject.oracle->function);
    require_agreement(options, &subject);
    if (!options->engine && !options->source)
        check_devices(*options, &subject);
    engine_close(subject.oracle);
}

int command_check(const Options *options)
{
    Source file = read_source(options->arena, options->input);
    check_file(options, &file);
    return EXIT_SUCCESS;
}
