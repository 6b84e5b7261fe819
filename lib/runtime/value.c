#include "runtime/value.h"

/* DLPack named this code only in version 0.8. */
enum {
    DTYPE_CODE_BOOL = 6
};

static TircTag tag_of_kind(Kind kind)
{
    if (kind_is(kind, CLASS_INTEGER))
        return TIRC_INT;
    if (kind_is(kind, CLASS_FLOAT))
        return TIRC_FLOAT;
    return kind == KIND_BOOL ? TIRC_BOOL : kind == KIND_HANDLE ? TIRC_HANDLE : TIRC_NONE;
}

TircValue value_from_scalar(Kind kind, Scalar scalar)
{
    TircValue value = {.tag = tag_of_kind(kind)};
    if (value.tag == TIRC_FLOAT)
        value.as.real = scalar_to_double(kind, scalar);
    else if (value.tag != TIRC_NONE)
        value.as.integer = (int64_t)scalar;
    return value;
}

bool value_to_scalar(const TircValue *value, Kind kind, Scalar *scalar)
{
    Scalar bits = value->tag == TIRC_NONE ? 0 : (Scalar)value->as.integer;
    switch (tag_of_kind(kind)) {
    case TIRC_INT:
        *scalar = bits;
        return value->tag == TIRC_INT && scalar_from_bits(kind, bits) == bits;
    case TIRC_FLOAT:
        *scalar = scalar_cast(kind, value->tag == TIRC_INT ? KIND_I64 : KIND_F64, bits);
        return value->tag == TIRC_FLOAT || value->tag == TIRC_INT;
    case TIRC_BOOL:
        *scalar = bits != 0;
        return value->tag == TIRC_BOOL;
    case TIRC_HANDLE:
        *scalar = bits;
        return value->tag == TIRC_HANDLE || value->tag == TIRC_TENSOR ||
               value->tag == TIRC_STRING || value->tag == TIRC_NONE;
    default:
        *scalar = 0;
        return true;
    }
}

const char *value_describe(const TircValue *value)
{
    static const char *const names[] = {
        [TIRC_NONE] = "none",      [TIRC_INT] = "an integer",  [TIRC_BOOL] = "a bool",
        [TIRC_FLOAT] = "a float",  [TIRC_HANDLE] = "a handle", [TIRC_TENSOR] = "a tensor",
        [TIRC_STRING] = "a string"};
    bool known = value->tag >= 0 && value->tag <= TIRC_STRING && names[value->tag];
    return known ? names[value->tag] : "a value with an unknown tag";
}

DLDataType dtype_of_kind(Kind kind)
{
    uint8_t code = kind == KIND_BOOL               ? DTYPE_CODE_BOOL
                   : kind == KIND_BF16             ? kDLBfloat
                   : kind_is(kind, CLASS_FLOAT)    ? kDLFloat
                   : kind_is(kind, CLASS_SIGNED)   ? kDLInt
                   : kind_is(kind, CLASS_UNSIGNED) ? kDLUInt
                                                   : kDLOpaqueHandle;
    return (DLDataType){code, (uint8_t)kind_bits(kind), 1};
}

bool dtype_is(DLDataType dtype, Kind kind)
{
    DLDataType wanted = dtype_of_kind(kind);
    bool old_bool = kind == KIND_BOOL && dtype.code == kDLUInt && dtype.bits == 1;
    return dtype.lanes == 1 &&
           (old_bool || (dtype.code == wanted.code && dtype.bits == wanted.bits));
}

Kind kind_of_dtype(DLDataType dtype)
{
    for (Kind kind = KIND_BOOL; kind < KIND_COUNT; kind++)
        if (dtype_is(dtype, kind))
            return kind;
    return KIND_VOID;
}

bool tensor_is_empty(const DLTensor *tensor)
{
    for (int32_t d = 0; d < tensor->ndim; d++)
        if (tensor->shape[d] == 0)
            return true;
    return false;
}

int64_t tensor_compact_stride(const DLTensor *tensor, int32_t dimension)
{
    int64_t stride = 1;
    for (int32_t d = dimension + 1; d < tensor->ndim; d++)
        if (__builtin_mul_overflow(stride, tensor->shape[d], &stride))
            stride = INT64_MAX;
    return stride;
}
