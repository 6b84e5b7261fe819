/* Reaching outside the program: raw memory, devices, packed functions and externs. */
#include "backend/llvm/emitter.h"
#include "runtime/value.h"

static LLVMValueRef field_address(Emitter *emitter, Field field, LLVMValueRef *operands)
{
    LLVMValueRef stride = constant_i64(emitter, (int64_t)field_stride(field));
    LLVMValueRef bytes = LLVMBuildMul(emitter->builder, operands[1], stride, "");
    return byte_address(emitter, element_address(emitter, KIND_U8, operands[0], bytes),
                        field_offset(field));
}

/* Nothing is known of a raw address, not even its alignment. */
static LLVMValueRef move_raw(Emitter *emitter, const Node *node, LLVMValueRef address,
                             LLVMValueRef *operands)
{
    LLVMBuilderRef builder = emitter->builder;
    bool stores = type_is_void(node->type);
    LLVMValueRef move =
        stores
            ? LLVMBuildStore(builder, to_memory(emitter, node->args[2]->type, operands[2]), address)
            : LLVMBuildLoad2(builder, memory_type(emitter, node->type), address, "");
    LLVMSetAlignment(move, 1);
    return stores ? NULL : from_memory(emitter, node->type, move);
}

static LLVMValueRef raw_address(Emitter *emitter, Type type, LLVMValueRef *operands)
{
    LLVMValueRef lanes = constant_i64(emitter, type.lanes);
    return element_address(emitter, type.kind, operands[0],
                           LLVMBuildMul(emitter->builder, operands[1], lanes, ""));
}

static void call_host(Emitter *emitter, const Node *node, const char *name, size_t count,
                      LLVMValueRef *args)
{
    check_status(emitter, node->span, call_by_name(emitter, name, emitter->i32, count, args));
}

LLVMValueRef emit_outside(Emitter *emitter, const Node *node, LLVMValueRef *operands)
{
    LLVMValueRef call = emitter->frame.call;
    switch (node->op) {
    case OP_IS_NULL:
        return LLVMBuildIsNull(emitter->builder, operands[0], "");
    case OP_FLAT_ADDRESS:
        return element_address(emitter, node->args[0]->var->type.kind, operands[0], operands[1]);
    case OP_PREFETCH: { /* for reading, into every level, of the caches for data */
        LLVMValueRef address =
            element_address(emitter, node->args[0]->var->type.kind, operands[0], operands[1]);
        return call_intrinsic(emitter, "llvm.prefetch",
                              VALUES(address, constant_i32(emitter, 0), constant_i32(emitter, 3),
                                     constant_i32(emitter, 1)));
    }
    case OP_ADDRESS_ADD:
        return element_address(emitter, KIND_U8, operands[0], operands[1]);
    case OP_RAW_LOAD:
        return move_raw(emitter, node, raw_address(emitter, node->type, operands), operands);
    case OP_RAW_STORE:
        return move_raw(emitter, node, raw_address(emitter, node->args[2]->type, operands),
                        operands);
    case OP_GET_FIELD:
    case OP_SET_FIELD:
        return move_raw(emitter, node, field_address(emitter, node->choice, operands), operands);
    case OP_DEVICE_ALLOC: {
        LLVMValueRef memory = scratch_memory(emitter, sizeof(void *));
        call_host(emitter, node, RUNTIME_PREFIX "device_alloc",
                  VALUES(call, operands[0], operands[1], operands[2], memory));
        return load_from(emitter, TYPE_HANDLE, memory);
    }
    case OP_DEVICE_FREE:
        call_host(emitter, node, RUNTIME_PREFIX "device_free",
                  VALUES(call, operands[0], operands[1], operands[2]));
        return NULL;
    case OP_CALL_PACKED_RAW:
        call_host(emitter, node, RUNTIME_PREFIX "packed_raw",
                  VALUES(call, operands[0], operands[1], operands[2], operands[3]));
        return NULL;
    default:
        arena_fail(emitter->arena, "internal error: the LLVM back end met a high operator");
    }
}

/* Takes the next `bytes` of the scratch memory. */
static LLVMValueRef take_scratch(Emitter *emitter, size_t *used, size_t bytes)
{
    *used += bytes;
    return byte_address(emitter, scratch_memory(emitter, *used), *used - bytes);
}

