#include "runtime/host.h"

#include "runtime/error.h"
#include "runtime/value.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEVICE_ALIGNMENT = 256 /* what DLPack asks of a tensor's data */
};

TircHost *tirc_host_new(void)
{
    return calloc(1, sizeof(TircHost));
}

void tirc_host_free(TircHost *host)
{
    while (host && host->newest) {
        Packed *older = host->newest->older;
        free(host->newest);
        host->newest = older;
    }
    free(host);
}

int tirc_host_register(TircHost *host, const char *name, TircPackedFunction function, void *context)
{
    size_t name_bytes = strlen(name) + 1;
    Packed *packed = malloc(sizeof(Packed) + name_bytes);
    if (!packed)
        return -1;
    *packed = (Packed){host->newest, memcpy(packed + 1, name, name_bytes), function, context};
    host->newest = packed;
    return 0;
}

void tirc_host_allow_raw(TircHost *host, bool allowed)
{
    host->allows_raw = allowed;
}

bool host_allows_raw(const TircHost *host)
{
    return host && host->allows_raw;
}

void tirc_host_set_device(TircHost *host, TircDevice *device)
{
    host->device = device;
}

void tirc_host_set_stream(TircHost *host, void *stream)
{
    host->stream = stream;
}

void tirc_host_set_threads(TircHost *host, unsigned threads)
{
    host->threads = threads;
}

void tirc_host_limit_memory(TircHost *host, size_t bytes)
{
    host->memory_limit = bytes;
}

void tirc_host_limit_steps(TircHost *host, uint64_t steps)
{
    host->step_limit = steps;
}

unsigned host_threads(const TircHost *host)
{
    return host ? host->threads : 0;
}

static const Packed *find_packed(const TircHost *host, const char *name)
{
    const Packed *packed = host ? host->newest : NULL;
    while (packed && strcmp(packed->name, name) != 0)
        packed = packed->older;
    return packed;
}

int host_check_packed(const TircHost *host, const char *name, TircError *error)
{
    bool is_served = (host && host->any_packed) || find_packed(host, name);
    return is_served ? 0 : error_printf(error, "the host has no packed function '%s'", name);
}

int host_call_packed(const TircHost *host, const char *name, const TircValue *args, int32_t count,
                     TircValue *result, TircError *error)
{
    const Packed *packed = find_packed(host, name);
    if (!packed && !(host && host->any_packed))
        return host_check_packed(host, name, error);
    *result = (TircValue){.tag = TIRC_NONE};
    if (!packed)
        return host->any_packed(host->any_context, name, args, count, result, error);
    error->message[0] = '\0';
    if (packed->function(packed->context, args, count, result, error) == 0)
        return 0;
    return error->message[0] ? -1 : error_printf(error, "packed function '%s' failed", name);
}

int host_call_packed_raw(const TircHost *host, const char *name, const TircValue *args,
                         int64_t count, TircValue *result, TircError *error)
{
    if (count < 0 || count > INT32_MAX)
        return error_printf(error, "'%s' cannot take %" PRId64 " arguments", name, count);
    TircValue ignored;
    return host_call_packed(host, name, args, (int32_t)count, result ? result : &ignored, error);
}

int host_call_packed_as(const TircHost *host, const char *name, const TircValue *args,
                        int32_t count, Kind kind, Scalar *result, TircError *error)
{
    TircValue value = {0};
    if (host_call_packed(host, name, args, count, &value, error) != 0)
        return -1;
    if (value_to_scalar(&value, kind, result))
        return 0;
    if (value.tag == TIRC_INT)
        return error_printf(error, "result of '%s': expected %s, got %" PRId64, name,
                            kind_name(kind), value.as.integer);
    return error_printf(error, "result of '%s': expected %s, got %s", name, kind_name(kind),
                        value_describe(&value));
}

void host_set_extern_caller(TircHost *host, ExternCaller caller, void *context)
{
    host->extern_caller = caller;
    host->extern_context = context;
}

int host_check_extern(const TircHost *host, const Signature *signature, TircError *error)
{
    if (host && host->extern_caller)
        return 0;
    if (!find_packed(host, signature->name))
        return error_printf(error, "the host does not provide extern '%s'", signature->name);
    for (uint32_t i = 0; i < signature->parameter_count; i++)
        if (signature->parameters[i].passing != PASS_VALUE || signature->parameters[i].lanes != 1)
            return error_printf(error, "extern '%s' takes more than scalars; use call_packed",
                                signature->name);
    return 0;
}

int host_call_extern(const TircHost *host, const Signature *signature, const Scalar *slots,
                     Scalar *result, TircError *error)
{
    if (host && host->extern_caller)
        return host->extern_caller(host->extern_context, signature, slots, result, error);
    if (host_check_extern(host, signature, error) != 0)
        return -1;
    TircValue args[MAX_PARAMETERS];
    for (uint32_t i = 0; i < signature->parameter_count; i++)
        args[i] = value_from_scalar(signature->parameters[i].kind, slots[i]);
    return host_call_packed_as(host, signature->name, args, (int32_t)signature->parameter_count,
                               signature->result_kind, result, error);
}

int host_device_alloc(const TircHost *host, int32_t type, int32_t id, int64_t bytes, void **memory,
                      TircError *error)
{
    if (type == kDLCPU || bytes < 0) {
        if (bytes >= 0 && posix_memalign(memory, DEVICE_ALIGNMENT, bytes ? (size_t)bytes : 1) == 0)
            return 0;
        return error_printf(error, "device_alloc cannot allocate %" PRId64 " bytes", bytes);
    }
    TircValue args[] = {{TIRC_INT, 0, {type}}, {TIRC_INT, 0, {id}}, {TIRC_INT, 0, {bytes}}};
    Scalar handle = 0;
    int status = host_call_packed_as(host, "device_alloc", args, 3, KIND_HANDLE, &handle, error);
    *memory = scalar_to_address(handle);
    return status;
}

int host_device_free(const TircHost *host, int32_t type, int32_t id, void *memory, TircError *error)
{
    if (type == kDLCPU) {
        free(memory);
        return 0;
    }
    TircValue args[] = {
        {TIRC_INT, 0, {type}}, {TIRC_INT, 0, {id}}, {TIRC_HANDLE, 0, {.handle = memory}}};
    TircValue ignored;
    return host_call_packed(host, "device_free", args, 3, &ignored, error);
}
