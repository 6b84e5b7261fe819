/* Where a work-item is, and what it does together with others. */
#include "backend/spirv/emitter.h"

static Value read_builtin(SpirvEmitter *emitter, Op op, Type type)
{
    static const SpvBuiltIn builtins[] = {
        [OP_GLOBAL_ID] = SpvBuiltInGlobalInvocationId,
        [OP_GLOBAL_SIZE] = SpvBuiltInGlobalSize,
        [OP_GLOBAL_OFFSET] = SpvBuiltInGlobalOffset,
        [OP_LOCAL_ID] = SpvBuiltInLocalInvocationId,
        [OP_LOCAL_SIZE] = SpvBuiltInWorkgroupSize,
        [OP_GROUP_ID] = SpvBuiltInWorkgroupId,
        [OP_NUM_GROUPS] = SpvBuiltInNumWorkgroups,
        [OP_SUBGROUP_ID] = SpvBuiltInSubgroupId,
        [OP_SUBGROUP_LOCAL_ID] = SpvBuiltInSubgroupLocalInvocationId,
    };
    SpirvWriter *out = emitter->out;
    Id *variable = &emitter->builtins[op - OP_GLOBAL_ID];
    if (!*variable) {
        Id pointer = spv_pointer_type(emitter, SpvStorageClassInput, spv_type(emitter, type));
        *variable =
            spv_define(out, PART_GLOBALS, SpvOpVariable, pointer, OPERANDS(SpvStorageClassInput));
        spv_decorate(out, OPERANDS(*variable, SpvDecorationBuiltIn, builtins[op]));
        spv_decorate(out, OPERANDS(*variable, SpvDecorationConstant));
    }
    emitter->builtins_read[op - OP_GLOBAL_ID] = true;
    return spv_compute(emitter, SpvOpLoad, type, OPERANDS(*variable));
}

Value spv_ask(SpirvEmitter *emitter, const Node *node)
{
    if (!op_asks_dimension(node->op))
        return spv_cast(emitter, KIND_INDEX,
                        read_builtin(emitter, node->op, type_scalar(KIND_U32)));
    Value all = read_builtin(emitter, node->op, type_of(KIND_INDEX, MAX_GRID_RANK));
    return spv_lane(emitter, all, emitter->function->rank - 1 - (unsigned)node->args[0]->value);
}

void spv_barrier(SpirvEmitter *emitter)
{
    Id group = spv_word(emitter, SpvScopeWorkgroup);
    Id order = spv_word(emitter, SpvMemorySemanticsSequentiallyConsistentMask |
                                     SpvMemorySemanticsWorkgroupMemoryMask |
                                     SpvMemorySemanticsCrossWorkgroupMemoryMask);
    spv_do(emitter, SpvOpControlBarrier, OPERANDS(group, group, order));
}

static Value among_subgroup(SpirvEmitter *emitter, SpvOp op, SpvCapability capability, Type type,
                            Operands operands)
{
    spv_need(emitter->out, capability);
    if (capability != SpvCapabilityGroups)
        emitter->out->minor_version = 3;
    Id scope = spv_word(emitter, SpvScopeSubgroup);
    return spv_compute(emitter, op, type, spv_join(emitter->out, OPERANDS(scope), operands));
}

static Value vote(SpirvEmitter *emitter, SpvOp op, Value value)
{
    return among_subgroup(emitter, op, SpvCapabilityGroups, TYPE_BOOL, OPERANDS(value.id));
}

static Value reduce(SpirvEmitter *emitter, Op op, Value value)
{
    bool is_float = kind_is(value.type.kind, CLASS_FLOAT);
    bool has_sign = kind_is(value.type.kind, CLASS_SIGNED);
    Operands operands = OPERANDS(SpvGroupOperationReduce, value.id);
    if (op == OP_SUBGROUP_PROD)
        return among_subgroup(emitter,
                              is_float ? SpvOpGroupNonUniformFMul : SpvOpGroupNonUniformIMul,
                              SpvCapabilityGroupNonUniformArithmetic, value.type, operands);
    SpvOp least = is_float ? SpvOpGroupFMin : has_sign ? SpvOpGroupSMin : SpvOpGroupUMin;
    SpvOp greatest = is_float ? SpvOpGroupFMax : has_sign ? SpvOpGroupSMax : SpvOpGroupUMax;
    SpvOp sum = is_float ? SpvOpGroupFAdd : SpvOpGroupIAdd;
    SpvOp chosen = op == OP_SUBGROUP_SUM ? sum : op == OP_SUBGROUP_MIN ? least : greatest;
    Value result = among_subgroup(emitter, chosen, SpvCapabilityGroups, value.type, operands);
    if (!is_float || op == OP_SUBGROUP_SUM)
        return result;
    Value has_nan = vote(emitter, SpvOpGroupAny, spv_binary(emitter, OP_NE, value, value));
    Scalar nan = scalar_from_double(value.type.kind, __builtin_nan(""));
    return spv_select(emitter, has_nan, spv_constant(emitter, value.type, nan), result);
}

/* Every device that has sub-groups exchanges 32 and 64 bits, so what is narrower is widened. */
Value spv_collective(SpirvEmitter *emitter, const Node *node)
{
    Value value = spv_expression(emitter, node->args[0]);
    if (node->op == OP_SUBGROUP_ANY || node->op == OP_SUBGROUP_ALL)
        return vote(emitter, node->op == OP_SUBGROUP_ANY ? SpvOpGroupAny : SpvOpGroupAll, value);
    Kind kind = value.type.kind;
    Kind narrow = kind_is_half(kind) ? KIND_U16 : kind;
    value = spv_reinterpret(emitter, narrow, value);
    if (kind_bits(kind) < 32)
        value = spv_cast(emitter, KIND_I32, value);
    if (node->op == OP_SUBGROUP_SHUFFLE) {
        Value lane = spv_cast(emitter, KIND_U32, spv_expression(emitter, node->args[1]));
        value = among_subgroup(emitter, SpvOpGroupNonUniformShuffle,
                               SpvCapabilityGroupNonUniformShuffle, value.type,
                               OPERANDS(value.id, lane.id));
    } else {
        value = reduce(emitter, node->op, value);
    }
    return spv_reinterpret(emitter, kind, spv_cast(emitter, narrow, value));
}
