/* NumPy's .npy files, versions 1 to 3. */
#ifndef TIRC_RUNTIME_NPY_H
#define TIRC_RUNTIME_NPY_H

#include "scalar/kind.h"
#include "tirc/runtime.h"

enum {
    NPY_HEADER_ROOM = 512
};

typedef struct NpyArray {
    Kind kind;
    int32_t rank;
    int64_t shape[MAX_RANK];
    bool fortran_order;
    const char *data; /* within the file's bytes, and maybe unaligned */
} NpyArray;

/* The kind that holds `kind` in a file: u16 for bf16, i64 for index, and u64 for handle. */
Kind npy_stored_kind(Kind kind);

bool npy_recognizes(const char *bytes, size_t size);

/* Big-endian elements are turned around in place. */
int npy_read(char *bytes, size_t size, NpyArray *array, TircError *error);

/* Writes what goes before the elements of a row-major array, and returns its length. */
size_t npy_write_header(Kind kind, int32_t rank, const int64_t *shape,
                        char header[NPY_HEADER_ROOM]);

#endif
