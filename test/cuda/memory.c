/* The driver's calls that allocate, free and describe memory. */
#include "driver.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    ALIGNMENT = 256
};

/* CUmemPoolProps. A pool keeps no memory back, and counts as an allocation until destroyed. */
typedef struct {
    int allocation_type, handle_types, location_type, device;
    uint64_t rest[9];
} Pool;

static Status allocate(uint64_t *address, size_t size, int device)
{
    Allocation *allocation = size <= settings.memory - allocated_bytes(device)
                                 ? allocation_new(size, ALIGNMENT, device)
                                 : NULL;
    if (!allocation)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *address = allocation->address;
    totals.allocations++;
    totals.live_allocations++;
    return CUDA_SUCCESS;
}

EXPORT Status cuMemAlloc_v2(uint64_t *address, size_t size)
{
    ENTER(NEEDS_CONTEXT);
    return size ? allocate(address, size, current_context()->device) : CUDA_ERROR_INVALID_VALUE;
}

static Status begin_allocation(void *data)
{
    Allocation *allocation = allocation_holding(*(uint64_t *)data, 1);
    if (allocation)
        allocation->awaited = false;
    return CUDA_SUCCESS;
}

EXPORT Status cuMemAllocFromPoolAsync(uint64_t *address, size_t size, const Pool *pool,
                                      Stream *stream)
{
    ENTER_CURRENT_STREAM(stream);
    if (settings.no_pools)
        return CUDA_ERROR_NOT_SUPPORTED;
    *address = 0;
    int device = pool ? pool->device : stream->context->device;
    Status status = size ? allocate(address, size, device) : CUDA_SUCCESS;
    if (*address) {
        Allocation *allocation = allocation_holding(*address, size);
        allocation->stream_ordered = allocation->awaited = true;
        *(uint64_t *)stream_add(stream, begin_allocation, sizeof *address) = *address;
    }
    return status;
}

EXPORT Status cuMemAllocAsync(uint64_t *address, size_t size, Stream *stream)
{
    return cuMemAllocFromPoolAsync(address, size, NULL, stream);
}

EXPORT Status cuMemPoolCreate(Pool **pool, const Pool *properties)
{
    enum {
        PINNED = 1,
        ON_DEVICE = 1
    };
    ENTER(NEEDS_INIT);
    if (settings.no_pools)
        return CUDA_ERROR_NOT_SUPPORTED;
    Pool plain = {PINNED, 0, ON_DEVICE, properties->device, {0}};
    if (memcmp(properties, &plain, sizeof plain) != 0 || !primary_context(plain.device))
        return CUDA_ERROR_INVALID_VALUE;
    *pool = malloc(sizeof **pool);
    **pool = plain;
    totals.live_allocations++;
    return CUDA_SUCCESS;
}

EXPORT Status cuMemPoolSetAttribute(const Pool *pool, int attribute, const void *value)
{
    enum {
        RELEASE_THRESHOLD = 4
    };
    if (!pool || !value || attribute != RELEASE_THRESHOLD)
        return report(CUDA_ERROR_INVALID_VALUE, "cannot set attribute %d of a pool", attribute);
    return CUDA_SUCCESS;
}

EXPORT Status cuMemPoolDestroy(Pool *pool)
{
    ENTER(NEEDS_INIT);
    if (!pool)
        return CUDA_ERROR_INVALID_VALUE;
    free(pool);
    totals.live_allocations--;
    return CUDA_SUCCESS;
}

static Allocation *release(uint64_t address)
{
    Allocation *allocation = allocation_holding(address, 1);
    if (!allocation || allocation->address != address || allocation->module || allocation->released)
        return NULL;
    allocation->released = true;
    totals.live_allocations--;
    return allocation;
}

Status not_allocated(uint64_t address, uint64_t size)
{
    return report(CUDA_ERROR_INVALID_VALUE, "no allocation has %" PRIu64 " bytes at %#" PRIx64,
                  size, address);
}

EXPORT Status cuMemFree_v2(uint64_t address)
{
    ENTER(NEEDS_CONTEXT);
    Allocation *allocation = release(address);
    if (!allocation)
        return address ? not_allocated(address, 1) : CUDA_SUCCESS;
    Status status = allocation->stream_ordered
                        ? CUDA_SUCCESS
                        : context_finish(primary_context(allocation->device));
    allocation_free(allocation);
    return status;
}

static Status end_allocation(void *data)
{
    Allocation *allocation = allocation_holding(*(uint64_t *)data, 1);
    if (allocation)
        allocation_free(allocation);
    return CUDA_SUCCESS;
}

EXPORT Status cuMemFreeAsync(uint64_t address, Stream *stream)
{
    ENTER_CURRENT_STREAM(stream);
    if (!release(address))
        return address ? not_allocated(address, 1) : CUDA_SUCCESS;
    *(uint64_t *)stream_add(stream, end_allocation, sizeof address) = address;
    return CUDA_SUCCESS;
}

EXPORT Status cuMemGetInfo_v2(size_t *available, size_t *total)
{
    ENTER(NEEDS_CONTEXT);
    *total = settings.memory;
    *available = settings.memory - allocated_bytes(current_context()->device);
    return CUDA_SUCCESS;
}

EXPORT Status cuPointerGetAttribute(void *value, int attribute, uint64_t address)
{
    enum {
        CONTEXT = 1,
        TYPE,
        POINTER,
        IS_MANAGED = 8,
        ORDINAL,
        START = 11,
        SIZE
    };
    enum {
        TYPE_DEVICE = 2
    };
    ENTER(NEEDS_INIT);
    const Allocation *a = allocation_holding(address, 1);
    if (!a)
        return CUDA_ERROR_INVALID_VALUE;
    if (attribute == CONTEXT)
        *(Context **)value = a->stream_ordered ? NULL : primary_context(a->device);
    else if (attribute == TYPE || attribute == ORDINAL || attribute == IS_MANAGED)
        *(int *)value = attribute == TYPE ? TYPE_DEVICE : attribute == ORDINAL ? a->device : false;
    else if (attribute == POINTER || attribute == START || attribute == SIZE)
        *(uint64_t *)value = attribute == POINTER ? address
                             : attribute == START ? a->address
                                                  : a->size;
    else
        return report(CUDA_ERROR_INVALID_VALUE, "unknown pointer attribute %d", attribute);
    return CUDA_SUCCESS;
}
