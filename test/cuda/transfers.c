/* The driver's calls that allocate, copy, set and describe memory. All host memory is pageable. */
#include "driver.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    ALIGNMENT = 256
};

/* A copy or a fill. Each side is on the device if its address is not zero. */
typedef struct {
    uint64_t to, from, size;
    void *to_host;
    size_t period; /* how many bytes follow this structure, to be repeated */
} Transfer;

#define ENTER_CURRENT_STREAM(stream) \
    ENTER_STREAM(stream);            \
    if (!current_context())          \
    return CUDA_ERROR_INVALID_CONTEXT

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

EXPORT Status cuMemAllocAsync(uint64_t *address, size_t size, Stream *stream)
{
    ENTER_CURRENT_STREAM(stream);
    *address = 0;
    Status status = size ? allocate(address, size, stream->context->device) : CUDA_SUCCESS;
    if (*address) {
        Allocation *allocation = allocation_holding(*address, size);
        allocation->stream_ordered = allocation->awaited = true;
        *(uint64_t *)stream_add(stream, begin_allocation, sizeof *address) = *address;
    }
    return status;
}

typedef struct {
    int type, handles, place, device;
    uint64_t rest[9];
} Pool;

/* A pool counts as an allocation. It can only be of pinned memory on a device. */
EXPORT Status cuMemPoolCreate(Pool **pool, const Pool *wanted)
{
    ENTER(NEEDS_INIT);
    Pool plain = {1, 0, 1, wanted->device, {0}};
    if (memcmp(wanted, &plain, sizeof plain) != 0 || (unsigned)plain.device >= DEVICES)
        return CUDA_ERROR_INVALID_VALUE;
    *pool = malloc(sizeof plain);
    **pool = plain;
    totals.live_allocations++;
    return CUDA_SUCCESS;
}

EXPORT Status cuMemPoolSetAttribute(Pool *pool, unsigned attribute, void *value)
{
    enum {
        RELEASE_THRESHOLD = 4
    };
    return pool && value && attribute == RELEASE_THRESHOLD ? CUDA_SUCCESS
                                                           : CUDA_ERROR_INVALID_VALUE;
}

EXPORT Status cuMemPoolDestroy(Pool *pool)
{
    ENTER(NEEDS_INIT);
    free(pool);
    totals.live_allocations--;
    return CUDA_SUCCESS;
}

