/* The instructions whose result is a function of their operands, but for those of floats.c. */
#include "ptx.h"

static int compare(const Instruction *in, uint64_t a, uint64_t b)
{
    if (is_float(in->source))
        return compare_floats(in, a, b);
    a = extend(a, in->source);
    b = extend(b, in->source);
    bool less = in->source.kind == SIGNED ? (int64_t)a < (int64_t)b : a < b;
    return less ? LESS : a == b ? EQUAL : GREATER;
}

static bool combine(Op op, bool a, bool b)
{
    return op == OP_AND ? a && b : op == OP_OR ? a || b : op == OP_XOR ? a != b : a;
}

/* Bit 0 is the first of setp's two results, and bit 1 the second. */
static uint64_t test(const Instruction *in, const uint64_t x[5])
{
    bool first = compare(in, x[0], x[1]) & in->variant;
    bool second = in->source.pair ? compare(in, x[0] >> 16, x[1] >> 16) & in->variant : !first;
    return combine(in->combine, first, x[2] & 1) | combine(in->combine, second, x[2] & 1) << 1;
}

static uint64_t set(const Instruction *in, uint64_t outcomes)
{
    uint64_t yes = is_float(in->type) ? float_encode(1, in->type, NEAREST) : UINT64_MAX;
    if (!in->source.pair)
        return (outcomes & 1) * yes;
    return ((outcomes & 1) | (outcomes & 2) << 15) * (uint16_t)yes;
}

static uint64_t multiply(const Instruction *in, uint64_t a, uint64_t b)
{
    if (in->variant != HIGH)
        return a * b;
    if (in->type.kind == SIGNED)
        return (uint64_t)((__int128)(int64_t)a * (int64_t)b >> in->type.bits);
    return (uint64_t)((unsigned __int128)a * b >> in->type.bits);
}

/* What a division by zero gives is left to the machine, and it does not trap. */
static uint64_t divide(const Instruction *in, uint64_t a, uint64_t b)
{
    if (!b)
        return UINT64_MAX;
    uint64_t quotient = in->type.kind != SIGNED ? a / b
                        : b == UINT64_MAX       ? -a
                                                : (uint64_t)((int64_t)a / (int64_t)b);
    return in->op == OP_DIV ? quotient : a - quotient * b;
}

static uint64_t clamp_to_s32(const Instruction *in, uint64_t value)
{
    if (!(in->flags & SATURATE) || (int64_t)value == (int32_t)value)
        return value;
    return (int64_t)value < 0 ? (uint64_t)INT32_MIN : INT32_MAX;
}

static uint64_t shift_right(uint64_t a, uint32_t count, Type type)
{
    if (type.kind == SIGNED)
        return (int64_t)a >> (count > 63 ? 63 : count);
    return count > 63 ? 0 : a >> count;
}

static uint64_t funnel_shift(const Instruction *in, uint64_t both, uint32_t count)
{
    count = !(in->flags & CLAMP) ? count % 32 : count > 32 ? 32 : count;
    return in->variant == LEFT ? both << count >> 32 : both >> count;
}

static uint64_t extract_field(uint64_t a, uint8_t position, uint8_t length, Type type)
{
    if (!length)
        return 0;
    return extend(shift_right(a, position, type), (Type){type.kind, length > 64 ? 64 : length, 0});
}

static uint64_t insert_field(uint64_t a, uint64_t b, uint8_t position, uint8_t length)
{
    if (position > 63)
        return b;
    uint64_t field = low_bits(UINT64_MAX, length) << position;
    return (a << position & field) | (b & ~field);
}

static uint64_t find_bit(const Instruction *in, uint64_t a)
{
    if (in->type.kind == SIGNED && (int64_t)a < 0)
        a = ~a;
    if (!a)
        return UINT32_MAX;
    int position = 63 - __builtin_clzll(a);
    return in->flags & SHIFT_AMOUNT ? in->type.bits - 1 - position : position;
}

static uint64_t reverse_bits(uint64_t a, int count)
{
    uint64_t reversed = 0;
    for (int i = 0; i < count; i++)
        reversed = reversed << 1 | (a >> i & 1);
    return reversed;
}

static uint64_t permute_bytes(uint64_t both, uint64_t selectors)
{
    uint64_t result = 0;
    for (int i = 0; i < 4; i++, selectors >>= 4) {
        uint64_t byte = both >> (selectors & 7) * 8 & 255;
        result |= (selectors & 8 ? (byte >> 7) * 255 : byte) << i * 8;
    }
    return result;
}

