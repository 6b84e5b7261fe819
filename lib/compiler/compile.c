#include "compiler/compile.h"

#include "backend/header.h"
#include "backend/spirv/emit.h"
#include "backend/stackvm/stackvm.h"
#include "compiler/options.h"
#include "frontend/frontend.h"
#include "ir/print.h"
#include "scalar/fingerprint.h"
#include "transform/device/host.h"
#include "transform/device/manifest.h"
#include "transform/device/separate.h"
#include "transform/device/survey.h"

#include <string.h>

static void add_code_for_cpu_device(const Compilation *job, Text *file)
{
    Compilation twin = {.source = job->source,
                        .schedules = job->schedules,
                        .pipeline = job->pipeline->for_cpu_device,
                        .entry = job->entry,
                        .emit = EMIT_SVM};
    if (compile(file->arena, &twin))
        stackvm_add_for_cpu_device(file, &twin.artifact);
}

static void emit_bytecode(Compilation *job)
{
    const Function *entry = module_entry(job->module, job->entry, &job->diagnostics);
    Text bytes = {.arena = job->artifact.arena};
    if (!entry ||
        !stackvm_emit(job->module, entry, job->pipeline->target, &bytes, &job->diagnostics))
        return;
    if (job->pipeline->for_cpu_device && job->device_code.length > 0)
        add_code_for_cpu_device(job, &bytes);
    TircError error = {0};
    if (job->emit == EMIT_SVM)
        job->artifact = bytes;
    else if (!stackvm_disassemble(bytes.bytes, bytes.length, &job->artifact, &error))
        diagnose(&job->diagnostics, SEVERITY_ERROR, (Span){0}, "%s", error.message);
}

/* Runs the passes again for another CPU. Its diagnostics count only if it fails. */
static bool build_for_cpu(Compilation *job, const char *cpu, NativeBuild *build)
{
    TircOptions options = *job->options;
    options.cpu = cpu;
    options.pipeline = pipeline_options_quiet(&options.pipeline);
    Pipeline pipeline;
    const char *problem = options_pipeline_to_emit(&options, &pipeline);
    if (problem) {
        diagnose(&job->diagnostics, SEVERITY_ERROR, (Span){0}, "%s", problem);
        return false;
    }
    Compilation other = {job->source, job->schedules, &pipeline, .emit = EMIT_NOTHING};
    if (!compile(job->diagnostics.arena, &other)) {
        job->diagnostics = other.diagnostics;
        diagnose(&job->diagnostics, SEVERITY_NOTE, (Span){0}, "in the version for %s", cpu);
        return false;
    }
    *build = (NativeBuild){other.module, pipeline.target};
    return true;
}

static void emit_native(Compilation *job)
{
    NativeOutput output = job->emit == EMIT_LLVM  ? NATIVE_LLVM
                          : job->emit == EMIT_ASM ? NATIVE_ASSEMBLY
                          : job->emit == EMIT_SO  ? NATIVE_FOR_LIBRARY
                                                  : NATIVE_OBJECT;
    const TircOptions *options = job->options;
    size_t count = 1 + options->other_cpus.count;
    NativeBuild *builds = ARENA_NEW(job->diagnostics.arena, NativeBuild, count);
    builds[0] = (NativeBuild){job->module, job->pipeline->target};
    for (size_t i = 1; i < count; i++)
        if (!build_for_cpu(job, options->other_cpus.items[i - 1], &builds[i]))
            return;
    NativeRequest request = {
        builds,           count, output, &job->source, job->schedules.count, options->debug_lines,
        options->threads, NULL};
    const LlvmPlugin *plugin = open_llvm_plugin(&job->diagnostics);
    if (plugin)
        plugin->emit(&request, &job->artifact, &job->diagnostics);
}

