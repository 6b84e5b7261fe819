/* Executes statements. */
#include "ir/block.h"
#include "ir/walk.h"
#include "reference/machine.h"

#include <inttypes.h>
#include <stdlib.h>

static Flow flow_of(bool succeeded)
{
    return succeeded ? FLOW_NEXT : FLOW_FAILED;
}

bool range_begin(Machine *machine, const Node *node, Value *scratch, Range *range)
{
    if (!evaluate_operands(machine, node, NULL, scratch))
        return false;
    *range = (Range){(int64_t)scratch[0].bits, (int64_t)scratch[1].bits, (int64_t)scratch[2].bits,
                     variable_of(machine, node->var), any_is_unsure(scratch, 3)};
    return range->step >= 1 ||
           succeeds(machine, node,
                    error_printf(machine->error, "a loop's step must be 1 or more, but is %" PRId64,
                                 range->step));
}

bool range_next(Range *range)
{
    if (range->next >= range->end)
        return false;
    *range->variable = (Value){.bits = (Scalar)range->next};
    if (__builtin_add_overflow(range->next, range->step, &range->next))
        range->next = range->end;
    return true;
}

/* Returns whether the loop goes on, and else leaves in `flow` how it ends. */
static bool iterate(Machine *machine, const Node *body, const Mask *mask, Value *scratch,
                    Flow *flow)
{
    Flow ending = execute(machine, body, mask, scratch);
    *flow = ending == FLOW_RETURN || ending == FLOW_FAILED ? ending : FLOW_NEXT;
    return ending == FLOW_NEXT || ending == FLOW_CONTINUE;
}

static Flow execute_for(Machine *machine, const Node *loop, const Mask *mask, Value *scratch)
{
    Range range;
    if (!range_begin(machine, loop->args[0], scratch, &range))
        return FLOW_FAILED;
    machine->wavered |= range.is_unsure;
    Flow flow = FLOW_NEXT;
    while (range_next(&range) && iterate(machine, loop->args[1], mask, scratch, &flow))
        continue;
    return flow;
}

static bool decide(Machine *machine, const Node *condition, const Mask *mask, Value *out)
{
    if (!evaluate(machine, condition, mask, out))
        return false;
    waver_if_unsure(machine, out, condition->type.lanes);
    return true;
}

static Flow execute_while(Machine *machine, const Node *loop, const Mask *mask, Value *scratch)
{
    Flow flow = FLOW_NEXT;
    do {
        if (!decide(machine, loop->args[0], mask, scratch))
            return FLOW_FAILED;
    } while (scratch->bits && iterate(machine, loop->args[1], mask, scratch, &flow));
    return flow;
}

static Flow execute_if(Machine *machine, const Node *node, const Mask *mask, Value *scratch)
{
    unsigned lanes = node->args[0]->type.lanes;
    Flow flow = flow_of(decide(machine, node->args[0], mask, scratch));
    for (unsigned branch = 1; branch <= 2 && flow == FLOW_NEXT; branch++) {
        Mask guard = {mask, scratch, lanes, branch == 1};
        if (any_lane_active(&guard))
            flow = execute(machine, node->args[branch], lanes > 1 ? &guard : mask, scratch + lanes);
    }
    return flow;
}

static Flow execute_block(Machine *machine, const Node *block, const Mask *mask, Value *scratch)
{
    Flow flow = FLOW_NEXT;
    uint32_t done = 0;
    while (done < block->count && flow == FLOW_NEXT)
        flow = execute(machine, block->args[done++], mask, scratch);
    for (uint32_t i = 0; i < done; i++)
        if (block->args[i]->op == OP_ALLOC)
            release_buffer(buffer_of(machine, block->args[i]->var));
    return flow;
}

static Flow execute_named(Machine *machine, const Node *block, const Mask *mask, Value *scratch)
{
    bool is_first = true;
    EACH_AXIS(axis, block)
    {
        if (!evaluate_operands(machine, *axis, NULL, scratch))
            return FLOW_FAILED;
        int64_t start = (int64_t)scratch[0].bits;
        int64_t end = (int64_t)scratch[1].bits;
        int64_t value = (int64_t)scratch[2].bits;
        waver_if_unsure(machine, scratch, 3);
        if (value < start || value >= end)
            return flow_of(succeeds(machine, *axis,
                                    error_printf(machine->error,
                                                 "the axis '%s' is %" PRId64
                                                 ", outside its domain %" PRId64 "..%" PRId64,
                                                 (*axis)->var->name, value, start, end)));
        *variable_of(machine, (*axis)->var) = scratch[2];
        is_first &= (*axis)->choice == AXIS_SPATIAL || value == start;
    }
    Flow flow = is_first ? execute(machine, block_init(block), mask, scratch) : FLOW_NEXT;
    return flow == FLOW_NEXT ? execute(machine, node_last(block), mask, scratch) : flow;
}

