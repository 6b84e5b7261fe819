/* Statements and control flow. OpenCL's SPIR-V needs no structure in it. */
#include "backend/spirv/emitter.h"

void spv_enter(SpirvEmitter *emitter, Id block)
{
    spv_do(emitter, SpvOpLabel, OPERANDS(block));
    emitter->block = block;
}

static void jump_and_enter(SpirvEmitter *emitter, Id destination, Id block)
{
    spv_do(emitter, SpvOpBranch, OPERANDS(destination));
    spv_enter(emitter, block);
}

Id spv_fall_through(SpirvEmitter *emitter)
{
    Id block = spv_new_id(emitter->out);
    jump_and_enter(emitter, block, block);
    return block;
}

/* Goes on in a new block if the condition holds. */
static void leave_unless(SpirvEmitter *emitter, Value condition, Id destination)
{
    Id block = spv_new_id(emitter->out);
    spv_do(emitter, SpvOpBranchConditional, OPERANDS(condition.id, block, destination));
    spv_enter(emitter, block);
}

Fork spv_fork(SpirvEmitter *emitter, Value condition)
{
    Fork fork = {.otherwise = spv_new_id(emitter->out)};
    fork.done = spv_new_id(emitter->out);
    leave_unless(emitter, condition, fork.otherwise);
    return fork;
}

void spv_otherwise(SpirvEmitter *emitter, Fork *fork, Value first)
{
    fork->first_value = first.id;
    fork->first_end = emitter->block;
    jump_and_enter(emitter, fork->done, fork->otherwise);
}

Value spv_join_ways(SpirvEmitter *emitter, const Fork *fork, Value second)
{
    Id second_end = emitter->block;
    jump_and_enter(emitter, fork->done, fork->done);
    if (!second.id)
        return second;
    return spv_compute(emitter, SpvOpPhi, second.type,
                       OPERANDS(fork->first_value, fork->first_end, second.id, second_end));
}

static void emit_if(SpirvEmitter *emitter, const Node *node)
{
    Fork fork = spv_fork(emitter, spv_expression(emitter, node->args[0]));
    spv_statement(emitter, node->args[1]);
    spv_otherwise(emitter, &fork, (Value){0});
    spv_statement(emitter, node->args[2]);
    spv_join_ways(emitter, &fork, (Value){0});
}

static void emit_loop_body(SpirvEmitter *emitter, LoopLabels loop, const Node *body)
{
    LoopLabels outer = emitter->loop;
    emitter->loop = loop;
    spv_statement(emitter, body);
    emitter->loop = outer;
}

static void emit_while(SpirvEmitter *emitter, const Node *node)
{
    LoopLabels loop = {.next = spv_fall_through(emitter)};
    loop.done = spv_new_id(emitter->out);
    leave_unless(emitter, spv_expression(emitter, node->args[0]), loop.done);
    emit_loop_body(emitter, loop, node->args[1]);
    jump_and_enter(emitter, loop.next, loop.done);
}

/* What the counter is under while another iteration follows. The next counter cannot be tested,
 * since a step past 1 may carry it over the greatest index. */
static Value last_round_from(SpirvEmitter *emitter, Value end, Value step)
{
    Value least = spv_binary(emitter, OP_ADD, spv_int(emitter, TYPE_INDEX, INT64_MIN), step);
    return spv_binary(emitter, OP_SUB, spv_binary(emitter, OP_MAX, end, least), step);
}

