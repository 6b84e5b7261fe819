/* The scalar operations and casts, with the language's meaning where SPIR-V's differs or has none.
 */
#include "backend/spirv/emitter.h"

/* An operation's instruction for each class of operand. */
typedef struct Instructions {
    SpvOp signed_op, unsigned_op, float_op, bool_op;
} Instructions;

static const Instructions instructions[SCALAR_OP_COUNT] = {
    [OP_ADD] = {SpvOpIAdd, SpvOpIAdd, SpvOpFAdd, 0},
    [OP_SUB] = {SpvOpISub, SpvOpISub, SpvOpFSub, 0},
    [OP_MUL] = {SpvOpIMul, SpvOpIMul, SpvOpFMul, 0},
    [OP_DIV] = {SpvOpSDiv, SpvOpUDiv, SpvOpFDiv, 0},
    [OP_MOD] = {SpvOpSRem, SpvOpUMod, 0, 0},
    [OP_SHL] = {SpvOpShiftLeftLogical, SpvOpShiftLeftLogical, 0, 0},
    [OP_SHR] = {SpvOpShiftRightArithmetic, SpvOpShiftRightLogical, 0, 0},
    [OP_BIT_AND] = {SpvOpBitwiseAnd, SpvOpBitwiseAnd, 0, SpvOpLogicalAnd},
    [OP_BIT_XOR] = {SpvOpBitwiseXor, SpvOpBitwiseXor, 0, 0},
    [OP_BIT_OR] = {SpvOpBitwiseOr, SpvOpBitwiseOr, 0, SpvOpLogicalOr},
    [OP_EQ] = {SpvOpIEqual, SpvOpIEqual, SpvOpFOrdEqual, 0},
    [OP_NE] = {SpvOpINotEqual, SpvOpINotEqual, SpvOpFUnordNotEqual, 0},
    [OP_LT] = {SpvOpSLessThan, SpvOpULessThan, SpvOpFOrdLessThan, 0},
    [OP_LE] = {SpvOpSLessThanEqual, SpvOpULessThanEqual, SpvOpFOrdLessThanEqual, 0},
    [OP_GT] = {SpvOpSGreaterThan, SpvOpUGreaterThan, SpvOpFOrdGreaterThan, 0},
    [OP_GE] = {SpvOpSGreaterThanEqual, SpvOpUGreaterThanEqual, SpvOpFOrdGreaterThanEqual, 0},
    [OP_NEG] = {SpvOpSNegate, SpvOpSNegate, SpvOpFNegate, 0},
    [OP_BIT_NOT] = {SpvOpNot, SpvOpNot, 0, 0},
};

/* What floats have no instruction for. OpenCL's `mad` promises no accuracy, so muladd is `fma`. */
static const enum OpenCLstd_Entrypoints library[SCALAR_OP_COUNT] = {
    [OP_MOD] = OpenCLstd_Fmod,    [OP_ABS] = OpenCLstd_Fabs,          [OP_FMA] = OpenCLstd_Fma,
    [OP_MULADD] = OpenCLstd_Fma,  [OP_COPYSIGN] = OpenCLstd_Copysign, [OP_SQRT] = OpenCLstd_Sqrt,
    [OP_FLOOR] = OpenCLstd_Floor, [OP_CEIL] = OpenCLstd_Ceil,         [OP_ROUND] = OpenCLstd_Rint,
    [OP_TRUNC] = OpenCLstd_Trunc, [OP_EXP] = OpenCLstd_Exp,           [OP_LOG] = OpenCLstd_Log,
    [OP_TANH] = OpenCLstd_Tanh,   [OP_ERF] = OpenCLstd_Erf,           [OP_SIN] = OpenCLstd_Sin,
    [OP_COS] = OpenCLstd_Cos,     [OP_POW] = OpenCLstd_Pow,
};

