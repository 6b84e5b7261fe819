/* Functions and calls between them. A function takes the NativeCall, the depth of calls, its
 * parameters and its sizes. It returns a status, in a pair with its result if it has one. */
#include "backend/llvm/emitter.h"

#include <string.h>

enum {
    HIDDEN_PARAMETERS = 2,
    ASYNCHRONOUS_UNWIND_TABLES = 2 /* as in C: profilers and debuggers walk the stack with them */
};

Type slot_type(const Function *function, size_t slot)
{
    const Var *var = slot_var(function, slot);
    return var_is_buffer(var) ? TYPE_HANDLE : var->type;
}

void add_text_attribute(Emitter *emitter, LLVMValueRef function, const char *key, const char *text)
{
    LLVMAddAttributeAtIndex(
        function, LLVMAttributeFunctionIndex,
        LLVMCreateStringAttribute(emitter->context, key, strlen(key), text, strlen(text)));
}

LLVMValueRef new_function(Emitter *emitter, const char *name, LLVMTypeRef type)
{
    LLVMValueRef function = LLVMAddFunction(emitter->module, name, type);
    LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                            attribute(emitter, "nounwind", 0));
    LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                            attribute(emitter, "uwtable", ASYNCHRONOUS_UNWIND_TABLES));
    /* A program may make an address by adding it to the null handle. */
    LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                            attribute(emitter, "null_pointer_is_valid", 0));
    add_text_attribute(emitter, function, "target-cpu", emitter->machine->cpu);
    add_text_attribute(emitter, function, "target-features", emitter->machine->features);
    /* Left alone, LLVM keeps to 256 bits on most CPUs that have 512. */
    if (emitter->machine->is_x86)
        add_text_attribute(emitter, function, "prefer-vector-width", "512");
    return function;
}

void begin_function(Emitter *emitter, LLVMValueRef function)
{
    emitter->frame = (Frame){.function = function, .call = LLVMGetFirstParam(function)};
    LLVMSetCurrentDebugLocation2(emitter->builder, NULL);
    emitter->frame.prologue = new_block(emitter, "prologue");
    LLVMBasicBlockRef body = new_block(emitter, "body");
    LLVMPositionBuilderAtEnd(emitter->builder, emitter->frame.prologue);
    LLVMBuildBr(emitter->builder, body);
    enter_block(emitter, body);
}

/* `value` is NULL after a failure, and in a function that has no result. */
void emit_return(Emitter *emitter, int status, LLVMValueRef value)
{
    LLVMTypeRef type = LLVMGetReturnType(LLVMGlobalGetValueType(emitter->frame.function));
    LLVMValueRef pair[] = {constant_i32(emitter, status), value};
    if (type == emitter->i32) {
        LLVMBuildRet(emitter->builder, pair[0]);
        return;
    }
    if (!value)
        pair[1] = LLVMConstNull(LLVMStructGetTypeAtIndex(type, 1));
    LLVMBuildAggregateRet(emitter->builder, pair, 2);
}

LLVMValueRef emit_call(Emitter *emitter, const Function *callee, Span span, LLVMValueRef *operands)
{
    LLVMBuilderRef builder = emitter->builder;
    LLVMValueRef function = map_get(&emitter->values, callee);
    unsigned count = LLVMCountParams(function);
    LLVMValueRef *args = ARENA_NEW(emitter->arena, LLVMValueRef, count);
    args[0] = emitter->frame.call;
    args[1] = LLVMBuildAdd(builder, emitter->frame.depth, constant_i64(emitter, 1), "");
    memcpy(args + HIDDEN_PARAMETERS, operands, (count - HIDDEN_PARAMETERS) * sizeof *args);

    uint64_t stack_bytes = stack_to_check(map_get(&emitter->calls.facts, callee));
    if (stack_bytes > 0)
        check_depth(emitter, span, args[1], stack_bytes);
    LLVMValueRef returned =
        LLVMBuildCall2(builder, LLVMGlobalGetValueType(function), function, args, count, "");
    bool is_pair = !type_is_void(callee->result);
    check_status(emitter, (Span){0},
                 is_pair ? LLVMBuildExtractValue(builder, returned, 0, "") : returned);
    return is_pair ? LLVMBuildExtractValue(builder, returned, 1, "") : NULL;
}

static LLVMTypeRef function_type(Emitter *emitter, const Function *function)
{
    LLVMTypeRef parameters[HIDDEN_PARAMETERS + MAX_PARAMETERS] = {emitter->pointer, emitter->i64};
    for (size_t slot = 0; slot < slot_count(function); slot++)
        parameters[HIDDEN_PARAMETERS + slot] = register_type(emitter, slot_type(function, slot));
    LLVMTypeRef result = emitter->i32;
    if (!type_is_void(function->result)) {
        LLVMTypeRef pair[] = {emitter->i32, register_type(emitter, function->result)};
        result = LLVMStructTypeInContext(emitter->context, pair, 2, false);
    }
    return LLVMFunctionType(result, parameters, HIDDEN_PARAMETERS + slot_count(function), false);
}

/* The dot keeps the name apart from any that C or an extern can have. */
static void declare_function(Emitter *emitter, const Function *function)
{
    LLVMValueRef declared = new_function(
        emitter, arena_printf(emitter->arena, "tirc.%s%s", function->name, emitter->suffix),
        function_type(emitter, function));
    LLVMSetLinkage(declared, LLVMInternalLinkage);
    map_put(emitter->arena, &emitter->values, function, declared);
}

/* The parameter through which `code` gets the variable. */
LLVMValueRef take_parameter(Emitter *emitter, unsigned position, const Var *var, const Node *code)
{
    const Frame *frame = &emitter->frame;
    if (var_is_buffer(var) && is_unaliased(&emitter->calls, frame->facts, code, var))
        LLVMAddAttributeAtIndex(frame->function, position + 1, attribute(emitter, "noalias", 0));
    LLVMValueRef parameter = LLVMGetParam(frame->function, position);
    LLVMSetValueName2(parameter, var->name, strlen(var->name));
    return parameter;
}

static void define_function(Emitter *emitter, const Function *function)
{
    LLVMValueRef defined = map_get(&emitter->values, function);
    begin_function(emitter, defined);
    emitter->frame.name = function->name;
    begin_lines(emitter, function->span);
    emitter->frame.facts = map_get(&emitter->calls.facts, function);
    emitter->frame.depth = LLVMGetParam(defined, 1);
    open_record(emitter, function->body);
    for (unsigned slot = 0; slot < slot_count(function); slot++) {
        const Var *var = slot_var(function, slot);
        bind_variable(emitter, var,
                      take_parameter(emitter, HIDDEN_PARAMETERS + slot, var, function->body));
    }
    emit_statement(emitter, function->body);
    close_record(emitter);
    if (type_is_void(function->result))
        emit_return(emitter, 0, NULL);
    else
        LLVMBuildUnreachable(emitter->builder);
}

void emit_module(Emitter *emitter, const Module *module)
{
    emitter->calls = (CallGraph){0};
    call_graph_build(module, &emitter->calls);
    VEC_EACH(function, &module->functions) {
        if ((*function)->kind != FUNCTION_EXTERN)
            declare_function(emitter, *function);
        if (is_exported(*function))
            emit_entry(emitter, *function);
    }
    VEC_EACH(function, &module->functions)
        if ((*function)->kind != FUNCTION_EXTERN)
            define_function(emitter, *function);
}