static void pack(Emitter *emitter, const Node *argument, LLVMValueRef *parts, LLVMValueRef packed,
                 size_t *used)
{
    if (argument->op == OP_STRING) {
        call_by_name(emitter, RUNTIME_PREFIX "pack_string", emitter->nothing,
                     VALUES(packed, parts[0]));
    } else if (argument->op == OP_VIEW) {
        const Var *buffer = argument->args[0]->var;
        LLVMValueRef tensor = take_scratch(emitter, used, sizeof(DLTensor));
        LLVMValueRef extents = take_scratch(emitter, used, 0);
        for (size_t i = 1; i < argument->count; i++)
            store_to(emitter, TYPE_INDEX, take_scratch(emitter, used, sizeof(int64_t)), parts[i]);
        call_by_name(emitter, RUNTIME_PREFIX "pack_view", emitter->nothing,
                     VALUES(packed, tensor, constant_i32(emitter, buffer->type.kind), parts[0],
                            extents, constant_i32(emitter, argument->count / 2)));
    } else {
        Kind kind = argument->type.kind;
        call_by_name(
            emitter, RUNTIME_PREFIX "pack_scalar", emitter->nothing,
            VALUES(packed, constant_i32(emitter, kind), to_scalar(emitter, kind, parts[0])));
    }
}

LLVMValueRef emit_packed_call(Emitter *emitter, const Node *node)
{
    uint32_t count = node->count - 1;
    const Node *const *arguments = node->args + 1;
    LLVMValueRef **parts = ARENA_NEW(emitter->arena, LLVMValueRef *, count);
    LLVMValueRef *values = ARENA_NEW(emitter->arena, LLVMValueRef, count);
    for (size_t i = 0; i < count; i++) {
        bool is_view = arguments[i]->op == OP_VIEW;
        parts[i] = is_view ? emit_operands(emitter, arguments[i]) : &values[i];
        values[i] = is_view ? NULL : emit_expression(emitter, arguments[i]);
    }

    size_t used = 0;
    LLVMValueRef result = take_scratch(emitter, &used, sizeof(Scalar));
    LLVMValueRef packed = take_scratch(emitter, &used, count * sizeof(TircValue));
    for (size_t i = 0; i < count; i++)
        pack(emitter, arguments[i], parts[i], byte_address(emitter, packed, i * sizeof(TircValue)),
             &used);
    call_host(emitter, node, RUNTIME_PREFIX "packed",
              VALUES(emitter->frame.call, emit_expression(emitter, node->args[0]), packed,
                     constant_i32(emitter, count), constant_i32(emitter, node->type.kind), result));
    if (type_is_void(node->type))
        return NULL;
    return from_scalar(emitter, node->type.kind, load_from(emitter, TYPE_INDEX, result));
}

/* C passes _Float16 and __bf16 in floating-point registers. */
static LLVMTypeRef c_type(Emitter *emitter, Type type)
{
    if (!kind_is_half(type.kind))
        return memory_type(emitter, type);
    return with_lanes(LLVMHalfTypeInContext(emitter->context), type.lanes);
}

/* On x86-64, a function such as printf must be told how many registers hold floats. Any other
 * ignores that, but LLVM would pass it wide vectors in the wrong place. */
static bool calls_as_variadic(const Emitter *emitter, const Function *callee)
{
    VEC_EACH(param, &callee->params)
        if (type_is_vector((*param)->var->type))
            return false;
    return emitter->machine->is_x86;
}

LLVMValueRef emit_extern_call(Emitter *emitter, const Function *callee, LLVMValueRef *operands)
{
    LLVMBuilderRef builder = emitter->builder;
    for (size_t i = 0; i < callee->params.count; i++) {
        const Var *var = callee->params.items[i]->var;
        if (!var_is_buffer(var))
            operands[i] = LLVMBuildBitCast(builder, to_memory(emitter, var->type, operands[i]),
                                           c_type(emitter, var->type), "");
    }
    LLVMValueRef call =
        call_symbol(emitter, callee->name, c_type(emitter, callee->result),
                    calls_as_variadic(emitter, callee), slot_count(callee), operands);
    for (unsigned i = 0; i < callee->params.count; i++) {
        LLVMTypeRef type = LLVMTypeOf(operands[i]);
        bool has_sign = kind_is(callee->params.items[i]->var->type.kind, CLASS_SIGNED);
        if (LLVMGetTypeKind(type) == LLVMIntegerTypeKind && LLVMGetIntTypeWidth(type) < 32)
            LLVMAddCallSiteAttribute(call, i + 1,
                                     attribute(emitter, has_sign ? "signext" : "zeroext", 0));
    }
    if (type_is_void(callee->result))
        return NULL;
    return from_memory(emitter, callee->result,
                       LLVMBuildBitCast(builder, call, memory_type(emitter, callee->result), ""));
}
