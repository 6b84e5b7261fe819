/* Making vectors, and moving values between their lanes. */
#include "backend/spirv/emitter.h"

Value spv_lane(SpirvEmitter *emitter, Value vector, unsigned lane)
{
    if (!type_is_vector(vector.type))
        return vector;
    return spv_compute(emitter, SpvOpCompositeExtract, type_scalar(vector.type.kind),
                       OPERANDS(vector.id, lane));
}

Value spv_vector(SpirvEmitter *emitter, Type type, const Id *lanes)
{
    if (!type_is_vector(type))
        return (Value){lanes[0], type};
    Value vector = spv_constant(emitter, type, 0);
    for (unsigned i = 0; i < type.lanes; i++)
        vector = spv_compute(emitter, SpvOpCompositeInsert, type, OPERANDS(lanes[i], vector.id, i));
    return vector;
}

/* Picks among the lanes of `low` and then of `high`, which are vectors. */
static Value shuffle(SpirvEmitter *emitter, Value low, Value high, Operands picks)
{
    if (picks.count == 1)
        return spv_lane(emitter, low, picks.words[0]);
    return spv_compute(emitter, SpvOpVectorShuffle, type_of(low.type.kind, (unsigned)picks.count),
                       spv_join(emitter->out, OPERANDS(low.id, high.id), picks));
}

Value spv_slice(SpirvEmitter *emitter, Value low, Value high, unsigned first, unsigned lanes)
{
    uint32_t picks[MAX_LANES];
    for (unsigned i = 0; i < lanes; i++)
        picks[i] = first + i;
    return shuffle(emitter, low, high, (Operands){lanes, picks});
}

static Value broadcast(SpirvEmitter *emitter, const Node *scalar, unsigned lanes)
{
    static const uint32_t zeros[MAX_LANES] = {0};
    Type type = type_of(scalar->type.kind, lanes);
    if (scalar->op == OP_CONST)
        return spv_constant(emitter, type, scalar->value);
    Value value = spv_expression(emitter, scalar);
    if (lanes == 1)
        return value;
    Value blank = spv_constant(emitter, type, 0);
    value = spv_compute(emitter, SpvOpCompositeInsert, type, OPERANDS(value.id, blank.id, 0));
    return shuffle(emitter, value, value, (Operands){lanes, zeros});
}

static Value ramp(SpirvEmitter *emitter, const Node *node)
{
    Type type = node->type;
    Id numbers[MAX_LANES] = {0};
    for (unsigned i = 0; i < type.lanes; i++)
        numbers[i] = spv_int(emitter, type_scalar(type.kind), i).id;
    Value distance = {numbers[0], type};
    if (type_is_vector(type))
        distance.id = spv_unique(emitter->out, PART_GLOBALS, SpvOpConstantComposite,
                                 spv_type(emitter, type), (Operands){type.lanes, numbers});
    if (!node_is(node->args[1], 1))
        distance =
            spv_binary(emitter, OP_MUL, distance, broadcast(emitter, node->args[1], type.lanes));
    return spv_binary(emitter, OP_ADD, broadcast(emitter, node->args[0], type.lanes), distance);
}

Value spv_reduce(SpirvEmitter *emitter, Op combiner, Value vector)
{
    /* The vector back end may crash on the halves of a mask, so there its lanes are counted. */
    if (emitter->function->is_esimd && vector.type.kind == KIND_BOOL) {
        Value count = spv_reduce(emitter, OP_ADD, spv_cast(emitter, KIND_U16, vector));
        int64_t needed = combiner == OP_BIT_OR ? 1 : vector.type.lanes;
        return spv_binary(emitter, OP_GE, count, spv_int(emitter, count.type, needed));
    }
    for (unsigned half = vector.type.lanes / 2; half > 0; half /= 2) {
        Value low = spv_slice(emitter, vector, vector, 0, half);
        vector = spv_binary(emitter, combiner, low, spv_slice(emitter, vector, vector, half, half));
    }
    return vector;
}

static Value extract(SpirvEmitter *emitter, Value vector, const Node *lane)
{
    unsigned last = vector.type.lanes - 1U;
    if (lane->op == OP_CONST || last == 0)
        return spv_lane(emitter, vector, last ? lane->value & last : 0);
    Value number = spv_cast(emitter, KIND_U32, spv_expression(emitter, lane));
    number = spv_binary(emitter, OP_BIT_AND, number, spv_int(emitter, number.type, last));
    /* A vector of bools may be a mask register, which has no addresses. */
    Value stored = spv_cast(emitter, stored_type(vector.type).kind, vector);
    return spv_cast(emitter, vector.type.kind,
                    spv_compute(emitter, SpvOpVectorExtractDynamic, type_scalar(stored.type.kind),
                                OPERANDS(stored.id, number.id)));
}

Value spv_rearrange(SpirvEmitter *emitter, const Node *node)
{
    unsigned lanes = node->type.lanes;
    if (node->op == OP_RAMP)
        return ramp(emitter, node);
    if (node->op == OP_BROADCAST || (node->op == OP_SHUFFLE && node->args[0]->type.lanes == 1))
        return broadcast(emitter, node->args[0], lanes);
    Value first = spv_expression(emitter, node->args[0]);
    if (op_is_horizontal(node->op))
        return spv_reduce(emitter, op_combiner_of(node->op), first);
    if (node->op == OP_EXTRACT)
        return extract(emitter, first, node->args[1]);
    if (node->op == OP_CONCAT && type_is_vector(first.type))
        return spv_slice(emitter, first, spv_expression(emitter, node->args[1]), 0, lanes);
    uint32_t words[MAX_LANES] = {first.id};
    if (node->op == OP_SHUFFLE) {
        for (unsigned i = 0; i < lanes; i++)
            words[i] = (uint32_t)node->args[i + 1]->value;
        return shuffle(emitter, first, first, (Operands){lanes, words});
    }
    for (unsigned i = 1; i < lanes; i++)
        words[i] = spv_expression(emitter, node->args[i]).id;
    return spv_vector(emitter, node->type, words);
}
