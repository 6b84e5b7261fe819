/* The module, its functions and its entry points. */
#include "backend/describe.h"
#include "backend/spirv/emitter.h"
#include "ir/walk.h"

#include <string.h>

Id spv_function_id(SpirvEmitter *emitter, const Function *function)
{
    size_t *id = map_counter(emitter->out->arena, &emitter->function_ids, function);
    if (!*id)
        *id = spv_new_id(emitter->out);
    return (Id)*id;
}

static SpvStorageClass storage_of(const KernelArgument *argument)
{
    return argument->role == ARGUMENT_SHARED ? SpvStorageClassWorkgroup
                                             : SpvStorageClassCrossWorkgroup;
}

static Id argument_type(SpirvEmitter *emitter, const KernelArgument *argument)
{
    Type type = argument->var->type;
    if (argument->role == ARGUMENT_ORIGIN)
        return spv_type(emitter, TYPE_INDEX);
    if (argument->role == ARGUMENT_VALUE && emitter->function->is_invoked)
        return spv_type(emitter, spv_invoked_type(type));
    if (argument->role == ARGUMENT_VALUE)
        return spv_type(emitter, emitter->kernel ? stored_type(type) : type);
    return spv_pointer_type(emitter, storage_of(argument), spv_type(emitter, stored_type(type)));
}

/* No buffer that is written overlaps another. But a compiler that is told so also takes it that no
 * other work-item writes there, and moves accesses across barriers. */
static void describe_buffer(SpirvEmitter *emitter, const Var *buffer, Id id)
{
    if (!var_is_writable(buffer))
        spv_decorate(emitter->out, OPERANDS(id, SpvDecorationFuncParamAttr,
                                            SpvFunctionParameterAttributeNoWrite));
    if (!var_is_writable(buffer) || !node_has(emitter->function->body, EFFECT_OPAQUE))
        spv_decorate(emitter->out, OPERANDS(id, SpvDecorationFuncParamAttr,
                                            SpvFunctionParameterAttributeNoAlias));
}

static void take_argument(SpirvEmitter *emitter, const KernelArgument *argument, Id type)
{
    const Var *var = argument->var;
    Id id = spv_define(emitter->out, PART_FUNCTIONS, SpvOpFunctionParameter, type, NO_OPERANDS);
    bool is_origin = argument->role == ARGUMENT_ORIGIN;
    spv_name(emitter->out, id,
             is_origin ? arena_printf(emitter->out->arena, "%s.origin", var->name) : var->name);
    if (argument->role == ARGUMENT_BUFFER && emitter->kernel)
        describe_buffer(emitter, var, id);
    if (is_origin)
        id = spv_address(emitter, var, (Value){id, TYPE_INDEX});
    else if (argument->role == ARGUMENT_VALUE && emitter->kernel)
        id = spv_cast(emitter, var->type.kind, (Value){id, stored_type(var->type)}).id;
    else if (argument->role == ARGUMENT_VALUE && emitter->function->is_invoked)
        id = spv_from_invoked(emitter, id, var->type).id;
    spv_bind(emitter, var, (Binding){id, storage_of(argument)});
}

static void emit_function(SpirvEmitter *emitter, const Function *function, size_t count,
                          const KernelArgument *arguments)
{
    SpirvWriter *out = emitter->out;
    emitter->function = function;
    if (count > MOST_SPIRV_PARAMETERS)
        diagnose(emitter->diagnostics, SEVERITY_ERROR, function->span,
                 "@%s takes %zu arguments, with its sizes and the origin of each buffer that has "
                 "strides, and SPIR-V allows %d",
                 function->name, count, MOST_SPIRV_PARAMETERS);
    Id *types = ARENA_NEW(out->arena, Id, count + 1);
    types[0] = spv_type(emitter, function->is_invoked ? spv_invoked_type(function->result)
                                                      : function->result);
    for (size_t i = 0; i < count; i++)
        types[i + 1] = argument_type(emitter, &arguments[i]);
    Id type = spv_unique(out, PART_GLOBALS, SpvOpTypeFunction, 0, (Operands){count + 1, types});
    Id id = spv_function_id(emitter, function);
    /* Under a name such as `_Z3expf`, a callee would take the place of the library's function. */
    if (emitter->kernel || function->is_invoked || function->name[0] != '_')
        spv_name(out, id, function->name);
    if (function->is_esimd)
        spv_mark_esimd(emitter, id);
    spv_put(out, PART_FUNCTIONS, SpvOpFunction,
            OPERANDS(types[0], id, SpvFunctionControlMaskNone, type));
    for (size_t i = 0; i < count; i++)
        take_argument(emitter, &arguments[i], types[i + 1]);
    emitter->block = spv_define(out, PART_FUNCTIONS, SpvOpLabel, 0, NO_OPERANDS);
    spv_statement(emitter, function->body);
    spv_do(emitter, type_is_void(function->result) ? SpvOpReturn : SpvOpUnreachable, NO_OPERANDS);
    spv_end_function(out);
}

