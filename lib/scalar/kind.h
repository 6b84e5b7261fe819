/* The scalar types, and the limits that the compiler and the runtime share. */
#ifndef TIRC_SCALAR_KIND_H
#define TIRC_SCALAR_KIND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MAX_LANES = 256,
    MAX_RANK = 16,
    MAX_PARAMETERS = 256, /* of a function, with its sizes */
    MAX_CALL_DEPTH = 10000
};

static inline bool lanes_are_valid(int64_t lanes)
{
    return lanes >= 1 && lanes <= MAX_LANES && (lanes & (lanes - 1)) == 0;
}

typedef enum KindClass {
    CLASS_VOID = 0,
    CLASS_BOOL = 1 << 0,
    CLASS_SIGNED = 1 << 1,
    CLASS_UNSIGNED = 1 << 2,
    CLASS_FLOAT = 1 << 3,
    CLASS_HANDLE = 1 << 4,
    CLASS_INTEGER = CLASS_SIGNED | CLASS_UNSIGNED,
    CLASS_NUMBER = CLASS_INTEGER | CLASS_FLOAT,
    CLASS_BITS = CLASS_INTEGER | CLASS_BOOL,
    CLASS_ANY = CLASS_NUMBER | CLASS_BOOL | CLASS_HANDLE
} KindClass;

/* X(name, spelling, bytes, class). Stored modules hold these positions: only append. */
#define SCALAR_KINDS(X)                \
    X(VOID, "void", 0, CLASS_VOID)     \
    X(BOOL, "bool", 1, CLASS_BOOL)     \
    X(I8, "i8", 1, CLASS_SIGNED)       \
    X(I16, "i16", 2, CLASS_SIGNED)     \
    X(I32, "i32", 4, CLASS_SIGNED)     \
    X(I64, "i64", 8, CLASS_SIGNED)     \
    X(U8, "u8", 1, CLASS_UNSIGNED)     \
    X(U16, "u16", 2, CLASS_UNSIGNED)   \
    X(U32, "u32", 4, CLASS_UNSIGNED)   \
    X(U64, "u64", 8, CLASS_UNSIGNED)   \
    X(F16, "f16", 2, CLASS_FLOAT)      \
    X(BF16, "bf16", 2, CLASS_FLOAT)    \
    X(F32, "f32", 4, CLASS_FLOAT)      \
    X(F64, "f64", 8, CLASS_FLOAT)      \
    X(INDEX, "index", 8, CLASS_SIGNED) \
    X(HANDLE, "handle", 8, CLASS_HANDLE)

typedef enum Kind {
#define X(name, spelling, bytes, class) KIND_##name,
    SCALAR_KINDS(X)
#undef X
    KIND_COUNT
} Kind;

static inline const char *kind_name(Kind kind)
{
#define X(name, spelling, bytes, class) spelling,
    static const char *const names[] = {SCALAR_KINDS(X)};
#undef X
    return names[kind];
}

static inline unsigned kind_bytes(Kind kind)
{
#define X(name, spelling, bytes, class) bytes,
    static const uint8_t sizes[] = {SCALAR_KINDS(X)};
#undef X
    return sizes[kind];
}

static inline unsigned kind_bits(Kind kind)
{
    return 8 * kind_bytes(kind);
}

/* Whether the kind is in any of the classes. */
static inline bool kind_is(Kind kind, unsigned classes)
{
#define X(name, spelling, bytes, class) class,
    static const uint8_t class_of[] = {SCALAR_KINDS(X)};
#undef X
    return (class_of[kind] & classes) != 0;
}

static inline bool kind_is_half(Kind kind)
{
    return kind == KIND_F16 || kind == KIND_BF16;
}

/* The unsigned kind that has as many bytes. */
static inline Kind kind_unsigned(Kind kind)
{
    unsigned bytes = kind_bytes(kind);
    return bytes == 1 ? KIND_U8 : bytes == 2 ? KIND_U16 : bytes == 4 ? KIND_U32 : KIND_U64;
}

#endif
