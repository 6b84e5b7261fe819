/* Moves scalars and types between tirc's forms and those of the C interface. */
#ifndef TIRC_RUNTIME_VALUE_H
#define TIRC_RUNTIME_VALUE_H

#include "scalar/field.h"
#include "scalar/scalar.h"
#include "tirc/runtime.h"

/* What TVM-FFI has besides a TircTag. An object's own fields follow its header. */
enum {
    FFI_BYTES_POINTER = 9,
    FFI_SHORT_STRING = 11,
    FFI_SHORT_BYTES = 12,
    FFI_FIRST_OBJECT = 64,
    FFI_STRING = 65,
    FFI_BYTES = 66,
    FFI_TENSOR = 70,
    FFI_BIG_INTEGER = 78,
    FFI_OBJECT_HEADER_BYTES = 24
};

/* KIND_VOID gives TIRC_NONE. */
TircValue value_from_scalar(Kind kind, Scalar scalar);

/* Returns false if the tag does not suit the kind, or an integer does not fit it. An integer may
 * stand for a float, and anything for KIND_VOID. */
bool value_to_scalar(const TircValue *value, Kind kind, Scalar *scalar);

/* "an integer", "a tensor" and so on, for messages. */
const char *value_describe(const TircValue *value);

/* `index` is i64. A bool may also come as a 1-bit unsigned integer, which still fills a byte. */
DLDataType dtype_of_kind(Kind kind);
bool dtype_is(DLDataType dtype, Kind kind);

/* KIND_VOID if tirc has no such type. */
Kind kind_of_dtype(DLDataType dtype);

bool tensor_is_empty(const DLTensor *tensor);

/* The stride that row-major order would give; it saturates. */
int64_t tensor_compact_stride(const DLTensor *tensor, int32_t dimension);

static inline int64_t tensor_stride(const DLTensor *tensor, int32_t dimension)
{
    return tensor->strides ? tensor->strides[dimension] : tensor_compact_stride(tensor, dimension);
}

/* The address of the element whose subscripts are all 0. */
static inline Scalar tensor_origin(const DLTensor *tensor)
{
    return (uintptr_t)tensor->data + tensor->byte_offset;
}

static inline void *scalar_to_address(Scalar handle)
{
    return (void *)(uintptr_t)handle; // NOLINT(performance-no-int-to-ptr)
}

static inline size_t record_bytes(Record record)
{
#define X(name, spelling, CType) sizeof(CType),
    static const uint8_t sizes[] = {RECORDS(X)};
#undef X
    return sizes[record];
}

/* A field of record number i lies at i * field_stride + field_offset bytes from the handle. */
static inline size_t field_stride(Field field)
{
#define X(name, spelling, kind, CType, member) sizeof(CType),
    static const uint8_t strides[] = {FIELDS(X)};
#undef X
    return strides[field];
}

static inline size_t field_offset(Field field)
{
#define X(name, spelling, kind, CType, member) offsetof(CType, member),
    static const uint8_t offsets[] = {FIELDS(X)};
#undef X
    return offsets[field];
}

#endif
