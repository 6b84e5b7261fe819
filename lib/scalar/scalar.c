#include "scalar/scalar.h"

#include "scalar/typed.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "loads and stores copy the low bytes");

const ScalarOpInfo *scalar_op_info(ScalarOp op)
{
#define X(name, spelling, operands, classes, gives_bool, precedence) \
    {spelling, operands, classes, gives_bool},
    static const ScalarOpInfo table[] = {SCALAR_OPS(X)};
#undef X
    return &table[op];
}

Scalar scalar_from_bits(Kind kind, uint64_t bits)
{
    if (kind == KIND_BOOL)
        return (uint8_t)bits != 0;
    unsigned spare = (64 - kind_bits(kind)) % 64;
    return kind_is(kind, CLASS_SIGNED) ? (Scalar)((int64_t)(bits << spare) >> spare)
                                       : bits << spare >> spare;
}

#define COMPARISON_CASES(a, b) \
    case SCALAR_EQ:            \
        return (a) == (b);     \
    case SCALAR_NE:            \
        return (a) != (b);     \
    case SCALAR_LT:            \
        return (a) < (b);      \
    case SCALAR_LE:            \
        return (a) <= (b);     \
    case SCALAR_GT:            \
        return (a) > (b);      \
    case SCALAR_GE:            \
        return (a) >= (b);

