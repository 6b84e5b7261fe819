#include "engine.h"

#include "backend/describe.h"
#include "console.h"
#include "devices.h"
#include "internal_error.h"
#include "runtime/value.h"
#include "support/suggest.h"

#include <stdlib.h>
#include <string.h>

static void load_bytecode(const Options *options, Engine *engine, const Source *file)
{
    TircError error = {0};
    engine->bytecode = vm_load(file->text, file->length, &error);
    if (!engine->bytecode)
        fail("%s: %s", file->name, error.message);
    engine->position = vm_entry(engine->bytecode);
    Suggestion suggestion = {.wrong = options->compiler.entry};
    for (uint32_t i = 0; options->compiler.entry && i < vm_function_count(engine->bytecode); i++) {
        const char *name = vm_signature(engine->bytecode, i)->name;
        suggestion_offer(&suggestion, name);
        if (strcmp(name, options->compiler.entry) == 0)
            engine->position = i;
    }
    engine->signature = vm_signature(engine->bytecode, engine->position);
    if (options->compiler.entry && strcmp(engine->signature->name, options->compiler.entry) != 0)
        fail("%s has no function '%s'%s", file->name, options->compiler.entry,
             suggestion_text(options->arena, &suggestion));
}

static void start_reference(Arena *arena, Engine *engine, const Module *module)
{
    const Signature **signatures = ARENA_NEW(arena, const Signature *, module->functions.count);
    for (size_t i = 0; i < module->functions.count; i++)
        signatures[i] = describe_function(arena, module->functions.items[i]);
    engine->reference = reference_new(arena, module, signatures);
    engine->evaluation.host = services_host(engine->services);
}

static void start_native(Engine *engine, Compilation *job)
{
    engine->plugin = open_llvm_plugin(&job->diagnostics);
    if (!engine->plugin)
        return;
    engine->jit = engine->plugin->jit_new(job->module, job->pipeline->target, services_find,
                                          engine->services, &job->diagnostics);
    if (engine->jit)
        engine->native = engine->plugin->jit_function(engine->jit, engine->function->name);
    if (engine->jit && !engine->native)
        diagnose(&job->diagnostics, SEVERITY_ERROR, engine->function->span,
                 "native code has no entry for @%s", engine->function->name);
}

static bool has_warnings(const Diagnostics *diagnostics)
{
    VEC_EACH(diagnostic, &diagnostics->list)
        if (diagnostic->severity == SEVERITY_WARNING)
            return true;
    return false;
}

Compilation engine_job(const Options *options, const Source *file, EngineKind kind, bool optimize)
{
    bool on_vm = kind == ENGINE_VM || device_of_engine(kind) != DEVICE_CPU;
    return (Compilation){
        .source = *file,
        .schedules = options->compiler.schedules,
        .pipeline = options_pipeline(options, on_vm ? TARGET_VM : TARGET_CPU, kind != ENGINE_REF),
        .skips_passes = !optimize && kind == ENGINE_REF,
        .entry = options->compiler.entry,
        .emit = on_vm ? EMIT_SVM : EMIT_NOTHING};
}

static void compile_source(const Options *options, Engine *engine, bool optimize)
{
    Compilation job = engine_job(options, &engine->source, engine->kind, optimize);
    if (compile(options->arena, &job))
        engine->function = module_entry(job.module, options->compiler.entry, &job.diagnostics);
    if (engine->function && engine->kind == ENGINE_CPU)
        start_native(engine, &job);
    if (options->print_schedule && job.diagnostics.errors == 0)
        print_schedules(&job, &job.log);
    show_log(&job);
    if (job.diagnostics.errors > 0 || !options->hides_warnings)
        show_diagnostics(&job.diagnostics, &job.source);
    if (!engine->function || job.diagnostics.errors > 0)
        exit(EXIT_FAILURE);

    engine->source = job.source;
    engine->pipeline = job.pipeline;
    engine->checks_kernels = !options->compiler.unchecked && !has_warnings(&job.diagnostics);
    engine->signature = describe_function(options->arena, engine->function);
    engine->evaluation.wraps_index = optimize;
    if (engine->kind == ENGINE_REF)
        start_reference(options->arena, engine, job.module);
    if (job.emit == EMIT_SVM)
        load_bytecode(
            options, engine,
            &(Source){engine->source.name, job.artifact.bytes, .length = job.artifact.length});
}

