/* Statements and control flow. */
#include "backend/llvm/ptx/ptx.h"

#include "ir/walk.h"

#include <string.h>

static void emit_block(Emitter *emitter, const Node *block)
{
    Allocation *outside = emitter->frame.live;
    if (!emit_in_pieces(emitter, block))
        EACH_OPERAND(statement, block)
            emit_statement(emitter, *statement);
    release_newer_than(emitter, outside);
    emitter->frame.live = outside;
}

void bind_variable(Emitter *emitter, const Var *var, LLVMValueRef value)
{
    if (bind_in_record(emitter, var, value))
        return;
    if (var->role == ROLE_MUTABLE) {
        LLVMValueRef address = reserve_stack(emitter, LLVMTypeOf(value), var->name);
        LLVMBuildStore(emitter->builder, value, address);
        value = address;
    }
    map_put(emitter->arena, &emitter->values, var, value);
}

static void emit_let(Emitter *emitter, const Var *var, const Node *initial)
{
    LLVMValueRef value = emit_expression(emitter, initial);
    if (var->role != ROLE_MUTABLE && LLVMIsAInstruction(value) && initial->count > 0)
        LLVMSetValueName2(value, var->name, strlen(var->name));
    bind_variable(emitter, var, value);
}

static void emit_arm(Emitter *emitter, LLVMBasicBlockRef start, const Node *block,
                     LLVMBasicBlockRef next)
{
    enter_block(emitter, start);
    emit_block(emitter, block);
    LLVMBuildBr(emitter->builder, next);
}

static void emit_if(Emitter *emitter, const Node *node)
{
    LLVMValueRef condition = emit_expression(emitter, node->args[0]);
    LLVMBasicBlockRef then = new_block(emitter, "then");
    LLVMBasicBlockRef otherwise = new_block(emitter, "else");
    LLVMBasicBlockRef done = new_block(emitter, "if.done");
    branch_on(emitter, node->args[0], condition, then, otherwise);
    emit_arm(emitter, then, node->args[1], done);
    emit_arm(emitter, otherwise, node->args[2], done);
    enter_block(emitter, done);
}

void emit_loop_body(Emitter *emitter, const Loop *loop, const Node *body)
{
    const Loop *outer = emitter->frame.loop;
    emitter->frame.loop = loop;
    emit_block(emitter, body);
    emitter->frame.loop = outer;
    LLVMBuildBr(emitter->builder, loop->next);
}

static void emit_while(Emitter *emitter, const Node *node)
{
    Loop loop = {new_block(emitter, "while"), new_block(emitter, "while.done"),
                 emitter->frame.live};
    LLVMBasicBlockRef body = new_block(emitter, "while.body");
    LLVMBuildBr(emitter->builder, loop.next);
    enter_block(emitter, loop.next);
    LLVMValueRef condition = emit_expression(emitter, node->args[0]);
    LLVMBuildCondBr(emitter->builder, condition, body, loop.done);
    enter_block(emitter, body);
    emit_loop_body(emitter, &loop, node->args[1]);
    enter_block(emitter, loop.done);
}

/* Of a loop that runs, and unsigned. */
static LLVMValueRef count_iterations(Emitter *emitter, LLVMValueRef start, LLVMValueRef end,
                                     LLVMValueRef step)
{
    LLVMBuilderRef builder = emitter->builder;
    LLVMValueRef reach = LLVMBuildAdd(builder, end, LLVMBuildNot(builder, start, ""), "");
    return LLVMBuildAdd(builder, LLVMBuildUDiv(builder, reach, step, ""), constant_i64(emitter, 1),
                        "");
}

/* The counter's value after the last step of a loop that runs. It may have wrapped, but it equals
 * no earlier value, so testing for it is exact where `< end` would not be. */
static LLVMValueRef final_counter(Emitter *emitter, LLVMValueRef start, LLVMValueRef end,
                                  LLVMValueRef step)
{
    LLVMBuilderRef builder = emitter->builder;
    if (step == constant_i64(emitter, 1))
        return end;
    LLVMValueRef count = count_iterations(emitter, start, end, step);
    return LLVMBuildAdd(builder, start, LLVMBuildMul(builder, count, step, ""), "");
}

static bool streams(const Emitter *emitter, const Node *loop)
{
    return loop_has_flag(loop, "stream") && emitter->machine->is_x86 &&
           !node_has(loop, EFFECT_RETURNS | EFFECT_OPAQUE);
}

static bool is_nest(const void *context, const Node *node)
{
    (void)context;
    return node->op == OP_FOR && node_has(node->args[1], EFFECT_LOOPS);
}

static bool is_outer_loop(const Node *loop)
{
    return loop->args[0]->args[1]->op != OP_CONST && node_find(loop->args[1], is_nest, NULL);
}

