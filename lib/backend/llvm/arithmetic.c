/* The scalar operations, on any number of lanes. */
#include "backend/llvm/emitter.h"

typedef struct Instruction {
    LLVMOpcode integer, real;
} Instruction;

static const Instruction instructions[SCALAR_OP_COUNT] = {
    [OP_ADD] = {LLVMAdd, LLVMFAdd},  [OP_SUB] = {LLVMSub, LLVMFSub},
    [OP_MUL] = {LLVMMul, LLVMFMul},  [OP_DIV] = {LLVMUDiv, LLVMFDiv},
    [OP_MOD] = {LLVMURem, LLVMFRem}, [OP_BIT_AND] = {LLVMAnd},
    [OP_BIT_XOR] = {LLVMXor},        [OP_BIT_OR] = {LLVMOr}};

typedef struct Comparison {
    LLVMIntPredicate with_sign, without_sign;
    LLVMRealPredicate real;
} Comparison;

static const Comparison comparisons[SCALAR_OP_COUNT] = {
    [OP_EQ] = {LLVMIntEQ, LLVMIntEQ, LLVMRealOEQ},
    [OP_NE] = {LLVMIntNE, LLVMIntNE, LLVMRealUNE},
    [OP_LT] = {LLVMIntSLT, LLVMIntULT, LLVMRealOLT},
    [OP_LE] = {LLVMIntSLE, LLVMIntULE, LLVMRealOLE},
    [OP_GT] = {LLVMIntSGT, LLVMIntUGT, LLVMRealOGT},
    [OP_GE] = {LLVMIntSGE, LLVMIntUGE, LLVMRealOGE}};

static const char *const float_intrinsics[SCALAR_OP_COUNT] = {
    [OP_MIN] = "llvm.minimum", [OP_MAX] = "llvm.maximum",    [OP_ABS] = "llvm.fabs",
    [OP_FMA] = "llvm.fma",     [OP_MULADD] = "llvm.fmuladd", [OP_COPYSIGN] = "llvm.copysign",
    [OP_SQRT] = "llvm.sqrt",   [OP_FLOOR] = "llvm.floor",    [OP_CEIL] = "llvm.ceil",
    [OP_ROUND] = "llvm.rint",  [OP_TRUNC] = "llvm.trunc"};

static LLVMValueRef compare(Emitter *emitter, Op op, Kind kind, LLVMValueRef a, LLVMValueRef b)
{
    const Comparison *how = &comparisons[op];
    if (kind_is(kind, CLASS_FLOAT))
        return LLVMBuildFCmp(emitter->builder, how->real, a, b, "");
    return LLVMBuildICmp(emitter->builder,
                         kind_is(kind, CLASS_SIGNED) ? how->with_sign : how->without_sign, a, b,
                         "");
}

/* MIN / -1 would trap, so -1 becomes 1 and the dividend changes sign. */
static LLVMValueRef divide_signed(Emitter *emitter, Op op, Type type, LLVMValueRef a,
                                  LLVMValueRef b)
{
    LLVMBuilderRef builder = emitter->builder;
    LLVMValueRef negates = compare(emitter, OP_EQ, type.kind, b, constant(emitter, type, -1));
    b = LLVMBuildSelect(builder, negates, constant(emitter, type, 1), b, "");
    if (op == OP_MOD)
        return LLVMBuildSRem(builder, a, b, "");
    a = LLVMBuildSelect(builder, negates, LLVMBuildNeg(builder, a, ""), a, "");
    return LLVMBuildSDiv(builder, a, b, "");
}

static LLVMValueRef shift(Emitter *emitter, Op op, Type type, LLVMValueRef a, LLVMValueRef count)
{
    LLVMOpcode right = kind_is(type.kind, CLASS_SIGNED) ? LLVMAShr : LLVMLShr;
    LLVMValueRef low_bits = constant(emitter, type, kind_bits(type.kind) - 1);
    count = LLVMBuildAnd(emitter->builder, count, low_bits, "");
    return LLVMBuildBinOp(emitter->builder, op == OP_SHL ? LLVMShl : right, a, count, "");
}

static LLVMValueRef integer_operation(Emitter *emitter, Op op, Type type, LLVMValueRef *operands)
{
    bool has_sign = kind_is(type.kind, CLASS_SIGNED);
    LLVMValueRef a = operands[0];
    if (has_sign && op_divides(op))
        return divide_signed(emitter, op, type, a, operands[1]);
    LLVMValueRef pairs = op == OP_ADD ? add_neighbours(emitter, a, operands[1]) : NULL;
    if (pairs)
        return pairs;
    switch (op) {
    case OP_SHL:
    case OP_SHR:
        return shift(emitter, op, type, a, operands[1]);
    case OP_NEG:
        return LLVMBuildNeg(emitter->builder, a, "");
    case OP_NOT:
    case OP_BIT_NOT:
        return LLVMBuildNot(emitter->builder, a, "");
    case OP_MIN:
        return call_intrinsic(emitter, has_sign ? "llvm.smin" : "llvm.umin", 2, operands);
    case OP_MAX:
        return call_intrinsic(emitter, has_sign ? "llvm.smax" : "llvm.umax", 2, operands);
    case OP_ABS: {
        LLVMValueRef least_is_poison = constant(emitter, TYPE_BOOL, false);
        return has_sign ? call_intrinsic(emitter, "llvm.abs", VALUES(a, least_is_poison)) : a;
    }
    default:
        return LLVMBuildBinOp(emitter->builder, instructions[op].integer, a, operands[1], "");
    }
}

