/* What each scalar operation means, for a kind that is known only at run time. */
#ifndef TIRC_SCALAR_SCALAR_H
#define TIRC_SCALAR_SCALAR_H

#include "scalar/kind.h"

/* A value of any kind. Integers are extended to 64 bits as their sign asks, a bool is 0 or 1, and
 * a float is its IEEE bits, zero-extended. */
typedef uint64_t Scalar;

/* X(name, spelling, operands, classes of the operands, whether it gives a bool, precedence).
 * Precedence 0 marks a builtin, which is written as a call. All operands have one kind.
 * Stored modules hold these positions: only append. */
#define SCALAR_OPS(X)                                  \
    X(ADD, "+", 2, CLASS_NUMBER, false, 9)             \
    X(SUB, "-", 2, CLASS_NUMBER, false, 9)             \
    X(MUL, "*", 2, CLASS_NUMBER, false, 10)            \
    X(DIV, "/", 2, CLASS_NUMBER, false, 10)            \
    X(MOD, "%", 2, CLASS_NUMBER, false, 10)            \
    X(SHL, "<<", 2, CLASS_INTEGER, false, 8)           \
    X(SHR, ">>", 2, CLASS_INTEGER, false, 8)           \
    X(BIT_AND, "&", 2, CLASS_BITS, false, 7)           \
    X(BIT_XOR, "^", 2, CLASS_BITS, false, 6)           \
    X(BIT_OR, "|", 2, CLASS_BITS, false, 5)            \
    X(EQ, "==", 2, CLASS_ANY, true, 4)                 \
    X(NE, "!=", 2, CLASS_ANY, true, 4)                 \
    X(LT, "<", 2, CLASS_NUMBER, true, 4)               \
    X(LE, "<=", 2, CLASS_NUMBER, true, 4)              \
    X(GT, ">", 2, CLASS_NUMBER, true, 4)               \
    X(GE, ">=", 2, CLASS_NUMBER, true, 4)              \
    X(NEG, "-", 1, CLASS_NUMBER, false, 11)            \
    X(NOT, "!", 1, CLASS_BOOL, true, 11)               \
    X(BIT_NOT, "~", 1, CLASS_INTEGER, false, 11)       \
    X(MIN, "min", 2, CLASS_NUMBER, false, 0)           \
    X(MAX, "max", 2, CLASS_NUMBER, false, 0)           \
    X(ABS, "abs", 1, CLASS_NUMBER, false, 0)           \
    X(FLOORDIV, "floordiv", 2, CLASS_NUMBER, false, 0) \
    X(FLOORMOD, "floormod", 2, CLASS_NUMBER, false, 0) \
    X(FMA, "fma", 3, CLASS_FLOAT, false, 0)            \
    X(MULADD, "muladd", 3, CLASS_FLOAT, false, 0)      \
    X(COPYSIGN, "copysign", 2, CLASS_FLOAT, false, 0)  \
    X(SQRT, "sqrt", 1, CLASS_FLOAT, false, 0)          \
    X(FLOOR, "floor", 1, CLASS_FLOAT, false, 0)        \
    X(CEIL, "ceil", 1, CLASS_FLOAT, false, 0)          \
    X(ROUND, "round", 1, CLASS_FLOAT, false, 0)        \
    X(TRUNC, "trunc", 1, CLASS_FLOAT, false, 0)        \
    X(EXP, "exp", 1, CLASS_FLOAT, false, 0)            \
    X(LOG, "log", 1, CLASS_FLOAT, false, 0)            \
    X(TANH, "tanh", 1, CLASS_FLOAT, false, 0)          \
    X(ERF, "erf", 1, CLASS_FLOAT, false, 0)            \
    X(SIN, "sin", 1, CLASS_FLOAT, false, 0)            \
    X(COS, "cos", 1, CLASS_FLOAT, false, 0)            \
    X(POW, "pow", 2, CLASS_FLOAT, false, 0)

typedef enum ScalarOp {
#define X(name, ...) SCALAR_##name,
    SCALAR_OPS(X)
#undef X
    SCALAR_OP_COUNT
} ScalarOp;

typedef struct ScalarOpInfo {
    const char *spelling;
    uint8_t operands;
    uint8_t classes;
    bool gives_bool;
} ScalarOpInfo;

const ScalarOpInfo *scalar_op_info(ScalarOp op);

typedef enum ScalarStatus {
    SCALAR_OK,
    SCALAR_DIVIDED_BY_ZERO,
    SCALAR_INDEX_OVERFLOWED /* the result is then the wrapped one */
} ScalarStatus;

/* `kind` is the operands', and must be in the operation's classes. f16 and bf16 are computed in
 * f32 and rounded back. `muladd` may round once or twice; here it is twice. */
ScalarStatus scalar_apply(ScalarOp op, Kind kind, const Scalar *operands, Scalar *result);

/* Between any two of bool, the integers and the floats, with one rounding. */
Scalar scalar_cast(Kind to, Kind from, Scalar value);

/* Reads the low bits as a value of `kind`; this is also what `reinterpret` does. */
Scalar scalar_from_bits(Kind kind, uint64_t bits);

Scalar scalar_from_double(Kind kind, double value);
double scalar_to_double(Kind kind, Scalar value);

/* The ends of a kind's range: infinities for floats. */
Scalar scalar_least(Kind kind);
Scalar scalar_greatest(Kind kind);

/* What ADD, MUL, MIN, MAX, BIT_AND, BIT_OR or BIT_XOR gives over no values. */
Scalar scalar_identity(ScalarOp op, Kind kind);

/* Memory may be unaligned. Any byte but 0 loads as true. */
Scalar scalar_load(Kind kind, const void *address);
void scalar_store(Kind kind, void *address, Scalar value);

#endif
