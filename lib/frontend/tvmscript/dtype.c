/* TVM's names for types, and the lanes that a vector may have. */
#include "frontend/tvmscript/importer.h"

#include <stdlib.h>

static const char *const names[] = {
    [KIND_BOOL] = "bool",    [KIND_I8] = "int8",     [KIND_I16] = "int16",   [KIND_I32] = "int32",
    [KIND_I64] = "int64",    [KIND_U8] = "uint8",    [KIND_U16] = "uint16",  [KIND_U32] = "uint32",
    [KIND_U64] = "uint64",   [KIND_F16] = "float16", [KIND_F32] = "float32", [KIND_F64] = "float64",
    [KIND_BF16] = "bfloat16"};

const char *tvm_dtype_name(Importer *im, Type type)
{
    const char *name =
        type.kind < COUNT_OF(names) && names[type.kind] ? names[type.kind] : kind_name(type.kind);
    return type_is_vector(type) ? arena_printf(im->ir->arena, "%sx%u", name, type.lanes) : name;
}

bool tvm_parse_dtype(const char *text, Type *type)
{
    for (Kind kind = KIND_BOOL; text && kind < COUNT_OF(names); kind++) {
        size_t length = strcspn(text, "x");
        char *end = NULL;
        long lanes = text[length] ? strtol(text + length + 1, &end, 10) : 1;
        bool is_short = strlen(kind_name(kind)) == length && !memcmp(text, kind_name(kind), length);
        bool is_long = strlen(names[kind]) == length && !memcmp(text, names[kind], length);
        *type = type_of(kind, (unsigned)lanes);
        if (is_short || is_long)
            return lanes >= 1 && lanes <= MAX_LANES && !(end && *end);
    }
    return false;
}

Type tvm_element_dtype(Importer *im, TvmValue value)
{
    Type type = TYPE_VOID;
    if (!tvm_parse_dtype(tvm_expect(im, value, TVM_STRING).text, &type))
        TVM_FAIL(im, value.span, "the dtype '%s' is not supported", value.text);
    return type;
}

Type tvm_dtype(Importer *im, TvmValue value)
{
    Type type = tvm_element_dtype(im, value);
    return type_of(type.kind,
                   tvm_goes_by_lane(im, type.lanes) ? 1 : tvm_lanes(im, type.lanes, value.span));
}

unsigned tvm_lanes(Importer *im, int64_t lanes, Span span)
{
    if (!lanes_are_valid(lanes))
        TVM_FAIL(im, span, "a vector of %lld lanes is not supported, only powers of two up to %d",
                 (long long)lanes, MAX_LANES);
    return (unsigned)lanes;
}

bool tvm_goes_by_lane(Importer *im, int64_t lanes)
{
    if (!im->odd || lanes < 1 || lanes > MAX_LANES || lanes_are_valid(lanes) ||
        (im->odd->count && im->odd->count != lanes))
        return false;
    im->odd->count = lanes;
    return true;
}
