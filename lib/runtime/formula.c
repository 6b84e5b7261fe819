/* Evaluates the formulas of a signature, and vets signatures that come from a file. */
#include "runtime/error.h"
#include "runtime/signature.h"

/* Each of a source expression's 500 levels can leave two operands waiting. */
enum {
    MAX_FORMULA_STACK = 1024
};

/* A failure travels with its value, so that the arm of a choice that is not taken can drop it. */
typedef struct Operand {
    Scalar value;
    ScalarStatus status;
} Operand;

static unsigned operands_of(const FormulaStep *step)
{
    if (step->step == STEP_APPLY)
        return scalar_op_info((ScalarOp)step->value)->operands;
    return step->step == STEP_CHOOSE ? 3 : step->step == STEP_CAST;
}

static Operand apply(const FormulaStep *step, const Operand *operands)
{
    Scalar values[3] = {0};
    for (unsigned i = 0; i < operands_of(step); i++) {
        if (operands[i].status != SCALAR_OK)
            return operands[i];
        /* A file's steps need not agree on kinds, and 256 as an i8 must count as a zero divisor. */
        values[i] = scalar_from_bits(step->kind, operands[i].value);
    }
    Operand result;
    result.status = scalar_apply((ScalarOp)step->value, step->kind, values, &result.value);
    return result;
}

// NOLINTBEGIN(clang-analyzer-core.*): a valid formula never reads an operand that it did not push
static Operand take_step(const FormulaStep *step, const Operand *operands, const Scalar *slots)
{
    switch (step->step) {
    case STEP_CONST:
        return (Operand){step->value, SCALAR_OK};
    case STEP_SLOT:
        return (Operand){slots[step->value], SCALAR_OK};
    case STEP_APPLY:
        return apply(step, operands);
    case STEP_CAST:
        return (Operand){scalar_cast(step->kind, (Kind)step->value, operands[0].value),
                         operands[0].status};
    default:
        return operands[operands[0].status != SCALAR_OK ? 0 : operands[0].value ? 1 : 2];
    }
}

int formula_evaluate(const Formula *formula, const Scalar *slots, int64_t *value, TircError *error)
{
    Operand stack[MAX_FORMULA_STACK];
    Operand *top = stack;
    for (const FormulaStep *step = formula->steps; step < formula->steps + formula->count; step++) {
        top -= operands_of(step);
        *top = take_step(step, top, slots);
        top++;
    }
    *value = (int64_t)stack[0].value;
    return stack[0].status == SCALAR_OK ? 0 : error_of_status(error, stack[0].status);
}
// NOLINTEND(clang-analyzer-core.*)

static bool is_kind_in(uint64_t kind, unsigned classes)
{
    return kind < KIND_COUNT && kind_is((Kind)kind, classes);
}

static bool step_is_valid(const FormulaStep *step, const Signature *signature)
{
    switch (step->step) {
    case STEP_CONST:
    case STEP_CHOOSE:
        return true;
    case STEP_SLOT:
        return step->value < signature->parameter_count
                   ? signature->parameters[step->value].passing == PASS_VALUE
                   : step->value - signature->parameter_count < signature->size_count;
    case STEP_APPLY:
        return step->value < SCALAR_OP_COUNT &&
               is_kind_in(step->kind, scalar_op_info((ScalarOp)step->value)->classes);
    case STEP_CAST:
        return is_kind_in(step->kind, CLASS_ANY) && is_kind_in(step->value, CLASS_ANY);
    default:
        return false;
    }
}

/* Also marks the slot that the formula can bind. */
static bool formula_is_valid(const Formula *formula, const Signature *signature, bool *bound)
{
    unsigned depth = 0;
    for (uint32_t i = 0; i < formula->count; i++) {
        const FormulaStep *step = &formula->steps[i];
        if (!step_is_valid(step, signature) || operands_of(step) > depth)
            return false;
        depth += 1 - operands_of(step);
        if (depth > MAX_FORMULA_STACK)
            return false;
    }
    if (formula_size_slot(formula, signature) >= 0)
        bound[formula_size_slot(formula, signature)] = true;
    return depth == 1;
}

static bool parameter_is_valid(const Parameter *parameter, const Signature *signature, bool *bound)
{
    if (!is_kind_in(parameter->kind, CLASS_ANY) || parameter->passing > PASS_INOUT)
        return false;
    if (parameter->passing == PASS_VALUE)
        return parameter->rank == 0 && lanes_are_valid(parameter->lanes);
    if (parameter->rank > MAX_RANK || parameter->lanes != 1)
        return false;
    for (unsigned d = 0; d < parameter->rank; d++)
        if (!formula_is_valid(&parameter->shape[d], signature, bound) ||
            (parameter->strides && !formula_is_valid(&parameter->strides[d], signature, bound)))
            return false;
    return true;
}

bool signature_is_valid(const Signature *signature)
{
    if ((uint64_t)signature->parameter_count + signature->size_count > MAX_PARAMETERS ||
        signature->result_kind >= KIND_COUNT || !lanes_are_valid(signature->result_lanes))
        return false;
    bool bound[MAX_PARAMETERS] = {false};
    for (uint32_t i = 0; i < signature->parameter_count; i++)
        if (!parameter_is_valid(&signature->parameters[i], signature, bound))
            return false;
    for (uint32_t i = 0; i < signature->size_count; i++)
        if (!bound[signature->parameter_count + i])
            return false;
    return true;
}
