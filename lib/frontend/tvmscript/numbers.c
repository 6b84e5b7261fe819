/* What Python itself computes from plain numbers, before TVM sees them. */
#include "frontend/tvmscript/importer.h"

#include <math.h>

static TvmValue integer_value(TvmInteger integer)
{
    return (TvmValue){TVM_INT, .integer = integer};
}

double tvm_real(TvmValue number)
{
    return number.kind == TVM_REAL ? number.real : (double)number.integer;
}

/* Multiplies the product by a power. False if that overflows. */
static bool scale(TvmInteger *product, TvmInteger base, TvmInteger exponent)
{
    for (; exponent > 0; exponent /= 2)
        if ((exponent % 2 && __builtin_mul_overflow(*product, base, product)) ||
            (exponent > 1 && __builtin_mul_overflow(base, base, &base)))
            return false;
    return true;
}

static bool divide(Op op, TvmInteger a, TvmInteger b, TvmInteger *result)
{
    if (b == 0)
        return false;
    if (b == -1)
        return !__builtin_mul_overflow(a, op == OP_FLOORDIV ? -1 : 0, result);
    bool rounds_down = a % b != 0 && (a < 0) != (b < 0);
    *result = op == OP_FLOORDIV ? a / b - rounds_down : a % b + (rounds_down ? b : 0);
    return true;
}

static bool compute(Op op, TvmInteger a, TvmInteger b, TvmInteger *result)
{
    // clang-format off
    switch (op) {
    case OP_ADD: return !__builtin_add_overflow(a, b, result);
    case OP_SUB: return !__builtin_sub_overflow(a, b, result);
    case OP_MUL: return !__builtin_mul_overflow(a, b, result);
    case OP_POW: *result = 1; return b >= 0 && scale(result, a, b);
    case OP_SHL: *result = a; return b >= 0 && scale(result, 2, b);
    case OP_SHR: *result = a >> (b >= 0 && b < 127 ? b : 127); return b >= 0;
    case OP_BIT_AND: *result = a & b; return true;
    case OP_BIT_XOR: *result = a ^ b; return true;
    case OP_BIT_OR: *result = a | b; return true;
    default: return divide(op, a, b, result);
    }
    // clang-format on
}

static TvmValue operate_on_reals(Importer *im, Op op, double a, double b)
{
    Module *ir = im->ir;
    Type type = type_scalar(KIND_F64);
    const Node *node =
        tvm_checked(im, ir_binary(ir, op, ir_real(ir, type, a), ir_real(ir, type, b)));
    Scalar result;
    scalar_apply((ScalarOp)op, KIND_F64, (Scalar[]){node->args[0]->value, node->args[1]->value},
                 &result);
    return op_is_comparison(op) ? (TvmValue){TVM_BOOL, .integer = result}
                                : (TvmValue){TVM_REAL, .real = scalar_to_double(KIND_F64, result)};
}

TvmValue tvm_operate_on_numbers(Importer *im, Op op, TvmValue left, TvmValue right)
{
    if (op == OP_AND || op == OP_OR)
        return (tvm_real(left) != 0) == (op == OP_AND) ? right : left;
    if (left.kind != TVM_REAL && right.kind != TVM_REAL && op != OP_DIV) {
        TvmInteger a = left.integer, b = right.integer, result;
        if (op_is_comparison(op))
            return operate_on_reals(im, op, a > b, a < b);
        if (compute(op, a, b, &result))
            return integer_value(result);
        if (op != OP_POW)
            TVM_FAIL(im, im->ir->span,
                     "this divides by zero, shifts by a negative count or overflows 128 bits");
    }
    return operate_on_reals(im, op, tvm_real(left), tvm_real(right));
}

bool tvm_call_on_numbers(Importer *im, const char *name, size_t count, const TvmValue *args,
                         TvmValue *result)
{
    bool chooses = py_among(name, "min max");
    for (size_t i = 0; i < count; i++)
        if (args[i].kind >= TVM_NODE)
            return false;
    if (chooses ? count < 2 : count != 1)
        return false;
    *result = *args;
    Op wins = py_same(name, "min") ? OP_LT : OP_GT;
    for (size_t i = 1; i < count; i++)
        if (tvm_operate_on_numbers(im, wins, args[i], *result).integer)
            *result = args[i];
    double real = tvm_real(*args);
    if (py_same(name, "abs"))
        *result = tvm_operate_on_numbers(im, OP_MUL, *args, integer_value(signbit(real) ? -1 : 1));
    if (py_same(name, "float"))
        *result = (TvmValue){TVM_REAL, .real = real};
    if (!py_same(name, "int"))
        return true;
    if (args->kind == TVM_REAL && !(fabs(real) < 0x1p127))
        TVM_FAIL(im, args->span, "this has no integer of 128 bits");
    *result = integer_value(args->kind == TVM_REAL ? (TvmInteger)real : args->integer);
    return true;
}
