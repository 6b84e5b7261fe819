/* Types and constants. */
#include "backend/spirv/emitter.h"

static Id declare(SpirvEmitter *emitter, SpvOp op, Operands operands)
{
    return spv_unique(emitter->out, PART_GLOBALS, op, 0, operands);
}

static Id scalar_type(SpirvEmitter *emitter, Kind kind)
{
    if (kind == KIND_VOID || kind == KIND_BOOL)
        return declare(emitter, kind == KIND_VOID ? SpvOpTypeVoid : SpvOpTypeBool, NO_OPERANDS);
    unsigned bits = kind_bits(kind);
    if (kind_is(kind, CLASS_FLOAT) && kind != KIND_BF16) {
        if (bits != 32)
            spv_need(emitter->out, bits == 16 ? SpvCapabilityFloat16 : SpvCapabilityFloat64);
        return declare(emitter, SpvOpTypeFloat, OPERANDS(bits));
    }
    if (bits != 32)
        spv_need(emitter->out, bits == 8    ? SpvCapabilityInt8
                               : bits == 16 ? SpvCapabilityInt16
                                            : SpvCapabilityInt64);
    return declare(emitter, SpvOpTypeInt, OPERANDS(bits, 0));
}

Id spv_type(SpirvEmitter *emitter, Type type)
{
    Id scalar = scalar_type(emitter, type.kind);
    if (type.lanes >= 8)
        spv_need(emitter->out, SpvCapabilityVector16);
    if (type.lanes > WIDEST_SPMD_VECTOR)
        spv_need_vector_compute(emitter, SpvCapabilityVectorAnyINTEL);
    return type_is_vector(type) ? declare(emitter, SpvOpTypeVector, OPERANDS(scalar, type.lanes))
                                : scalar;
}

Id spv_pointer_type(SpirvEmitter *emitter, SpvStorageClass storage, Id pointee)
{
    return declare(emitter, SpvOpTypePointer, OPERANDS(storage, pointee));
}

Value spv_constant(SpirvEmitter *emitter, Type type, Scalar value)
{
    uint32_t words[MAX_LANES];
    SpvOp op = SpvOpConstant;
    size_t count = 0;
    if (type_is_vector(type)) {
        op = SpvOpConstantComposite;
        Id lane = spv_constant(emitter, type_scalar(type.kind), value).id;
        while (count < type.lanes)
            words[count++] = lane;
    } else if (type.kind == KIND_BOOL) {
        op = value ? SpvOpConstantTrue : SpvOpConstantFalse;
    } else {
        value = scalar_from_bits(kind_unsigned(type.kind), value);
        words[count++] = (uint32_t)value;
        if (kind_bits(type.kind) == 64)
            words[count++] = (uint32_t)(value >> 32);
    }
    Id type_id = spv_type(emitter, type);
    return (Value){spv_unique(emitter->out, PART_GLOBALS, op, type_id, (Operands){count, words}),
                   type};
}

Value spv_int(SpirvEmitter *emitter, Type type, int64_t value)
{
    return spv_constant(emitter, type, scalar_cast(type.kind, KIND_I64, (Scalar)value));
}

Id spv_word(SpirvEmitter *emitter, uint32_t value)
{
    return spv_constant(emitter, type_scalar(KIND_U32), value).id;
}
