/* Casts, and the forms that a value takes in registers, in memory and in a Scalar. */
#include "backend/llvm/emitter.h"

static LLVMValueRef real(Emitter *emitter, Type type, double value)
{
    return constant(emitter, type, scalar_from_double(type.kind, value));
}

static LLVMValueRef is_nonzero(Emitter *emitter, Type type, LLVMValueRef value)
{
    return emit_operation(emitter, OP_NE, type,
                          (LLVMValueRef[]){value, constant(emitter, type, 0)});
}

/* LLVM's saturating conversion goes lane by lane on x86. Here the plain one is poison only in lanes
 * that the selects after it replace. */
static LLVMValueRef x86_saturate(Emitter *emitter, Kind to, Type from, LLVMValueRef x)
{
    LLVMBuilderRef builder = emitter->builder;
    Type wide = type_of(kind_bytes(to) < 4 ? KIND_I32 : to, from.lanes);
    LLVMValueRef least = real(emitter, from, scalar_to_double(to, scalar_least(to)));
    LLVMValueRef too_great = real(emitter, from, scalar_to_double(to, scalar_greatest(to)) + 1);

    LLVMValueRef above_least = LLVMBuildFCmp(builder, LLVMRealOGT, x, least, "");
    LLVMValueRef raised = LLVMBuildSelect(builder, above_least, x, least, "");
    LLVMValueRef result =
        LLVMBuildCast(builder, kind_is(wide.kind, CLASS_SIGNED) ? LLVMFPToSI : LLVMFPToUI, raised,
                      register_type(emitter, wide), "");
    result = LLVMBuildSelect(builder, LLVMBuildFCmp(builder, LLVMRealOGE, x, too_great, ""),
                             constant(emitter, wide, scalar_greatest(to)), result, "");
    if (kind_is(to, CLASS_SIGNED))
        result = LLVMBuildSelect(builder, LLVMBuildFCmp(builder, LLVMRealUNO, x, x, ""),
                                 constant(emitter, wide, 0), result, "");
    return emit_cast(emitter, to, wide, result);
}

/* Arithmetic on the bits of f32 lanes, for CPUs on which LLVM would call a library for each f16. */
typedef struct Bits {
    Emitter *emitter;
    Type words, floats;
} Bits;

static LLVMValueRef with(const Bits *bits, LLVMValueRef a, Op op, LLVMValueRef b)
{
    return emit_operation(bits->emitter, op, bits->words, (LLVMValueRef[]){a, b});
}

static LLVMValueRef word(const Bits *bits, uint32_t value)
{
    return constant(bits->emitter, bits->words, value);
}

/* `small` where `magnitude` is under `limit`, else `large`. */
static LLVMValueRef by_size(const Bits *bits, LLVMValueRef magnitude, uint32_t limit,
                            LLVMValueRef small, LLVMValueRef large)
{
    LLVMValueRef under = with(bits, magnitude, OP_LT, word(bits, limit));
    return LLVMBuildSelect(bits->emitter->builder, under, small, large, "");
}

/* The last place of 0.5 is that of a subnormal f16. So adding 0.5 rounds to one and leaves it in
 * the low bits, and subtracting 0.5 undoes that. It has no flags, so it is never fused. */
static LLVMValueRef offset_by_half(const Bits *bits, LLVMOpcode opcode, LLVMValueRef words)
{
    Emitter *emitter = bits->emitter;
    LLVMValueRef x = emit_reinterpret(emitter, KIND_F32, bits->words, words);
    x = LLVMBuildBinOp(emitter->builder, opcode, x, real(emitter, bits->floats, 0.5), "");
    return emit_reinterpret(emitter, KIND_I32, bits->floats, x);
}

enum {
    F32_ONE_HALF = 0x3F000000,
    F32_INFINITY = 0x7F800000,
    F16_INFINITY = 0x7C00,
    F16_NAN = 0x7E00,
    F16_SIGN = 0x8000,
    F16_LEAST_NORMAL = 0x400,
    EXTRA_BITS = 13,              /* of f32's fraction */
    EXTRA_BIAS = (127 - 15) << 23 /* of f32's exponent */
};

