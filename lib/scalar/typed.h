/* What each operation means on each C type. scalar.h picks among these at run time; the VM
 * inlines them, so they are written for a C compiler to vectorize. */
#ifndef TIRC_SCALAR_TYPED_H
#define TIRC_SCALAR_TYPED_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* X(suffix, C type, an unsigned type that does not promote to int, least, greatest) */
#define INTEGER_TYPES(X)                            \
    X(i8, int8_t, uint32_t, INT8_MIN, INT8_MAX)     \
    X(i16, int16_t, uint32_t, INT16_MIN, INT16_MAX) \
    X(i32, int32_t, uint32_t, INT32_MIN, INT32_MAX) \
    X(i64, int64_t, uint64_t, INT64_MIN, INT64_MAX) \
    X(u8, uint8_t, uint32_t, 0, UINT8_MAX)          \
    X(u16, uint16_t, uint32_t, 0, UINT16_MAX)       \
    X(u32, uint32_t, uint32_t, 0, UINT32_MAX)       \
    X(u64, uint64_t, uint64_t, 0, UINT64_MAX)

/* X(suffix, C type, the unsigned type of its bits, libm's suffix) */
#define FLOAT_TYPES(X) X(f32, float, uint32_t, f) X(f64, double, uint64_t, )

// clang-format off
/* Divisors must not be 0. */
#define DEFINE_INTEGER_OPS(t, T, U, least, greatest)                                              \
    static inline T t##_add(T a, T b) { return (T)((U)a + (U)b); }                                \
    static inline T t##_sub(T a, T b) { return (T)((U)a - (U)b); }                                \
    static inline T t##_mul(T a, T b) { return (T)((U)a * (U)b); }                                \
    static inline T t##_neg(T a) { return t##_sub(0, a); }                                        \
    static inline bool t##_is_negative(T a) { return a < 1 && a != 0; }                           \
    static inline bool t##_is_minus_one(T a) { return (least) != 0 && a == (T)-1; }               \
    static inline T t##_div(T a, T b) { return t##_is_minus_one(b) ? t##_neg(a) : (T)(a / b); }   \
    static inline T t##_mod(T a, T b) { return t##_is_minus_one(b) ? 0 : (T)(a % b); }            \
    static inline T t##_abs(T a) { return t##_is_negative(a) ? t##_neg(a) : a; }                  \
    static inline T t##_min(T a, T b) { return a < b ? a : b; }                                   \
    static inline T t##_max(T a, T b) { return a > b ? a : b; }                                   \
    static inline T t##_shl(T a, T b) { return (T)((U)a << ((U)b % (8 * sizeof(T)))); }           \
    static inline T t##_shr(T a, T b) { return (T)(a >> ((U)b % (8 * sizeof(T)))); }              \
    static inline T t##_from_f32(float x)                                                         \
    { return x != x ? 0 : x <= (float)(least) ? (least)                                           \
           : x >= (float)(greatest) ? (greatest) : (T)x; }                                        \
    static inline T t##_from_f64(double x)                                                        \
    { return x != x ? 0 : x <= (double)(least) ? (least)                                          \
           : x >= (double)(greatest) ? (greatest) : (T)x; }

#define DEFINE_FLOAT_OPS(t, T, U, f)                                                              \
    static inline U t##_to_bits(T x) { U bits; memcpy(&bits, &x, sizeof x); return bits; }        \
    static inline T t##_from_bits(U bits) { T x; memcpy(&x, &bits, sizeof x); return x; }         \
    static inline T t##_add(T a, T b) { return a + b; }                                           \
    static inline T t##_sub(T a, T b) { return a - b; }                                           \
    static inline T t##_mul(T a, T b) { return a * b; }                                           \
    static inline T t##_div(T a, T b) { return a / b; }                                           \
    static inline T t##_mod(T a, T b) { return fmod##f(a, b); }                                   \
    static inline T t##_neg(T a) { return -a; }                                                   \
    static inline T t##_abs(T a) { return fabs##f(a); }                                           \
    static inline T t##_min(T a, T b) { return ((a < b) | (a != a)) ? a : b; }                    \
    static inline T t##_max(T a, T b) { return ((a > b) | (a != a)) ? a : b; }                    \
    static inline T t##_round(T a) { return rint##f(a); }
// clang-format on

// NOLINTBEGIN(bugprone-signed-char-misuse, bugprone-narrowing-conversions)
INTEGER_TYPES(DEFINE_INTEGER_OPS)
// NOLINTEND(bugprone-signed-char-misuse, bugprone-narrowing-conversions)
FLOAT_TYPES(DEFINE_FLOAT_OPS)

static inline float f32_from_bf16(uint16_t half)
{
    return f32_from_bits((uint32_t)half << 16);
}

static inline uint16_t bf16_from_f32(float x)
{
    uint32_t bits = f32_to_bits(x);
    uint32_t rounded = bits + 0x7FFF + ((bits >> 16) & 1);
    return (uint16_t)((x != x ? bits | 0x400000 : rounded) >> 16);
}

static inline float f32_from_f16(uint16_t half)
{
    uint32_t magnitude = half & 0x7FFFU;
    uint32_t bits = (magnitude << 13) + (magnitude >= 0x7C00 ? 0x70000000 : 0x38000000);
    if (magnitude < 0x400)
        bits = f32_to_bits((float)magnitude * 0x1p-24F);
    return f32_from_bits(bits | (uint32_t)(half & 0x8000) << 16);
}

static inline uint16_t f16_from_f32(float x)
{
    uint32_t magnitude = f32_to_bits(x) & 0x7FFFFFFF;
    uint32_t half = (magnitude - 0x38000000 + 0xFFF + ((magnitude >> 13) & 1)) >> 13;
    /* The last place of 0.5 is that of a subnormal half, so the addition does the rounding. */
    if (magnitude < 0x38800000)
        half = f32_to_bits(fabsf(x) + 0.5F) - f32_to_bits(0.5F);
    if (magnitude >= 0x47800000)
        half = x != x ? 0x7E00 : 0x7C00;
    return (uint16_t)(half | ((f32_to_bits(x) >> 16) & 0x8000));
}

#endif
