#include "runtime/npy.h"
#include "unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Reads from a block of just that size, so that a sanitizer sees any byte too many. */
static int read_exactly(const char *bytes, size_t size, NpyArray *array, TircError *error)
{
    char *copy = malloc(size + (size == 0));
    ck_assert_ptr_nonnull(copy);
    int status = npy_read(memcpy(copy, bytes, size), size, array, error);
    free(copy);
    return status;
}

static int read_header(const char *header, size_t data_bytes, NpyArray *array, TircError *error)
{
    char file[512] = "\x93NUMPY\1";
    file[8] = (char)snprintf(file + 10, 256, "%s", header);
    return read_exactly(file, 10 + strlen(header) + data_bytes, array, error);
}

START_TEST(a_written_header_reads_back)
{
    int64_t shape[MAX_RANK] = {0};
    for (int d = 1; d < MAX_RANK; d++)
        shape[d] = INT64_MAX - d;
    for (Kind kind = KIND_BOOL; kind < KIND_COUNT; kind++) {
        for (int32_t rank = 0; rank <= MAX_RANK; rank++) {
            char file[NPY_HEADER_ROOM + 8] = {0};
            size_t length = npy_write_header(kind, rank, shape, file);
            ck_assert(length <= NPY_HEADER_ROOM && length % 64 == 0);
            NpyArray array;
            TircError error;
            ck_assert_int_eq(npy_read(file, length + 8, &array, &error), 0);
            ck_assert(array.kind == npy_stored_kind(kind) && array.data == file + length);
            ck_assert_int_eq(array.rank, rank);
            ck_assert(memcmp(array.shape, shape, (size_t)rank * sizeof(int64_t)) == 0);
        }
    }
}

START_TEST(other_writers_headers_are_read)
{
    NpyArray array;
    TircError error;
    const char *header = "{ \"shape\":(2L,3L) ,\"fortran_order\" :True,\"descr\":\"=u2\"}";
    ck_assert_int_eq(read_header(header, 12, &array, &error), 0);
    ck_assert(array.kind == KIND_U16 && array.fortran_order && array.rank == 2);
    ck_assert(array.shape[0] == 2 && array.shape[1] == 3);
}

#define SHAPED(shape) "{'descr': '<f4', 'fortran_order': False, 'shape': " shape "}"

START_TEST(hostile_headers_are_refused)
{
    static const char *const cases[][2] = {
        {SHAPED("(5,)"), "needs 20 bytes of data, but it has 16"},
        {SHAPED("(-1,)"), "expected a dimension"},
        {SHAPED("(9223372036854775808,)"), "expected a dimension"},
        {SHAPED("(4294967296, 4294967296)"), "overflows"},
        {SHAPED("(4611686018427387904,)"), "overflows"},
        {SHAPED("(1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1)"), "rank is over the limit"},
        {SHAPED("4"), "expected a tuple"},
        {SHAPED("(4,), 'more': 1"), "expected '}'"},
        {"{'descr': '<f4', 'descr': '<f4', 'shape': ()}", "once each"},
        {"{'descr': '<f4', 'shape': ()}", "once each"},
        {"{'descr': '|O', 'fortran_order': False, 'shape': ()}", "'|O'"},
        {"{'descr': '\033[2J'", "'?[2J'"},
        {"{'fortran_order': 1", "True or False"},
        {"", "expected '{'"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        NpyArray array;
        TircError error = {0};
        ck_assert_int_eq(read_header(cases[i][0], 16, &array, &error), -1);
        ck_assert_msg(strstr(error.message, cases[i][1]), "%s: %s", cases[i][0], error.message);
    }
}

START_TEST(no_cut_or_changed_file_claims_more_than_it_has)
{
    char file[NPY_HEADER_ROOM + 24] = {0};
    size_t size = npy_write_header(KIND_F32, 2, (int64_t[]){2, 3}, file) + 24;
    NpyArray array;
    TircError error;
    for (size_t at = 0; at < size; at++) {
        ck_assert_int_eq(read_exactly(file, at, &array, &error), -1);
        char original = file[at];
        for (int byte = 0; byte < 256; byte++) {
            file[at] = (char)byte;
            if (read_exactly(file, size, &array, &error) != 0)
                continue;
            size_t bytes = kind_bytes(array.kind);
            for (int32_t d = 0; d < array.rank; d++)
                bytes *= (size_t)array.shape[d];
            if (bytes > size - 10 - (unsigned char)file[8])
                ck_abort_msg("byte %zu as %d", at, byte);
        }
        file[at] = original;
    }
}

UNIT_TESTS("npy", a_written_header_reads_back, other_writers_headers_are_read,
           hostile_headers_are_refused, no_cut_or_changed_file_claims_more_than_it_has)
