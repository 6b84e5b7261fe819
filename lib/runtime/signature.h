/* What a function takes and gives, and the one place where arguments are checked against it. */
#ifndef TIRC_RUNTIME_SIGNATURE_H
#define TIRC_RUNTIME_SIGNATURE_H

#include "runtime/error.h"

/* A function's slots are its parameters, then its sizes. A buffer's slot holds the address of the
 * element whose subscripts are all 0. */

typedef enum StepKind {
    STEP_CONST, /* pushes `value` */
    STEP_SLOT,  /* pushes the slot numbered `value` */
    STEP_APPLY, /* the ScalarOp `value`, on operands of `kind` */
    STEP_CAST,  /* to `kind`, from the Kind `value` */
    STEP_CHOOSE /* condition, two arms; an error in the arm not chosen is dropped */
} StepKind;

typedef struct FormulaStep {
    uint8_t step; /* a StepKind */
    uint8_t kind;
    uint64_t value;
} FormulaStep;

/* A dimension or a stride, in postfix. One that is a size's slot alone can bind that size. */
typedef struct Formula {
    const char *text; /* as in the source, for messages */
    const FormulaStep *steps;
    uint32_t count;
} Formula;

typedef enum Passing {
    PASS_VALUE,
    PASS_IN,
    PASS_OUT,
    PASS_INOUT
} Passing;

typedef struct Parameter {
    const char *name;
    const Formula *shape;   /* `rank` of them */
    const Formula *strides; /* `rank` of them, or NULL for row-major */
    uint8_t passing;
    uint8_t kind;
    uint8_t rank;
    uint16_t lanes; /* a host cannot call a function that takes or gives a vector */
} Parameter;

typedef struct Signature {
    const char *name;
    const Parameter *parameters;
    const char *const *sizes; /* their names */
    uint32_t parameter_count;
    uint32_t size_count;
    uint32_t line, column;
    uint8_t result_kind;
    uint16_t result_lanes;
} Signature;

/* The offsets, in elements, that a buffer reaches: first <= offset < end. Both are 0 if empty. */
typedef struct Reach {
    int64_t first, end;
} Reach;

/* Whether a signature from an untrusted file is safe to bind: kinds, ranks, counts and formulas. */
bool signature_is_valid(const Signature *signature);

/* Checks each argument's tag, range, type, device, alignment, rank, shape and strides, and that no
 * writable buffer overlaps itself or another. Fills a slot for each parameter and size, and, unless
 * `reaches` is NULL, a reach for each parameter. A handle parameter takes a handle, a tensor, a
 * string or none. It allocates nothing. An error's position is the function's. */
Fault signature_bind(const Signature *signature, const TircValue *args, int32_t count,
                     Scalar *slots, Reach *reaches, TircError *error);

/* Makes the error's message one about that argument, at the function's position. Returns -1. */
int signature_blame(const Signature *signature, uint32_t at, TircError *error);

/* The slot of the size that the formula is, or -1 if it is anything else. */
static inline int formula_size_slot(const Formula *formula, const Signature *signature)
{
    bool is_size = formula->count == 1 && formula->steps[0].step == STEP_SLOT &&
                   formula->steps[0].value >= signature->parameter_count;
    return is_size ? (int)formula->steps[0].value : -1;
}

/* Fails on a division by zero or an overflow. */
int formula_evaluate(const Formula *formula, const Scalar *slots, int64_t *value, TircError *error);

#endif
