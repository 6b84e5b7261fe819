#include "compiler/api.h"

#include "runtime/error.h"
#include "support/stack.h"

#include <dlfcn.h>
#include <fenv.h>
#include <gnu/lib-names.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

typedef struct OwnedOptions {
    TircOptions options;
    Arena arena;
} OwnedOptions;

TircOptions *tirc_options_new(void)
{
    OwnedOptions *owned = calloc(1, sizeof *owned);
    if (owned) {
        owned->options = options_default(&owned->arena);
        owned->options.emit = EMIT_TIR;
    }
    return (TircOptions *)owned;
}

void tirc_options_free(TircOptions *options)
{
    if (options)
        arena_release(options->arena);
    free(options);
}

static const char *copy_string(Arena *arena, const char *string)
{
    return arena_string(arena, string, strlen(string));
}

static Source take_source(Arena *arena, const TircSource *source, bool is_lent)
{
    const char *text = source->text ? source->text : "";
    return (Source){copy_string(arena, source->name ? source->name : "<source>"),
                    is_lent ? text : arena_string(arena, text, source->length), source->length,
                    .lines_before = source->lines_before};
}

typedef struct Addition {
    TircOptions *options;
    const char *word;
    const TircSource *scripts; /* if there is no word */
    const char *problem;
} Addition;

static void apply_addition(void *context)
{
    Addition *addition = context;
    TircOptions *options = addition->options;
    Arena *arena = options->arena;
    if (addition->scripts)
        VEC_PUSH(arena, &options->schedules, take_source(arena, addition->scripts, false));
    else if (strcmp(addition->word, "--emit=so") == 0)
        addition->problem = "--emit=so runs a linker, which only the command does; use --emit=obj";
    else
        addition->problem = options_add(options, copy_string(arena, addition->word));
}

static int add(Addition addition, TircError *error)
{
    Arena *arena = addition.options->arena;
    if (!arena_protect(arena, apply_addition, &addition))
        addition.problem = arena->failure;
    error->line = error->column = 0;
    return addition.problem ? error_printf(error, "%s", addition.problem) : 0;
}

int tirc_options_add(TircOptions *options, const char *option, TircError *error)
{
    return add((Addition){options, .word = option}, error);
}

int tirc_options_add_schedule(TircOptions *options, const TircSource *scripts, TircError *error)
{
    return add((Addition){options, .scripts = scripts}, error);
}

typedef struct Request {
    const TircSource *source;
    TircExternFinder find; /* NULL unless it is for the JIT */
    void *context;
    TircCompilation *compilation;
    bool is_finished;
} Request;

static const char *plan(TircCompilation *compilation, bool for_jit)
{
    TircOptions *options = &compilation->options;
    if (options->lent_pipeline) {
        compilation->pipeline = *options->lent_pipeline;
        return NULL;
    }
    if (for_jit && options->triple)
        return "--target does not apply to the JIT";
    if (for_jit && options->other_cpus.count > 0)
        return "the JIT takes one CPU in --mcpu";
    if (for_jit) {
        options->emit = EMIT_NOTHING;
        options->pipeline.runs = true;
    }
    const char *problem = options_settle(options);
    if (problem)
        return problem;
    return for_jit ? options_build_pipeline(options, TARGET_CPU, true, &compilation->pipeline)
                   : options_pipeline_to_emit(options, &compilation->pipeline);
}

/* Keeps no pointer into the options, which their owner may free. */
static void publish_diagnostics(Arena *arena, TircCompilation *compilation)
{
    static const TircSeverity severities[] = {[SEVERITY_ERROR] = TIRC_SEVERITY_ERROR,
                                              [SEVERITY_WARNING] = TIRC_SEVERITY_WARNING,
                                              [SEVERITY_REMARK] = TIRC_SEVERITY_REMARK,
                                              [SEVERITY_NOTE] = TIRC_SEVERITY_NOTE};
    const Compilation *job = &compilation->job;
    compilation->diagnostics = ARENA_NEW(arena, TircDiagnostic, job->diagnostics.list.count);
    TircDiagnostic *next = compilation->diagnostics;
    VEC_EACH(item, &job->diagnostics.list) {
        const Source *file = source_at(&job->source, item->span.line);
        *next++ = (TircDiagnostic){severities[item->severity],
                                   copy_string(arena, file->name),
                                   item->span.line - file->line_base,
                                   item->span.column,
                                   item->span.length,
                                   item->message};
    }
    compilation->report = (Text){.arena = arena};
    text_add(&compilation->report, text_string(&job->log));
    diagnostics_render(&job->diagnostics, &job->source, false, &compilation->report);
}