static LLVMValueRef widen_f16(const Bits *bits, LLVMValueRef half)
{
    half = emit_cast(bits->emitter, KIND_I32, type_of(KIND_U16, bits->words.lanes), half);
    LLVMValueRef magnitude = with(bits, half, OP_BIT_AND, word(bits, F16_SIGN - 1));
    LLVMValueRef sign = with(bits, with(bits, half, OP_SUB, magnitude), OP_SHL, word(bits, 16));
    LLVMValueRef bias =
        by_size(bits, magnitude, F16_INFINITY, word(bits, EXTRA_BIAS), word(bits, 2 * EXTRA_BIAS));
    LLVMValueRef normal =
        with(bits, with(bits, magnitude, OP_SHL, word(bits, EXTRA_BITS)), OP_ADD, bias);
    LLVMValueRef subnormal =
        offset_by_half(bits, LLVMFSub, with(bits, magnitude, OP_ADD, word(bits, F32_ONE_HALF)));
    LLVMValueRef result = by_size(bits, magnitude, F16_LEAST_NORMAL, subnormal, normal);
    return emit_reinterpret(bits->emitter, KIND_F32, bits->words,
                            with(bits, result, OP_BIT_OR, sign));
}

static LLVMValueRef narrow_to_f16(const Bits *bits, LLVMValueRef x)
{
    x = emit_reinterpret(bits->emitter, KIND_I32, bits->floats, x);
    LLVMValueRef magnitude = with(bits, x, OP_BIT_AND, word(bits, INT32_MAX));
    LLVMValueRef sign =
        with(bits, with(bits, x, OP_SHR, word(bits, 16)), OP_BIT_AND, word(bits, F16_SIGN));
    LLVMValueRef odd =
        with(bits, with(bits, x, OP_SHR, word(bits, EXTRA_BITS)), OP_BIT_AND, word(bits, 1));
    LLVMValueRef rebiased =
        with(bits, magnitude, OP_ADD, word(bits, (1 << (EXTRA_BITS - 1)) - 1 - EXTRA_BIAS));
    LLVMValueRef normal =
        with(bits, with(bits, rebiased, OP_ADD, odd), OP_SHR, word(bits, EXTRA_BITS));
    LLVMValueRef subnormal =
        with(bits, offset_by_half(bits, LLVMFAdd, magnitude), OP_SUB, word(bits, F32_ONE_HALF));
    LLVMValueRef result = by_size(bits, magnitude, EXTRA_BIAS + (F16_LEAST_NORMAL << EXTRA_BITS),
                                  subnormal, with(bits, normal, OP_MIN, word(bits, F16_INFINITY)));
    result = by_size(bits, magnitude, F32_INFINITY + 1, result, word(bits, F16_NAN));
    return emit_cast(bits->emitter, KIND_U16, bits->words, with(bits, result, OP_BIT_OR, sign));
}

/* Between f16 and f32. */
static LLVMValueRef convert_half(Emitter *emitter, Kind to, unsigned lanes, LLVMValueRef value)
{
    Bits bits = {emitter, type_of(KIND_I32, lanes), type_of(KIND_F32, lanes)};
    if (!emitter->machine->converts_f16)
        return to == KIND_F32 ? widen_f16(&bits, value) : narrow_to_f16(&bits, value);
    LLVMBuilderRef builder = emitter->builder;
    LLVMTypeRef half = with_lanes(LLVMHalfTypeInContext(emitter->context), lanes);
    LLVMTypeRef result = register_type(emitter, type_of(to, lanes));
    if (to == KIND_F32)
        return LLVMBuildFPExt(builder, LLVMBuildBitCast(builder, value, half, ""), result, "");
    return LLVMBuildBitCast(builder, LLVMBuildFPTrunc(builder, value, half, ""), result, "");
}

/* LLVM cannot write PTX for a bitcast from bfloat to another float, so it sees only the bits. */
static LLVMValueRef round_to_bf16(Emitter *emitter, unsigned lanes, LLVMValueRef value)
{
    LLVMBuilderRef builder = emitter->builder;
    LLVMTypeRef half = with_lanes(LLVMBFloatTypeInContext(emitter->context), lanes);
    Type packed = lanes == 1 ? type_of(KIND_U16, 1) : type_of(KIND_U32, lanes / 2);
    LLVMValueRef bits = LLVMBuildBitCast(builder, LLVMBuildFPTrunc(builder, value, half, ""),
                                         register_type(emitter, packed), "");
    LLVMValueRef words[MAX_LANES];
    for (unsigned i = 0; i < packed.lanes; i++)
        words[i] = made_opaque(emitter, lane_of(emitter, bits, constant_i64(emitter, i)));
    return LLVMBuildBitCast(builder, join_lanes(emitter, packed.lanes, words),
                            register_type(emitter, type_of(KIND_BF16, lanes)), "");
}

