/* The C records that a program can reach through a handle, and their fields. The columns that
 * name C types are expanded only where tirc/runtime.h is included. Stored modules hold these
 * positions: only append. */
#ifndef TIRC_SCALAR_FIELD_H
#define TIRC_SCALAR_FIELD_H

#include "scalar/kind.h"

/* X(name, spelling, C type) */
#define RECORDS(X)                \
    X(SHAPE, "shape", int64_t)    \
    X(TENSOR, "tensor", DLTensor) \
    X(ARGUMENT, "argument", TircValue)

/* X(name, spelling, kind, C record, member) */
#define FIELDS(X)                                                         \
    X(DATA, "data", KIND_HANDLE, DLTensor, data)                          \
    X(DEVICE_TYPE, "device_type", KIND_I32, DLTensor, device.device_type) \
    X(DEVICE_ID, "device_id", KIND_I32, DLTensor, device.device_id)       \
    X(NDIM, "ndim", KIND_I32, DLTensor, ndim)                             \
    X(TYPE_CODE, "type_code", KIND_U8, DLTensor, dtype.code)              \
    X(TYPE_BITS, "type_bits", KIND_U8, DLTensor, dtype.bits)              \
    X(TYPE_LANES, "type_lanes", KIND_U16, DLTensor, dtype.lanes)          \
    X(SHAPE, "shape", KIND_HANDLE, DLTensor, shape)                       \
    X(STRIDES, "strides", KIND_HANDLE, DLTensor, strides)                 \
    X(BYTE_OFFSET, "byte_offset", KIND_U64, DLTensor, byte_offset)        \
    X(ARG_TAG, "arg_tag", KIND_I32, TircValue, tag)                       \
    X(ARG_INT, "arg_int", KIND_I64, TircValue, as.integer)                \
    X(ARG_FLOAT, "arg_float", KIND_F64, TircValue, as.real)               \
    X(ARG_HANDLE, "arg_handle", KIND_HANDLE, TircValue, as.handle)

typedef enum Record {
#define X(name, ...) RECORD_##name,
    RECORDS(X)
#undef X
    RECORD_COUNT
} Record;

typedef enum Field {
#define X(name, ...) FIELD_##name,
    FIELDS(X)
#undef X
    FIELD_COUNT
} Field;

static inline const char *record_name(Record record)
{
#define X(name, spelling, ...) spelling,
    static const char *const names[] = {RECORDS(X)};
#undef X
    return names[record];
}

static inline const char *field_name(Field field)
{
#define X(name, spelling, ...) spelling,
    static const char *const names[] = {FIELDS(X)};
#undef X
    return names[field];
}

static inline Kind field_kind(Field field)
{
#define X(name, spelling, kind, ...) kind,
    static const uint8_t kinds[] = {FIELDS(X)};
#undef X
    return (Kind)kinds[field];
}

#endif
