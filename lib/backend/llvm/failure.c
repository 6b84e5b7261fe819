/* Run-time checks. One that fails writes its message and position, then unwinds, in cold code. */
#include "backend/llvm/emitter.h"
#include "runtime/native.h"

enum {
    ODDS_AGAINST_FAILURE = 1 << 20
};

void mark_unlikely(Emitter *emitter, LLVMValueRef branch)
{
    static const char name[] = "branch_weights";
    LLVMContextRef context = emitter->context;
    LLVMMetadataRef weights[] = {LLVMMDStringInContext2(context, name, sizeof name - 1),
                                 LLVMValueAsMetadata(constant_i32(emitter, 1)),
                                 LLVMValueAsMetadata(constant_i32(emitter, ODDS_AGAINST_FAILURE))};
    set_metadata(emitter, branch, "prof", COUNT_OF(weights), weights);
}

/* Returns the block where the program goes on if nothing failed. */
LLVMBasicBlockRef begin_failure(Emitter *emitter, LLVMValueRef fails)
{
    LLVMBasicBlockRef failure = new_block(emitter, "failure");
    LLVMBasicBlockRef otherwise = new_block(emitter, "passed");
    mark_unlikely(emitter, LLVMBuildCondBr(emitter->builder, fails, failure, otherwise));
    enter_block(emitter, failure);
    return otherwise;
}

static void store_position(Emitter *emitter, size_t offset, uint32_t value)
{
    store_to(emitter, type_scalar(KIND_U32), byte_address(emitter, emitter->frame.call, offset),
             constant_i32(emitter, value));
}

/* A span on line 0 keeps the position that a callee left. */
void end_failure(Emitter *emitter, Span span, LLVMBasicBlockRef otherwise)
{
    if (span.line != 0) {
        store_position(emitter, offsetof(NativeCall, line), span.line);
        store_position(emitter, offsetof(NativeCall, column), span.column);
    }
    LLVMBasicBlockRef unwind = unwind_block(emitter);
    LLVMBuildBr(emitter->builder, unwind);
    enter_block(emitter, otherwise);
}

static void write_message(Emitter *emitter, const char *name, size_t count, LLVMValueRef *args)
{
    add_call_attribute(emitter, call_by_name(emitter, name, emitter->nothing, count, args), "cold");
}

void check_status(Emitter *emitter, Span span, LLVMValueRef status)
{
    LLVMValueRef fails = LLVMBuildIsNotNull(emitter->builder, status, "");
    end_failure(emitter, span, begin_failure(emitter, fails));
}

void check_divisor(Emitter *emitter, const Node *division, LLVMValueRef divisor)
{
    int64_t known;
    if (node_is_int(division->args[1], &known) && known != 0)
        return;
    LLVMValueRef is_zero = LLVMBuildIsNull(emitter->builder, divisor, "");
    LLVMBasicBlockRef otherwise = begin_failure(emitter, any_lane(emitter, is_zero));
    write_message(emitter, RUNTIME_PREFIX "fail_division", VALUES(emitter->frame.call));
    end_failure(emitter, division->span, otherwise);
}

/* With the extent raised to 0, which is done outside any loop, one comparison tests both ends. */
void check_subscript(Emitter *emitter, const Node *checked, LLVMValueRef *operands)
{
    LLVMValueRef subscript = operands[0];
    LLVMValueRef extent = operands[1];
    LLVMValueRef limit =
        call_intrinsic(emitter, "llvm.smax", VALUES(extent, constant(emitter, checked->type, 0)));
    LLVMValueRef outside = LLVMBuildICmp(emitter->builder, LLVMIntUGE, subscript, limit, "");
    LLVMBasicBlockRef otherwise = begin_failure(emitter, any_lane(emitter, outside));
    LLVMValueRef lane = first_true_lane(emitter, outside);
    subscript = lane_of(emitter, subscript, lane);
    extent = lane_of(emitter, extent, lane);
    write_message(emitter, RUNTIME_PREFIX "fail_subscript",
                  VALUES(emitter->frame.call, operands[2], subscript, extent));
    end_failure(emitter, checked->span, otherwise);
}

/* Before a call that will be `depth` deep and may use `stack_bytes` before it checks again. */
void check_depth(Emitter *emitter, Span span, LLVMValueRef depth, uint64_t stack_bytes)
{
    LLVMBuilderRef builder = emitter->builder;
    LLVMValueRef call = emitter->frame.call;
    LLVMValueRef floor = load_from(emitter, TYPE_INDEX,
                                   byte_address(emitter, call, offsetof(NativeCall, stack_floor)));
    LLVMValueRef needed =
        LLVMBuildAdd(builder, floor, constant_i64(emitter, (int64_t)stack_bytes), "");
    LLVMValueRef top = call_overloaded(emitter, "llvm.stacksave", emitter->pointer, NULL, 0, NULL);
    LLVMValueRef no_room =
        LLVMBuildICmp(builder, LLVMIntULT, to_scalar(emitter, KIND_HANDLE, top), needed, "");
    LLVMValueRef too_deep =
        LLVMBuildICmp(builder, LLVMIntUGT, depth, constant_i64(emitter, MAX_CALL_DEPTH), "");
    LLVMBasicBlockRef otherwise =
        begin_failure(emitter, LLVMBuildOr(builder, no_room, too_deep, ""));
    write_message(emitter, RUNTIME_PREFIX "fail_depth", VALUES(call, depth));
    end_failure(emitter, span, otherwise);
}

void emit_assert(Emitter *emitter, const Node *node)
{
    LLVMValueRef *operands = emit_operands(emitter, node);
    LLVMBasicBlockRef otherwise =
        begin_failure(emitter, LLVMBuildNot(emitter->builder, operands[0], ""));
    uint32_t count = node->count - 2;
    write_message(emitter, RUNTIME_PREFIX "fail_assertion",
                  VALUES(emitter->frame.call, operands[1],
                         words_in_scratch(emitter, count, operands + 2),
                         constant_i64(emitter, count)));
    end_failure(emitter, node->span, otherwise);
}
