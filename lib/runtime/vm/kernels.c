#include "runtime/vm/kernels.h"

#include "scalar/typed.h"

/* A block must be unrolled after it is vectorized, and not before. A sanitizer keeps loops from
 * being vectorized, so that and the clones would only multiply its build time. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SIMD_LOOP
#elif defined(__clang__)
#define SIMD_LOOP _Pragma("clang loop vectorize(assume_safety)")
#else
#define SIMD_LOOP _Pragma("GCC ivdep") _Pragma("GCC unroll 4")
#endif

#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define CLONED __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define CLONED
#endif

#define FOR_LANES(statement)                                        \
    for (size_t block = 0; block < lanes; block += BLOCK_LANES) {   \
        SIMD_LOOP for (size_t lane = 0; lane < BLOCK_LANES; lane++) \
        {                                                           \
            size_t i = block + lane;                                \
            statement;                                              \
        }                                                           \
    }

/* `value` is lane i of the result, from x, y and z, which are the operands as arrays of `In`. */
#define GUARDED_KERNEL(name, Out, In, guard, value)                                               \
    CLONED static bool name(void *out, const void *a, const void *b, const void *c, size_t lanes) \
    {                                                                                             \
        __attribute__((unused)) const In *x = a, *y = b, *z = c;                                  \
        guard;                                                                                    \
        FOR_LANES(((Out *)out)[i] = (Out)(value))                                                 \
        return true;                                                                              \
    }
#define KERNEL(name, Out, In, value) GUARDED_KERNEL(name, Out, In, , value)