void emit_iterations(Emitter *emitter, const Node *node, LLVMValueRef first, LLVMValueRef final,
                     LLVMValueRef step)
{
    LLVMBuilderRef builder = emitter->builder;
    const Var *var = node->args[0]->var;
    LLVMBasicBlockRef before = LLVMGetInsertBlock(builder);
    LLVMBasicBlockRef body = new_block(emitter, "for.body");
    Loop loop = {new_block(emitter, "for.next"), new_block(emitter, "for.exit"),
                 emitter->frame.live};
    LLVMBuildBr(builder, body);

    enter_block(emitter, body);
    LLVMValueRef counter = LLVMBuildPhi(builder, emitter->i64, var->name);
    /* LLVM's strength reduction gains nothing from an outer loop's counter, and in a deep nest it
     * spends an eighth of the compile on following one. */
    bind_variable(emitter, var, is_outer_loop(node) ? made_opaque(emitter, counter) : counter);
    bool starts_stream = !emitter->frame.streams && streams(emitter, node);
    emitter->frame.streams ^= starts_stream;
    emit_loop_body(emitter, &loop, node->args[1]);
    emitter->frame.streams ^= starts_stream;

    enter_block(emitter, loop.next);
    LLVMValueRef next = LLVMBuildAdd(builder, counter, step, "");
    LLVMAddIncoming(counter, (LLVMValueRef[]){first, next},
                    (LLVMBasicBlockRef[]){before, loop.next}, 2);
    LLVMBuildCondBr(builder, LLVMBuildICmp(builder, LLVMIntNE, next, final, ""), body, loop.done);
    enter_block(emitter, loop.done);
    if (starts_stream) /* or another thread might not see those stores */
        call_by_name(emitter, "llvm.x86.sse.sfence", emitter->nothing, 0, NULL);
}

static void emit_for(Emitter *emitter, const Node *node)
{
    LLVMBuilderRef builder = emitter->builder;
    LLVMValueRef *range = emit_operands(emitter, node->args[0]);
    LLVMValueRef start = range[0], end = range[1], step = range[2];
    LLVMBasicBlockRef runs = new_block(emitter, "for");
    LLVMBasicBlockRef done = new_block(emitter, "for.done");
    LLVMBuildCondBr(builder, LLVMBuildICmp(builder, LLVMIntSLT, start, end, ""), runs, done);
    enter_block(emitter, runs);
    if (runs_on_threads(emitter, node))
        emit_on_threads(emitter, node, start, count_iterations(emitter, start, end, step), step);
    else
        emit_iterations(emitter, node, start, final_counter(emitter, start, end, step), step);
    LLVMBuildBr(builder, done);
    enter_block(emitter, done);
}

void jump_out(Emitter *emitter, Op jump, LLVMValueRef result)
{
    const Loop *loop = jump == OP_RETURN ? NULL : emitter->frame.loop;
    release_newer_than(emitter, loop ? loop->outside : NULL);
    if (loop)
        LLVMBuildBr(emitter->builder, jump == OP_BREAK ? loop->done : loop->next);
    else if (emitter->frame.is_piece)
        leave_piece(emitter, jump, result);
    else
        emit_return(emitter, 0, result);
}

/* Whatever follows a jump goes in a block that nothing reaches. */
static void emit_jump(Emitter *emitter, const Node *node)
{
    jump_out(emitter, node->op, node->count > 0 ? emit_expression(emitter, node->args[0]) : NULL);
    enter_block(emitter, new_block(emitter, "unreached"));
}

void emit_statement(Emitter *emitter, const Node *node)
{
    if (emitter->gpu && ptx_statement(emitter, node))
        return;
    LLVMMetadataRef outer = move_to_line(emitter, node->span);
    switch (node->op) {
    case OP_BLOCK:
        emit_block(emitter, node);
        break;
    case OP_LET:
        emit_let(emitter, node->var, node->args[0]);
        break;
    case OP_ASSIGN: {
        LLVMValueRef value = emit_expression(emitter, node->args[0]);
        LLVMBuildStore(emitter->builder, value, value_of(emitter, node->var));
        break;
    }
    case OP_ALLOC:
        emit_alloc(emitter, node);
        break;
    case OP_FREE:
        emit_free(emitter, node->args[0]->var);
        break;
    case OP_FOR:
        emit_for(emitter, node);
        break;
    case OP_WHILE:
        emit_while(emitter, node);
        break;
    case OP_IF:
        emit_if(emitter, node);
        break;
    case OP_ASSERT:
        emit_assert(emitter, node);
        break;
    case OP_BREAK:
    case OP_CONTINUE:
    case OP_RETURN:
        emit_jump(emitter, node);
        break;
    default:
        emit_expression(emitter, node->op == OP_EVALUATE ? node->args[0] : node);
    }
    LLVMSetCurrentDebugLocation2(emitter->builder, outer);
}
