/* What Intel's vector back end needs of ESIMD code. It is all plain SPIR-V, with no intrinsic of
 * that back end, so the same instructions run on other devices once the decorations are gone. */
#include "backend/spirv/emitter.h"

enum {
    BLOCK_ALIGNMENT = 16, /* also the smallest block */
    READ_ALIGNMENT = 4    /* a block can be read from any such address, but not written */
};

void spv_need_vector_compute(SpirvEmitter *emitter, SpvCapability capability)
{
    spv_need(emitter->out, capability);
    spv_need_extension(emitter->out, "SPV_INTEL_vector_compute");
}

void spv_mark_esimd(SpirvEmitter *emitter, Id id)
{
    spv_need_vector_compute(emitter, SpvCapabilityVectorComputeINTEL);
    spv_decorate(emitter->out, OPERANDS(id, SpvDecorationVectorComputeFunctionINTEL));
    if (emitter->function->is_invoked)
        spv_export_callee(emitter, id);
}

/* The pieces have one type, and their number is a power of two. */
static Value join_pieces(SpirvEmitter *emitter, const Value *pieces, unsigned count)
{
    if (count == 1)
        return pieces[0];
    Value low = join_pieces(emitter, pieces, count / 2);
    Value high = join_pieces(emitter, pieces + count / 2, count / 2);
    return spv_slice(emitter, low, high, 0, 2U * low.type.lanes);
}

Value spv_compute_in_pieces(SpirvEmitter *emitter, SpvOp op, Type type, Kind from,
                            Operands function, Operands arguments)
{
    Type narrow = type_of(type.kind, WIDEST_SPMD_VECTOR);
    Value pieces[MAX_LANES / WIDEST_SPMD_VECTOR];
    unsigned count = type.lanes / narrow.lanes;
    for (unsigned piece = 0; piece < count; piece++) {
        Operands operands = function;
        for (size_t i = 0; i < arguments.count; i++) {
            Value whole = {arguments.words[i], type_of(from, type.lanes)};
            Value part = spv_slice(emitter, whole, whole, piece * narrow.lanes, narrow.lanes);
            operands = spv_join(emitter->out, operands, OPERANDS(part.id));
        }
        pieces[piece] = spv_compute(emitter, op, narrow, operands);
    }
    return join_pieces(emitter, pieces, count);
}

static Value move_pieces(SpirvEmitter *emitter, const Var *buffer, Value offset, Value value,
                         unsigned alignment)
{
    unsigned lanes = ESIMD_BLOCK_BYTES / kind_bytes(value.type.kind);
    if (value.type.lanes <= lanes)
        return spv_move(emitter, buffer, offset, value, alignment);
    Value pieces[MAX_LANES * sizeof(Scalar) / ESIMD_BLOCK_BYTES] = {0};
    unsigned count = value.type.lanes / lanes;
    for (unsigned piece = 0; piece < count; piece++) {
        Value first = spv_int(emitter, TYPE_INDEX, (int64_t)piece * lanes);
        Value part = value.id ? spv_slice(emitter, value, value, piece * lanes, lanes)
                              : (Value){0, type_of(value.type.kind, lanes)};
        pieces[piece] =
            spv_move(emitter, buffer, spv_binary(emitter, OP_ADD, offset, first), part, alignment);
    }
    return value.id ? (Value){0} : join_pieces(emitter, pieces, count);
}

/* The language promises only an element's alignment, so what a block needs beyond it is tested. */
Value spv_move_blocks(SpirvEmitter *emitter, const Var *buffer, Value offset, Value value)
{
    unsigned promised = kind_bytes(value.type.kind);
    unsigned needed = value.id ? BLOCK_ALIGNMENT : READ_ALIGNMENT;
    if (promised >= needed || promised * value.type.lanes < BLOCK_ALIGNMENT ||
        spv_binding(emitter, buffer).storage != SpvStorageClassCrossWorkgroup)
        return move_pieces(emitter, buffer, offset, value, promised);
    Value address = spv_compute(emitter, SpvOpConvertPtrToU, type_scalar(KIND_U64),
                                OPERANDS(spv_address(emitter, buffer, offset)));
    Value excess =
        spv_binary(emitter, OP_BIT_AND, address, spv_int(emitter, address.type, needed - 1));
    Fork fork =
        spv_fork(emitter, spv_binary(emitter, OP_EQ, excess, spv_int(emitter, address.type, 0)));
    spv_otherwise(emitter, &fork, move_pieces(emitter, buffer, offset, value, needed));
    return spv_join_ways(emitter, &fork, move_pieces(emitter, buffer, offset, value, promised));
}

/* The bytes of the shared buffers that come before `until`, each padded to a block's alignment. */
static bool add_shared_bytes(const Node *code, const Node *until, uint64_t *bytes)
{
    if (code == until)
        return true;
    if (code->op == OP_ALLOC && code->choice == SPACE_SHARED)
        *bytes += (alloc_bytes(code) + BLOCK_ALIGNMENT - 1) / BLOCK_ALIGNMENT * BLOCK_ALIGNMENT;
    EACH_OPERAND(operand, code)
        if (add_shared_bytes(*operand, until, bytes))
            return true;
    return false;
}

/* A Workgroup variable would land in global memory. Instead the kernel states its need, and its
 * shared memory starts at address 0. */
Id spv_place_shared(SpirvEmitter *emitter, const Node *alloc, Id element)
{
    SpirvWriter *out = emitter->out;
    uint64_t offset = 0, total = 0;
    add_shared_bytes(emitter->function->body, alloc, &offset);
    add_shared_bytes(emitter->function->body, NULL, &total);
    total = total ? total : BLOCK_ALIGNMENT;
    if (total > UINT32_MAX)
        diagnose(emitter->diagnostics, SEVERITY_ERROR, alloc->span,
                 "no device has as much shared memory as @%s needs", emitter->function->name);
    Id word = spv_type(emitter, type_scalar(KIND_U64));
    if (!emitter->shared_memory) {
        Id length = spv_int(emitter, TYPE_INDEX, (int64_t)(total / sizeof(uint64_t))).id;
        Id array = spv_unique(out, PART_GLOBALS, SpvOpTypeArray, 0, OPERANDS(word, length));
        emitter->shared_memory =
            spv_define(out, PART_GLOBALS, SpvOpConstantNull,
                       spv_pointer_type(emitter, SpvStorageClassWorkgroup, array), NO_OPERANDS);
        spv_put(out, PART_MODES, SpvOpExecutionMode,
                OPERANDS(spv_function_id(emitter, emitter->function),
                         SpvExecutionModeSharedLocalMemorySizeINTEL, (uint32_t)total));
    }
    Id zero = spv_int(emitter, TYPE_INDEX, 0).id;
    Id position = spv_int(emitter, TYPE_INDEX, (int64_t)(offset / sizeof(uint64_t))).id;
    Id start = spv_define(out, PART_BODY, SpvOpPtrAccessChain,
                          spv_pointer_type(emitter, SpvStorageClassWorkgroup, word),
                          OPERANDS(emitter->shared_memory, zero, position));
    if (element == word)
        return start;
    return spv_define(out, PART_BODY, SpvOpBitcast,
                      spv_pointer_type(emitter, SpvStorageClassWorkgroup, element),
                      OPERANDS(start));
}