static int report_assertion(const Machine *machine, const Node *node, const Value *operands)
{
    size_t count = node->count - 2;
    int64_t *values = calloc(count + 1, sizeof(int64_t));
    for (size_t i = 0; values && i < count; i++)
        values[i] = (int64_t)operands[i + 2].bits;
    error_assertion(machine->error, node->args[1]->text, values, values ? count : 0);
    free(values);
    return -1;
}

/* The values in the message are evaluated only if it is needed. */
static Flow execute_assert(Machine *machine, const Node *node, const Mask *mask, Value *scratch)
{
    for (size_t i = 0; i < node->count; i++) {
        if (!evaluate(machine, node->args[i], mask, scratch + i))
            return FLOW_FAILED;
        if (scratch->bits)
            return FLOW_NEXT;
    }
    return flow_of(succeeds(machine, node, report_assertion(machine, node, scratch)));
}

/* For the statements that act once their operands are known. */
static Flow act(Machine *machine, const Node *node, const Mask *mask, const Value *operands)
{
    switch (node->op) {
    case OP_LET:
    case OP_ASSIGN:
        for (unsigned lane = 0; lane < node->var->type.lanes; lane++)
            if (node->op == OP_LET || is_active(mask, node->var->type.lanes, lane))
                variable_of(machine, node->var)[lane] = operands[lane];
        return FLOW_NEXT;
    case OP_ALLOC:
        return flow_of((node->choice == SPACE_SHARED && machine->item
                            ? allocate_shared
                            : allocate_buffer)(machine, node, operands));
    case OP_FREE:
        release_buffer(buffer_of(machine, node->args[0]->var));
        return FLOW_NEXT;
    case OP_BREAK:
        return FLOW_BREAK;
    case OP_CONTINUE:
        return FLOW_CONTINUE;
    case OP_RETURN:
        if (node->count > 0)
            copy_lanes(machine->frame->result, operands, node->args[0]->type.lanes);
        return FLOW_RETURN;
    default:
        return FLOW_NEXT;
    }
}

static Flow execute_node(Machine *machine, const Node *node, const Mask *mask, Value *scratch)
{
    switch (node->op) {
    case OP_BLOCK:
        return execute_block(machine, node, mask, scratch);
    case OP_FOR:
        return execute_for(machine, node, mask, scratch);
    case OP_WHILE:
        return execute_while(machine, node, mask, scratch);
    case OP_IF:
        return execute_if(machine, node, mask, scratch);
    case OP_ASSERT:
        return execute_assert(machine, node, mask, scratch);
    case OP_NAMED:
        return execute_named(machine, node, mask, scratch);
    case OP_PART:
        return flow_of(execute_part(machine, node, scratch));
    case OP_EVALUATE:
        return flow_of(evaluate_and_drop(machine, node->args[0], mask, scratch));
    case OP_STORE:
    case OP_LAUNCH:
    case OP_BARRIER:
        return flow_of(evaluate_and_drop(machine, node, mask, scratch));
    default:
        if (!op_is_statement(node->op))
            return flow_of(evaluate(machine, node, mask, scratch));
        return evaluate_operands(machine, node, mask, scratch) ? act(machine, node, mask, scratch)
                                                               : FLOW_FAILED;
    }
}

/* Whatever the node could have written, had another branch been taken, is now unknown. */
static bool spoil(void *context, const Node *node)
{
    Machine *machine = context;
    for (unsigned lane = 0; node->op == OP_ASSIGN && lane < node->var->type.lanes; lane++)
        variable_of(machine, node->var)[lane].slack = SLACK_UNKNOWN;
    if (node->op == OP_LOAD || node->op == OP_FLAT_LOAD)
        return true;
    EACH_OPERAND(operand, node)
        if ((*operand)->op == OP_BUFFER && buffer_of(machine, (*operand)->var)->shadow)
            buffer_of(machine, (*operand)->var)->shadow->spoiled = true;
    return true;
}

Flow execute(Machine *machine, const Node *statement, const Mask *mask, Value *scratch)
{
    bool outer_wavered = machine->wavered;
    machine->wavered = false;
    Flow flow =
        spend_steps(machine, 1) ? execute_node(machine, statement, mask, scratch) : FLOW_FAILED;
    if (machine->wavered) {
        walk(statement, spoil, machine);
        machine->tolerance->may_fail_otherwise = true;
    }
    /* A jump that may or may not be taken puts the statements around it in doubt as well. */
    machine->wavered = outer_wavered || (machine->wavered && node_has(statement, EFFECTS_JUMP));
    return flow;
}