static bool add_spirv(Compilation *job, const DeviceModule *device, const Target *gpu)
{
    Diagnostics *diagnostics = &job->diagnostics;
    const SpirvPlugin *tools = open_spirv_plugin(diagnostics);
    Text spirv = {.arena = diagnostics->arena};
    if (!tools || !spirv_emit(device, gpu, &spirv, diagnostics))
        return false;
    text_append(&job->device_code, spirv.bytes, spirv.length);
    Text stand_in = spirv_stand_in(&spirv);
    const void *words = stand_in.bytes;
    const char *fault =
        tools->validate(diagnostics->arena, words, stand_in.length / sizeof(uint32_t));
    if (fault)
        diagnose(diagnostics, SEVERITY_ERROR, (Span){0}, "internal error: invalid SPIR-V: %s",
                 fault);
    return !fault;
}

/* Intel's driver cannot build both kinds of kernel at once, so a host gets a module for each. */
static bool write_spirv(Compilation *job, const Target *gpu)
{
    if (emit_is_for_device(job->emit))
        return add_spirv(job, job->device, gpu);
    bool is_written = true;
    for (int is_esimd = 0; is_written && is_esimd <= 1; is_esimd++) {
        DeviceModule part = device_kernels_of_kind(job->device, is_esimd);
        is_written = part.kernels.count == 0 || add_spirv(job, &part, gpu);
    }
    return is_written;
}

static bool write_ptx(Compilation *job, const Target *gpu)
{
    name_entries_for_ptx(job->device);
    NativeRequest request = {&(NativeBuild){job->device->ir, gpu}, 1, NATIVE_ASSEMBLY,
                             .device = job->device};
    const LlvmPlugin *plugin = open_llvm_plugin(&job->diagnostics);
    return plugin && plugin->emit(&request, &job->device_code, &job->diagnostics);
}

static bool write_device_code(Compilation *job, const Target *gpu)
{
    if (target_is_cuda(gpu))
        return job->device->kernels.count == 0 || write_ptx(job, gpu);
    return job->device->ir->functions.count == 0 || write_spirv(job, gpu);
}

/* Leaves the host's module with its launches still in it. */
static bool compile_for_device(Compilation *job)
{
    const Pipeline *pipeline = job->pipeline;
    /* Another host may launch a kernel that this one does not. */
    if (emit_is_for_device(job->emit))
        export_unused_kernels(job->module);
    if (!pipeline_run(pipeline->whole, job->module, &job->diagnostics, &job->log))
        return false;
    if (!pipeline->options.lower)
        return true;
    job->device = separate_device_code(job->module);
    if (!emit_is_for_device(job->emit) && !launches_fit(job->device, &job->diagnostics))
        return false;
    const Target *gpu = job->gpu = pipeline->device->target;
    return pipeline_run(pipeline->device, job->device->ir, &job->diagnostics, &job->log) &&
           survey_kernels(job->device, gpu->chip, &job->diagnostics) && write_device_code(job, gpu);
}

static bool run_passes(Compilation *job)
{
    if (job->pipeline->whole && !compile_for_device(job))
        return false;
    if (job->pipeline->whole && (!job->device || emit_is_for_device(job->emit)))
        return true;
    if (job->device) {
        Text *code = &job->device_code;
        bool is_ptx = target_is_cuda(job->gpu);
        if (is_ptx && code->length > 0)
            text_printf(code, FINGERPRINT_FORMAT, fingerprint_of(code->bytes, code->length));
        job->module->device_code =
            (DeviceCode){is_ptx ? DEVICE_CUDA : DEVICE_OPENCL, text_string(code), code->length};
        lower_host_code(job->module, job->pipeline->target, job->device);
    }
    return pipeline_run(job->pipeline, job->module, &job->diagnostics, &job->log);
}

static bool read_module(Compilation *job)
{
    Arena *arena = job->diagnostics.arena;
    job->module = frontend_read(arena, &job->source, &job->diagnostics);
    if (!job->module)
        return false;
    VEC_EACH(function, &job->module->functions)
        VEC_PUSH(arena, &job->written, *function);
    VEC_EACH(file, &job->schedules)
        frontend_read_scripts(job->module, source_chain(arena, &job->source, file),
                              &job->diagnostics);
    return job->diagnostics.errors == 0;
}

