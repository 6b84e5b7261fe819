/* invoke_simd: SPMD code calls a builtin of Intel's compiler with a pointer to the callee, and that
 * becomes a stack call whose registers hold the sub-group's lanes. */
#include "backend/spirv/emitter.h"

Type spv_invoked_type(Type type)
{
    return type_is_void(type) || kind_bytes(type.kind) >= 4 ? type : type_of(KIND_U32, type.lanes);
}

Value spv_to_invoked(SpirvEmitter *emitter, Value value)
{
    Kind kind = value.type.kind;
    if (kind_bytes(kind) >= 4)
        return value;
    return spv_cast(emitter, KIND_U32,
                    kind_is_half(kind) ? spv_reinterpret(emitter, KIND_U16, value) : value);
}

Value spv_from_invoked(SpirvEmitter *emitter, Id id, Type type)
{
    Value value = {id, spv_invoked_type(type)};
    if (!kind_is_half(type.kind))
        return spv_cast(emitter, type.kind, value);
    return spv_reinterpret(emitter, type.kind, spv_cast(emitter, KIND_U16, value));
}

static void link_as(SpirvWriter *out, Id id, const char *name, SpvLinkageType linkage)
{
    spv_need(out, SpvCapabilityLinkage);
    Operands named = spv_with_text(out, OPERANDS(id, SpvDecorationLinkageAttributes), name);
    spv_decorate(out, spv_join(out, named, OPERANDS(linkage)));
}

void spv_export_callee(SpirvEmitter *emitter, Id id)
{
    SpirvWriter *out = emitter->out;
    spv_need(out, SpvCapabilityIndirectReferencesINTEL);
    spv_need_extension(out, "SPV_INTEL_function_pointers");
    link_as(out, id, emitter->function->name, SpvLinkageTypeExport);
    spv_decorate(out, OPERANDS(id, SpvDecorationStackCallINTEL));
    spv_decorate(out, OPERANDS(id, SpvDecorationReferencedIndirectlyINTEL));
}

/* The result, `first` unless it is 0, and the parameters: the callee's, or with `one_lane` those
 * that each work-item passes. */
static Operands list_types(SpirvEmitter *emitter, const Function *callee, Id first, bool one_lane)
{
    Id *types = ARENA_NEW(emitter->out->arena, Id, 2 + callee->params.count + callee->sizes.count);
    Type result = spv_invoked_type(callee->result);
    size_t count = 0;
    types[count++] = spv_type(emitter, one_lane ? type_scalar(result.kind) : result);
    if (first)
        types[count++] = first;
    VEC_EACH(param, &callee->params) {
        const Var *var = (*param)->var;
        Type type = spv_invoked_type(var->type);
        types[count++] = var_is_buffer(var)
                             ? spv_pointer_type(emitter, SpvStorageClassCrossWorkgroup,
                                                spv_type(emitter, stored_type(var->type)))
                             : spv_type(emitter, one_lane ? type_scalar(type.kind) : type);
    }
    VEC_EACH(size, &callee->sizes)
        types[count++] = spv_type(emitter, TYPE_INDEX);
    return (Operands){count, types};
}

typedef struct Invoker {
    Id builtin, pointer;
} Invoker;

/* The builtin has another type for each callee, and so another name, which it is known by the
 * start of. */
static Invoker declare_invoker(SpirvEmitter *emitter, const Function *callee)
{
    SpirvWriter *out = emitter->out;
    spv_need(out, SpvCapabilityFunctionPointersINTEL);
    Id signature =
        spv_unique(out, PART_GLOBALS, SpvOpTypeFunction, 0, list_types(emitter, callee, 0, false));
    Id pointer_type = spv_pointer_type(emitter, SpvStorageClassFunction, signature);
    Id pointer = spv_define(out, PART_GLOBALS, SpvOpConstantFunctionPointerINTEL, pointer_type,
                            OPERANDS(spv_function_id(emitter, callee)));
    Operands types = list_types(emitter, callee, pointer_type, true);
    Id type = spv_unique(out, PART_GLOBALS, SpvOpTypeFunction, 0, types);
    Id builtin = spv_define(out, PART_DECLARATIONS, SpvOpFunction, types.words[0],
                            OPERANDS(SpvFunctionControlMaskNone, type));
    for (size_t i = 1; i < types.count; i++)
        spv_define(out, PART_DECLARATIONS, SpvOpFunctionParameter, types.words[i], NO_OPERANDS);
    spv_put(out, PART_DECLARATIONS, SpvOpFunctionEnd, NO_OPERANDS);
    link_as(out, builtin,
            arena_printf(out->arena, "_Z33__regcall3____builtin_invoke_simd_%s", callee->name),
            SpvLinkageTypeImport);
    return (Invoker){builtin, pointer};
}

/* Intel's compiler may read a lane for each member even from a callee that returns one scalar. */
static Value from_first_lane(SpirvEmitter *emitter, Value result)
{
    spv_need(emitter->out, SpvCapabilityGroups);
    Id scope = spv_word(emitter, SpvScopeSubgroup);
    return spv_compute(emitter, SpvOpGroupBroadcast, result.type,
                       OPERANDS(scope, result.id, spv_word(emitter, 0)));
}

Value spv_invoke(SpirvEmitter *emitter, const Node *node)
{
    Arena *arena = emitter->out->arena;
    Invoker *invoker = map_get(&emitter->invokers, node->callee);
    if (!invoker) {
        invoker = ARENA_NEW(arena, Invoker, 1);
        *invoker = declare_invoker(emitter, node->callee);
        map_put(arena, &emitter->invokers, node->callee, invoker);
    }
    Id *ids = ARENA_NEW(arena, Id, node->count + 2);
    ids[0] = invoker->builtin;
    ids[1] = invoker->pointer;
    for (size_t i = 0; i < node->count; i++) {
        const Node *argument = node->args[i];
        Value value = spv_expression(emitter, argument);
        ids[i + 2] = (argument->op == OP_BUFFER ? value : spv_to_invoked(emitter, value)).id;
    }
    Value result = spv_compute(emitter, SpvOpFunctionCall, spv_invoked_type(node->type),
                               (Operands){node->count + 2, ids});
    if (!type_is_void(node->type) && !type_is_vector(node->callee->result))
        result = from_first_lane(emitter, result);
    return spv_from_invoked(emitter, result.id, node->type);
}
