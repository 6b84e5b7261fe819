#include "runtime/device/resident.h"

#include "runtime/value.h"

#include <sys/mman.h>

enum {
    SHADOW_ALIGNMENT = 256,
    MOST_KEPT_BYTES = 64 << 20
};

static const DLTensor *resident_at(const Driver *driver, const Invocation *call, int32_t at)
{
    const TircValue *value = &call->args[at];
    bool is_buffer = (uint32_t)call->count == call->signature->parameter_count &&
                     call->signature->parameters[at].passing != PASS_VALUE &&
                     value->tag == TIRC_TENSOR && value->as.tensor;
    return is_buffer && value->as.tensor->device.device_type == driver->streams->tensors
               ? value->as.tensor
               : NULL;
}

const DLTensor *resident_first(const Driver *driver, const Invocation *call)
{
    const DLTensor *tensor = NULL;
    for (int32_t at = 0; driver->streams && !tensor && at < call->count; at++)
        tensor = resident_at(driver, call, at);
    return tensor;
}

/* The checks read no element, and all of a process's memory is in one space of addresses. */
Fault resident_bind(const TircDevice *device, const Invocation *call, Scalar *slots, Reach *reaches,
                    TircError *error)
{
    const Driver *driver = device->driver;
    TircValue args[call->count];
    DLTensor tensors[call->count];
    for (int32_t at = 0; at < call->count; at++) {
        const DLTensor *tensor = resident_at(driver, call, at);
        args[at] = call->args[at];
        if (!tensor)
            continue;
        if (tensor->device.device_id != device->info.number) {
            error_printf(error, "it is on %s:%d, and the call runs on %s:%d", driver->name,
                         tensor->device.device_id, driver->name, device->info.number);
            signature_blame(call->signature, (uint32_t)at, error);
            return FAULT_VALUE;
        }
        tensors[at] = *tensor;
        tensors[at].device.device_type = kDLCPU;
        args[at].as.tensor = &tensors[at];
    }
    return signature_bind(call->signature, args, call->count, slots, reaches, error);
}

static int take_shadows(TircDevice *device, size_t bytes, Shadows *shadows, TircError *error)
{
    if (device->shadows.bytes >= bytes) {
        *shadows = device->shadows;
        device->shadows = (Shadows){0};
        return 0;
    }
    void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
        return error_printf(error, "out of memory: the tensors need %zu bytes of addresses", bytes);
    *shadows = (Shadows){start, bytes, device->tally.downloaded_bytes};
    return 0;
}

/* The largest is kept for the next call, unless many of its pages may have been filled. */
void resident_return_shadows(TircDevice *device, Shadows shadows)
{
    if (shadows.bytes > device->shadows.bytes &&
        device->tally.downloaded_bytes - shadows.downloaded_before <= MOST_KEPT_BYTES) {
        Shadows smaller = device->shadows;
        device->shadows = shadows;
        shadows = smaller;
    }
    if (shadows.start)
        munmap(shadows.start, shadows.bytes);
}

/* Even an empty tensor has an address of its own, by which its mirror is found. */
static size_t shadow_bytes(const Mirror *mirror)
{
    return (mirror->bytes / SHADOW_ALIGNMENT + 1) * SHADOW_ALIGNMENT;
}

int resident_adopt(TircDevice *device, const Invocation *call, Scalar *slots, Shadows *shadows,
                   Mirror **mirrors, TircError *error)
{
    Mirror *adopted[call->count];
    size_t bytes = 0;
    for (int32_t at = 0; at < call->count; at++) {
        const DLTensor *tensor = resident_at(device->driver, call, at);
        adopted[at] = tensor ? mirror_add(mirrors, mirror_of_view(tensor), error) : NULL;
        if (tensor && !adopted[at])
            return -1;
        if (tensor && __builtin_add_overflow(bytes, shadow_bytes(adopted[at]), &bytes))
            bytes = SIZE_MAX;
    }
    if (take_shadows(device, bytes, shadows, error) != 0)
        return -1;
    char *next = shadows->start;
    for (int32_t at = 0; at < call->count; at++) {
        Mirror *mirror = adopted[at];
        if (!mirror)
            continue;
        slots[at] += (uintptr_t)next - (uintptr_t)mirror->start;
        mirror->memory = mirror->start;
        mirror->start = next;
        mirror->current = CURRENT_ON_DEVICE;
        mirror->is_resident = true;
        mirror->is_constant = call->signature->parameters[at].passing == PASS_IN;
        next += shadow_bytes(mirror);
    }
    return 0;
}
