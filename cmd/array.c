#include "array.h"

#include "scalar/literal.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MOST_PRINTED = 256, /* elements of an array that is shown whole */
    EDGE_PRINTED = 3    /* at each end of a dimension, otherwise */
};

void array_set_compact(Array *array, bool fortran_order)
{
    int64_t stride = 1;
    for (int32_t i = 0; i < array->rank; i++) {
        int32_t d = fortran_order ? i : array->rank - 1 - i;
        array->strides[d] = stride;
        if (__builtin_mul_overflow(stride, array->shape[d], &stride))
            stride = INT64_MAX;
    }
}

bool array_measure(Array *array)
{
    bool is_empty = false;
    bool overflows = false;
    array->count = 1;
    array->reach = (Reach){0, 1};
    array->is_row_major = true;
    for (int32_t d = array->rank - 1; d >= 0; d--) {
        int64_t span;
        is_empty |= array->shape[d] == 0;
        array->is_row_major &= array->shape[d] == 1 || array->strides[d] == array->count;
        overflows |= __builtin_mul_overflow(array->count, array->shape[d], &array->count);
        overflows |= __builtin_mul_overflow(array->shape[d] - 1, array->strides[d], &span);
        int64_t *side = span < 0 ? &array->reach.first : &array->reach.end;
        overflows |= __builtin_add_overflow(*side, span, side);
    }
    if (is_empty)
        array->reach = (Reach){0, 0};
    int64_t most = INT64_MAX / 32; /* leaves room to count bytes, on both sides of the origin */
    return is_empty || (!overflows && array->reach.first > -most && array->reach.end < most &&
                        array->count < most);
}

char *array_storage(const Array *array)
{
    return array->origin + array->reach.first * (int64_t)kind_bytes(array->kind);
}

size_t array_storage_bytes(const Array *array)
{
    return (size_t)(array->reach.end - array->reach.first) * kind_bytes(array->kind);
}

bool array_allocate(Array *array, int placement)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t bytes = array_storage_bytes(array);
    size_t skipped = placement == AGAINST_END ? -bytes % page : (size_t)placement;
    size_t usable = (skipped + bytes + page - 1) / page * page;
    char *mapping = mmap(NULL, usable + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return false;
    array->mapping = mapping;
    array->mapped_bytes = usable + 2 * page;
    array->origin =
        mapping + page + skipped - array->reach.first * (int64_t)kind_bytes(array->kind);
    madvise(mapping + page, usable, MADV_HUGEPAGE); /* as NumPy does */
    return mprotect(mapping + page, usable, PROT_READ | PROT_WRITE) == 0;
}

void array_release(Array *array)
{
    if (array->mapping)
        munmap(array->mapping, array->mapped_bytes);
    *array = (Array){0};
}

int64_t array_offset(const Array *array, int64_t position)
{
    if (array->is_row_major)
        return position;
    int64_t offset = 0;
    for (int32_t d = array->rank - 1; d >= 0; d--) {
        offset += position % array->shape[d] * array->strides[d];
        position /= array->shape[d];
    }
    return offset;
}

char *array_element(const Array *array, int64_t position)
{
    return array->origin + array_offset(array, position) * (int64_t)kind_bytes(array->kind);
}

bool array_load(const Array *array, const NpyArray *file)
{
    Array stored = *array;
    stored.origin = (char *)file->data;
    array_set_compact(&stored, file->fortran_order);
    array_measure(&stored);
    size_t element = kind_bytes(array->kind);
    if (memcmp(stored.strides, array->strides, (size_t)array->rank * sizeof(int64_t)) == 0) {
        memcpy(array->origin, file->data, array_storage_bytes(array));
        return true;
    }
    for (int64_t i = 0; i < array->count; i++)
        memcpy(array_element(array, i), array_element(&stored, i), element);
    for (int64_t i = 0; i < array->count; i++)
        if (memcmp(array_element(array, i), array_element(&stored, i), element) != 0)
            return false;
    return true;
}

void array_write_npy(const Array *array, Text *out)
{
    char header[NPY_HEADER_ROOM];
    text_append(out, header, npy_write_header(array->kind, array->rank, array->shape, header));
    if (array->is_row_major)
        text_append(out, array->origin, array_storage_bytes(array));
    for (int64_t i = 0; !array->is_row_major && i < array->count; i++)
        text_append(out, array_element(array, i), kind_bytes(array->kind));
}

/* `position` counts the blocks of dimension `d` that come before this one. */
static void print_block(const Array *array, int32_t d, int64_t position, Text *out)
{
    if (d == array->rank) {
        Scalar value = scalar_load(array->kind, array_element(array, position));
        text_add(out, literal_format(array->kind, value).text);
        return;
    }
    int64_t extent = array->shape[d];
    bool abridges = array->count > MOST_PRINTED && extent > 2 * EDGE_PRINTED + 1;
    text_add(out, "[");
    for (int64_t i = 0; i < extent; i++) {
        if (i > 0 && d + 1 < array->rank)
            text_printf(out, ",\n  %*s", d + 1, "");
        else if (i > 0)
            text_add(out, ", ");
        if (abridges && i == EDGE_PRINTED) {
            text_add(out, "...");
            i = extent - EDGE_PRINTED - 1;
        } else {
            print_block(array, d + 1, position * extent + i, out);
        }
    }
    text_add(out, "]");
}

void array_print(const Array *array, Text *out)
{
    text_printf(out, "%s[", kind_name(array->kind));
    for (int32_t d = 0; d < array->rank; d++)
        text_printf(out, "%s%" PRId64, d > 0 ? ", " : "", array->shape[d]);
    text_add(out, array->count == 0 ? "] = []" : array->rank > 1 ? "] =\n  " : "] = ");
    if (array->count > 0)
        print_block(array, 0, 0, out);
}
