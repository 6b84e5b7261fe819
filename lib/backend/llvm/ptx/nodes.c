/* The expressions and statements that a GPU takes in its own way, or cannot take. */
#include "backend/llvm/ptx/ptx.h"

static LLVMValueRef refuse(Emitter *emitter, const Node *node)
{
    Diagnostics *diagnostics = emitter->gpu->diagnostics;
    if (node->op == OP_INVOKE)
        diagnose(diagnostics, SEVERITY_ERROR, node->span,
                 "invoke_simd needs an Intel GPU, so it cannot be compiled to PTX");
    else
        diagnose(diagnostics, SEVERITY_ERROR, node->span, "a device cannot run this %s",
                 op_info(node->op).spelling);
    return type_is_void(node->type) ? NULL : LLVMConstNull(register_type(emitter, node->type));
}

/* Nothing has checked the divisor, and LLVM may drop any code that leads to a division by 0. */
static LLVMValueRef divide(Emitter *emitter, const Node *node)
{
    LLVMBuilderRef builder = emitter->builder;
    LLVMValueRef *operands = emit_operands(emitter, node);
    operands[1] = LLVMBuildSelect(builder, LLVMBuildIsNull(builder, operands[1], ""),
                                  constant(emitter, node->type, 1), operands[1], "");
    return emit_operation(emitter, node->op, node->type, operands);
}

static bool is_as_on_cpu(const Node *node)
{
    switch (node->op) {
    case OP_CONST:
    case OP_VAR:
    case OP_BUFFER:
    case OP_CAST:
    case OP_REINTERPRET:
    case OP_SELECT:
    case OP_AND:
    case OP_OR:
    case OP_CHOOSE:
        return true;
    case OP_DIV:
        return kind_is(node->type.kind, CLASS_FLOAT);
    case OP_MOD:
        return false;
    default:
        return (op_is_scalar(node->op) && !op_is_transcendental(node->op)) ||
               (node->op >= OP_RAMP && node->op <= OP_REDUCE_ALL);
    }
}

static LLVMValueRef emit_own(Emitter *emitter, const Node *node)
{
    switch (node->op) {
    case OP_DIV:
    case OP_MOD:
    case OP_SIN:
    case OP_COS:
        return kind_is(node->type.kind, CLASS_FLOAT) ? ptx_call_library(emitter, node)
                                                     : divide(emitter, node);
    case OP_CHECKED:
        return emit_expression(emitter, node->args[0]);
    case OP_CALL:
        return node->callee->body ? ptx_call(emitter, node) : refuse(emitter, node);
    case OP_FLAT_LOAD:
    case OP_FLAT_STORE:
        return ptx_access(emitter, node);
    case OP_FLAT_ATOMIC:
        return ptx_atomic(emitter, node);
    case OP_IS_ALIGNED:
        return ptx_is_aligned(emitter, node);
    case OP_PREFETCH: /* other warps fill the wait */
        return NULL;
    case OP_SUBGROUP_ID:
    case OP_SUBGROUP_LOCAL_ID:
        return ptx_subgroup_id(emitter, node->op);
    default:
        if (op_asks_dimension(node->op))
            return ptx_ask(emitter, node->op,
                           emitter->gpu->kernel->function->rank - 1 -
                               (unsigned)node->args[0]->value);
        return op_is_collective(node->op) ? ptx_collective(emitter, node) : refuse(emitter, node);
    }
}

bool ptx_expression(Emitter *emitter, const Node *node, LLVMValueRef *value)
{
    if (is_as_on_cpu(node))
        return false;
    *value = emit_own(emitter, node);
    return true;
}

/* `end - step`, or the least index if that is under it. The step is positive. */
static LLVMValueRef last_round_from(Emitter *emitter, LLVMValueRef end, LLVMValueRef step)
{
    LLVMValueRef least = LLVMBuildOr(emitter->builder, step, constant_i64(emitter, INT64_MIN), "");
    return LLVMBuildSub(emitter->builder, call_intrinsic(emitter, "llvm.smax", VALUES(end, least)),
                        step, "");
}

/* A CPU divides to count the iterations, which would cost a work-item more than most of its loops.
 * The counter is tested before its step, which might carry it past the greatest index. */
static void emit_for(Emitter *emitter, const Node *node)
{
    LLVMBuilderRef builder = emitter->builder;
    LLVMValueRef *range = emit_operands(emitter, node->args[0]);
    LLVMValueRef start = range[0], end = range[1], step = range[2];
    bool is_unit = node_is(node->args[0]->args[2], 1);
    LLVMValueRef limit = is_unit ? end : last_round_from(emitter, end, step);
    /* Nothing may have checked the step, and a device that hangs is worse than a loop left out. */
    LLVMValueRef runs =
        LLVMBuildAnd(builder, LLVMBuildICmp(builder, LLVMIntSLT, start, end, ""),
                     LLVMBuildICmp(builder, LLVMIntSGT, step, constant_i64(emitter, 0), ""), "");
    LLVMBasicBlockRef before = LLVMGetInsertBlock(builder), body = new_block(emitter, "for");
    Loop loop = {new_block(emitter, "for.next"), new_block(emitter, "for.done"), NULL};
    LLVMBuildCondBr(builder, runs, body, loop.done);

    enter_block(emitter, body);
    LLVMValueRef counter = LLVMBuildPhi(builder, emitter->i64, "");
    bind_variable(emitter, node->args[0]->var, counter);
    bool was_aligned = emitter->gpu->is_aligned;
    emitter->gpu->is_aligned |= loop_has_flag(node, "aligned");
    emit_loop_body(emitter, &loop, node->args[1]);
    emitter->gpu->is_aligned = was_aligned;

    enter_block(emitter, loop.next);
    LLVMValueRef next = LLVMBuildNSWAdd(builder, counter, step, "");
    LLVMAddIncoming(counter, (LLVMValueRef[]){start, next},
                    (LLVMBasicBlockRef[]){before, loop.next}, 2);
    LLVMBuildCondBr(builder,
                    LLVMBuildICmp(builder, LLVMIntSLT, is_unit ? next : counter, limit, ""), body,
                    loop.done);
    enter_block(emitter, loop.done);
}

static void emit_plain_return(Emitter *emitter, const Node *node)
{
    const Node *result = node->count > 0 ? node->args[0] : NULL;
    if (result)
        LLVMBuildRet(emitter->builder,
                     ptx_to_passed(emitter, result->type, emit_expression(emitter, result)));
    else
        LLVMBuildRetVoid(emitter->builder);
    enter_block(emitter, new_block(emitter, "unreached"));
}

bool ptx_statement(Emitter *emitter, const Node *node)
{
    switch (node->op) {
    case OP_ALLOC:
        ptx_alloc(emitter, node);
        return true;
    case OP_FOR:
        emit_for(emitter, node);
        return true;
    case OP_RETURN:
        emit_plain_return(emitter, node);
        return true;
    case OP_BARRIER:
        call_by_name(emitter, "llvm.nvvm.barrier0", emitter->nothing, 0, NULL);
        return true;
    default:
        return node->op == OP_ASSERT || node->op == OP_FREE;
    }
}
