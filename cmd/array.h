/* The arrays that the driver passes to programs. Each lies between two guard pages. */
#ifndef TIRC_CMD_ARRAY_H
#define TIRC_CMD_ARRAY_H

#include "runtime/npy.h"
#include "runtime/signature.h"
#include "support/text.h"

enum {
    AGAINST_END = -1 /* a placement; any other is a distance in bytes from the first guard page */
};

typedef struct Array {
    Kind kind;
    int32_t rank;
    int64_t shape[MAX_RANK], strides[MAX_RANK];
    char *origin; /* the element whose subscripts are all 0; NULL for no array */

    int64_t count; /* of elements */
    Reach reach;
    bool is_row_major;
    char *mapping;
    size_t mapped_bytes;
} Array;

/* Fills `count`, `reach` and `is_row_major` from the shape and strides, unless they overflow. */
bool array_measure(Array *array);

/* Gives a measured array zeroed memory, which costs nothing until it is touched. */
bool array_allocate(Array *array, int placement);
void array_release(Array *array);

/* All that the array reaches, with any gaps between its elements. */
char *array_storage(const Array *array);
size_t array_storage_bytes(const Array *array);

/* A position counts elements in row-major order, and an offset in memory. */
int64_t array_offset(const Array *array, int64_t position);
char *array_element(const Array *array, int64_t position);

/* Sets the strides of row-major or of Fortran order. */
void array_set_compact(Array *array, bool fortran_order);

/* Returns false if unequal elements fell on one place. The shapes must be the same. */
bool array_load(const Array *array, const NpyArray *file);
void array_write_npy(const Array *array, Text *out);

/* Such as "f32[2] = [1.0, 2.0]"; a large one is abridged. */
void array_print(const Array *array, Text *out);

#endif
