/* Buffers, and their loads and stores. */
#include "backend/spirv/emitter.h"

enum {
    ALLOC_ALIGNMENT = 16
};

static Id element_type(SpirvEmitter *emitter, const Var *buffer)
{
    return spv_type(emitter, stored_type(buffer->type));
}

static Id variable(SpirvEmitter *emitter, SpvStorageClass storage, Id type)
{
    return spv_define(emitter->out,
                      storage == SpvStorageClassFunction ? PART_FUNCTIONS : PART_GLOBALS,
                      SpvOpVariable, spv_pointer_type(emitter, storage, type), OPERANDS(storage));
}

Id spv_local_variable(SpirvEmitter *emitter, Id type)
{
    return variable(emitter, SpvStorageClassFunction, type);
}

void spv_alloc(SpirvEmitter *emitter, const Node *alloc)
{
    SpirvWriter *out = emitter->out;
    const Var *buffer = alloc->var;
    uint64_t count = alloc_bytes(alloc) / kind_bytes(buffer->type.kind);
    Id element = element_type(emitter, buffer);
    if (alloc->choice == SPACE_SHARED && emitter->function->is_esimd) {
        spv_bind(emitter, buffer,
                 (Binding){spv_place_shared(emitter, alloc, element), SpvStorageClassWorkgroup});
        return;
    }
    Id length = spv_constant(emitter, TYPE_INDEX, count ? count : 1).id;
    SpvStorageClass storage =
        alloc->choice == SPACE_SHARED ? SpvStorageClassWorkgroup : SpvStorageClassFunction;
    Id array =
        variable(emitter, storage,
                 spv_unique(out, PART_GLOBALS, SpvOpTypeArray, 0, OPERANDS(element, length)));
    /* The dot keeps a global's name from any kernel's, and from the compiler's own. */
    spv_name(out, array,
             alloc->choice == SPACE_SHARED ? arena_printf(out->arena, "shared.%s", buffer->name)
                                           : buffer->name);
    spv_decorate(out, OPERANDS(array, SpvDecorationAlignment, ALLOC_ALIGNMENT));
    Id zero = spv_int(emitter, TYPE_INDEX, 0).id;
    Id first = spv_define(out, PART_BODY, SpvOpInBoundsPtrAccessChain,
                          spv_pointer_type(emitter, storage, element), OPERANDS(array, zero, zero));
    spv_bind(emitter, buffer, (Binding){first, storage});
}

Id spv_address(SpirvEmitter *emitter, const Var *buffer, Value offset)
{
    Binding start = spv_binding(emitter, buffer);
    return spv_define(emitter->out, PART_BODY, SpvOpInBoundsPtrAccessChain,
                      spv_pointer_type(emitter, start.storage, element_type(emitter, buffer)),
                      OPERANDS(start.id, offset.id));
}

Id spv_address_as(SpirvEmitter *emitter, const Var *buffer, Value offset, Type type)
{
    Id address = spv_address(emitter, buffer, offset);
    Id pointee = spv_type(emitter, type);
    if (pointee == element_type(emitter, buffer))
        return address;
    Id pointer = spv_pointer_type(emitter, spv_binding(emitter, buffer).storage, pointee);
    return spv_define(emitter->out, PART_BODY, SpvOpBitcast, pointer, OPERANDS(address));
}

Value spv_is_aligned(SpirvEmitter *emitter, const Node *node)
{
    const Var *buffer = node->args[0]->var;
    int64_t bytes = kind_bytes(buffer->type.kind);
    Value start = spv_compute(emitter, SpvOpConvertPtrToU, TYPE_INDEX,
                              OPERANDS(spv_binding(emitter, buffer).id));
    Value offset = spv_expression(emitter, node->args[1]);
    offset = spv_binary(emitter, OP_MUL, offset, spv_int(emitter, TYPE_INDEX, bytes));
    Value mask =
        spv_int(emitter, TYPE_INDEX, (int64_t)(node->args[2]->value * (uint64_t)bytes - 1));
    Value low = spv_binary(emitter, OP_BIT_AND, spv_binary(emitter, OP_ADD, start, offset), mask);
    return spv_binary(emitter, OP_EQ, low, spv_int(emitter, TYPE_INDEX, 0));
}

/* A load or a store, in terms of what memory holds. */
typedef struct Access {
    SpirvEmitter *emitter;
    const Var *buffer;
    Type type;
    Value stored; /* its id is 0 for a load */
    Value mask;   /* its id is 0 if there is none */
} Access;

Value spv_move(SpirvEmitter *emitter, const Var *buffer, Value offset, Value value,
               unsigned alignment)
{
    Id address = spv_address_as(emitter, buffer, offset, value.type);
    if (!value.id)
        return spv_compute(emitter, SpvOpLoad, value.type,
                           OPERANDS(address, SpvMemoryAccessAlignedMask, alignment));
    spv_do(emitter, SpvOpStore, OPERANDS(address, value.id, SpvMemoryAccessAlignedMask, alignment));
    return (Value){0};
}

static Value move(const Access *access, Value offset, Value value, unsigned alignment)
{
    SpirvEmitter *emitter = access->emitter;
    return emitter->function->is_esimd
               ? spv_move_blocks(emitter, access->buffer, offset, value)
               : spv_move(emitter, access->buffer, offset, value, alignment);
}

static Value lane_at(SpirvEmitter *emitter, Value vector, Value lane)
{
    return spv_compute(emitter, SpvOpVectorExtractDynamic, type_scalar(vector.type.kind),
                       OPERANDS(vector.id, lane.id));
}

