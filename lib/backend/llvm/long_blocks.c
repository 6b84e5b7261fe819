/* LLVM selects and schedules a basic block's instructions in time that grows with the square of
 * their number, so long blocks are cut before code is generated. It would join them again across a
 * plain branch, but not across an empty `asm goto`, which takes no bytes. */
#include "backend/llvm/emitter.h"

enum {
    MOST_INSTRUCTIONS = 600, /* more than a register tile has */
    PART_INSTRUCTIONS = 200
};

/* Of those after the last one that must stay in the first part. */
static size_t count_movable(LLVMBasicBlockRef block)
{
    size_t count = 0;
    for (LLVMValueRef at = LLVMGetLastInstruction(block);
         at && !LLVMIsAPHINode(at) && !LLVMIsAAllocaInst(at); at = LLVMGetPreviousInstruction(at))
        count++;
    return count;
}

static void redirect_jumps(LLVMBasicBlockRef from, LLVMBasicBlockRef to)
{
    for (LLVMUseRef use; (use = LLVMGetFirstUse(LLVMBasicBlockAsValue(from)));) {
        LLVMValueRef jump = LLVMGetUser(use);
        for (unsigned i = 0; i < LLVMGetNumSuccessors(jump); i++)
            if (LLVMGetSuccessor(jump, i) == from)
                LLVMSetSuccessor(jump, i, to);
    }
}

/* The block keeps its end, so the phis after it stay right. */
static void cut_off_head(Emitter *emitter, LLVMBasicBlockRef block, LLVMValueRef rest)
{
    LLVMBuilderRef builder = emitter->builder;
    LLVMBasicBlockRef head = LLVMInsertBasicBlockInContext(emitter->context, block, "");
    redirect_jumps(block, head);
    LLVMPositionBuilderAtEnd(builder, head);
    LLVMSetCurrentDebugLocation2(builder, NULL);
    for (LLVMValueRef first; (first = LLVMGetFirstInstruction(block)) != rest;) {
        LLVMInstructionRemoveFromParent(first);
        LLVMInsertIntoBuilder(builder, first);
    }
    LLVMTypeRef type = LLVMFunctionType(emitter->nothing, NULL, 0, false);
    LLVMValueRef nothing =
        LLVMGetInlineAsm(type, "", 0, "", 0, true, false, LLVMInlineAsmDialectATT, false);
    LLVMBuildCallBr(builder, type, nothing, block, NULL, 0, NULL, 0, NULL, 0, "");
}

static void cut_block(Emitter *emitter, LLVMBasicBlockRef block)
{
    size_t left = count_movable(block);
    if (left <= MOST_INSTRUCTIONS)
        return;
    LLVMValueRef at = LLVMGetLastInstruction(block);
    for (size_t i = 1; i < left; i++)
        at = LLVMGetPreviousInstruction(at);
    for (; left > PART_INSTRUCTIONS; left -= PART_INSTRUCTIONS) {
        for (size_t i = 0; i < PART_INSTRUCTIONS; i++)
            at = LLVMGetNextInstruction(at);
        cut_off_head(emitter, block, at);
    }
}

void cut_long_blocks(Emitter *emitter)
{
    for (LLVMValueRef function = LLVMGetFirstFunction(emitter->module); function;
         function = LLVMGetNextFunction(function))
        for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block;
             block = LLVMGetNextBasicBlock(block))
            cut_block(emitter, block);
}