static void emit_for(SpirvEmitter *emitter, const Node *node)
{
    const Node *range = node->args[0];
    Value start = spv_expression(emitter, range->args[0]);
    Value end = spv_expression(emitter, range->args[1]);
    Value step = spv_expression(emitter, range->args[2]);
    LoopLabels loop = {.next = spv_new_id(emitter->out)};
    loop.done = spv_new_id(emitter->out);
    /* Nothing may have checked the step, and a device that hangs is worse than a loop left out. */
    int64_t constant;
    if (!node_is_int(range->args[2], &constant) || constant < 1)
        leave_unless(emitter, spv_binary(emitter, OP_GT, step, spv_int(emitter, TYPE_INDEX, 0)),
                     loop.done);
    bool is_unit = node_is(range->args[2], 1);
    Value limit = is_unit ? end : last_round_from(emitter, end, step);
    Value runs = spv_binary(emitter, OP_LT, start, end);
    Id before = emitter->block;
    leave_unless(emitter, runs, loop.done);

    Id top = emitter->block;
    Value next = {spv_new_id(emitter->out), TYPE_INDEX};
    Value counter =
        spv_compute(emitter, SpvOpPhi, TYPE_INDEX, OPERANDS(start.id, before, next.id, loop.next));
    spv_name(emitter->out, counter.id, range->var->name);
    spv_bind(emitter, range->var, (Binding){.id = counter.id});
    bool was_aligned = emitter->is_aligned;
    emitter->is_aligned |= loop_has_flag(node, "aligned");
    emit_loop_body(emitter, loop, node->args[1]);
    emitter->is_aligned = was_aligned;

    jump_and_enter(emitter, loop.next, loop.next);
    spv_do(emitter, SpvOpIAdd,
           OPERANDS(spv_type(emitter, TYPE_INDEX), next.id, counter.id, step.id));
    Value again = spv_binary(emitter, OP_LT, is_unit ? next : counter, limit);
    spv_do(emitter, SpvOpBranchConditional, OPERANDS(again.id, top, loop.done));
    spv_enter(emitter, loop.done);
}

static Value result_of(SpirvEmitter *emitter, const Node *jump)
{
    Value value = spv_expression(emitter, jump->args[0]);
    return emitter->function->is_invoked ? spv_to_invoked(emitter, value) : value;
}

/* Whatever follows a jump goes in a block that nothing reaches. */
static void emit_jump(SpirvEmitter *emitter, const Node *node)
{
    if (node->op != OP_RETURN)
        spv_do(emitter, SpvOpBranch,
               OPERANDS(node->op == OP_BREAK ? emitter->loop.done : emitter->loop.next));
    else if (node->count > 0)
        spv_do(emitter, SpvOpReturnValue, OPERANDS(result_of(emitter, node).id));
    else
        spv_do(emitter, SpvOpReturn, NO_OPERANDS);
    spv_enter(emitter, spv_new_id(emitter->out));
}

static void emit_assignment(SpirvEmitter *emitter, const Node *node)
{
    const Var *var = node->var;
    Id value = spv_expression(emitter, node->args[0]).id;
    if (node->op == OP_LET) {
        bool is_mutable = var->role == ROLE_MUTABLE;
        Id id = is_mutable ? spv_local_variable(emitter, spv_type(emitter, var->type)) : value;
        spv_bind(emitter, var, (Binding){id, SpvStorageClassFunction});
        if (!is_mutable)
            return;
        spv_name(emitter->out, id, var->name);
    }
    spv_do(emitter, SpvOpStore, OPERANDS(spv_binding(emitter, var).id, value));
}

void spv_statement(SpirvEmitter *emitter, const Node *node)
{
    switch (node->op) {
    case OP_BLOCK:
        EACH_OPERAND(statement, node)
            spv_statement(emitter, *statement);
        break;
    case OP_LET:
    case OP_ASSIGN:
        emit_assignment(emitter, node);
        break;
    case OP_ALLOC:
        spv_alloc(emitter, node);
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
    case OP_BREAK:
    case OP_CONTINUE:
    case OP_RETURN:
        emit_jump(emitter, node);
        break;
    case OP_BARRIER:
        spv_barrier(emitter);
        break;
    case OP_EVALUATE:
        spv_expression(emitter, node->args[0]);
        break;
    default: /* an assert, which a device skips, or a `free` */
        break;
    }
}