// clang-format off
/* Each list calls X(operation, kind, the result's C type, the operands', lane i of the result). */
#define SIGNLESS_APPLIES(X, K, t, T)                                                              \
    X(ADD, K, T, T, t##_add(x[i], y[i]))   X(SUB, K, T, T, t##_sub(x[i], y[i]))                   \
    X(MUL, K, T, T, t##_mul(x[i], y[i]))   X(SHL, K, T, T, t##_shl(x[i], y[i]))                   \
    X(BIT_AND, K, T, T, x[i] & y[i])       X(BIT_OR, K, T, T, x[i] | y[i])                        \
    X(BIT_XOR, K, T, T, x[i] ^ y[i])       X(BIT_NOT, K, T, T, ~x[i])                             \
    X(NEG, K, T, T, t##_neg(x[i]))                                                                \
    X(EQ, K, uint8_t, T, x[i] == y[i])     X(NE, K, uint8_t, T, x[i] != y[i])

#define ORDERED_APPLIES(X, K, t, T)                                                               \
    X(MIN, K, T, T, t##_min(x[i], y[i]))   X(MAX, K, T, T, t##_max(x[i], y[i]))                   \
    X(LT, K, uint8_t, T, x[i] < y[i])      X(LE, K, uint8_t, T, x[i] <= y[i])

#define INTEGER_APPLIES(X, bits)                                                                  \
    SIGNLESS_APPLIES(X, U##bits, u##bits, uint##bits##_t)                                         \
    ORDERED_APPLIES(X, U##bits, u##bits, uint##bits##_t)                                          \
    ORDERED_APPLIES(X, I##bits, i##bits, int##bits##_t)                                           \
    X(SHR, U##bits, uint##bits##_t, uint##bits##_t, u##bits##_shr(x[i], y[i]))                    \
    X(SHR, I##bits, int##bits##_t, int##bits##_t, i##bits##_shr(x[i], y[i]))                      \
    X(ABS, I##bits, int##bits##_t, int##bits##_t, i##bits##_abs(x[i]))

/* The Makefile lets this file contract, so `muladd` fuses where the CPU can. */
#define FLOAT_APPLIES(X, K, t, T, f)                                                              \
    ORDERED_APPLIES(X, K, t, T)                                                                   \
    X(ADD, K, T, T, x[i] + y[i])           X(SUB, K, T, T, x[i] - y[i])                           \
    X(MUL, K, T, T, x[i] * y[i])           X(DIV, K, T, T, x[i] / y[i])                           \
    X(NEG, K, T, T, -x[i])                 X(ABS, K, T, T, t##_abs(x[i]))                         \
    X(MULADD, K, T, T, x[i] * y[i] + z[i]) X(FMA, K, T, T, fma##f(x[i], y[i], z[i]))              \
    X(SQRT, K, T, T, sqrt##f(x[i]))        X(COPYSIGN, K, T, T, copysign##f(x[i], y[i]))          \
    X(FLOOR, K, T, T, floor##f(x[i]))      X(CEIL, K, T, T, ceil##f(x[i]))                        \
    X(ROUND, K, T, T, t##_round(x[i]))     X(TRUNC, K, T, T, trunc##f(x[i]))                      \
    X(EQ, K, uint8_t, T, x[i] == y[i])     X(NE, K, uint8_t, T, x[i] != y[i])

#define APPLIES(X)                                                                                \
    INTEGER_APPLIES(X, 8) INTEGER_APPLIES(X, 16) INTEGER_APPLIES(X, 32) INTEGER_APPLIES(X, 64)    \
    FLOAT_APPLIES(X, F32, f32, float, f) FLOAT_APPLIES(X, F64, f64, double, )                     \
    X(NOT, U8, uint8_t, uint8_t, x[i] ^ 1)

/* SIMD units divide only floats. One with 8 more bits than the integers rounds no quotient up to
 * a whole number. Padding may hold zeros, and MIN / -1 must wrap. */
#define QUOTIENT(t, T, Real, Whole)                                                               \
    static inline T t##_quotient(T a, T b)                                                        \
    {                                                                                             \
        T flips = t##_is_minus_one(b) ? (T)-1 : 0;                                                \
        T quotient = (T)(Whole)((Real)a / (Real)(T)(b + (b == 0) + (flips & 2)));                 \
        return t##_sub(quotient ^ flips, flips);                                                  \
    }
#define DIVISION_APPLIES(X, K, t, T)                                                              \
    X(DIV, K, T, T, t##_quotient(x[i], y[i]))                                                     \
    X(MOD, K, T, T, t##_sub(x[i], t##_mul(t##_quotient(x[i], y[i]), y[i])))
#define DIVISIONS(X)                                                                              \
    DIVISION_APPLIES(X, I8, i8, int8_t)    DIVISION_APPLIES(X, U8, u8, uint8_t)                   \
    DIVISION_APPLIES(X, I16, i16, int16_t) DIVISION_APPLIES(X, U16, u16, uint16_t)                \
    DIVISION_APPLIES(X, I32, i32, int32_t) DIVISION_APPLIES(X, U32, u32, uint32_t)

/* Returns false if `fault` holds in a lane, padding aside. `Flag` is as wide as the lanes. */
#define REFUSE_LANES(Flag, fault)                                                                 \
    Flag found = 0;                                                                               \
    if (lanes < BLOCK_LANES) {                                                                    \
        for (size_t i = 0; i < lanes; i++)                                                        \
            if (fault) return false;                                                              \
    } else {                                                                                      \
        for (size_t i = 0; i < lanes / BLOCK_LANES * BLOCK_LANES; i++)                            \
            found |= (fault) ? (Flag)-1 : 0;                                                      \
    }                                                                                             \
    if (found) return false

/* Each list calls X(to, from, the result's C type, the operand's, lane i of the result). */
#define CASTS_WITH_FLOATS(X, K, t, T)                                                             \
    X(F32, K, float, T, x[i]) X(F64, K, double, T, x[i]) X(K, F32, T, float, t##_from_f32(x[i]))

#define CASTS_OF_WIDTH(X, bits)                                                                   \
    CASTS_WITH_FLOATS(X, I##bits, i##bits, int##bits##_t)                                         \
    CASTS_WITH_FLOATS(X, U##bits, u##bits, uint##bits##_t)                                        \
    X(BOOL, U##bits, uint8_t, uint##bits##_t, x[i] != 0)

#define CASTS_BETWEEN(X, narrow, wide)                                                            \
    X(U##wide, I##narrow, uint##wide##_t, int##narrow##_t, x[i])                                  \
    X(U##wide, U##narrow, uint##wide##_t, uint##narrow##_t, x[i])                                 \
    X(U##narrow, U##wide, uint##narrow##_t, uint##wide##_t, x[i])

#define CASTS(X)                                                                                  \
    CASTS_OF_WIDTH(X, 8) CASTS_OF_WIDTH(X, 16) CASTS_OF_WIDTH(X, 32) CASTS_OF_WIDTH(X, 64)        \
    CASTS_BETWEEN(X, 8, 16)  CASTS_BETWEEN(X, 8, 32)  CASTS_BETWEEN(X, 8, 64)                     \
    CASTS_BETWEEN(X, 16, 32) CASTS_BETWEEN(X, 16, 64) CASTS_BETWEEN(X, 32, 64)                    \
    X(F32, F64, float, double, x[i])                X(F64, F32, double, float, x[i])              \
    X(F32, F16, float, uint16_t, f32_from_f16(x[i])) X(F16, F32, uint16_t, float, f16_from_f32(x[i])) \
    X(I32, F64, int32_t, double, i32_from_f64(x[i])) X(I64, F64, int64_t, double, i64_from_f64(x[i])) \
    X(BOOL, F32, uint8_t, float, x[i] != 0)         X(BOOL, F64, uint8_t, double, x[i] != 0)

/* A scalar operand is a register, whose first bytes are its value. */
#define MOVING_KERNELS(t, T)                                                                      \
    GUARDED_KERNEL(broadcast_##t, T, T, T value = *x, value)                                      \
    GUARDED_KERNEL(ramp_##t, T, T, T next = t##_sub(*x, *y); T stride = *y,                       \
                   next = t##_add(next, stride))                                                  \
    KERNEL(select_##t, T, T, z[i] ^ ((y[i] ^ z[i]) & (T)(int8_t)-((const uint8_t *)a)[i]))

// NOLINTBEGIN(bugprone-*)
QUOTIENT(i8, int8_t, float, int32_t)    QUOTIENT(u8, uint8_t, float, int32_t)
QUOTIENT(i16, int16_t, float, int32_t)  QUOTIENT(u16, uint16_t, float, int32_t)
QUOTIENT(i32, int32_t, double, int32_t) QUOTIENT(u32, uint32_t, double, uint32_t)

#define X(op, K, Out, In, value) KERNEL(apply_##op##_##K, Out, In, value)
APPLIES(X)
#undef X
#define X(op, K, Out, In, value) \
    GUARDED_KERNEL(apply_##op##_##K, Out, In, REFUSE_LANES(In, y[i] == 0), value)
DIVISIONS(X)
#undef X
#define X(to, from, Out, In, value) KERNEL(cast_##to##_##from, Out, In, value)
CASTS(X)
#undef X

MOVING_KERNELS(u8, uint8_t) MOVING_KERNELS(u16, uint16_t)
MOVING_KERNELS(u32, uint32_t) MOVING_KERNELS(u64, uint64_t)
// NOLINTEND(bugprone-*)

CLONED static bool check_lanes(void *out, const void *a, const void *b, const void *c, size_t lanes)
// clang-format on
{
    (void)out, (void)c;
    const int64_t *subscripts = a, *extents = b;
    REFUSE_LANES(uint64_t, (subscripts[i] < 0) | (subscripts[i] >= extents[i]));
    return true;
}

static Kind stored_as(Kind kind)
{
    return kind == KIND_INDEX ? KIND_I64 : kind == KIND_BOOL ? KIND_U8 : kind;
}

/* The tables list a signed kind only where its sign matters. */
static Kernel look_up(const Kernel *by_kind, Kind kind)
{
    kind = stored_as(kind);
    return by_kind[by_kind[kind] || !kind_is(kind, CLASS_SIGNED) ? kind : kind_unsigned(kind)];
}

Kernel kernel_for_apply(ScalarOp op, Kind kind)
{
#define X(op, K, ...) [SCALAR_##op][KIND_##K] = apply_##op##_##K,
    static const Kernel table[SCALAR_OP_COUNT][KIND_COUNT] = {APPLIES(X) DIVISIONS(X)};
#undef X
    return look_up(table[op], kind);
}

Kernel kernel_for_cast(Kind to, Kind from)
{
#define X(to, from, ...) [KIND_##to][KIND_##from] = cast_##to##_##from,
    static const Kernel table[KIND_COUNT][KIND_COUNT] = {CASTS(X)};
#undef X
    if (kind_is(to, CLASS_INTEGER))
        to = kind_is(from, CLASS_FLOAT) ? stored_as(to) : kind_unsigned(to);
    return look_up(table[to], from);
}

static Kernel by_size(Kind kind, Kernel one, Kernel two, Kernel four, Kernel eight)
{
    return (Kernel[]){one, two, four, eight}[__builtin_ctz(kind_bytes(kind))];
}

Kernel kernel_for_ramp(Kind kind)
{
    return kind_is(kind, CLASS_FLOAT) ? NULL : by_size(kind, ramp_u8, ramp_u16, ramp_u32, ramp_u64);
}

Kernel kernel_for_broadcast(Kind kind)
{
    return by_size(kind, broadcast_u8, broadcast_u16, broadcast_u32, broadcast_u64);
}

Kernel kernel_for_select(Kind kind)
{
    return by_size(kind, select_u8, select_u16, select_u32, select_u64);
}

Kernel kernel_for_check(void)
{
    return check_lanes;
}
