/* Atomics, in relaxed order. */
#include "backend/llvm/emitter.h"

#define RELAXED LLVMAtomicOrderingMonotonic

/* Gives the old value, paired with whether it was `expected`. */
static LLVMValueRef compare_and_swap(Emitter *emitter, LLVMValueRef address, LLVMValueRef expected,
                                     LLVMValueRef value)
{
    return LLVMBuildAtomicCmpXchg(emitter->builder, address, expected, value, RELAXED, RELAXED,
                                  false);
}

/* LLVM's own fmin and fmax drop a NaN. The swap compares bits, since a NaN equals nothing. One
 * that would change nothing is left out, so that threads do not queue for it. */
LLVMValueRef retry_until_swapped(Emitter *emitter, const Node *node, LLVMValueRef address,
                                 LLVMValueRef value)
{
    LLVMBuilderRef builder = emitter->builder;
    LLVMTypeRef bits = LLVMIntTypeInContext(emitter->context, kind_bits(node->type.kind));
    LLVMValueRef first = LLVMBuildLoad2(builder, bits, address, "");
    LLVMSetOrdering(first, RELAXED);
    LLVMBasicBlockRef blocks[] = {LLVMGetInsertBlock(builder), new_block(emitter, "swap")};
    LLVMBasicBlockRef retry = new_block(emitter, "retry");
    LLVMBasicBlockRef done = new_block(emitter, "swapped");
    LLVMBuildBr(builder, retry);

    enter_block(emitter, retry);
    LLVMValueRef expected = LLVMBuildPhi(builder, bits, "");
    LLVMValueRef old = LLVMBuildBitCast(builder, expected, LLVMTypeOf(value), "");
    LLVMValueRef combined = emit_operation(emitter, atomic_combiner(node->choice), node->type,
                                           (LLVMValueRef[]){old, value});
    combined = LLVMBuildBitCast(builder, combined, bits, "");
    LLVMBuildCondBr(builder, LLVMBuildICmp(builder, LLVMIntEQ, combined, expected, ""), done,
                    blocks[1]);

    enter_block(emitter, blocks[1]);
    LLVMValueRef pair = compare_and_swap(emitter, address, expected, combined);
    LLVMAddIncoming(expected, (LLVMValueRef[]){first, LLVMBuildExtractValue(builder, pair, 0, "")},
                    blocks, 2);
    LLVMBuildCondBr(builder, LLVMBuildExtractValue(builder, pair, 1, ""), done, retry);
    enter_block(emitter, done);
    return old;
}

static LLVMAtomicRMWBinOp instruction_for(Atomic atomic, Kind kind)
{
    bool has_sign = kind_is(kind, CLASS_SIGNED);
    switch (atomic) {
    case ATOMIC_ADD:
        return kind_is(kind, CLASS_FLOAT) ? LLVMAtomicRMWBinOpFAdd : LLVMAtomicRMWBinOpAdd;
    case ATOMIC_MIN:
        return has_sign ? LLVMAtomicRMWBinOpMin : LLVMAtomicRMWBinOpUMin;
    case ATOMIC_MAX:
        return has_sign ? LLVMAtomicRMWBinOpMax : LLVMAtomicRMWBinOpUMax;
    case ATOMIC_AND:
        return LLVMAtomicRMWBinOpAnd;
    case ATOMIC_OR:
        return LLVMAtomicRMWBinOpOr;
    case ATOMIC_XOR:
        return LLVMAtomicRMWBinOpXor;
    default:
        return LLVMAtomicRMWBinOpXchg;
    }
}

LLVMValueRef emit_atomic(Emitter *emitter, const Node *node, LLVMValueRef *operands)
{
    Atomic atomic = node->choice;
    Kind kind = node->type.kind;
    LLVMValueRef address = element_address(emitter, kind, operands[0], operands[1]);
    if (atomic == ATOMIC_CAS)
        return LLVMBuildExtractValue(
            emitter->builder, compare_and_swap(emitter, address, operands[2], operands[3]), 0, "");
    if (kind_is(kind, CLASS_FLOAT) && (atomic == ATOMIC_MIN || atomic == ATOMIC_MAX))
        return retry_until_swapped(emitter, node, address, operands[2]);
    return LLVMBuildAtomicRMW(emitter->builder, instruction_for(atomic, kind), address, operands[2],
                              RELAXED, false);
}
