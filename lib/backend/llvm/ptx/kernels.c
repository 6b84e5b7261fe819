/* Entries, and the functions that they call. */
#include "backend/llvm/ptx/ptx.h"

#include "scalar/cuda_launch.h"

#include <string.h>

enum {
    MOST_PARAMETER_BYTES = 4096
};

static void add_attribute(Emitter *emitter, LLVMValueRef function, LLVMAttributeIndex where,
                          const char *name, uint64_t value)
{
    LLVMAddAttributeAtIndex(function, where, attribute(emitter, name, value));
}

static void annotate(Emitter *emitter, const char *key, unsigned value)
{
    LLVMContextRef context = emitter->context;
    LLVMMetadataRef parts[] = {LLVMValueAsMetadata(emitter->frame.function),
                               LLVMMDStringInContext2(context, key, strlen(key)),
                               LLVMValueAsMetadata(constant_i32(emitter, value))};
    LLVMAddNamedMetadataOperand(
        emitter->module, "nvvm.annotations",
        LLVMMetadataAsValue(context, LLVMMDNodeInContext2(context, parts, COUNT_OF(parts))));
}

/* While one work-group waits at a barrier, another should be there to run. ptxas would take a few
 * registers too many for that where half of them hold variables, as a tile's totals do. Elsewhere,
 * naming a limit would only make it spend up to that. */
static bool needs_pairing(const Function *function, unsigned items)
{
    enum {
        REGISTER_FILE_BYTES = 256 << 10
    };
    uint64_t held = 0;
    EACH_OPERAND(at, function->body)
        if ((*at)->op == OP_LET && (*at)->var->role == ROLE_MUTABLE)
            held += (uint64_t)kind_bytes((*at)->var->type.kind) * (*at)->var->type.lanes * items;
    return held >= REGISTER_FILE_BYTES / 4 && held <= REGISTER_FILE_BYTES * 3 / 8;
}

/* ptxas then leaves each thread as many registers as the work-group allows, and no more. */
static void describe_groups(Emitter *emitter, const Function *function)
{
    const Gpu *gpu = emitter->gpu;
    if (!function->local_size[0]) {
        annotate(emitter, "maxntidx", gpu->most_items);
        return;
    }
    unsigned width = function->local_size[function->rank - 1];
    unsigned items = (unsigned)LLVMConstIntGetZExtValue(ptx_items(emitter));
    annotate(emitter, "reqntidx", width);
    annotate(emitter, "reqntidy", items / width);
    if (needs_pairing(function, items))
        annotate(emitter, "minctasm", 2);
    if (items > gpu->most_items)
        diagnose(gpu->diagnostics, SEVERITY_ERROR, function->span,
                 "on %s, a kernel with barriers and sub-groups of %u has at most %u work-items in "
                 "a work-group, not %u",
                 emitter->target->chip->name, kernel_subgroup_size(function), gpu->most_items,
                 items);
}

static Type argument_type(const KernelArgument *argument)
{
    switch (argument->role) {
    case ARGUMENT_VALUE:
        return argument->var->type;
    case ARGUMENT_SHARED:
        return type_scalar(KIND_U32);
    default:
        return argument->role == ARGUMENT_ORIGIN ? TYPE_INDEX : TYPE_HANDLE;
    }
}

static LLVMTypeRef entry_type(Emitter *emitter, const DeviceKernel *kernel)
{
    size_t count = 0, bytes = 0;
    LLVMTypeRef *types = ARENA_NEW(emitter->arena, LLVMTypeRef, kernel->arguments.count + 1);
    VEC_EACH(argument, &kernel->arguments) {
        size_t size = kind_bytes(argument_type(argument).kind);
        bytes = (bytes + 2 * size - 1) / size * size;
        types[count++] = memory_type(emitter, argument_type(argument));
    }
    if (bytes + sizeof(CudaRange) > MOST_PARAMETER_BYTES)
        diagnose(emitter->gpu->diagnostics, SEVERITY_ERROR, kernel->function->span,
                 "the arguments of @%s take %zu bytes, and CUDA has room for %zu",
                 kernel->function->name, bytes, MOST_PARAMETER_BYTES - sizeof(CudaRange));
    types[count++] = emitter->pointer;
    return LLVMFunctionType(emitter->nothing, types, count, false);
}

/* No buffer that is written overlaps another. But if LLVM is told so, it also takes it that no
 * other work-item writes there, and moves accesses across barriers. */
static void describe_buffer(Emitter *emitter, const Var *buffer, unsigned position)
{
    LLVMValueRef entry = emitter->frame.function;
    if (!var_is_writable(buffer))
        add_attribute(emitter, entry, position + 1, "readonly", 0);
    if (!var_is_writable(buffer) || !node_has(emitter->gpu->kernel->function->body, EFFECT_OPAQUE))
        add_attribute(emitter, entry, position + 1, "noalias", 0);
}

static void take_argument(Emitter *emitter, const KernelArgument *argument, unsigned position)
{
    const Var *var = argument->var;
    LLVMValueRef value = LLVMGetParam(emitter->frame.function, position);
    switch (argument->role) {
    case ARGUMENT_VALUE:
        value = from_memory(emitter, var->type, value);
        break;
    case ARGUMENT_BUFFER:
        describe_buffer(emitter, var, position);
        break;
    case ARGUMENT_ORIGIN:
        value = element_address(emitter, var->type.kind, map_get(&emitter->values, var), value);
        break;
    case ARGUMENT_SHARED:
        value = ptx_dynamic_shared(emitter, value);
        break;
    }
    bind_variable(emitter, var, value);
}

