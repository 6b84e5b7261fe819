/* Making vectors, and moving and combining values across their lanes. */
#include "backend/llvm/emitter.h"

static bool is_vector(LLVMValueRef value)
{
    return LLVMGetTypeKind(LLVMTypeOf(value)) == LLVMVectorTypeKind;
}

LLVMValueRef as_vector(Emitter *emitter, LLVMValueRef value)
{
    if (is_vector(value))
        return value;
    return LLVMBuildInsertElement(emitter->builder,
                                  LLVMGetPoison(LLVMVectorType(LLVMTypeOf(value), 1)), value,
                                  constant_i64(emitter, 0), "");
}

LLVMValueRef lane_of(Emitter *emitter, LLVMValueRef value, LLVMValueRef lane)
{
    return is_vector(value) ? LLVMBuildExtractElement(emitter->builder, value, lane, "") : value;
}

LLVMValueRef join_lanes(Emitter *emitter, size_t count, LLVMValueRef *lanes)
{
    if (count == 1)
        return lanes[0];
    LLVMValueRef vector = LLVMGetPoison(LLVMVectorType(LLVMTypeOf(lanes[0]), count));
    for (unsigned i = 0; i < count; i++)
        vector = LLVMBuildInsertElement(emitter->builder, vector, lanes[i],
                                        constant_i64(emitter, i), "");
    return vector;
}

/* The picks number the lanes of `first`, then those of `second`. If that is NULL, they are zeros.
 */
LLVMValueRef pick_lanes(Emitter *emitter, LLVMValueRef first, LLVMValueRef second, unsigned count,
                        const unsigned *picks)
{
    LLVMValueRef mask[MAX_LANES];
    for (unsigned i = 0; i < count; i++)
        mask[i] = constant_i32(emitter, picks[i]);
    first = as_vector(emitter, first);
    second = second ? as_vector(emitter, second) : LLVMConstNull(LLVMTypeOf(first));
    LLVMValueRef picked =
        LLVMBuildShuffleVector(emitter->builder, first, second, LLVMConstVector(mask, count), "");
    return count > 1 ? picked : lane_of(emitter, picked, constant_i64(emitter, 0));
}

static LLVMValueRef slice(Emitter *emitter, LLVMValueRef first, LLVMValueRef second, unsigned start,
                          unsigned count)
{
    unsigned picks[MAX_LANES];
    for (unsigned i = 0; i < count; i++)
        picks[i] = start + i;
    return pick_lanes(emitter, first, second, count, picks);
}

static LLVMValueRef broadcast(Emitter *emitter, LLVMValueRef value, unsigned lanes)
{
    static const unsigned zeros[MAX_LANES];
    return pick_lanes(emitter, value, NULL, lanes, zeros);
}

LLVMValueRef any_lane(Emitter *emitter, LLVMValueRef mask)
{
    return is_vector(mask) ? call_intrinsic(emitter, "llvm.vector.reduce.or", VALUES(mask)) : mask;
}

/* Some lane is true. */
LLVMValueRef first_true_lane(Emitter *emitter, LLVMValueRef mask)
{
    if (!is_vector(mask))
        return constant_i64(emitter, 0);
    LLVMTypeRef bits = LLVMIntTypeInContext(emitter->context, LLVMGetVectorSize(LLVMTypeOf(mask)));
    return call_intrinsic(emitter, "llvm.cttz",
                          VALUES(LLVMBuildBitCast(emitter->builder, mask, bits, ""),
                                 constant(emitter, TYPE_BOOL, true)));
}

static LLVMValueRef ramp(Emitter *emitter, Type type, LLVMValueRef base, LLVMValueRef stride)
{
    LLVMValueRef numbers[MAX_LANES] = {0};
    for (unsigned i = 0; i < type.lanes; i++)
        numbers[i] = constant(emitter, type_scalar(type.kind), scalar_cast(type.kind, KIND_I64, i));
    LLVMValueRef factors[] = {join_lanes(emitter, type.lanes, numbers),
                              broadcast(emitter, stride, type.lanes)};
    LLVMValueRef terms[] = {broadcast(emitter, base, type.lanes),
                            emit_operation(emitter, OP_MUL, type, factors)};
    return emit_operation(emitter, OP_ADD, type, terms);
}

/* LLVM's own reductions suit integers, where the order cannot matter, and its dot-product patterns
 * start from them. */
