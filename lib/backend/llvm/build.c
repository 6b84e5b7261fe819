/* Types, constants, stack memory, blocks and calls, on top of LLVM's builder. */
#include "backend/llvm/emitter.h"

#include <string.h>

LLVMTypeRef with_lanes(LLVMTypeRef element, unsigned lanes)
{
    return lanes > 1 ? LLVMVectorType(element, lanes) : element;
}

static LLVMTypeRef element_type(Emitter *emitter, Kind kind)
{
    switch (kind) {
    case KIND_VOID:
        return emitter->nothing;
    case KIND_BOOL:
        return LLVMInt1TypeInContext(emitter->context);
    case KIND_F32:
        return LLVMFloatTypeInContext(emitter->context);
    case KIND_F64:
        return LLVMDoubleTypeInContext(emitter->context);
    case KIND_HANDLE:
        return emitter->pointer;
    default:
        return LLVMIntTypeInContext(emitter->context, kind_bits(kind));
    }
}

LLVMTypeRef register_type(Emitter *emitter, Type type)
{
    return with_lanes(element_type(emitter, type.kind), type.lanes);
}

LLVMTypeRef memory_type(Emitter *emitter, Type type)
{
    return register_type(emitter, type.kind == KIND_BOOL ? type_of(KIND_U8, type.lanes) : type);
}

LLVMValueRef constant(Emitter *emitter, Type type, Scalar value)
{
    LLVMValueRef lane = from_scalar(emitter, type.kind, constant_i64(emitter, (int64_t)value));
    if (!type_is_vector(type))
        return lane;
    LLVMValueRef *lanes = ARENA_NEW(emitter->arena, LLVMValueRef, type.lanes);
    for (unsigned i = 0; i < type.lanes; i++)
        lanes[i] = lane;
    return LLVMConstVector(lanes, type.lanes);
}

LLVMValueRef constant_i32(Emitter *emitter, int64_t value)
{
    return LLVMConstInt(emitter->i32, (uint64_t)value, true);
}

LLVMValueRef constant_i64(Emitter *emitter, int64_t value)
{
    return LLVMConstInt(emitter->i64, (uint64_t)value, true);
}

/* The dot keeps the name apart from any extern's. */
LLVMValueRef constant_address(Emitter *emitter, const char *name, LLVMValueRef contents)
{
    LLVMValueRef global = LLVMAddGlobal(emitter->module, LLVMTypeOf(contents),
                                        arena_printf(emitter->arena, "%s.0", name));
    LLVMSetInitializer(global, contents);
    LLVMSetGlobalConstant(global, true);
    LLVMSetLinkage(global, LLVMPrivateLinkage);
    LLVMSetUnnamedAddress(global, LLVMGlobalUnnamedAddr);
    return global;
}

LLVMValueRef constant_string(Emitter *emitter, const char *text)
{
    LLVMValueRef string = map_get_name(&emitter->strings, text);
    if (!string) {
        string = constant_address(
            emitter, "text",
            LLVMConstStringInContext2(emitter->context, text, strlen(text), false));
        LLVMSetAlignment(string, 1);
        map_put_name(emitter->arena, &emitter->strings, text, string);
    }
    return string;
}

LLVMValueRef byte_address(Emitter *emitter, LLVMValueRef base, size_t bytes)
{
    return element_address(emitter, KIND_U8, base, constant_i64(emitter, (int64_t)bytes));
}

Bookmark bookmark(const Emitter *emitter)
{
    return (Bookmark){LLVMGetInsertBlock(emitter->builder),
                      LLVMGetCurrentDebugLocation2(emitter->builder)};
}

void go_back_to(Emitter *emitter, Bookmark place)
{
    LLVMPositionBuilderAtEnd(emitter->builder, place.block);
    LLVMSetCurrentDebugLocation2(emitter->builder, place.location);
}

LLVMValueRef reserve_stack(Emitter *emitter, LLVMTypeRef type, const char *name)
{
    Bookmark here = bookmark(emitter);
    LLVMPositionBuilderBefore(emitter->builder, LLVMGetLastInstruction(emitter->frame.prologue));
    LLVMValueRef memory = LLVMBuildAlloca(emitter->builder, type, name);
    go_back_to(emitter, here);
    return memory;
}

/* Room for the arrays that one call into the runtime takes. All of a function's calls share it, so
 * fill it only once the operands are evaluated. */
LLVMValueRef scratch_memory(Emitter *emitter, size_t bytes)
{
    if (!emitter->frame.scratch)
        emitter->frame.scratch = reserve_stack(emitter, emitter->i64, "scratch");
    LLVMValueRef scratch = emitter->frame.scratch;
    size_t words = bytes / sizeof(int64_t);
    if (words > LLVMConstIntGetZExtValue(LLVMGetOperand(scratch, 0)))
        LLVMSetOperand(scratch, 0, constant_i64(emitter, (int64_t)words));
    return scratch;
}