EXPORT Status cuMemAllocFromPoolAsync(uint64_t *address, size_t size, Pool *pool, Stream *stream)
{
    Status status = cuMemAllocAsync(address, size, stream);
    ENTER(NEEDS_INIT);
    if (*address && !status)
        allocation_holding(*address, size)->device = pool->device;
    return status;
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

static Status not_allocated(uint64_t address, uint64_t size)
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

static uint8_t *bytes_at(uint64_t address, uint64_t size)
{
    Allocation *allocation = allocation_holding(address, size);
    return allocation && !allocation->awaited ? allocation->bytes + (address - allocation->address)
                                              : NULL;
}

static Status run_transfer(void *data)
{
    const Transfer *t = data;
    uint8_t *to = t->to ? bytes_at(t->to, t->size) : t->to_host;
    const uint8_t *from = t->from ? bytes_at(t->from, t->size) : (const uint8_t *)(t + 1);
    if (!to || !from)
        return report(CUDA_ERROR_ILLEGAL_ADDRESS, "a copy is not ordered within its memory's life");
    size_t step = t->from ? t->size : t->period;
    for (size_t done = 0; done < t->size; done += step)
        memmove(to + done, from, step);
    totals.nanoseconds += t->size / 16;
    return CUDA_SUCCESS;
}

static Status add_transfer(Stream *stream, Transfer t, const void *staged, uint64_t *total)
{
    if (!t.size)
        return CUDA_SUCCESS;
    if (!t.to_host && !allocation_holding(t.to, t.size))
        return not_allocated(t.to, t.size);
    if (!staged && !allocation_holding(t.from, t.size))
        return not_allocated(t.from, t.size);
    Transfer *queued = stream_add(stream, run_transfer, sizeof t + t.period);
    *queued = t;
    if (staged)
        memcpy(queued + 1, staged, t.period);
    if (total)
        *total += t.size;
    return CUDA_SUCCESS;
}

EXPORT Status cuMemcpyHtoDAsync_v2(uint64_t to, const void *from, size_t size, Stream *stream)
{
    ENTER_CURRENT_STREAM(stream);
    return add_transfer(stream, (Transfer){to, .size = size, .period = size}, from,
                        &totals.to_device);
}

EXPORT Status cuMemcpyDtoHAsync_v2(void *to, uint64_t from, size_t size, Stream *stream)
{
    ENTER_CURRENT_STREAM(stream);
    return add_transfer(stream, (Transfer){.to_host = to, .from = from, .size = size}, NULL,
                        &totals.to_host);
}

EXPORT Status cuMemcpyDtoDAsync_v2(uint64_t to, uint64_t from, size_t size, Stream *stream)
{
    ENTER_CURRENT_STREAM(stream);
    return add_transfer(stream, (Transfer){to, from, .size = size}, NULL, &totals.within_device);
}

typedef struct {
    struct {
        size_t x, y;
        int type;
        char *host;
        uint64_t device;
        void *array;
        size_t pitch;
    } from, to;
    size_t width, height;
} Rectangle;

EXPORT Status cuMemcpy2DAsync_v2(const Rectangle *r, Stream *stream)
{
    enum {
        HOST = 1,
        DEVICE
    };
    if (r->from.type != HOST || r->to.type != DEVICE)
        return report(CUDA_ERROR_INVALID_VALUE, "only 2D copies to the device are simulated");
    if (r->from.x + r->width > r->from.pitch || r->to.x + r->width > r->to.pitch ||
        r->from.pitch > INT32_MAX || r->to.pitch > INT32_MAX)
        return CUDA_ERROR_INVALID_VALUE;
    Status status = CUDA_SUCCESS;
    for (size_t row = 0; row < r->height && !status; row++)
        status = cuMemcpyHtoDAsync_v2(r->to.device + (r->to.y + row) * r->to.pitch + r->to.x,
                                      r->from.host + (r->from.y + row) * r->from.pitch + r->from.x,
                                      r->width, stream);
    return status;
}

static Status finish_legacy_stream(void)
{
    ENTER(NEEDS_CONTEXT);
    return stream_finish(stream_of(NULL));
}

/* It returns once the data is staged, which may be before it reaches the device. */
EXPORT Status cuMemcpyHtoD_v2(uint64_t to, const void *from, size_t size)
{
    Status status = finish_legacy_stream();
    return status ? status : cuMemcpyHtoDAsync_v2(to, from, size, NULL);
}

EXPORT Status cuMemcpyDtoH_v2(void *to, uint64_t from, size_t size)
{
    Status status = cuMemcpyDtoHAsync_v2(to, from, size, NULL);
    return status ? status : finish_legacy_stream();
}

EXPORT Status cuMemcpyDtoD_v2(uint64_t to, uint64_t from, size_t size)
{
    return cuMemcpyDtoDAsync_v2(to, from, size, NULL);
}

static Status fill(uint64_t to, const void *value, size_t width, size_t count, Stream *stream)
{
    ENTER_CURRENT_STREAM(stream);
    if (to % width)
        return CUDA_ERROR_INVALID_VALUE;
    return add_transfer(stream, (Transfer){to, .size = width * count, .period = width}, value,
                        NULL);
}

#define MEMSET(bits)                                                                             \
    EXPORT Status cuMemsetD##bits##Async(uint64_t to, uint##bits##_t value, size_t n, Stream *s) \
    {                                                                                            \
        return fill(to, &value, sizeof value, n, s);                                             \
    }                                                                                            \
    EXPORT Status cuMemsetD##bits##_v2(uint64_t to, uint##bits##_t value, size_t n)              \
    {                                                                                            \
        return fill(to, &value, sizeof value, n, NULL);                                          \
    }
MEMSET(8)
MEMSET(16)
MEMSET(32)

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