static uint64_t truth_table(const uint64_t x[5])
{
    uint64_t result = 0;
    for (int row = 0; row < 8; row++)
        if (x[3] >> row & 1)
            result |=
                (row & 4 ? x[0] : ~x[0]) & (row & 2 ? x[1] : ~x[1]) & (row & 1 ? x[2] : ~x[2]);
    return result;
}

static uint64_t dot_bytes(const Instruction *in, const uint64_t x[5])
{
    uint64_t sum = x[2];
    for (int bit = 0; bit < 32; bit += 8)
        sum += extract_field(x[0], bit, 8, in->type) * extract_field(x[1], bit, 8, in->source);
    return sum;
}

static uint64_t pack(const Instruction *in, const uint64_t x[5])
{
    uint64_t packed = x[0];
    for (int i = 1, bits = in->type.bits / in->inputs; i < in->inputs; i++)
        packed = insert_field(x[i], packed, i * bits, bits);
    return packed;
}

static uint64_t convert_address(const Instruction *in, uint64_t address)
{
    uint64_t window = in->space < SHARED ? 0 : GENERIC_WINDOW(in->space);
    return in->flags & FROM_GENERIC ? address - window : address + window;
}

static uint64_t evaluate_integer(const Instruction *in, const uint64_t x[5])
{
    Type type = in->type;
    uint64_t a = extend(x[0], type), b = extend(x[1], type);
    /* clang-format off */
    switch (in->op) {
    case OP_ADD: return clamp_to_s32(in, a + b);
    case OP_SUB: return clamp_to_s32(in, a - b);
    case OP_MUL: return multiply(in, a, b);
    case OP_MAD: return multiply(in, a, b) + x[2];
    case OP_MUL24: return extract_field(a, 0, 24, type) * extract_field(b, 0, 24, type);
    case OP_DIV:
    case OP_REM: return divide(in, a, b);
    case OP_ABS: return (int64_t)a < 0 ? -a : a;
    case OP_NEG: return -a;
    case OP_MIN: return compare(in, a, b) == LESS ? a : b;
    case OP_MAX: return compare(in, a, b) == LESS ? b : a;
    case OP_AND: return a & b;
    case OP_OR: return a | b;
    case OP_XOR: return a ^ b;
    case OP_NOT: return ~a;
    case OP_SHL: return (uint32_t)x[1] > 63 ? 0 : a << (uint32_t)x[1];
    case OP_SHR: return shift_right(a, x[1], type);
    case OP_SHF: return funnel_shift(in, b << 32 | a, x[2]);
    case OP_POPC: return __builtin_popcountll(a);
    case OP_CLZ: return a ? __builtin_clzll(a) - (64 - type.bits) : type.bits;
    case OP_BREV: return reverse_bits(a, type.bits);
    case OP_BFIND: return find_bit(in, a);
    case OP_BFE: return extract_field(a, x[1], x[2], type);
    case OP_BFI: return insert_field(a, b, x[2], x[3]);
    case OP_PRMT: return permute_bytes(b << 32 | a, x[2]);
    case OP_LOP3: return truth_table(x);
    case OP_DP4A: return dot_bytes(in, x);
    case OP_INC: return a >= b ? 0 : a + 1;
    case OP_DEC: return !a || a > b ? b : a - 1;
    case OP_EXCH: return b;
    case OP_CAS: return a == b ? x[2] : a;
    case OP_CVTA: return convert_address(in, a);
    default: __builtin_trap(); /* the table of instructions allows no other */
    }
    /* clang-format on */
}

static uint64_t evaluate_pair(const Instruction *in, const uint64_t x[5])
{
    Instruction half = *in;
    half.type.pair = half.source.pair = false;
    uint64_t high[5] = {x[0] >> 16, x[1] >> 16, x[2] >> 16};
    return evaluate(&half, high) << 16 | (uint16_t)evaluate(&half, x);
}

uint64_t evaluate(const Instruction *in, const uint64_t x[5])
{
    switch (in->op) {
    case OP_MOV:
        return pack(in, x);
    case OP_SELP:
        return x[2] & 1 ? x[0] : x[1];
    case OP_SETP:
        return test(in, x);
    case OP_SET:
        return set(in, test(in, x));
    case OP_CVT:
        return in->type.pair ? convert(in, x[0]) << 16 | convert(in, x[1]) : convert(in, x[0]);
    default:
        if (in->type.pair)
            return evaluate_pair(in, x);
        return is_float(in->type) ? evaluate_float(in, x) : evaluate_integer(in, x);
    }
}
