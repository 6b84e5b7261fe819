#include "harness.h"

#include "compiler/options.h"
#include "runtime/vm/format.h"
#include "runtime/vm/vm.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void harness_fail(const char *what, const char *detail)
{
    fprintf(stderr, "%s: %s\n", what, detail);
    abort();
}

char *harness_copy(const uint8_t *data, size_t size)
{
    char *copy = malloc(size);
    if (!copy)
        harness_fail("cannot copy the input", "out of memory");
    return memcpy(copy, data, size);
}

bool harness_picks(const char *bytes, size_t size, unsigned count)
{
    return svm_checksum(bytes, size) % count == 0;
}

bool harness_compile(Arena *arena, Compilation *job)
{
    TircOptions *options = ARENA_NEW(arena, TircOptions, 1);
    Pipeline *pipeline = ARENA_NEW(arena, Pipeline, 1);
    *options = options_default(arena);
    options->emit = job->emit;
    const char *problem = options_settle(options);
    problem = problem ? problem : options_pipeline_to_emit(options, pipeline);
    if (problem)
        harness_fail("the options are refused", problem);
    job->options = options;
    job->pipeline = pipeline;
    bool succeeded = compile(arena, job);
    Text report = {.arena = arena};
    diagnostics_render(&job->diagnostics, &job->source, false, &report);
    VEC_EACH(diagnostic, &job->diagnostics.list)
        if (strstr(diagnostic->message, "internal error") == diagnostic->message)
            harness_fail("the compiler failed", report.bytes);
    return succeeded;
}

static void check_reprinting(Arena *arena, const Text *printed)
{
    Compilation job = {{"printed.tir", text_string(printed), .length = printed->length},
                       .skips_passes = true,
                       .emit = EMIT_TIR};
    if (!harness_compile(arena, &job))
        harness_fail(job.diagnostics.list.items[0].message, job.source.text);
}

static void check_bytecode(Arena *arena, Source source)
{
    Compilation job = {source, .emit = EMIT_SVM};
    if (!harness_compile(arena, &job))
        return;
    TircError error;
    VmModule *module = vm_load(job.artifact.bytes, job.artifact.length, &error);
    if (!module)
        harness_fail("the loader refuses what the compiler wrote", error.message);
    vm_unload(module);
}

void harness_program(Arena *arena, Source source)
{
    Compilation job = {source, .skips_passes = true, .emit = EMIT_TIR};
    if (!harness_compile(arena, &job))
        return;
    check_reprinting(arena, &job.artifact);
    if (harness_picks(source.text, source.length, 3))
        check_bytecode(arena, source);
    if (harness_picks(source.text, source.length, 16))
        harness_compile(arena, &(Compilation){source, .emit = EMIT_MANIFEST});
}

typedef struct Trial {
    Arena arena;
    Source source;
    void (*work)(Arena *arena, Source source);
} Trial;

static void run_trial(void *context)
{
    Trial *trial = context;
    trial->work(&trial->arena, trial->source);
}

void harness_with_source(const char *name, const uint8_t *data, size_t size,
                         void (*work)(Arena *arena, Source source))
{
    char *copy = harness_copy(data, size);
    Trial trial = {.source = {name, copy, .length = size}, .work = work};
    if (!arena_protect(&trial.arena, run_trial, &trial))
        harness_fail("a failure was not made a diagnostic", trial.arena.failure);
    arena_release(&trial.arena);
    free(copy);
}
