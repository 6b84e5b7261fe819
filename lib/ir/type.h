/* The type of a value: a scalar kind and a number of lanes. */
#ifndef TIRC_IR_TYPE_H
#define TIRC_IR_TYPE_H

#include "scalar/kind.h"

typedef struct Type {
    uint8_t kind;   /* a Kind */
    uint16_t lanes; /* a power of two up to MAX_LANES; 1 for a scalar */
} Type;

#define TYPE_VOID type_scalar(KIND_VOID)
#define TYPE_BOOL type_scalar(KIND_BOOL)
#define TYPE_INDEX type_scalar(KIND_INDEX)
#define TYPE_HANDLE type_scalar(KIND_HANDLE)

static inline Type type_of(Kind kind, unsigned lanes)
{
    return (Type){(uint8_t)kind, (uint16_t)lanes};
}

static inline Type type_scalar(Kind kind)
{
    return type_of(kind, 1);
}

static inline bool type_equal(Type a, Type b)
{
    return a.kind == b.kind && a.lanes == b.lanes;
}

static inline bool type_is_vector(Type type)
{
    return type.lanes > 1;
}

static inline bool type_is_index(Type type)
{
    return type_equal(type, TYPE_INDEX);
}

static inline bool type_is_void(Type type)
{
    return type.kind == KIND_VOID;
}

typedef struct TypeName {
    char text[16];
} TypeName;

TypeName type_name(Type type);

/* Reads `f32` or `f32x8`. The lanes may be any number: check them with lanes_are_valid. */
bool type_parse(const char *name, Type *type);

#endif