static bool is_product(LLVMValueRef value)
{
    return LLVMIsAInstruction(value) && LLVMGetInstructionOpcode(value) == LLVMFMul;
}

/* A sum that may both fuse and reassociate lets LLVM take x * 3 - x for x * 2, which it is not if x
 * is infinite. */
static LLVMFastMathFlags freedoms(FpMode mode, Op op, LLVMValueRef a, LLVMValueRef b)
{
    if (mode == FP_STRICT || op_divides(op))
        return LLVMFastMathNone;
    if (mode == FP_FAST && op == OP_MUL)
        return LLVMFastMathAllowContract | LLVMFastMathAllowReassoc;
    return mode == FP_FAST && !is_product(a) && !is_product(b) ? LLVMFastMathAllowReassoc
                                                               : LLVMFastMathAllowContract;
}

static LLVMValueRef float_instruction(Emitter *emitter, Op op, LLVMValueRef a, LLVMValueRef b)
{
    LLVMValueRef result = LLVMBuildBinOp(emitter->builder, instructions[op].real, a, b, "");
    if (LLVMIsAInstruction(result))
        LLVMSetFastMathFlags(result, freedoms(emitter->target->fp, op, a, b));
    return result;
}

/* x86's min and max give their second operand if either is NaN, which leaves one operand to test.
 * That is `b`, so the test folds away for a constant and is off the path of an accumulator. A true
 * comparison is all ones, itself a NaN, so it takes only an `or`. */
static LLVMValueRef pick_extreme(Emitter *emitter, Op op, Type type, LLVMValueRef a, LLVMValueRef b)
{
    if (LLVMIsConstant(a) && !LLVMIsConstant(b))
        return pick_extreme(emitter, op, type, b, a);
    LLVMBuilderRef builder = emitter->builder;
    LLVMValueRef b_wins = compare(emitter, op == OP_MIN ? OP_LT : OP_GT, type.kind, b, a);
    LLVMValueRef winner = LLVMBuildSelect(builder, b_wins, b, a, "");
    LLVMValueRef b_is_nan = LLVMBuildFCmp(builder, LLVMRealUNO, b, b, "");
    return LLVMBuildSelect(builder, b_is_nan, constant(emitter, type, -1), winner, "");
}

static LLVMValueRef call_libm(Emitter *emitter, Op op, Type type, LLVMValueRef *operands)
{
    const ScalarOpInfo *info = scalar_op_info((ScalarOp)op);
    const char *name =
        arena_printf(emitter->arena, "%s%s", info->spelling, type.kind == KIND_F32 ? "f" : "");
    LLVMValueRef *lanes = ARENA_NEW(emitter->arena, LLVMValueRef, type.lanes);
    for (unsigned lane = 0; lane < type.lanes; lane++) {
        LLVMValueRef args[2] = {0};
        for (unsigned i = 0; i < info->operands; i++)
            args[i] = lane_of(emitter, operands[i], constant_i64(emitter, lane));
        lanes[lane] = call_by_name(emitter, name, LLVMTypeOf(args[0]), info->operands, args);
        mark_pure(emitter, lanes[lane]); /* nothing reads errno */
    }
    return join_lanes(emitter, type.lanes, lanes);
}

static LLVMValueRef float_operation(Emitter *emitter, Op op, Type type, LLVMValueRef *operands)
{
    if (op_is_transcendental(op))
        return call_libm(emitter, op, type, operands);
    if (op == OP_NEG)
        return LLVMBuildFNeg(emitter->builder, operands[0], "");
    if ((op == OP_MIN || op == OP_MAX) && !machine_has_extremes(emitter->machine, type.kind))
        return pick_extreme(emitter, op, type, operands[0], operands[1]);
    if (op == OP_MULADD && emitter->target->fp == FP_STRICT) {
        LLVMValueRef product = float_instruction(emitter, OP_MUL, operands[0], operands[1]);
        return float_instruction(emitter, OP_ADD, product, operands[2]);
    }
    if (!float_intrinsics[op])
        return float_instruction(emitter, op, operands[0], operands[1]);
    return call_intrinsic(emitter, float_intrinsics[op], scalar_op_info((ScalarOp)op)->operands,
                          operands);
}

LLVMValueRef emit_operation(Emitter *emitter, Op op, Type type, LLVMValueRef *operands)
{
    if (op_is_comparison(op))
        return compare(emitter, op, type.kind, operands[0], operands[1]);
    return kind_is(type.kind, CLASS_FLOAT) ? float_operation(emitter, op, type, operands)
                                           : integer_operation(emitter, op, type, operands);
}