/* Lists, describes or splits a SPIR-V module, whoever wrote it. */
static void present_spirv(Compilation *job, const char *bytes, size_t length)
{
    Diagnostics *diagnostics = &job->diagnostics;
    const SpirvPlugin *plugin = open_spirv_plugin(diagnostics);
    uint32_t *words =
        (uint32_t *)bytes; /* a copy in the other byte order would double the memory */
    size_t count = length / sizeof *words;
    if (!plugin || !spirv_prepare(words, length, diagnostics))
        return;
    if (job->emit == EMIT_SPIRV_ASM) {
        const char *problem = plugin->disassemble(words, count, &job->artifact);
        if (problem)
            spirv_report_unreadable(problem, diagnostics);
        return;
    }
    Severity obstacles = job->splits ? SEVERITY_ERROR : SEVERITY_WARNING;
    job->split = split_plan(plugin, words, count, obstacles, diagnostics);
    if (job->split)
        split_manifest(job->split,
                       job->device ? manifest_members(job->module, job->device, job->gpu) : "",
                       &job->artifact);
}

static void emit_for_device(Compilation *job)
{
    if (job->device_code.length == 0)
        diagnose(&job->diagnostics, SEVERITY_ERROR, (Span){0},
                 "there is nothing for a device: no kernel, and no loop that can become one");
    else if (job->emit == EMIT_PTX || (job->emit == EMIT_SPIRV && !job->splits))
        job->artifact = job->device_code;
    else if (target_is_cuda(job->gpu))
        text_printf(&job->artifact, "{\n  \"kind\": \"ptx\"%s\n}\n",
                    manifest_members(job->module, job->device, job->gpu));
    else
        present_spirv(job, job->device_code.bytes, job->device_code.length);
}

/* Returns false if the source is a program, and so is still to be compiled. */
static bool take_spirv(Compilation *job)
{
    const Source *source = &job->source;
    const char *extension = strrchr(source->name, '.');
    bool is_wanted = job->splits || job->emit == EMIT_SPIRV_ASM || job->emit == EMIT_MANIFEST;
    if (extension && strcmp(extension, ".spvasm") == 0) {
        diagnose(&job->diagnostics, SEVERITY_ERROR, (Span){0},
                 "this is a listing of SPIR-V: assemble it with spirv-as first");
        return true;
    }
    if (!spirv_recognizes(source->text, source->length) &&
        !(is_wanted && extension && strcmp(extension, ".spv") == 0))
        return false;
    if (is_wanted)
        present_spirv(job, source->text, source->length);
    else
        diagnose(&job->diagnostics, SEVERITY_ERROR, (Span){0},
                 "this is a SPIR-V module, which only --split-esimd, --emit=manifest and "
                 "--emit=spirv-asm take");
    return true;
}

static void run_stages(void *context)
{
    Compilation *job = context;
    if (take_spirv(job))
        return;
    if (!read_module(job) ||
        (job->entry && !module_entry(job->module, job->entry, &job->diagnostics)))
        return;
    if (!job->skips_passes && !run_passes(job))
        return;
    if (job->emit == EMIT_TIR)
        print_module(job->module, &job->artifact);
    else if (job->emit == EMIT_SVM || job->emit == EMIT_SVM_ASM)
        emit_bytecode(job);
    else if (job->emit == EMIT_HEADER)
        print_header(job->module, &job->artifact);
    else if (emit_is_for_device(job->emit))
        emit_for_device(job);
    else if (job->emit != EMIT_NOTHING)
        emit_native(job);
}

bool compile(Arena *arena, Compilation *compilation)
{
    compilation->diagnostics = (Diagnostics){.arena = arena};
    compilation->log = compilation->artifact = compilation->device_code = (Text){.arena = arena};
    compilation->source.next = NULL;
    compilation->written.count = 0;
    compilation->module = NULL;
    compilation->device = NULL;
    if (!arena_protect(arena, run_stages, compilation))
        diagnose(&compilation->diagnostics, SEVERITY_ERROR,
                 compilation->module ? compilation->module->span : (Span){0}, "%s", arena->failure);
    return compilation->diagnostics.errors == 0;
}

void print_schedules(const Compilation *compilation, Text *out)
{
    const char *gap = "";
    VEC_EACH(function, &compilation->written) {
        if (!(*function)->script)
            continue;
        text_add(out, gap);
        print_script((*function)->name, (*function)->script, out);
        gap = "\n";
    }
}
