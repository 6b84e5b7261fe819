#include "svm.h"

#include "backend/stackvm/stackvm.h"
#include "backend/stackvm/writer.h"
#include "frontend/frontend.h"
#include "runtime/value.h"
#include "transform/pipeline.h"

#include <stdlib.h>

typedef struct Making {
    Arena arena;
    const SvmFunction *functions;
    size_t count;
    const char *source;
    Text out;
} Making;

static void assemble(void *context)
{
    Making *making = context;
    SvmWriter writer = {.arena = &making->arena};
    svm_intern(&writer, "s");
    for (size_t i = 0; i < making->count; i++)
        VEC_PUSH(&making->arena, &writer.functions, making->functions[i]);
    svm_write(&writer, "test.tir", (uint32_t)making->count - 1, &making->out);
}

static void compile(void *context)
{
    Making *making = context;
    Arena *arena = &making->arena;
    Diagnostics diagnostics = {.arena = arena};
    Source source = {"test.tir", making->source, .length = strlen(making->source)};
    Target target = target_for_vm();
    target.optimization = 0;
    Pipeline pipeline;
    Text log = {.arena = arena};
    ck_assert_ptr_null(
        pipeline_build(arena, &(PipelineOptions){.lower = true}, &target, &pipeline));
    Module *module = frontend_read(arena, &source, &diagnostics);
    if (module && pipeline_run(&pipeline, module, &diagnostics, &log))
        stackvm_emit(module, module_entry(module, NULL, &diagnostics), &target, &making->out,
                     &diagnostics);
    diagnostics_render(&diagnostics, &source, false, &log);
    ck_assert_msg(diagnostics.errors == 0, "%s", text_string(&log));
}

static SvmFile make(Making *making, void (*work)(void *context))
{
    making->out.arena = &making->arena;
    ck_assert(arena_protect(&making->arena, work, making));
    SvmFile file = {malloc(making->out.length), making->out.length};
    memcpy(file.bytes, text_string(&making->out), file.size);
    arena_release(&making->arena);
    return file;
}

SvmFile svm_from_functions(const SvmFunction *functions, size_t count)
{
    return make(&(Making){.functions = functions, .count = count}, assemble);
}

SvmFile svm_from_source(const char *source)
{
    return make(&(Making){.source = source}, compile);
}

void svm_repair_checksum(SvmFile file)
{
    uint32_t checksum = svm_checksum(file.bytes + sizeof(SvmHeader), file.size - sizeof(SvmHeader));
    memcpy(file.bytes + offsetof(SvmHeader, checksum), &checksum, sizeof checksum);
}

VmModule *svm_must_load(SvmFile file)
{
    TircError error;
    VmModule *module = vm_load(file.bytes, file.size, &error);
    free(file.bytes);
    ck_assert_msg(module, "%s", error.message);
    return module;
}

DLTensor svm_tensor(Kind kind, void *data, int64_t *length)
{
    return (DLTensor){data, {kDLCPU, 0}, 1, dtype_of_kind(kind), length, NULL, 0};
}

uint64_t svm_random(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state ^ *state >> 32;
}
