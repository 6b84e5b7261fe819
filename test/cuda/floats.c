/* Floating-point instructions and conversions. Values are worked on as doubles, and rounded to
 * their type once. */
#include "ptx.h"

#include <fenv.h>
#include <math.h>
#include <string.h>

static int fraction_bits(Type type)
{
    return type.kind == BRAIN_FLOAT ? 7 : type.bits == 16 ? 10 : type.bits == 32 ? 23 : 52;
}

static uint64_t sign_bit(Type type)
{
    return UINT64_C(1) << (type.bits - 1);
}

static uint64_t infinity_bits(Type type)
{
    return (sign_bit(type) - 1) >> fraction_bits(type) << fraction_bits(type);
}

static bool is_subnormal(uint64_t bits, Type type)
{
    return !(bits & infinity_bits(type)) && bits & (sign_bit(type) - 1);
}

static inline uint64_t flush(const Instruction *in, uint64_t bits, Type type)
{
    bool applies = in->flags & FLUSH && (in->op != OP_CVT || type.bits == 32);
    return applies && is_subnormal(bits, type) ? bits & sign_bit(type) : bits;
}

static inline double decode(uint64_t bits, Type type)
{
    if (type.bits == 64)
        return (union {
                   uint64_t bits;
                   double value;
               }){bits}
            .value;
    if (type.bits == 32 || type.kind == BRAIN_FLOAT)
        return (union {
                   uint32_t bits;
                   float value;
               }){bits << (32 - type.bits)}
            .value;
    int exponent = (int)(bits >> 10 & 31), fraction = (int)(bits & 1023);
    double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                  : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                 : ldexp(fraction, -24);
    return bits & sign_bit(type) ? -size : size;
}

static inline double operand(const Instruction *in, uint64_t bits)
{
    return decode(flush(in, bits, in->source), in->source);
}

static long double round_to_integer(long double value, Rounding rounding)
{
    return rounding == TO_ZERO    ? truncl(value)
           : rounding == DOWNWARD ? floorl(value)
           : rounding == UPWARD   ? ceill(value)
                                  : rintl(value);
}

uint64_t float_encode(long double value, Type type, Rounding rounding)
{
    if (isnan(value))
        return sign_bit(type) - 1;
    uint64_t sign = signbit(value) ? sign_bit(type) : 0, infinity = infinity_bits(type);
    if (value == 0 || isinf(value))
        return sign | (value == 0 ? 0 : infinity);
    int fraction = fraction_bits(type), least = 2 - (1 << (type.bits - fraction - 2));
    int exponent = ilogbl(value) < least ? least : ilogbl(value);
    long double units = round_to_integer(ldexpl(value, fraction - exponent), rounding);
    uint64_t bits = ((uint64_t)(exponent - least) << fraction) + (uint64_t)fabsl(units);
    if (bits >= infinity)
        bits =
            rounding == NEAREST || rounding == (sign ? DOWNWARD : UPWARD) ? infinity : infinity - 1;
    return sign | bits;
}

static uint64_t result(const Instruction *in, long double value)
{
    if (in->flags & SATURATE)
        value = value > 0 ? fminl(value, 1) : 0;
    if (in->flags & RELU && value <= 0)
        value = 0;
    return flush(in, float_encode(value, in->type, in->rounding & ~TO_INTEGER), in->type);
}

/* A fused multiply-add of 16-bit floats, with its last bit made odd if it is inexact: rounding that
 * again gives what one rounding would. */
static double fma_rounded_to_odd(double a, double b, double c)
{
    double product = a * b, sum = product + c, part = sum - product;
    double lost = (product - (sum - part)) + (c - part);
    bool odd = (union {
                   double value;
                   uint64_t bits;
               }){sum}
                   .bits &
               1;
    return !isfinite(sum) || lost == 0 || odd ? sum : nextafter(sum, lost * INFINITY);
}

static double extremum(const Instruction *in, double a, double b)
{
    if (isnan(a) || isnan(b))
        return in->flags & KEEP_NAN ? NAN : isnan(a) ? b : a;
    bool less = a < b || (a == b && signbit(a));
    return less == (in->op == OP_MIN) ? a : b;
}

static inline double exact(const Instruction *in, double a, double b, double c)
{
    switch (in->op) {
    case OP_ADD:
        return a + b;
    case OP_SUB:
        return a - b;
    case OP_MUL:
        return a * b;
    case OP_MAD:
        return in->type.bits == 64   ? fma(a, b, c)
               : in->type.bits == 32 ? fmaf((float)a, (float)b, (float)c)
                                     : fma_rounded_to_odd(a, b, c);
    case OP_DIV:
        return in->flags & APPROXIMATE && fabs(b) > 0x1p126 ? a * copysign(0, b) : a / b;
    case OP_SQRT:
        return sqrt(a);
    case OP_RCP:
        return 1 / a;
    case OP_RSQRT:
        return 1 / sqrt(a);
    case OP_EX2:
        return exp2(a);
    case OP_LG2:
        return log2(a);
    case OP_SIN:
        return sin(a);
    case OP_COS:
        return cos(a);
    case OP_TANH:
        return tanh(a);
    default:
        return extremum(in, a, b);
    }
}

