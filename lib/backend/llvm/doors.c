/* The symbols that an object exports. They are compiled for the baseline CPU, since they run before
 * the runtime has chosen a version. */
#include "backend/llvm/emitter.h"
#include "runtime/export.h"

#include <string.h>

static LLVMValueRef begin_door(Emitter *emitter, const char *prefix, const char *name, size_t count,
                               LLVMTypeRef *parameters)
{
    const char *symbol = arena_printf(emitter->arena, "%s%s", prefix, name);
    /* An extern of the same name gives way, and then means this. */
    LLVMValueRef earlier = LLVMGetNamedFunction(emitter->module, symbol);
    if (earlier)
        LLVMSetValueName2(earlier, "", 0);
    LLVMValueRef door =
        new_function(emitter, symbol, LLVMFunctionType(emitter->i32, parameters, count, false));
    if (earlier) {
        LLVMReplaceAllUsesWith(earlier, door);
        LLVMDeleteFunction(earlier);
    }
    begin_function(emitter, door);
    return door;
}

/* Ends a door by handing its parameters and one more to the runtime. */
static void forward(Emitter *emitter, const char *callee, LLVMValueRef last)
{
    unsigned count = LLVMCountParams(emitter->frame.function);
    LLVMValueRef *args = ARENA_NEW(emitter->arena, LLVMValueRef, count + 1);
    LLVMGetParams(emitter->frame.function, args);
    args[count] = last;
    LLVMValueRef status = call_by_name(emitter, callee, emitter->i32, count + 1, args);
    LLVMSetTailCall(status, true);
    LLVMBuildRet(emitter->builder, status);
}

void emit_packed_door(Emitter *emitter, const Function *function, LLVMValueRef export)
{
    LLVMTypeRef pointer = emitter->pointer;
    LLVMTypeRef parameters[] = {pointer, pointer, emitter->i32, pointer, pointer};
    begin_door(emitter, EXPORT_PREFIX, function->name, COUNT_OF(parameters), parameters);
    forward(emitter, RUNTIME_PREFIX "export", export);
}

void emit_typed_door(Emitter *emitter, const Function *function, LLVMValueRef export)
{
    size_t slots = slot_count(function);
    size_t count = 0;
    LLVMTypeRef parameters[MAX_PARAMETERS + 2];
    for (; count < slots; count++)
        parameters[count] =
            memory_type(emitter, type_scalar(kind_in_c(slot_type(function, count).kind)));
    bool has_result = !type_is_void(function->result);
    if (has_result)
        parameters[count++] = emitter->pointer;
    parameters[count++] = emitter->pointer;
    LLVMValueRef door = begin_door(emitter, TYPED_PREFIX, function->name, count, parameters);
    /* A program that has no use for it may have a function of this name itself. */
    LLVMSetLinkage(door, LLVMWeakAnyLinkage);

    LLVMValueRef words[MAX_PARAMETERS];
    for (size_t slot = 0; slot < slots; slot++) {
        Kind kind = kind_in_c(slot_type(function, slot).kind);
        words[slot] = to_scalar(emitter, kind,
                                from_memory(emitter, type_scalar(kind), LLVMGetParam(door, slot)));
    }
    LLVMValueRef result = has_result ? LLVMGetParam(door, slots) : LLVMConstNull(emitter->pointer);
    LLVMBuildRet(emitter->builder, call_by_name(emitter, RUNTIME_PREFIX "typed", emitter->i32,
                                                VALUES(words_in_scratch(emitter, slots, words),
                                                       result, LLVMGetLastParam(door), export)));
}

static void begin_ffi_door(Emitter *emitter, const char *name)
{
    LLVMTypeRef parameters[] = {emitter->pointer, emitter->pointer, emitter->i32, emitter->pointer};
    begin_door(emitter, FFI_PREFIX, name, COUNT_OF(parameters), parameters);
}

/* TVM-FFI would take such a symbol for data, or for a description of another function. */
static bool is_reserved_by_ffi(const char *name)
{
    static const char *const starts[] = {"_library_", "_metadata_", "_doc_"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (strncmp(name, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}

void emit_ffi_door(Emitter *emitter, const Function *function, LLVMValueRef export, bool has_device)
{
    if (is_reserved_by_ffi(function->name))
        return;
    begin_ffi_door(emitter, function->name);
    if (!has_device && has_shortcut(function)) {
        LLVMValueRef door = emitter->frame.function;
        LLVMBasicBlockRef long_way = new_block(emitter, "long_way");
        LLVMValueRef slots = emit_shortcut(emitter, function, LLVMGetParam(door, 1),
                                           LLVMGetParam(door, 2), long_way);
        LLVMBuildRet(emitter->builder,
                     call_by_name(emitter, RUNTIME_PREFIX "ffi_bound", emitter->i32,
                                  VALUES(slots, LLVMGetLastParam(door), export)));
        enter_block(emitter, long_way);
    }
    forward(emitter, RUNTIME_PREFIX "ffi", export);
}

/* A program's own function of such a name wins. */
void emit_ffi_extras(Emitter *emitter, LLVMValueRef module)
{
    static const char *const extras[] = {"set_threads", "cpu"};
    for (size_t i = 0; i < COUNT_OF(extras); i++) {
        const char *name = arena_printf(emitter->arena, "tirc_%s", extras[i]);
        if (LLVMGetNamedFunction(emitter->module,
                                 arena_printf(emitter->arena, FFI_PREFIX "%s", name)))
            continue;
        begin_ffi_door(emitter, name);
        forward(emitter, arena_printf(emitter->arena, RUNTIME_PREFIX "ffi_%s", extras[i]), module);
    }
}
