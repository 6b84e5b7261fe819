/* tirc_call_NAME, and the constant NativeEntry that it hands to the runtime. Each record here
 * follows its C declaration field by field; every target lays those out alike. */
#include "backend/describe.h"
#include "backend/llvm/emitter.h"

bool is_exported(const Function *function)
{
    VEC_EACH(param, &function->params)
        if (type_is_vector((*param)->var->type))
            return false;
    return function->kind == FUNCTION_HOST && !type_is_vector(function->result);
}

#define FIELD(emitter, member) \
    LLVMConstInt(LLVMIntTypeInContext((emitter)->context, 8 * sizeof(member)), (member), false)

static LLVMValueRef record(Emitter *emitter, size_t count, LLVMValueRef *fields)
{
    return LLVMConstStructInContext(emitter->context, fields, count, false);
}

typedef LLVMValueRef (*Describe)(Emitter *emitter, const void *item);

/* The address of a constant copy of `items`, or null if there are none. */
static LLVMValueRef table(Emitter *emitter, const char *name, Describe describe, const void *items,
                          size_t count, size_t item_bytes)
{
    if (!items || count == 0)
        return LLVMConstNull(emitter->pointer);
    LLVMValueRef *rows = ARENA_NEW(emitter->arena, LLVMValueRef, count);
    for (size_t i = 0; i < count; i++)
        rows[i] = describe(emitter, (const char *)items + i * item_bytes);
    return constant_address(emitter, name, LLVMConstArray2(LLVMTypeOf(rows[0]), rows, count));
}

#define TABLE(emitter, what, items, count) \
    table((emitter), #what, constant_##what, (items), (count), sizeof *(items))

static LLVMValueRef constant_name(Emitter *emitter, const void *item)
{
    return constant_string(emitter, *(const char *const *)item);
}

static LLVMValueRef constant_step(Emitter *emitter, const void *item)
{
    const FormulaStep *step = item;
    return record(emitter, VALUES(FIELD(emitter, step->step), FIELD(emitter, step->kind),
                                  FIELD(emitter, step->value)));
}

static LLVMValueRef constant_formula(Emitter *emitter, const void *item)
{
    const Formula *formula = item;
    LLVMValueRef text = constant_string(emitter, formula->text);
    LLVMValueRef steps = TABLE(emitter, step, formula->steps, formula->count);
    return record(emitter, VALUES(text, steps, FIELD(emitter, formula->count)));
}

static LLVMValueRef constant_parameter(Emitter *emitter, const void *item)
{
    const Parameter *parameter = item;
    LLVMValueRef name = constant_string(emitter, parameter->name);
    LLVMValueRef shape = TABLE(emitter, formula, parameter->shape, parameter->rank);
    LLVMValueRef strides = TABLE(emitter, formula, parameter->strides, parameter->rank);
    return record(emitter, VALUES(name, shape, strides, FIELD(emitter, parameter->passing),
                                  FIELD(emitter, parameter->kind), FIELD(emitter, parameter->rank),
                                  FIELD(emitter, parameter->lanes)));
}

static LLVMValueRef constant_signature(Emitter *emitter, const void *item)
{
    const Signature *signature = item;
    LLVMValueRef name = constant_string(emitter, signature->name);
    LLVMValueRef parameters =
        TABLE(emitter, parameter, signature->parameters, signature->parameter_count);
    LLVMValueRef sizes = TABLE(emitter, name, signature->sizes, signature->size_count);
    return record(emitter,
                  VALUES(name, parameters, sizes, FIELD(emitter, signature->parameter_count),
                         FIELD(emitter, signature->size_count), FIELD(emitter, signature->line),
                         FIELD(emitter, signature->column), FIELD(emitter, signature->result_kind),
                         FIELD(emitter, signature->result_lanes)));
}

/* NativeEntry.run: calls the function with the slots that the runtime bound. */
static LLVMValueRef emit_run(Emitter *emitter, const Function *function)
{
    LLVMTypeRef parameters[] = {emitter->pointer, emitter->pointer};
    LLVMValueRef run =
        new_function(emitter, arena_printf(emitter->arena, "tirc.%s.run", function->name),
                     LLVMFunctionType(emitter->i32, parameters, COUNT_OF(parameters), false));
    LLVMSetLinkage(run, LLVMInternalLinkage);
    begin_function(emitter, run);
    emitter->frame.depth = constant_i64(emitter, 0);

    LLVMValueRef slots = LLVMGetParam(run, 1);
    LLVMValueRef operands[MAX_PARAMETERS];
    for (size_t slot = 0; slot < slot_count(function); slot++) {
        LLVMValueRef address = byte_address(emitter, slots, slot * sizeof(Scalar));
        operands[slot] = from_scalar(emitter, slot_type(function, slot).kind,
                                     load_from(emitter, TYPE_INDEX, address));
    }
    LLVMValueRef result = emit_call(emitter, function, function->span, operands);
    if (result)
        store_to(emitter, TYPE_INDEX, slots, to_scalar(emitter, function->result.kind, result));
    emit_return(emitter, 0, NULL);
    return run;
}

LLVMValueRef emit_device_code(Emitter *emitter, const DeviceCode *code)
{
    if (code->kind == DEVICE_CPU)
        return NULL;
    LLVMValueRef bytes = constant_address(
        emitter, "kernels",
        LLVMConstStringInContext2(emitter->context, code->bytes, code->size, true));
    return constant_address(
        emitter, "device_code",
        record(emitter, VALUES(FIELD(emitter, code->kind), bytes, FIELD(emitter, code->size))));
}

void emit_export(Emitter *emitter, const Function *function, LLVMValueRef device_code)
{
    const Signature *described = describe_function(emitter->arena, function);
    LLVMValueRef signature = TABLE(emitter, signature, described, 1);
    LLVMValueRef run = emit_run(emitter, function);
    bool checks_stack = stack_to_check(map_get(&emitter->calls.facts, function)) > 0;
    LLVMValueRef entry = constant_address(
        emitter, "entry", record(emitter, VALUES(signature, run, FIELD(emitter, checks_stack))));

    LLVMTypeRef pointer = emitter->pointer;
    LLVMTypeRef parameters[] = {pointer, pointer, emitter->i32, pointer, pointer};
    LLVMValueRef export =
        new_function(emitter, arena_printf(emitter->arena, EXPORT_PREFIX "%s", function->name),
                     LLVMFunctionType(emitter->i32, parameters, COUNT_OF(parameters), false));
    begin_function(emitter, export);
    LLVMValueRef args[COUNT_OF(parameters) + 2];
    LLVMGetParams(export, args);
    args[COUNT_OF(parameters)] = entry;
    args[COUNT_OF(parameters) + 1] = device_code;
    const char *name = device_code ? RUNTIME_PREFIX "call_with_device" : RUNTIME_PREFIX "call";
    LLVMValueRef status =
        call_by_name(emitter, name, emitter->i32, COUNT_OF(args) - !device_code, args);
    LLVMSetTailCall(status, true);
    LLVMBuildRet(emitter->builder, status);
}