// clang-format off
#define DEFINE_INTEGER_APPLY(t, T, U, least, greatest)                                            \
    static bool t##_rounds_down(T a, T b)                                                         \
    { return t##_mod(a, b) != 0 && t##_is_negative(a) != t##_is_negative(b); }                    \
    static Scalar t##_apply(ScalarOp op, T a, T b)                                                \
    {                                                                                             \
        switch (op) {                                                                             \
        COMPARISON_CASES(a, b)                                                                    \
        case SCALAR_ADD: return (Scalar)t##_add(a, b);                                            \
        case SCALAR_SUB: return (Scalar)t##_sub(a, b);                                            \
        case SCALAR_MUL: return (Scalar)t##_mul(a, b);                                            \
        case SCALAR_DIV: return (Scalar)t##_div(a, b);                                            \
        case SCALAR_MOD: return (Scalar)t##_mod(a, b);                                            \
        case SCALAR_FLOORDIV: return (Scalar)t##_sub(t##_div(a, b), t##_rounds_down(a, b));       \
        case SCALAR_FLOORMOD:                                                                     \
            return (Scalar)t##_add(t##_mod(a, b), t##_rounds_down(a, b) ? b : 0);                 \
        case SCALAR_SHL: return (Scalar)t##_shl(a, b);                                            \
        case SCALAR_SHR: return (Scalar)t##_shr(a, b);                                            \
        case SCALAR_BIT_AND: return (Scalar)(T)(a & b);                                           \
        case SCALAR_BIT_XOR: return (Scalar)(T)(a ^ b);                                           \
        case SCALAR_BIT_OR: return (Scalar)(T)(a | b);                                            \
        case SCALAR_BIT_NOT: return (Scalar)(T)~a;                                                \
        case SCALAR_NOT: return !a;                                                               \
        case SCALAR_NEG: return (Scalar)t##_neg(a);                                               \
        case SCALAR_MIN: return (Scalar)t##_min(a, b);                                            \
        case SCALAR_MAX: return (Scalar)t##_max(a, b);                                            \
        default: return (Scalar)t##_abs(a);                                                       \
        }                                                                                         \
    }

#define DEFINE_FLOAT_APPLY(t, T, U, f)                                                            \
    static T t##_compute(ScalarOp op, T a, T b, T c)                                              \
    {                                                                                             \
        switch (op) {                                                                             \
        COMPARISON_CASES(a, b)                                                                    \
        case SCALAR_ADD: return t##_add(a, b);                                                    \
        case SCALAR_SUB: return t##_sub(a, b);                                                    \
        case SCALAR_MUL: return t##_mul(a, b);                                                    \
        case SCALAR_DIV: return t##_div(a, b);                                                    \
        case SCALAR_MOD: return t##_mod(a, b);                                                    \
        case SCALAR_FLOORDIV: return floor##f(a / b);                                             \
        case SCALAR_FLOORMOD: {                                                                   \
            T rest = t##_mod(a, b);                                                               \
            return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;                          \
        }                                                                                         \
        case SCALAR_NEG: return t##_neg(a);                                                       \
        case SCALAR_MIN: return t##_min(a, b);                                                    \
        case SCALAR_MAX: return t##_max(a, b);                                                    \
        case SCALAR_FMA: return fma##f(a, b, c);                                                  \
        case SCALAR_MULADD: return t##_add(t##_mul(a, b), c);                                     \
        case SCALAR_COPYSIGN: return copysign##f(a, b);                                           \
        case SCALAR_SQRT: return sqrt##f(a);                                                      \
        case SCALAR_FLOOR: return floor##f(a);                                                    \
        case SCALAR_CEIL: return ceil##f(a);                                                      \
        case SCALAR_ROUND: return t##_round(a);                                                   \
        case SCALAR_TRUNC: return trunc##f(a);                                                    \
        case SCALAR_EXP: return exp##f(a);                                                        \
        case SCALAR_LOG: return log##f(a);                                                        \
        case SCALAR_TANH: return tanh##f(a);                                                      \
        case SCALAR_ERF: return erf##f(a);                                                        \
        case SCALAR_SIN: return sin##f(a);                                                        \
        case SCALAR_COS: return cos##f(a);                                                        \
        case SCALAR_POW: return pow##f(a, b);                                                     \
        default: return t##_abs(a);                                                               \
        }                                                                                         \
    }
// clang-format on

// NOLINTBEGIN(bugprone-signed-char-misuse, bugprone-narrowing-conversions)
INTEGER_TYPES(DEFINE_INTEGER_APPLY)
FLOAT_TYPES(DEFINE_FLOAT_APPLY)
// NOLINTEND(bugprone-signed-char-misuse, bugprone-narrowing-conversions)

/* X(kind, the suffix of the C type that computes it, that type) */
// clang-format off
#define INTEGER_KINDS(X) \
    X(I8, i8, int8_t) \
    X(I16, i16, int16_t) \
    X(I32, i32, int32_t) \
    X(U8, u8, uint8_t) \
    X(U16, u16, uint16_t) \
    X(U32, u32, uint32_t)
// clang-format on

static Scalar apply_to_integers(ScalarOp op, Kind kind, Scalar a, Scalar b)
{
    switch (kind) {
#define X(name, t, T) \
    case KIND_##name: \
        return t##_apply(op, (T)a, (T)b);
        INTEGER_KINDS(X)
#undef X
    default:
        return kind_is(kind, CLASS_SIGNED) ? i64_apply(op, (int64_t)a, (int64_t)b)
                                           : u64_apply(op, a, b);
    }
}

static float to_f32(Kind kind, Scalar value)
{
    if (kind == KIND_F32)
        return f32_from_bits((uint32_t)value);
    return kind == KIND_F16 ? f32_from_f16((uint16_t)value) : f32_from_bf16((uint16_t)value);
}

static Scalar from_f32(Kind kind, float value)
{
    if (kind == KIND_F32)
        return f32_to_bits(value);
    return kind == KIND_F16 ? f16_from_f32(value) : bf16_from_f32(value);
}

static Scalar apply_to_floats(ScalarOp op, Kind kind, Scalar a, Scalar b, Scalar c)
{
    bool gives_bool = scalar_op_info(op)->gives_bool;
    if (kind == KIND_F64) {
        double result = f64_compute(op, f64_from_bits(a), f64_from_bits(b), f64_from_bits(c));
        return gives_bool ? result != 0 : f64_to_bits(result);
    }
    float result = f32_compute(op, to_f32(kind, a), to_f32(kind, b), to_f32(kind, c));
    return gives_bool ? result != 0 : from_f32(kind, result);
}

static bool index_overflows(ScalarOp op, int64_t a, int64_t b)
{
    int64_t ignored;
    switch (op) {
    case SCALAR_ADD:
        return __builtin_add_overflow(a, b, &ignored);
    case SCALAR_SUB:
        return __builtin_sub_overflow(a, b, &ignored);
    case SCALAR_MUL:
        return __builtin_mul_overflow(a, b, &ignored);
    case SCALAR_NEG:
    case SCALAR_ABS:
        return a == INT64_MIN;
    case SCALAR_DIV:
    case SCALAR_FLOORDIV:
        return a == INT64_MIN && b == -1;
    default:
        return false;
    }
}

ScalarStatus scalar_apply(ScalarOp op, Kind kind, const Scalar *operands, Scalar *result)
{
    unsigned count = scalar_op_info(op)->operands;
    Scalar a = operands[0];
    Scalar b = count > 1 ? operands[1] : 0;
    if (kind_is(kind, CLASS_FLOAT)) {
        *result = apply_to_floats(op, kind, a, b, count > 2 ? operands[2] : 0);
        return SCALAR_OK;
    }
    bool divides =
        op == SCALAR_DIV || op == SCALAR_MOD || op == SCALAR_FLOORDIV || op == SCALAR_FLOORMOD;
    if (divides && b == 0) {
        *result = 0;
        return SCALAR_DIVIDED_BY_ZERO;
    }
    *result = apply_to_integers(op, kind, a, b);
    bool overflows = kind == KIND_INDEX && index_overflows(op, (int64_t)a, (int64_t)b);
    return overflows ? SCALAR_INDEX_OVERFLOWED : SCALAR_OK;
}

/* Rounding to odd keeps the fact that bits were lost, so a second rounding is still right. */
static float round_to_odd_f32(double value)
{
    float nearest = (float)value;
    if (nearest == value || value != value)
        return nearest;
    uint32_t toward_zero = f32_to_bits(nearest) - (fabsf(nearest) > fabs(value));
    return f32_from_bits(toward_zero | 1);
}

static double round_to_odd_f64(Kind from, Scalar value)
{
    bool negative = kind_is(from, CLASS_SIGNED) && (int64_t)value < 0;
    uint64_t magnitude = negative ? 0 - value : value;
    if (magnitude >> 53 != 0 && (magnitude & 0x7FF) != 0)
        magnitude = (magnitude & ~(uint64_t)0x7FF) | 0x800;
    return negative ? -(double)magnitude : (double)magnitude;
}

Scalar scalar_from_double(Kind kind, double value)
{
    switch (kind) {
#define X(name, t, T) \
    case KIND_##name: \
        return (Scalar)t##_from_f64(value);
        INTEGER_KINDS(X)
#undef X
    case KIND_BOOL:
        return value != 0;
    case KIND_F64:
        return f64_to_bits(value);
    case KIND_F32:
        return f32_to_bits((float)value);
    case KIND_F16:
    case KIND_BF16:
        return from_f32(kind, round_to_odd_f32(value));
    default:
        return kind_is(kind, CLASS_SIGNED) ? (Scalar)i64_from_f64(value) : u64_from_f64(value);
    }
}

double scalar_to_double(Kind kind, Scalar value)
{
    if (kind_is(kind, CLASS_FLOAT))
        return kind == KIND_F64 ? f64_from_bits(value) : to_f32(kind, value);
    return kind_is(kind, CLASS_SIGNED) ? (double)(int64_t)value : (double)value;
}

Scalar scalar_cast(Kind to, Kind from, Scalar value)
{
    if (to == from)
        return value;
    if (kind_is(from, CLASS_FLOAT) || to == KIND_F64)
        return scalar_from_double(to, scalar_to_double(from, value));
    if (kind_is(to, CLASS_FLOAT))
        return scalar_from_double(to, round_to_odd_f64(from, value));
    return to == KIND_BOOL ? value != 0 : scalar_from_bits(to, value);
}

Scalar scalar_least(Kind kind)
{
    return kind == KIND_BOOL ? 0 : scalar_from_double(kind, -INFINITY);
}

Scalar scalar_greatest(Kind kind)
{
    return scalar_from_double(kind, INFINITY);
}

Scalar scalar_identity(ScalarOp op, Kind kind)
{
    switch (op) {
    case SCALAR_MUL:
        return scalar_from_double(kind, 1);
    case SCALAR_MIN:
        return scalar_greatest(kind);
    case SCALAR_MAX:
        return scalar_least(kind);
    case SCALAR_BIT_AND:
        return scalar_from_bits(kind, UINT64_MAX);
    default:
        return 0;
    }
}

Scalar scalar_load(Kind kind, const void *address)
{
    uint64_t bits = 0;
    memcpy(&bits, address, kind_bytes(kind));
    return scalar_from_bits(kind, bits);
}

void scalar_store(Kind kind, void *address, Scalar value)
{
    memcpy(address, &value, kind_bytes(kind));
}
