/* Expressions, with their operands evaluated from left to right. */
#include "backend/llvm/ptx/ptx.h"

LLVMValueRef *emit_operands(Emitter *emitter, const Node *node)
{
    LLVMValueRef *operands = ARENA_NEW(emitter->arena, LLVMValueRef, node->count);
    for (size_t i = 0; i < node->count; i++)
        operands[i] = emit_expression(emitter, node->args[i]);
    return operands;
}

static LLVMValueRef read_variable(Emitter *emitter, const Var *var)
{
    LLVMValueRef value = value_of(emitter, var);
    if (var->role != ROLE_MUTABLE)
        return value;
    return LLVMBuildLoad2(emitter->builder, register_type(emitter, var->type), value, var->name);
}

/* A test of all lanes guards a quick way, which is the one that should get the registers. */
void branch_on(Emitter *emitter, const Node *condition, LLVMValueRef holds, LLVMBasicBlockRef then,
               LLVMBasicBlockRef otherwise)
{
    LLVMBuilderRef builder = emitter->builder;
    if (condition->op == OP_REDUCE_ALL)
        mark_unlikely(emitter,
                      LLVMBuildCondBr(builder, LLVMBuildNot(builder, holds, ""), otherwise, then));
    else
        LLVMBuildCondBr(builder, holds, then, otherwise);
}

/* `?:`, `&&` and `||`. An arm that is NULL gives the condition. */
static LLVMValueRef choose(Emitter *emitter, const Node *condition, const Node *then,
                           const Node *otherwise)
{
    LLVMValueRef holds = emit_expression(emitter, condition);
    const Node *arms[] = {then, otherwise};
    LLVMBasicBlockRef blocks[] = {new_block(emitter, "then"), new_block(emitter, "else")};
    LLVMBasicBlockRef chosen = new_block(emitter, "chosen");
    LLVMValueRef values[2];
    branch_on(emitter, condition, holds, blocks[0], blocks[1]);
    for (size_t i = 0; i < 2; i++) {
        enter_block(emitter, blocks[i]);
        values[i] = arms[i] ? emit_expression(emitter, arms[i]) : holds;
        blocks[i] = LLVMGetInsertBlock(emitter->builder);
        LLVMBuildBr(emitter->builder, chosen);
    }
    enter_block(emitter, chosen);
    LLVMValueRef phi = LLVMBuildPhi(emitter->builder, LLVMTypeOf(values[0]), "");
    LLVMAddIncoming(phi, values, blocks, 2);
    return phi;
}

static LLVMValueRef apply(Emitter *emitter, const Node *node, LLVMValueRef *operands)
{
    if (op_divides(node->op) && kind_is(node->type.kind, CLASS_INTEGER))
        check_divisor(emitter, node, operands[1]);
    if (op_is_scalar(node->op))
        return emit_operation(emitter, node->op, node->args[0]->type, operands);
    if (node->op >= OP_RAMP && node->op <= OP_REDUCE_ALL)
        return emit_across_lanes(emitter, node, operands);
    switch (node->op) {
    case OP_CAST:
        return emit_cast(emitter, node->type.kind, node->args[0]->type, operands[0]);
    case OP_REINTERPRET:
        return emit_reinterpret(emitter, node->type.kind, node->args[0]->type, operands[0]);
    case OP_SELECT:
        return LLVMBuildSelect(emitter->builder, operands[0], operands[1], operands[2], "");
    case OP_CHECKED:
        if (!emitter->target->unchecked)
            check_subscript(emitter, node, operands);
        return operands[0];
    case OP_FLAT_ATOMIC:
        return emit_atomic(emitter, node, operands);
    case OP_CALL:
        if (node->callee->kind == FUNCTION_EXTERN)
            return emit_extern_call(emitter, node->callee, operands);
        return emit_call(emitter, node->callee, node->span, operands);
    default:
        return emit_outside(emitter, node, operands);
    }
}

static LLVMValueRef emit_by_operator(Emitter *emitter, const Node *node)
{
    switch (node->op) {
    case OP_CONST:
        return constant(emitter, node->type, node->value);
    case OP_STRING:
        return constant_string(emitter, node->text);
    case OP_VAR:
    case OP_BUFFER:
        return read_variable(emitter, node->var);
    case OP_AND:
        return choose(emitter, node->args[0], node->args[1], NULL);
    case OP_OR:
        return choose(emitter, node->args[0], NULL, node->args[1]);
    case OP_CHOOSE:
        return choose(emitter, node->args[0], node->args[1], node->args[2]);
    case OP_FLAT_LOAD:
    case OP_FLAT_STORE:
        return emit_flat_access(emitter, node);
    case OP_STACK_ALLOC:
        return emit_stack_records(emitter, node);
    case OP_CALL_PACKED:
        return emit_packed_call(emitter, node);
    default:
        return apply(emitter, node, emit_operands(emitter, node));
    }
}

/* Gives NULL for an expression of type void. */
LLVMValueRef emit_expression(Emitter *emitter, const Node *node)
{
    LLVMValueRef value;
    if (emitter->gpu && ptx_expression(emitter, node, &value))
        return value;
    LLVMMetadataRef outer = move_to_line(emitter, node->span);
    value = emit_by_operator(emitter, node);
    LLVMSetCurrentDebugLocation2(emitter->builder, outer);
    return value;
}