static void emit_callee(SpirvEmitter *emitter, const Function *function)
{
    size_t count = slot_count(function);
    KernelArgument *arguments = ARENA_NEW(emitter->out->arena, KernelArgument, count);
    for (size_t i = 0; i < count; i++) {
        const Var *var = slot_var(function, i);
        arguments[i] =
            (KernelArgument){var_is_buffer(var) ? ARGUMENT_BUFFER : ARGUMENT_VALUE, var, NULL};
    }
    emitter->kernel = NULL;
    emit_function(emitter, function, count, arguments);
}

static void emit_modes(SpirvEmitter *emitter, const DeviceKernel *kernel, Id id)
{
    enum {
        HINT_F32X4 = 4 << 16 | 5
    };
    SpirvWriter *out = emitter->out;
    if (emitter->target->fp == FP_STRICT)
        spv_put(out, PART_MODES, SpvOpExecutionMode, OPERANDS(id, SpvExecutionModeContractionOff));
    if (kernel->subgroup_size) {
        spv_need(out, SpvCapabilitySubgroupDispatch);
        spv_put(out, PART_MODES, SpvOpExecutionMode,
                OPERANDS(id, SpvExecutionModeSubgroupSize, kernel->subgroup_size));
    }
    /* A CPU's runtime would take the vectors apart, to give its lanes to the work-items. */
    if (!kernel->subgroup_size && node_find_op(kernel->function->body, OP_IS_ALIGNED))
        spv_put(out, PART_MODES, SpvOpExecutionMode,
                OPERANDS(id, SpvExecutionModeVecTypeHint, HINT_F32X4));
    if (kernel->function->local_size[0]) {
        uint32_t words[] = {id, SpvExecutionModeLocalSize, 1, 1, 1};
        for (unsigned d = 0, rank = kernel->function->rank; d < rank; d++)
            words[2 + d] = kernel->function->local_size[rank - 1 - d];
        spv_put(out, PART_MODES, SpvOpExecutionMode, (Operands){COUNT_OF(words), words});
    }
}

static void emit_kernel(SpirvEmitter *emitter, const DeviceKernel *kernel)
{
    SpirvWriter *out = emitter->out;
    emitter->kernel = kernel;
    memset(emitter->builtins_read, 0, sizeof emitter->builtins_read);
    emitter->shared_memory = 0;
    emit_function(emitter, kernel->function, kernel->arguments.count, kernel->arguments.items);
    Id id = spv_function_id(emitter, kernel->function);
    Operands entry =
        spv_with_text(out, OPERANDS(SpvExecutionModelKernel, id), kernel->function->name);
    for (size_t i = 0; i < COUNT_OF(emitter->builtins); i++)
        if (emitter->builtins_read[i])
            entry = spv_join(out, entry, OPERANDS(emitter->builtins[i]));
    spv_put(out, PART_ENTRY_POINTS, SpvOpEntryPoint, entry);
    emit_modes(emitter, kernel, id);
}

bool spirv_emit(const DeviceModule *device, const Target *target, Text *out,
                Diagnostics *diagnostics)
{
    size_t errors = diagnostics->errors;
    SpirvWriter writer = {.arena = device->ir->arena};
    SpirvEmitter emitter = {.out = &writer, .target = target, .diagnostics = diagnostics};
    spv_need(&writer, SpvCapabilityAddresses);
    spv_need(&writer, SpvCapabilityKernel);
    spv_put(&writer, PART_MEMORY_MODEL, SpvOpMemoryModel,
            OPERANDS(SpvAddressingModelPhysical64, SpvMemoryModelOpenCL));
    /* Unless it reads OpenCL C 2.0 here, Intel's CPU runtime fills up a ragged last work-group. */
    spv_put(&writer, PART_NAMES, SpvOpSource, OPERANDS(SpvSourceLanguageOpenCL_C, 200000));
    VEC_EACH(kernel, &device->kernels)
        emit_kernel(&emitter, kernel);
    /* Callees stand before their callers, so each that is called has its id by its turn. */
    for (size_t i = device->ir->functions.count; i-- > 0;) {
        const Function *function = device->ir->functions.items[i];
        if (function->is_invoked ||
            (function->kind == FUNCTION_HOST && map_count(&emitter.function_ids, function)))
            emit_callee(&emitter, function);
    }
    spv_finish(&writer, out);
    return diagnostics->errors == errors;
}