static double directed(const Instruction *in, double a, double b, double c)
{
    static const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    fesetround(modes[in->rounding]);
    volatile double x[] = {a, b, c};
    volatile double value = exact(in, x[0], x[1], x[2]);
    fesetround(FE_TONEAREST);
    return value;
}

/* The ISA's bound on an approximation's error, less what rounding will add. */
static double error_bound(const Instruction *in, double a, double value)
{
    if (in->type.bits == 64)
        return in->flags & FLUSH ? fabs(value) * 0x1p-20 : fabs(value) * 0x1p-52;
    if (in->type.bits == 16)
        return ldexp(fabs(value), -2 - fraction_bits(in->type));
    switch (in->op) {
    case OP_SIN:
    case OP_COS:
        return 0x1p-21;
    case OP_LG2:
        return 0x1.8p-23 * (a > 0.5 && a < 2 ? 1 : fabs(value));
    case OP_TANH:
        return fmin(fabs(value) * 0x1.fp-12, 1 - fabs(value));
    case OP_EX2:
    case OP_DIV:
        return fabs(value) * 0x1.8p-24;
    case OP_RCP:
        return fabs(value) * 0x1p-25;
    default:
        return fabs(value) * 0x1p-24;
    }
}

/* The error depends on the operands alone. Zeros, infinities and powers of two have none. */
static double approximate(const Instruction *in, double a, double value, uint64_t seed)
{
    if (!isnormal(value) || fabs(frexp(value, &(int){0})) == 0.5)
        return value;
    seed *= 0x9e3779b97f4a7c15;
    seed = (seed ^ seed >> 32) * 0x9e3779b97f4a7c15;
    return value + error_bound(in, a, value) * (double)(int64_t)seed * 0x1p-63;
}

static uint64_t classify(uint64_t bits, Type type)
{
    double value = decode(bits, type);
    return isnan(value)               ? IS_NAN
           : isinf(value)             ? IS_INFINITE
           : value == 0               ? IS_ZERO
           : is_subnormal(bits, type) ? IS_SUBNORMAL
                                      : IS_NORMAL;
}

uint64_t evaluate_float(const Instruction *in, const uint64_t operands[5])
{
    uint64_t x = operands[0], y = operands[1], z = operands[2], sign = sign_bit(in->type);
    switch (in->op) {
    case OP_ABS:
        return flush(in, x, in->type) & (sign - 1);
    case OP_NEG:
        return flush(in, x, in->type) ^ sign;
    case OP_COPYSIGN:
        return (x & sign) | (y & (sign - 1));
    case OP_TESTP:
        return (classify(x, in->type) & in->variant) != 0;
    default:
        break;
    }
    double a = operand(in, x), b = operand(in, y), c = operand(in, z);
    double value = in->rounding ? directed(in, a, b, c) : exact(in, a, b, c);
    if (in->flags & (APPROXIMATE | FULL))
        value = approximate(in, a, value, low_bits(x + 3 * y, in->type.bits));
    if (in->type.bits == 32 && !in->flags && !in->rounding && !isnan(value))
        return (union {
                   float value;
                   uint32_t bits;
               }){(float)value}
            .bits;
    return result(in, value);
}

int compare_floats(const Instruction *in, uint64_t a, uint64_t b)
{
    double x = operand(in, a), y = operand(in, b);
    return x < y ? LESS : x > y ? GREATER : x == y ? EQUAL : UNORDERED;
}

static uint64_t saturate(long double value, Type type)
{
    uint64_t most = low_bits(UINT64_MAX, type.bits - (type.kind == SIGNED));
    long double least = type.kind == SIGNED ? -1 - (long double)most : 0;
    value = fminl(fmaxl(value, least), most);
    return value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
}

uint64_t convert(const Instruction *in, uint64_t bits)
{
    Type from = in->source, to = in->type;
    bits = extend(bits, from);
    if (!is_float(from) && !is_float(to) && !(in->flags & SATURATE))
        return extend(bits, to);
    long double value = is_float(from)        ? operand(in, bits)
                        : from.kind == SIGNED ? (long double)(int64_t)bits
                                              : (long double)bits;
    if (in->rounding & TO_INTEGER)
        value = round_to_integer(value, in->rounding & ~TO_INTEGER);
    if (is_float(to))
        return result(in, value);
    if (isnan(value))
        return from.bits == 64 || to.bits == 64 ? extend(sign_bit(to), to) : 0;
    return saturate(value, to);
}