/* The operation just as SPIR-V has it. */
static Value instruction(SpirvEmitter *emitter, Op op, Type type, Operands operands)
{
    const Instructions *choices = &instructions[op];
    SpvOp chosen = kind_is(type.kind, CLASS_FLOAT)    ? choices->float_op
                   : kind_is(type.kind, CLASS_SIGNED) ? choices->signed_op
                   : type.kind == KIND_BOOL           ? choices->bool_op
                                                      : choices->unsigned_op;
    if (chosen != SpvOpNop)
        return spv_compute(emitter, chosen,
                           op_is_comparison(op) ? type_of(KIND_BOOL, type.lanes) : type, operands);
    SpirvWriter *out = emitter->out;
    Id set = spv_unique(out, PART_IMPORTS, SpvOpExtInstImport, 0,
                        spv_with_text(out, NO_OPERANDS, "OpenCL.std"));
    if (type.lanes > WIDEST_SPMD_VECTOR)
        return spv_compute_in_pieces(emitter, SpvOpExtInst, type, type.kind,
                                     OPERANDS(set, library[op]), operands);
    return spv_compute(emitter, SpvOpExtInst, type,
                       spv_join(out, OPERANDS(set, library[op]), operands));
}

static Value plain(SpirvEmitter *emitter, Op op, Value a, Value b)
{
    return instruction(emitter, op, a.type, OPERANDS(a.id, b.id));
}

static Value with_int(SpirvEmitter *emitter, Op op, Value a, int64_t b)
{
    return plain(emitter, op, a, spv_int(emitter, a.type, b));
}

Value spv_select(SpirvEmitter *emitter, Value condition, Value then, Value otherwise)
{
    return spv_compute(emitter, SpvOpSelect, then.type,
                       OPERANDS(condition.id, then.id, otherwise.id));
}

/* Intel's GPU compiler fails on OpLogicalNot, OpLogicalEqual and OpLogicalNotEqual. */
static Value opposite_of(SpirvEmitter *emitter, Value truth)
{
    Value no = spv_constant(emitter, truth.type, false);
    return spv_select(emitter, truth, no, spv_constant(emitter, truth.type, true));
}

static Value negate_if(SpirvEmitter *emitter, Value condition, Value a)
{
    return spv_select(emitter, condition, instruction(emitter, OP_NEG, a.type, OPERANDS(a.id)), a);
}

/* SPIR-V leaves a divisor of 0, and MIN / -1, undefined, and a CPU traps: both divide by 1 here. */
static Value divide(SpirvEmitter *emitter, Op op, Value a, Value b)
{
    Value is_harmful = with_int(emitter, OP_EQ, b, 0);
    if (kind_is(b.type.kind, CLASS_SIGNED)) {
        Value is_minus_one = with_int(emitter, OP_EQ, b, -1);
        is_harmful = plain(emitter, OP_BIT_OR, is_harmful, is_minus_one);
        a = op == OP_DIV ? negate_if(emitter, is_minus_one, a) : a;
    }
    return plain(emitter, op, a, spv_select(emitter, is_harmful, spv_int(emitter, b.type, 1), b));
}

Value spv_binary(SpirvEmitter *emitter, Op op, Value a, Value b)
{
    bool is_float = kind_is(a.type.kind, CLASS_FLOAT);
    if (op == OP_MIN || op == OP_MAX) {
        Value takes_a = plain(emitter, op == OP_MIN ? OP_LT : OP_GT, a, b);
        if (is_float)
            takes_a = plain(emitter, OP_BIT_OR, takes_a, plain(emitter, OP_NE, a, a));
        return spv_select(emitter, takes_a, a, b);
    }
    if (a.type.kind == KIND_BOOL && op != OP_BIT_AND && op != OP_BIT_OR) {
        Value not_b = opposite_of(emitter, b);
        return spv_select(emitter, a, op == OP_EQ ? b : not_b, op == OP_EQ ? not_b : b);
    }
    if (op == OP_SHL || op == OP_SHR)
        b = with_int(emitter, OP_BIT_AND, b, kind_bits(a.type.kind) - 1);
    return op_divides(op) && !is_float ? divide(emitter, op, a, b) : plain(emitter, op, a, b);
}

/* Whether a constant second operand lets SPIR-V's own instruction do. */
static bool is_harmless(const Node *node)
{
    int64_t b;
    if (!node_is_int(node->args[1], &b))
        return false;
    if (node->op == OP_SHL || node->op == OP_SHR)
        return b >= 0 && b < kind_bits(node->type.kind);
    return op_divides(node->op) && b != 0 && b != -1;
}

