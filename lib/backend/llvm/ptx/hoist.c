/* ptxas makes each division and square root of floats a branch around a slow way, and schedules no
 * load across that. A work-item would then wait for memory once before it, and again after it. So
 * in each block, the loads go ahead of the first of those operations. */
#include "backend/llvm/ptx/ptx.h"

enum {
    MOST_HOISTED = 8, /* each holds registers for longer */
    DEEPEST_ADDRESS = 6
};

typedef struct Hoister {
    Emitter *emitter;
    Map late; /* counters: 1 for what has been passed, and still follows that operation */
} Hoister;

static bool branches_in_ptxas(LLVMValueRef instruction)
{
    static const char root[] = "llvm.sqrt";
    if (!LLVMIsACallInst(instruction))
        return LLVMGetInstructionOpcode(instruction) == LLVMFDiv;
    LLVMValueRef callee = LLVMGetCalledValue(instruction);
    return LLVMIsAFunction(callee) &&
           LLVMGetIntrinsicID(callee) == LLVMLookupIntrinsicID(root, sizeof root - 1);
}

static bool may_write(LLVMValueRef instruction)
{
    if (LLVMIsACallInst(instruction)) /* such as a barrier; arithmetic has a result */
        return LLVMGetTypeKind(LLVMTypeOf(instruction)) == LLVMVoidTypeKind;
    return LLVMIsAStoreInst(instruction) || LLVMIsAAtomicRMWInst(instruction) ||
           LLVMIsAAtomicCmpXchgInst(instruction);
}

static bool is_cheap_to_hoist(const Hoister *hoister, LLVMValueRef value, unsigned depth)
{
    if (!map_count(&hoister->late, value))
        return true;
    LLVMOpcode opcode = LLVMGetInstructionOpcode(value);
    bool is_cheap = depth > 0 && (opcode == LLVMGetElementPtr || opcode == LLVMAdd ||
                                  opcode == LLVMSub || opcode == LLVMMul || opcode == LLVMShl ||
                                  opcode == LLVMOr || LLVMIsACastInst(value));
    for (int i = 0; is_cheap && i < LLVMGetNumOperands(value); i++)
        is_cheap = is_cheap_to_hoist(hoister, LLVMGetOperand(value, i), depth - 1);
    return is_cheap;
}

static void hoist(Hoister *hoister, LLVMValueRef value)
{
    if (!map_count(&hoister->late, value))
        return;
    for (int i = 0; i < LLVMGetNumOperands(value); i++)
        hoist(hoister, LLVMGetOperand(value, i));
    *map_counter(hoister->emitter->arena, &hoister->late, value) = 0;
    LLVMInstructionRemoveFromParent(value);
    LLVMInsertIntoBuilder(hoister->emitter->builder, value);
}

static void hoist_in_block(Emitter *emitter, LLVMBasicBlockRef block)
{
    static const char kind[] = "invariant.load";
    unsigned invariant = LLVMGetMDKindIDInContext(emitter->context, kind, sizeof kind - 1);
    LLVMValueRef next = LLVMGetFirstInstruction(block);
    while (next && !branches_in_ptxas(next))
        next = LLVMGetNextInstruction(next);
    if (!next)
        return;
    LLVMPositionBuilderBefore(emitter->builder, next);
    Hoister hoister = {.emitter = emitter};
    bool has_written = false;
    for (unsigned hoisted = 0; next && hoisted < MOST_HOISTED;) {
        LLVMValueRef instruction = next;
        next = LLVMGetNextInstruction(instruction);
        *map_counter(emitter->arena, &hoister.late, instruction) = 1;
        has_written |= may_write(instruction);
        if (LLVMIsALoadInst(instruction) &&
            (!has_written || LLVMGetMetadata(instruction, invariant)) &&
            is_cheap_to_hoist(&hoister, LLVMGetOperand(instruction, 0), DEEPEST_ADDRESS)) {
            hoist(&hoister, instruction);
            hoisted++;
        }
    }
}

void ptx_hoist_loads(Emitter *emitter)
{
    for (LLVMValueRef function = LLVMGetFirstFunction(emitter->module); function;
         function = LLVMGetNextFunction(function))
        for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block;
             block = LLVMGetNextBasicBlock(block))
            hoist_in_block(emitter, block);
}