static LLVMValueRef cast_from_float(Emitter *emitter, Kind to, Type from, LLVMValueRef value)
{
    LLVMTypeRef result = register_type(emitter, type_of(to, from.lanes));
    if (to == KIND_BF16) /* widen-halves leaves this only to a GPU that has the instruction */
        return round_to_bf16(emitter, from.lanes, value);
    if (to == KIND_F16 || from.kind == KIND_F16)
        return convert_half(emitter, to, from.lanes, value);
    if (kind_is(to, CLASS_FLOAT))
        return LLVMBuildFPCast(emitter->builder, value, result, "");
    if (emitter->machine->is_x86)
        return x86_saturate(emitter, to, from, value);
    const char *name = kind_is(to, CLASS_SIGNED) ? "llvm.fptosi.sat" : "llvm.fptoui.sat";
    return call_overloaded(emitter, name, result, LLVMTypeOf(value), VALUES(value));
}

LLVMValueRef emit_cast(Emitter *emitter, Kind to, Type from, LLVMValueRef value)
{
    if (to == from.kind)
        return value;
    if (to == KIND_BOOL)
        return is_nonzero(emitter, from, value);
    if (kind_is(from.kind, CLASS_FLOAT))
        return cast_from_float(emitter, to, from, value);
    LLVMTypeRef result = register_type(emitter, type_of(to, from.lanes));
    bool has_sign = kind_is(from.kind, CLASS_SIGNED);
    if (kind_is(to, CLASS_FLOAT))
        return LLVMBuildCast(emitter->builder, has_sign ? LLVMSIToFP : LLVMUIToFP, value, result,
                             "");
    return LLVMBuildIntCast2(emitter->builder, value, result, has_sign, "");
}

LLVMValueRef to_memory(Emitter *emitter, Type type, LLVMValueRef value)
{
    return type.kind == KIND_BOOL ? emit_cast(emitter, KIND_U8, type, value) : value;
}

LLVMValueRef from_memory(Emitter *emitter, Type type, LLVMValueRef value)
{
    if (type.kind != KIND_BOOL)
        return value;
    return is_nonzero(emitter, type_of(KIND_U8, type.lanes), value);
}

LLVMValueRef emit_reinterpret(Emitter *emitter, Kind to, Type from, LLVMValueRef value)
{
    LLVMBuilderRef builder = emitter->builder;
    Type result = type_of(to, from.lanes);
    if (from.kind == KIND_HANDLE)
        value = LLVMBuildPtrToInt(builder, value, emitter->i64, "");
    if (to == KIND_HANDLE)
        return LLVMBuildIntToPtr(builder, LLVMBuildBitCast(builder, value, emitter->i64, ""),
                                 emitter->pointer, "");
    value = to_memory(emitter, from, value);
    value = LLVMBuildBitCast(builder, value, memory_type(emitter, result), "");
    return from_memory(emitter, result, value);
}

LLVMValueRef to_scalar(Emitter *emitter, Kind kind, LLVMValueRef value)
{
    value = emit_reinterpret(emitter, kind_unsigned(kind), type_scalar(kind), value);
    return LLVMBuildIntCast2(emitter->builder, value, emitter->i64, kind_is(kind, CLASS_SIGNED),
                             "");
}

LLVMValueRef from_scalar(Emitter *emitter, Kind kind, LLVMValueRef scalar)
{
    if (kind == KIND_BOOL)
        return LLVMBuildTrunc(emitter->builder, scalar, register_type(emitter, TYPE_BOOL), "");
    Kind bits = kind_unsigned(kind);
    return emit_reinterpret(emitter, kind, type_scalar(bits),
                            emit_cast(emitter, bits, type_scalar(KIND_U64), scalar));
}