Value spv_operation(SpirvEmitter *emitter, const Node *node)
{
    Value values[3] = {0};
    Id ids[3] = {0};
    for (size_t i = 0; i < node->count; i++) {
        values[i] = spv_expression(emitter, node->args[i]);
        ids[i] = values[i].id;
    }
    Value a = values[0];
    if (node->op == OP_SELECT)
        return spv_select(emitter, a, values[1], values[2]);
    if (node->op == OP_NOT)
        return opposite_of(emitter, a);
    if (node->op == OP_MULADD && emitter->target->fp == FP_STRICT)
        return plain(emitter, OP_ADD, plain(emitter, OP_MUL, a, values[1]), values[2]);
    if (node->op == OP_ABS && kind_is(a.type.kind, CLASS_INTEGER))
        return kind_is(a.type.kind, CLASS_SIGNED)
                   ? negate_if(emitter, with_int(emitter, OP_LT, a, 0), a)
                   : a;
    if (node->count == 2 && !is_harmless(node))
        return spv_binary(emitter, node->op, a, values[1]);
    return instruction(emitter, node->op, a.type, (Operands){node->count, ids});
}

/* Where `x op end` holds, gives `end` in place of `result`. */
static Value stop_at(SpirvEmitter *emitter, Op op, Value x, Scalar end, Value result)
{
    Value edge = spv_constant(emitter, x.type, scalar_cast(x.type.kind, result.type.kind, end));
    Value is_past = plain(emitter, op, x, edge);
    return spv_select(emitter, is_past, spv_constant(emitter, result.type, end), result);
}

static Value convert(SpirvEmitter *emitter, SpvOp op, Type type, Value value)
{
    enum {
        WIDEST_CONVERSION = 64 /* that Intel's runtime for CPUs has */
    };
    if (type.lanes > WIDEST_CONVERSION)
        return spv_compute_in_pieces(emitter, op, type, value.type.kind, NO_OPERANDS,
                                     OPERANDS(value.id));
    return spv_compute(emitter, op, type, OPERANDS(value.id));
}

static Value saturate(SpirvEmitter *emitter, Type type, Value x)
{
    SpvOp op = kind_is(type.kind, CLASS_SIGNED) ? SpvOpConvertFToS : SpvOpConvertFToU;
    Value result = convert(emitter, op, type, x);
    result = stop_at(emitter, OP_LE, x, scalar_least(type.kind), result);
    result = stop_at(emitter, OP_GE, x, scalar_greatest(type.kind), result);
    Value is_nan = plain(emitter, OP_NE, x, x);
    return spv_select(emitter, is_nan, spv_int(emitter, type, 0), result);
}

Value spv_cast(SpirvEmitter *emitter, Kind to, Value value)
{
    Kind from = value.type.kind;
    Type type = type_of(to, value.type.lanes);
    if (to == from)
        return value;
    if (to == KIND_BOOL)
        return with_int(emitter, OP_NE, value, 0);
    if (from == KIND_BOOL) {
        Value one = spv_int(emitter, type, 1);
        return spv_select(emitter, value, one, spv_int(emitter, type, 0));
    }
    bool has_sign = kind_is(from, CLASS_SIGNED);
    SpvOp op = has_sign ? SpvOpSConvert : SpvOpUConvert;
    if (kind_is(to, CLASS_FLOAT))
        op = kind_is(from, CLASS_FLOAT) ? SpvOpFConvert
             : has_sign                 ? SpvOpConvertSToF
                                        : SpvOpConvertUToF;
    else if (kind_is(from, CLASS_FLOAT))
        return saturate(emitter, type, value);
    else if (kind_bits(to) == kind_bits(from))
        return (Value){value.id, type};
    return convert(emitter, op, type, value);
}

Value spv_reinterpret(SpirvEmitter *emitter, Kind to, Value value)
{
    Type type = type_of(to, value.type.lanes);
    if (to == KIND_BOOL || value.type.kind == KIND_BOOL)
        return spv_cast(emitter, to, value);
    if (spv_type(emitter, type) == spv_type(emitter, value.type))
        return (Value){value.id, type};
    return spv_compute(emitter, SpvOpBitcast, type, OPERANDS(value.id));
}
