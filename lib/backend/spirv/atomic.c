/* Atomics, in relaxed order, on global and shared memory. */
#include "backend/spirv/emitter.h"

typedef struct Cell {
    SpirvEmitter *emitter;
    Id address; /* of an integer */
    Type type;  /* of that integer */
    Id scope, order;
} Cell;

static Value update(const Cell *cell, SpvOp op, Operands values)
{
    return spv_compute(
        cell->emitter, op, cell->type,
        spv_join(cell->emitter->out, OPERANDS(cell->address, cell->scope, cell->order), values));
}

static Value compare_and_swap(const Cell *cell, Value expected, Value value)
{
    return update(cell, SpvOpAtomicCompareExchange, OPERANDS(cell->order, value.id, expected.id));
}

/* Not every device adds floats, and none keeps a NaN in a minimum. The swap compares bits. */
static Value retry_until_swapped(const Cell *cell, Op combiner, Value value)
{
    SpirvEmitter *emitter = cell->emitter;
    Id guess = spv_local_variable(emitter, spv_type(emitter, cell->type));
    spv_do(emitter, SpvOpStore, OPERANDS(guess, update(cell, SpvOpAtomicLoad, NO_OPERANDS).id));
    Id retry = spv_fall_through(emitter);
    Value expected = spv_compute(emitter, SpvOpLoad, cell->type, OPERANDS(guess));
    Value old = spv_reinterpret(emitter, value.type.kind, expected);
    Value combined = spv_binary(emitter, combiner, old, value);
    Value found =
        compare_and_swap(cell, expected, spv_reinterpret(emitter, cell->type.kind, combined));
    spv_do(emitter, SpvOpStore, OPERANDS(guess, found.id));
    Value swapped = spv_binary(emitter, OP_EQ, found, expected);
    Id done = spv_new_id(emitter->out);
    spv_do(emitter, SpvOpBranchConditional, OPERANDS(swapped.id, done, retry));
    spv_enter(emitter, done);
    return old;
}

static SpvOp instruction_for(Atomic atomic, bool has_sign)
{
    const SpvOp instructions[] = {
        [ATOMIC_ADD] = SpvOpAtomicIAdd,
        [ATOMIC_MIN] = has_sign ? SpvOpAtomicSMin : SpvOpAtomicUMin,
        [ATOMIC_MAX] = has_sign ? SpvOpAtomicSMax : SpvOpAtomicUMax,
        [ATOMIC_AND] = SpvOpAtomicAnd,
        [ATOMIC_OR] = SpvOpAtomicOr,
        [ATOMIC_XOR] = SpvOpAtomicXor,
        [ATOMIC_EXCHANGE] = SpvOpAtomicExchange,
    };
    return instructions[atomic];
}

Value spv_atomic(SpirvEmitter *emitter, const Node *node)
{
    const Var *buffer = node->args[0]->var;
    Atomic atomic = node->choice;
    Kind kind = node->type.kind;
    if (kind_bits(kind) == 64)
        spv_need(emitter->out, SpvCapabilityInt64Atomics);
    bool is_shared = spv_binding(emitter, buffer).storage == SpvStorageClassWorkgroup;
    Cell cell = {emitter, .type = type_scalar(kind_unsigned(kind))};
    cell.address =
        spv_address_as(emitter, buffer, spv_expression(emitter, node->args[1]), cell.type);
    cell.scope = spv_word(emitter, is_shared ? SpvScopeWorkgroup : SpvScopeDevice);
    cell.order = spv_word(emitter, SpvMemorySemanticsMaskNone);
    Value value = spv_expression(emitter, node_last(node));
    if (kind_is(kind, CLASS_FLOAT) && atomic != ATOMIC_EXCHANGE)
        return retry_until_swapped(&cell, atomic_combiner(atomic), value);
    value = spv_reinterpret(emitter, cell.type.kind, value);
    Value old = atomic == ATOMIC_CAS
                    ? compare_and_swap(&cell, spv_expression(emitter, node->args[2]), value)
                    : update(&cell, instruction_for(atomic, kind_is(kind, CLASS_SIGNED)),
                             OPERANDS(value.id));
    return spv_reinterpret(emitter, kind, old);
}
