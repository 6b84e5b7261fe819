/* .npy files: all of an array that is accepted lies in the file, and its header can be written. */
#include "runtime/npy.h"

#include "harness.h"

#include <stdlib.h>
#include <string.h>

static void check_array(const NpyArray *array, const char *end)
{
    size_t bytes = kind_bytes(array->kind);
    for (int32_t d = 0; d < array->rank; d++)
        bytes *= (size_t)array->shape[d];
    if (array->data > end || bytes > (size_t)(end - array->data))
        harness_fail("an array is accepted", "it ends past its file");

    char *file = calloc(1, NPY_HEADER_ROOM + bytes);
    size_t length = npy_write_header(array->kind, array->rank, array->shape, file);
    NpyArray again;
    TircError error = {.message = "it differs"};
    if (npy_read(file, length + bytes, &again, &error) != 0 || again.kind != array->kind ||
        again.rank != array->rank ||
        memcmp(again.shape, array->shape, (size_t)array->rank * sizeof *array->shape) != 0)
        harness_fail("a written header does not read back", error.message);
    free(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *bytes = harness_copy(data, size);
    NpyArray array;
    if (npy_read(bytes, size, &array, &(TircError){0}) == 0)
        check_array(&array, bytes + size);
    free(bytes);
    return 0;
}