LLVMValueRef words_in_scratch(Emitter *emitter, size_t count, LLVMValueRef *words)
{
    LLVMValueRef scratch = scratch_memory(emitter, count * sizeof(int64_t));
    for (size_t i = 0; i < count; i++)
        store_to(emitter, TYPE_INDEX, byte_address(emitter, scratch, i * sizeof(int64_t)),
                 words[i]);
    return scratch;
}

LLVMBasicBlockRef new_block(Emitter *emitter, const char *name)
{
    return LLVMAppendBasicBlockInContext(emitter->context, emitter->frame.function, name);
}

/* Keeps the blocks in the order of the source. */
void enter_block(Emitter *emitter, LLVMBasicBlockRef block)
{
    LLVMMoveBasicBlockAfter(block, LLVMGetInsertBlock(emitter->builder));
    LLVMPositionBuilderAtEnd(emitter->builder, block);
}

LLVMAttributeRef attribute(Emitter *emitter, const char *name, uint64_t value)
{
    return LLVMCreateEnumAttribute(emitter->context,
                                   LLVMGetEnumAttributeKindForName(name, strlen(name)), value);
}

void add_call_attribute(Emitter *emitter, LLVMValueRef call, const char *name)
{
    LLVMAddCallSiteAttribute(call, LLVMAttributeFunctionIndex, attribute(emitter, name, 0));
}

/* With no bit set, `memory` says that it touches none. */
void mark_pure(Emitter *emitter, LLVMValueRef call)
{
    add_call_attribute(emitter, call, "memory");
    add_call_attribute(emitter, call, "willreturn");
    add_call_attribute(emitter, call, "nounwind");
}

void set_metadata(Emitter *emitter, LLVMValueRef instruction, const char *kind, size_t count,
                  LLVMMetadataRef *parts)
{
    LLVMContextRef context = emitter->context;
    LLVMSetMetadata(instruction, LLVMGetMDKindIDInContext(context, kind, strlen(kind)),
                    LLVMMetadataAsValue(context, LLVMMDNodeInContext2(context, parts, count)));
}

/* The type comes from the arguments and attributes go on the call, so a program may declare an
 * extern of the same name in any way it likes. LLVM is to assume nothing from the name. */
LLVMValueRef call_symbol(Emitter *emitter, const char *name, LLVMTypeRef result, bool is_variadic,
                         size_t count, LLVMValueRef *args)
{
    LLVMTypeRef *parameters = ARENA_NEW(emitter->arena, LLVMTypeRef, count);
    for (size_t i = 0; i < count; i++)
        parameters[i] = LLVMTypeOf(args[i]);
    LLVMTypeRef type = LLVMFunctionType(result, parameters, count, is_variadic);
    LLVMValueRef function = LLVMGetNamedFunction(emitter->module, name);
    if (!function)
        function = LLVMAddFunction(emitter->module, name, type);
    LLVMValueRef call = LLVMBuildCall2(emitter->builder, type, function, args, count, "");
    add_call_attribute(emitter, call, "nobuiltin");
    return call;
}

LLVMValueRef call_by_name(Emitter *emitter, const char *name, LLVMTypeRef result, size_t count,
                          LLVMValueRef *args)
{
    return call_symbol(emitter, name, result, false, count, args);
}

LLVMValueRef made_opaque(Emitter *emitter, LLVMValueRef value)
{
    LLVMTypeRef word = LLVMTypeOf(value);
    LLVMTypeRef type = LLVMFunctionType(word, &word, 1, false);
    const char *operands = LLVMGetIntTypeWidth(word) == 16 ? "=h,0" : "=r,0";
    LLVMValueRef identity = LLVMGetInlineAsm(type, "", 0, operands, strlen(operands), false, false,
                                             LLVMInlineAsmDialectATT, false);
    LLVMValueRef call = LLVMBuildCall2(emitter->builder, type, identity, &value, 1, "");
    mark_pure(emitter, call);
    return call;
}

/* Calls an intrinsic that is overloaded on `first`, and on `second` unless that is NULL. */
LLVMValueRef call_overloaded(Emitter *emitter, const char *name, LLVMTypeRef first,
                             LLVMTypeRef second, size_t count, LLVMValueRef *args)
{
    LLVMTypeRef types[] = {first, second};
    LLVMValueRef function = LLVMGetIntrinsicDeclaration(
        emitter->module, LLVMLookupIntrinsicID(name, strlen(name)), types, second ? 2 : 1);
    return LLVMBuildCall2(emitter->builder, LLVMGlobalGetValueType(function), function, args, count,
                          "");
}

/* Calls an intrinsic that is overloaded on the type of its first argument. */
LLVMValueRef call_intrinsic(Emitter *emitter, const char *name, size_t count, LLVMValueRef *args)
{
    return call_overloaded(emitter, name, LLVMTypeOf(args[0]), NULL, count, args);
}