/* As move_by_lanes, for the masks of esimd code: a branch for each of up to 256 lanes would take
 * its compiler minutes. */
static Value move_in_loop(const Access *access, Value offsets, const Value *step)
{
    SpirvEmitter *emitter = access->emitter;
    Type type = access->type, number = type_scalar(KIND_U32);
    bool loads = !access->stored.id;
    Value mask = spv_cast(emitter, KIND_U16, access->mask);
    Id counter = spv_local_variable(emitter, spv_type(emitter, number));
    Id lanes = spv_local_variable(emitter, spv_type(emitter, type));
    spv_do(emitter, SpvOpStore, OPERANDS(counter, spv_word(emitter, 0)));
    spv_do(emitter, SpvOpStore,
           OPERANDS(lanes, loads ? spv_constant(emitter, type, 0).id : access->stored.id));

    Id top = spv_fall_through(emitter);
    Value lane = spv_compute(emitter, SpvOpLoad, number, OPERANDS(counter));
    Fork fork = spv_fork(emitter, spv_cast(emitter, KIND_BOOL, lane_at(emitter, mask, lane)));
    Value offset =
        step ? spv_binary(emitter, OP_ADD, offsets,
                          spv_binary(emitter, OP_MUL, spv_cast(emitter, KIND_INDEX, lane), *step))
             : lane_at(emitter, offsets, lane);
    Value all = spv_compute(emitter, SpvOpLoad, type, OPERANDS(lanes));
    Value one = loads ? (Value){0, type_scalar(type.kind)} : lane_at(emitter, all, lane);
    one = move(access, offset, one, kind_bytes(type.kind));
    if (loads) {
        all =
            spv_compute(emitter, SpvOpVectorInsertDynamic, type, OPERANDS(all.id, one.id, lane.id));
        spv_do(emitter, SpvOpStore, OPERANDS(lanes, all.id));
    }
    spv_otherwise(emitter, &fork, (Value){0});
    spv_join_ways(emitter, &fork, (Value){0});

    lane = spv_binary(emitter, OP_ADD, lane, spv_int(emitter, number, 1));
    spv_do(emitter, SpvOpStore, OPERANDS(counter, lane.id));
    Value goes_on = spv_binary(emitter, OP_LT, lane, spv_int(emitter, number, type.lanes));
    Id done = spv_new_id(emitter->out);
    spv_do(emitter, SpvOpBranchConditional, OPERANDS(goes_on.id, top, done));
    spv_enter(emitter, done);
    return loads ? spv_compute(emitter, SpvOpLoad, type, OPERANDS(lanes)) : (Value){0};
}

/* `offsets` has a lane for each; or else it is the first one's, and `step` leads to the next. */
static Value move_by_lanes(const Access *access, Value offsets, const Value *step)
{
    SpirvEmitter *emitter = access->emitter;
    if (emitter->function->is_esimd && access->mask.id && type_is_vector(access->type))
        return move_in_loop(access, offsets, step);
    Type element = type_scalar(access->type.kind);
    bool loads = !access->stored.id;
    Id loaded[MAX_LANES];
    for (unsigned i = 0; i < access->type.lanes; i++) {
        if (step && i > 0)
            offsets = spv_binary(emitter, OP_ADD, offsets, *step);
        Fork fork =
            access->mask.id ? spv_fork(emitter, spv_lane(emitter, access->mask, i)) : (Fork){0};
        Value value = loads ? (Value){0, element} : spv_lane(emitter, access->stored, i);
        value = move(access, spv_lane(emitter, offsets, i), value, kind_bytes(element.kind));
        if (access->mask.id) {
            spv_otherwise(emitter, &fork, value);
            value =
                spv_join_ways(emitter, &fork, loads ? spv_constant(emitter, element, 0) : value);
        }
        loaded[i] = value.id;
    }
    return loads ? spv_vector(emitter, access->type, loaded) : (Value){0};
}

static Value move_along_ramp(const Access *access, const Node *ramp)
{
    SpirvEmitter *emitter = access->emitter;
    Value first = spv_expression(emitter, ramp->args[0]);
    Value step = spv_expression(emitter, ramp->args[1]);
    unsigned alignment = kind_bytes(access->type.kind);
    if (!node_is(ramp->args[1], 1))
        return move_by_lanes(access, first, &step);
    alignment *= emitter->is_aligned ? access->type.lanes : 1;
    if (!access->mask.id)
        return move(access, first, access->stored, alignment);
    Fork fork = spv_fork(emitter, spv_reduce(emitter, OP_BIT_AND, access->mask));
    spv_otherwise(emitter, &fork, move(access, first, access->stored, alignment));
    return spv_join_ways(emitter, &fork, move_by_lanes(access, first, &step));
}

Value spv_access(SpirvEmitter *emitter, const Node *node)
{
    const Var *buffer = node->args[0]->var;
    const Node *offset = node->args[1];
    bool loads = node->op == OP_FLAT_LOAD;
    Type type = stored_type(type_of(buffer->type.kind, offset->type.lanes));
    Access access = {emitter, buffer, type, .stored = {0, type}};
    if (!loads)
        access.stored = spv_cast(emitter, type.kind, spv_expression(emitter, node->args[2]));
    if (node->count > (loads ? 2 : 3))
        access.mask = spv_expression(emitter, node_last(node));
    Value value = offset->op == OP_RAMP
                      ? move_along_ramp(&access, offset)
                      : move_by_lanes(&access, spv_expression(emitter, offset), NULL);
    return loads ? spv_cast(emitter, buffer->type.kind, value) : value;
}
