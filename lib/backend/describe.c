#include "backend/describe.h"

#include "ir/print.h"

bool is_exported(const Function *function)
{
    VEC_EACH(param, &function->params)
        if (type_is_vector((*param)->var->type))
            return false;
    return function->kind == FUNCTION_HOST && !function->is_internal &&
           !type_is_vector(function->result);
}

size_t slot_count(const Function *function)
{
    return function->params.count + function->sizes.count;
}

const Var *slot_var(const Function *function, size_t slot)
{
    size_t params = function->params.count;
    return slot < params ? function->params.items[slot]->var : function->sizes.items[slot - params];
}

typedef struct FormulaWriter {
    Arena *arena;
    const Function *function;
    VEC(FormulaStep) steps;
} FormulaWriter;

static void add_step(FormulaWriter *writer, StepKind step, Kind kind, uint64_t value)
{
    VEC_PUSH(writer->arena, &writer->steps, (FormulaStep){step, kind, value});
}

static size_t slot_of(const Function *function, const Var *var)
{
    size_t slot = 0;
    while (slot_var(function, slot) != var)
        slot++;
    return slot;
}

static void add_steps(FormulaWriter *writer, const Node *node)
{
    for (uint32_t i = 0; i < node->count; i++) {
        /* `a || b` is `a ? true : b`, and `a && b` is `a ? b : false`. */
        if (node->op == OP_OR && i == 1)
            add_step(writer, STEP_CONST, KIND_BOOL, true);
        add_steps(writer, node->args[i]);
    }
    if (node->op == OP_AND)
        add_step(writer, STEP_CONST, KIND_BOOL, false);

    if (node->op == OP_CONST)
        add_step(writer, STEP_CONST, node->type.kind, node->value);
    else if (node->op == OP_VAR)
        add_step(writer, STEP_SLOT, node->type.kind, slot_of(writer->function, node->var));
    else if (node->op == OP_CAST)
        add_step(writer, STEP_CAST, node->type.kind, node->args[0]->type.kind);
    else if (op_is_scalar(node->op))
        add_step(writer, STEP_APPLY, node->args[0]->type.kind, node->op);
    else
        add_step(writer, STEP_CHOOSE, node->type.kind, 0);
}

static Parameter describe_parameter(Arena *arena, const Function *function, const Node *param)
{
    Formula *formulas = ARENA_NEW(arena, Formula, param->count);
    for (uint32_t i = 0; i < param->count; i++) {
        FormulaWriter writer = {.arena = arena, .function = function};
        add_steps(&writer, param->args[i]);
        formulas[i] = (Formula){print_expression(arena, param->args[i]), writer.steps.items,
                                (uint32_t)writer.steps.count};
    }
    static const uint8_t passings[ROLE_LOCAL + 1] = {
        [ROLE_IN] = PASS_IN, [ROLE_OUT] = PASS_OUT, [ROLE_INOUT] = PASS_INOUT};
    const Var *var = param->var;
    return (Parameter){.name = var->name,
                       .shape = formulas,
                       .strides = declaration_has_strides(param) ? formulas + var->rank : NULL,
                       .passing = passings[var->role],
                       .kind = var->type.kind,
                       .rank = var->rank,
                       .lanes = var->type.lanes};
}

const Signature *describe_function(Arena *arena, const Function *function)
{
    Parameter *parameters = ARENA_NEW(arena, Parameter, function->params.count);
    for (size_t i = 0; i < function->params.count; i++)
        parameters[i] = describe_parameter(arena, function, function->params.items[i]);
    const char **sizes = ARENA_NEW(arena, const char *, function->sizes.count);
    for (size_t i = 0; i < function->sizes.count; i++)
        sizes[i] = function->sizes.items[i]->name;

    Signature *signature = ARENA_NEW(arena, Signature, 1);
    *signature = (Signature){.name = function->name,
                             .parameters = parameters,
                             .sizes = sizes,
                             .parameter_count = (uint32_t)function->params.count,
                             .size_count = (uint32_t)function->sizes.count,
                             .line = function->span.line,
                             .column = function->span.column,
                             .result_kind = function->result.kind,
                             .result_lanes = function->result.lanes};
    return signature;
}
