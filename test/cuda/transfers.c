/* The driver's calls that copy and set memory. All host memory is pageable. */
#include "driver.h"

#include <string.h>

/* A copy or a fill. Each side is on the device if its address is not zero. */
typedef struct {
    uint64_t to, from, size;
    void *to_host;
    size_t period; /* how many bytes follow this structure, to be repeated */
} Transfer;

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

/* CUDA_MEMCPY2D. */
typedef struct {
    struct {
        size_t x, y;
        enum {
            ON_HOST = 1,
            ON_DEVICE
        } memory;
        uint8_t *host;
        uint64_t device;
        void *array;
        size_t pitch;
    } from, to;
    size_t width, height;
} Rows;

EXPORT Status cuMemcpy2DAsync_v2(const Rows *r, Stream *stream)
{
    if (r->from.pitch < r->from.x + r->width || r->to.pitch < r->to.x + r->width ||
        r->from.pitch > INT32_MAX || r->to.pitch > INT32_MAX)
        return report(CUDA_ERROR_INVALID_VALUE, "a pitch is less than its row, or too large");
    Status status = CUDA_SUCCESS;
    for (size_t row = 0; row < r->height && !status; row++) {
        size_t from = (r->from.y + row) * r->from.pitch + r->from.x;
        size_t to = (r->to.y + row) * r->to.pitch + r->to.x;
        if (r->from.memory == ON_HOST && r->to.memory == ON_DEVICE)
            status = cuMemcpyHtoDAsync_v2(r->to.device + to, r->from.host + from, r->width, stream);
        else if (r->from.memory == ON_DEVICE && r->to.memory == ON_HOST)
            status = cuMemcpyDtoHAsync_v2(r->to.host + to, r->from.device + from, r->width, stream);
        else
            return report(CUDA_ERROR_NOT_SUPPORTED, "rows are copied only to and from the host");
    }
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
