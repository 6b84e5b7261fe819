#include "runtime/vm/format.h"

#include <stdio.h>
#include <zlib.h>

const OpcodeInfo *opcode_info(Opcode opcode)
{
#define X(name, ...) {__VA_ARGS__},
    static const OpcodeInfo table[] = {OPCODES(X)};
#undef X
    return &table[opcode];
}

VmType signature_slot_type(const Signature *signature, uint32_t slot)
{
    if (slot >= signature->parameter_count)
        return vm_type(KIND_INDEX, 1);
    const Parameter *parameter = &signature->parameters[slot];
    if (parameter->passing == PASS_VALUE)
        return vm_type(parameter->kind, parameter->lanes);
    return (VmType){parameter->kind, parameter->passing == PASS_IN ? PASS_IN : PASS_INOUT, 1};
}

uint32_t svm_checksum(const void *bytes, size_t size)
{
    return (uint32_t)crc32_z(0, bytes, size);
}

typedef struct Job {
    Loader *loader;
    void (*work)(void *context);
    void *context;
    bool done;
} Job;

static void run_job(void *context)
{
    Job *job = context;
    job->done = arena_protect(job->loader->scratch, job->work, job->context);
}

bool loader_run(Loader *loader, void (*work)(void *context), void *context)
{
    Job job = {loader, work, context, false};
    *loader->error = (TircError){0};
    arena_protect(loader->lasting, run_job, &job);
    if (!job.done && loader->error->message[0] == '\0')
        error_printf(loader->error, "out of memory while loading bytecode");
    return job.done;
}

void loader_refuse(Loader *loader, const char *format, ...)
{
    char reason[sizeof loader->error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    error_printf(loader->error, "invalid bytecode: %s", reason);
    arena_fail(loader->scratch, "invalid bytecode");
}
