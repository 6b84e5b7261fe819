#include "runtime/device/mirror.h"

#include "runtime/value.h"

#include <stdlib.h>
#include <string.h>

Mirror mirror_of_view(const DLTensor *view)
{
    size_t element_bytes = kind_bytes(kind_of_dtype(view->dtype));
    Mirror mirror = {.start = scalar_to_address(tensor_origin(view)),
                     .element_bytes = element_bytes};
    if (tensor_is_empty(view))
        return mirror;
    size_t filled = mirror.bytes = element_bytes;
    for (int32_t d = 0; d < view->ndim; d++) {
        size_t extent = (size_t)view->shape[d];
        if (extent == 1)
            continue;
        int64_t stride = tensor_stride(view, d);
        size_t step = (size_t)llabs(stride) * element_bytes;
        mirror.start -= stride < 0 ? (extent - 1) * step : 0;
        mirror.bytes += (extent - 1) * step;
        mirror.shape[mirror.rank] = extent;
        mirror.strides[mirror.rank++] = step;
        filled *= extent;
    }
    mirror.has_gaps = filled < mirror.bytes;
    return mirror;
}

Mirror **mirror_find(Mirror **list, const Mirror *like)
{
    while (*list && ((*list)->start != like->start || (*list)->number != like->number ||
                     (like->number == 0 && (*list)->bytes != like->bytes)))
        list = &(*list)->older;
    return list;
}

Mirror *mirror_add(Mirror **list, Mirror fresh, TircError *error)
{
    Mirror *mirror = malloc(sizeof *mirror);
    if (!mirror) {
        error_printf(error, "out of memory");
        return NULL;
    }
    *mirror = fresh;
    mirror->older = *list;
    return *list = mirror;
}

void mirror_remove(TircDevice *device, Mirror **link)
{
    Mirror *mirror = *link;
    *link = mirror->older;
    if (mirror->block)
        device_return_block(device, mirror->block);
    free(mirror);
}

static int copy_whole(TircDevice *device, const Mirror *mirror, char *host, bool uploads,
                      TircError *error)
{
    Rows whole = {.bytes = mirror->bytes, .count = 1};
    return device_copy(device, mirror->memory, host, whole, uploads, error);
}

/* Sends the rows for each subscript in the dimensions of `outer`, a set of bits. */
static int upload_pieces(TircDevice *device, const Mirror *mirror, unsigned outer, size_t offset,
                         Rows rows, TircError *error)
{
    if (outer == 0)
        return device_copy(device, (char *)mirror->memory + offset, mirror->start + offset, rows,
                           true, error);
    int d = __builtin_ctz(outer);
    for (size_t i = 0; i < mirror->shape[d]; i++)
        if (upload_pieces(device, mirror, outer & (outer - 1), offset + i * mirror->strides[d],
                          rows, error) != 0)
            return -1;
    return 0;
}

/* What lies between a caller's elements may be another stream's. So a row is as many elements as
 * touch, and each copy takes the rows along the longest dimension that is left. */
static int upload(TircDevice *device, const Mirror *mirror, TircError *error)
{
    if (!mirror->is_resident || !mirror->has_gaps)
        return copy_whole(device, mirror, mirror->start, true, error);
    Rows rows = {.bytes = mirror->element_bytes, .count = 1};
    unsigned outer = (1U << mirror->rank) - 1, longest = 0;
    for (int32_t d = 0; d < mirror->rank; d++) {
        if (mirror->strides[d] == rows.bytes) {
            rows.bytes *= mirror->shape[d];
            outer &= ~(1U << d);
            d = -1;
        }
    }
    for (int32_t d = 0; d < mirror->rank; d++) {
        if ((outer >> d & 1) && mirror->shape[d] > rows.count && mirror->strides[d] <= MOST_PITCH) {
            rows = (Rows){rows.bytes, mirror->shape[d], mirror->strides[d]};
            longest = 1U << d;
        }
    }
    return upload_pieces(device, mirror, outer & ~longest, 0, rows, error);
}

int mirror_to_device(TircDevice *device, Mirror *mirror, bool writes, TircError *error)
{
    if (!mirror->block && !mirror->is_resident) {
        mirror->block = device_take_block(device, mirror->bytes, error);
        if (!mirror->block)
            return -1;
        mirror->memory = mirror->block->memory;
    }
    if (mirror->current == CURRENT_ON_HOST && mirror->bytes > 0 && !mirror->is_constant &&
        upload(device, mirror, error) != 0)
        return -1;
    if (writes || mirror->current == CURRENT_ON_HOST)
        mirror->current = writes ? CURRENT_ON_DEVICE : CURRENT_ON_BOTH;
    return 0;
}

static void copy_elements(const Mirror *mirror, int32_t d, char *to, const char *from)
{
    bool is_run = d + 1 == mirror->rank && mirror->strides[d] == mirror->element_bytes;
    if (is_run || d == mirror->rank) {
        memcpy(to, from, mirror->element_bytes * (is_run ? mirror->shape[d] : 1));
        return;
    }
    for (size_t i = 0; i < mirror->shape[d]; i++)
        copy_elements(mirror, d + 1, to + i * mirror->strides[d], from + i * mirror->strides[d]);
}

/* What lies between the elements may be another thread's, so not even its old value is written. */
static int download(TircDevice *device, const Mirror *mirror, TircError *error)
{
    if (!mirror->has_gaps || mirror->is_resident)
        return copy_whole(device, mirror, mirror->start, false, error);
    char *staged = malloc(mirror->bytes);
    int status = staged ? copy_whole(device, mirror, staged, false, error)
                        : error_printf(error, "out of memory");
    if (staged && status == 0)
        copy_elements(mirror, 0, mirror->start, staged);
    free(staged);
    return status;
}

int mirror_to_host(TircDevice *device, Mirror *mirror, bool writes, TircError *error)
{
    if (mirror->current == CURRENT_ON_DEVICE && mirror->bytes > 0 &&
        download(device, mirror, error) != 0)
        return -1;
    if (writes || mirror->current == CURRENT_ON_DEVICE)
        mirror->current = writes ? CURRENT_ON_HOST : CURRENT_ON_BOTH;
    return 0;
}