static void serve(void *context)
{
    const Request *request = context;
    TircCompilation *compilation = request->compilation;
    const TircOptions *options = &compilation->options;
    Arena *arena = options->arena;
    const char *problem = plan(compilation, request->find != NULL);
    Compilation *job = &compilation->job;
    *job =
        (Compilation){.source = take_source(arena, request->source, options->lent_pipeline != NULL),
                      .schedules = options->schedules,
                      .pipeline = &compilation->pipeline,
                      .entry = options->entry,
                      .emit = options->emit,
                      .splits = options->splits,
                      .options = options,
                      .diagnostics = {.arena = arena}};
    if (problem)
        diagnose(&job->diagnostics, SEVERITY_ERROR, (Span){0}, "%s", problem);
    else if (compile(arena, job) && request->find)
        compilation->plugin = open_llvm_plugin(&job->diagnostics);
    if (compilation->plugin)
        compilation->jit = compilation->plugin->jit_new(
            job->module, job->pipeline->target, request->find, request->context, &job->diagnostics);
    publish_diagnostics(arena, compilation);
}

/* The program's locale, rounding mode and traps must not change how numbers are read, folded and
 * written. */
static void *serve_in_plain_environment(void *context)
{
    Request *request = context;
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    locale_t outer = uselocale(plain);
    fenv_t outer_floats;
    fegetenv(&outer_floats);
    fesetenv(FE_DFL_ENV);
    request->is_finished = arena_protect(request->compilation->options.arena, serve, request);
    fesetenv(&outer_floats);
    uselocale(outer);
    freelocale(plain);
    return NULL;
}

static bool has_usual_stack(void)
{
    uintptr_t bottom = stack_bottom(), here = (uintptr_t)__builtin_frame_address(0);
    return bottom && here - bottom >= USUAL_STACK_BYTES - USUAL_STACK_BYTES / 8;
}

static TircCompilation *run_request(Request request, const TircOptions *given)
{
    TircCompilation *compilation = request.compilation = calloc(1, sizeof *compilation);
    if (!compilation)
        return NULL;
    TircOptions *options = &compilation->options;
    *options = given ? *given : options_default(NULL);
    if (!given)
        options->emit = EMIT_TIR;
    if (!options->lent_pipeline)
        options->arena = &compilation->own_arena;

    /* The driver has seen to its own stack. */
    if (options->lent_pipeline || has_usual_stack())
        serve_in_plain_environment(&request);
    else
        stack_run(OWN_STACK_BYTES, serve_in_plain_environment, &request);
    if (request.is_finished)
        return compilation;
    tirc_compilation_free(compilation);
    return NULL;
}

TircCompilation *tirc_compile(const TircSource *source, const TircOptions *options)
{
    return run_request((Request){.source = source}, options);
}

/* A search of libm goes on into libc. This code needs both, so they stay loaded. */
static void *find_in_c_library(void *context, const char *name)
{
    (void)context;
    void *library = dlopen(LIBM_SO, RTLD_LAZY);
    if (!library)
        return NULL;
    void *address = dlsym(library, name);
    dlclose(library);
    return address;
}

TircCompilation *tirc_jit(const TircSource *source, const TircOptions *options,
                          TircExternFinder find, void *context)
{
    return run_request((Request){source, find ? find : find_in_c_library, .context = context},
                       options);
}

void tirc_compilation_free(TircCompilation *compilation)
{
    if (!compilation)
        return;
    if (compilation->jit)
        compilation->plugin->jit_free(compilation->jit);
    arena_release(&compilation->own_arena);
    free(compilation);
}

bool tirc_compilation_succeeded(const TircCompilation *compilation)
{
    return compilation->job.diagnostics.errors == 0;
}

const TircDiagnostic *tirc_compilation_diagnostic(const TircCompilation *compilation, size_t number)
{
    bool exists = number < compilation->job.diagnostics.list.count;
    return exists ? &compilation->diagnostics[number] : NULL;
}

const char *tirc_compilation_report(const TircCompilation *compilation)
{
    return text_string(&compilation->report);
}

const void *tirc_compilation_artifact(const TircCompilation *compilation, size_t *size)
{
    const Text *artifact = &compilation->job.artifact;
    bool exists = tirc_compilation_succeeded(compilation) && !compilation->jit;
    if (size)
        *size = exists ? artifact->length : 0;
    return exists ? text_string(artifact) : NULL;
}

TircFunction tirc_compilation_function(const TircCompilation *compilation, const char *name)
{
    return compilation->jit ? compilation->plugin->jit_function(compilation->jit, name) : NULL;
}