static void attach_device(const Options *options, Engine *engine, DeviceKind kind)
{
    TircError error;
    engine->device = engine->device ? engine->device : devices_open(options, kind, &error);
    if (!engine->device)
        fail("%s", error.message);
    tirc_host_set_device(services_host(engine->services), engine->device);
    engine->kind = engine_for_device(kind);
}

/* With no --mcpu, code suits the device at hand. Its absence is reported after the program's
 * faults. `check` tries the code for a CPU's runtime apart. */
static void tune_for_device(Options *options, Engine *engine)
{
    engine->device = devices_open(options, options->compiler.device, &(TircError){0});
    if (!engine->device || options->compiler.chip)
        return;
    const DeviceInfo *info = &engine->device->info;
    if (!info->is_gpu && options->command != COMMAND_CHECK)
        options->compiler.chip = chip_named(CHIP_ANY_CPU);
    if (info->capability && info->capability < chip_named(CHIP_USUAL_CUDA)->sm)
        options->compiler.chip = chip_named("sm_75");
}

Engine *engine_open(const Options *options, const Source *file, EngineKind kind, bool optimize)
{
    bool is_bytecode = vm_recognizes(file->text, file->length);
    if (is_bytecode && (kind == ENGINE_REF || kind == ENGINE_CPU))
        fail_usage("'%s' is bytecode, which runs only on the VM, not with --on=%s", file->name,
                   engine_name(kind));
    if (is_bytecode)
        options_refuse_schedules(options, file);
    Engine *engine = ARENA_NEW(options->arena, Engine, 1);
    engine->kind = kind != ENGINE_DEFAULT ? kind : is_bytecode ? ENGINE_VM : ENGINE_CPU;
    engine->source = *file;
    engine->services = services_open(options, !is_bytecode || options->allow_raw);
    Options wishes = *options;
    options_use_device_of(&wishes, kind);
    if (is_bytecode) {
        load_bytecode(options, engine, file);
        if (wishes.compiler.device != DEVICE_CPU &&
            wishes.compiler.device != vm_device_kind(engine->bytecode))
            fail_usage("'%s' has no kernels for %s; compile it with --device=%s", file->name,
                       device_driver(wishes.compiler.device)->title,
                       device_driver(wishes.compiler.device)->name);
        wishes.compiler.device = vm_device_kind(engine->bytecode);
        engine->source = *vm_source(engine->bytecode);
    } else {
        if (wishes.compiler.device != DEVICE_CPU && kind != ENGINE_REF)
            tune_for_device(&wishes, engine);
        compile_source(&wishes, engine, optimize);
    }
    if (wishes.compiler.device != DEVICE_CPU && kind != ENGINE_REF)
        attach_device(options, engine, wishes.compiler.device);
    catch_crashes();
    return engine;
}

Engine engine_evaluating(const Engine *engine, const Module *module)
{
    Engine evaluator = {ENGINE_REF,
                        engine->source,
                        engine->signature,
                        engine->services,
                        .function = module_find(module, engine->signature->name),
                        .evaluation.wraps_index = true};
    start_reference(module->arena, &evaluator, module);
    return evaluator;
}

void engine_close(Engine *engine)
{
    if (engine->bytecode)
        vm_unload(engine->bytecode);
    if (engine->jit)
        engine->plugin->jit_free(engine->jit);
    tirc_device_close(engine->device);
    services_close(engine->services);
}

void engine_call(Engine *engine, const TircValue *args, const char *circumstances, Outcome *outcome)
{
    const TircHost *host = services_host(engine->services);
    int32_t count = (int32_t)engine->signature->parameter_count;
    TircValue result = {0};
    TircError *error = &outcome->error;
    error->line = error->column = 0;
    blame_crashes_on_program(engine_name(engine->kind), circumstances);
    int status =
        engine->native ? engine->native(host, args, count, &result, error)
        : engine->bytecode
            ? vm_call(engine->bytecode, engine->position, host, args, count, &result, error)
            : reference_call(engine->reference, engine->function, &engine->evaluation, args, count,
                             &result, error);
    blame_crashes_on_program(NULL, NULL);
    outcome->failed = status != 0;
    value_to_scalar(&result, engine->signature->result_kind, &outcome->result);
}

void engine_show_error(Arena *arena, const Engine *engine, Severity severity,
                       const TircError *error)
{
    Diagnostics diagnostics = {.arena = arena};
    diagnose(&diagnostics, severity, (Span){error->line, error->column, 1}, "%s", error->message);
    show_diagnostics(&diagnostics, &engine->source);
}