/* The host has checked that no dimension is negative. */
static void note_shape(Emitter *emitter, const Node *param)
{
    if (param->choice == SPACE_SHARED) {
        map_put(emitter->arena, &emitter->gpu->allocs, param->var, param);
        return;
    }
    for (unsigned d = 0; var_is_buffer(param->var) && d < param->var->rank; d++) {
        if (param->args[d]->op != OP_VAR || param->args[d]->type.kind != KIND_INDEX)
            continue;
        LLVMValueRef holds =
            LLVMBuildICmp(emitter->builder, LLVMIntSGE, emit_expression(emitter, param->args[d]),
                          constant_i64(emitter, 0), "");
        call_by_name(emitter, "llvm.assume", emitter->nothing, VALUES(holds));
    }
}

static void take_range(Emitter *emitter)
{
    static const char by_value[] = "byval";
    LLVMValueRef entry = emitter->frame.function;
    unsigned last = LLVMCountParams(entry);
    LLVMAddAttributeAtIndex(
        entry, last,
        LLVMCreateTypeAttribute(emitter->context,
                                LLVMGetEnumAttributeKindForName(by_value, sizeof by_value - 1),
                                LLVMArrayType2(emitter->i64, sizeof(CudaRange) / sizeof(int64_t))));
    add_attribute(emitter, entry, last, "align", _Alignof(CudaRange));
    emitter->gpu->range = LLVMGetLastParam(entry);
}

static void emit_kernel(Emitter *emitter, const DeviceKernel *kernel)
{
    Gpu *gpu = emitter->gpu;
    const Function *function = kernel->function;
    *gpu = (Gpu){gpu->diagnostics, kernel, .most_items = ptx_most_items(emitter, function)};
    LLVMValueRef entry = new_function(emitter, function->name, entry_type(emitter, kernel));
    add_attribute(emitter, entry, LLVMAttributeFunctionIndex, "convergent", 0);
    begin_function(emitter, entry);
    annotate(emitter, "kernel", 1);
    take_range(emitter);
    for (unsigned i = 0; i < kernel->arguments.count; i++)
        take_argument(emitter, &kernel->arguments.items[i], i);
    VEC_EACH(param, &function->params)
        note_shape(emitter, *param);
    if (kernel->sees_groups)
        describe_groups(emitter, function);
    else
        ptx_leave_if_past_range(emitter);
    emit_statement(emitter, function->body);
    LLVMBuildRetVoid(emitter->builder);
}

/* LLVM 19 passes some vectors of narrow lanes wrongly, so every vector goes as plain bits. */
static LLVMTypeRef passed_type(Emitter *emitter, Type type)
{
    if (!type_is_vector(type))
        return memory_type(emitter, type);
    unsigned bytes = kind_bytes(type.kind) * type.lanes;
    return bytes < sizeof(int32_t) ? LLVMInt16TypeInContext(emitter->context)
                                   : with_lanes(emitter->i32, bytes / sizeof(int32_t));
}

LLVMValueRef ptx_to_passed(Emitter *emitter, Type type, LLVMValueRef value)
{
    return LLVMBuildBitCast(emitter->builder, to_memory(emitter, type, value),
                            passed_type(emitter, type), "");
}

static LLVMValueRef from_passed(Emitter *emitter, Type type, LLVMValueRef value)
{
    return from_memory(emitter, type,
                       LLVMBuildBitCast(emitter->builder, value, memory_type(emitter, type), ""));
}

/* The first call declares the function. */
LLVMValueRef ptx_call(Emitter *emitter, const Node *call)
{
    const Function *callee = call->callee;
    LLVMValueRef *args = emit_operands(emitter, call);
    LLVMTypeRef *types = ARENA_NEW(emitter->arena, LLVMTypeRef, call->count);
    for (size_t i = 0; i < call->count; i++) {
        args[i] = ptx_to_passed(emitter, slot_type(callee, i), args[i]);
        types[i] = LLVMTypeOf(args[i]);
    }
    LLVMTypeRef type =
        LLVMFunctionType(passed_type(emitter, call->type), types, call->count, false);
    LLVMValueRef function = map_get(&emitter->values, callee);
    if (!function) {
        function = new_function(emitter, OWN_PREFIX "function", type);
        LLVMSetLinkage(function, LLVMInternalLinkage);
        map_put(emitter->arena, &emitter->values, callee, function);
    }
    return from_passed(emitter, call->type,
                       LLVMBuildCall2(emitter->builder, type, function, args, call->count, ""));
}

static void emit_callee(Emitter *emitter, const Function *callee, LLVMValueRef function)
{
    *emitter->gpu = (Gpu){.diagnostics = emitter->gpu->diagnostics};
    begin_function(emitter, function);
    for (unsigned slot = 0; slot < slot_count(callee); slot++)
        bind_variable(emitter, slot_var(callee, slot),
                      from_passed(emitter, slot_type(callee, slot), LLVMGetParam(function, slot)));
    emit_statement(emitter, callee->body);
    if (type_is_void(callee->result))
        LLVMBuildRetVoid(emitter->builder);
    else
        LLVMBuildUnreachable(emitter->builder);
}

void ptx_emit_module(Emitter *emitter, const DeviceModule *device, Diagnostics *diagnostics)
{
    emitter->gpu = ARENA_NEW(emitter->arena, Gpu, 1);
    emitter->gpu->diagnostics = diagnostics;
    VEC_EACH(kernel, &device->kernels)
        emit_kernel(emitter, kernel);
    /* Callees stand before their callers, so each that is called is declared by its turn. */
    for (size_t i = device->ir->functions.count; i-- > 0;) {
        const Function *callee = device->ir->functions.items[i];
        LLVMValueRef function = map_get(&emitter->values, callee);
        if (function)
            emit_callee(emitter, callee, function);
    }
    ptx_link_library(emitter);
}