static const char *integer_reduction(Op op, Kind kind)
{
    bool has_sign = kind_is(kind, CLASS_SIGNED);
    switch (op) {
    case OP_REDUCE_SUM:
        return "llvm.vector.reduce.add";
    case OP_REDUCE_PROD:
        return "llvm.vector.reduce.mul";
    case OP_REDUCE_MIN:
        return has_sign ? "llvm.vector.reduce.smin" : "llvm.vector.reduce.umin";
    case OP_REDUCE_MAX:
        return has_sign ? "llvm.vector.reduce.smax" : "llvm.vector.reduce.umax";
    default:
        return op == OP_REDUCE_ANY ? "llvm.vector.reduce.or" : "llvm.vector.reduce.and";
    }
}

static LLVMValueRef reduce(Emitter *emitter, Op op, Type type, LLVMValueRef value)
{
    if (type_is_vector(type) && !kind_is(type.kind, CLASS_FLOAT))
        return call_intrinsic(emitter, integer_reduction(op, type.kind), VALUES(value));
    for (unsigned half = type.lanes / 2; half > 0; half /= 2) {
        LLVMValueRef halves[] = {slice(emitter, value, NULL, 0, half),
                                 slice(emitter, value, NULL, half, half)};
        value = emit_operation(emitter, op_combiner_of(op), type_of(type.kind, half), halves);
    }
    return value;
}

/* The vector of eight lanes of which `value` is every other one from `first`; else NULL. */
static LLVMValueRef alternates_of(LLVMValueRef value, unsigned first)
{
    if (!LLVMIsAShuffleVectorInst(value) || LLVMGetNumMaskElements(value) != 4)
        return NULL;
    for (unsigned lane = 0; lane < 4; lane++)
        if (LLVMGetMaskValue(value, lane) != (int)(2 * lane + first))
            return NULL;
    LLVMValueRef whole = LLVMGetOperand(value, 0);
    return LLVMGetVectorSize(LLVMTypeOf(whole)) == 8 ? whole : NULL;
}

/* AArch64's long pairwise add, which LLVM does not find, if a + b is one; else NULL. */
LLVMValueRef add_neighbours(Emitter *emitter, LLVMValueRef a, LLVMValueRef b)
{
    LLVMValueRef wide = emitter->machine->is_x86 || emitter->gpu ? NULL : alternates_of(a, 0);
    if (!wide || wide != alternates_of(b, 1) || !(LLVMIsASExtInst(wide) || LLVMIsAZExtInst(wide)))
        return NULL;
    LLVMValueRef narrow = LLVMGetOperand(wide, 0);
    if (LLVMTypeOf(a) != register_type(emitter, type_of(KIND_I32, 4)) ||
        LLVMTypeOf(narrow) != register_type(emitter, type_of(KIND_I16, 8)))
        return NULL;
    return call_overloaded(
        emitter, LLVMIsASExtInst(wide) ? "llvm.aarch64.neon.saddlp" : "llvm.aarch64.neon.uaddlp",
        LLVMTypeOf(a), LLVMTypeOf(narrow), VALUES(narrow));
}

static LLVMValueRef shuffle(Emitter *emitter, const Node *node, LLVMValueRef vector)
{
    unsigned picks[MAX_LANES];
    for (unsigned i = 0; i < node->type.lanes; i++)
        picks[i] = (unsigned)node->args[i + 1]->value;
    return pick_lanes(emitter, vector, NULL, node->type.lanes, picks);
}

LLVMValueRef emit_across_lanes(Emitter *emitter, const Node *node, LLVMValueRef *operands)
{
    switch (node->op) {
    case OP_RAMP:
        return ramp(emitter, node->type, operands[0], operands[1]);
    case OP_BROADCAST:
        return broadcast(emitter, operands[0], node->type.lanes);
    case OP_VECTOR:
        return join_lanes(emitter, node->count, operands);
    case OP_EXTRACT: {
        LLVMValueRef low_bits = constant_i64(emitter, node->args[0]->type.lanes - 1);
        LLVMValueRef lane = LLVMBuildAnd(emitter->builder, operands[1], low_bits, "");
        return lane_of(emitter, operands[0], lane);
    }
    case OP_SHUFFLE:
        return shuffle(emitter, node, operands[0]);
    case OP_CONCAT:
        return slice(emitter, operands[0], operands[1], 0, node->type.lanes);
    default:
        return reduce(emitter, node->op, node->args[0]->type, operands[0]);
    }
}
