/* Evaluates expressions. */
#include "reference/machine.h"

bool any_lane_active(const Mask *mask)
{
    for (unsigned lane = 0; lane < mask->lanes; lane++)
        if (is_active(mask, mask->lanes, lane))
            return true;
    return false;
}

bool spend_steps(Machine *machine, uint64_t steps)
{
    Evaluation *evaluation = machine->evaluation;
    evaluation->steps += steps;
    if (evaluation->step_limit == 0 || evaluation->steps <= evaluation->step_limit)
        return true;
    evaluation->ending = ENDING_OUT_OF_STEPS;
    error_printf(machine->error, "the program ran for too long");
    return false;
}

bool forgive(Machine *machine, Kind kind, Value *result)
{
    *result = (Value){.bits = scalar_from_double(kind, machine->evaluation->forgiveness)};
    return machine->evaluation->forgiveness != 0;
}

/* One lane of a scalar operation. `result` may be one of the operands. */
static bool apply(Machine *machine, const Node *node, Op op, Kind kind, const Value *operands,
                  unsigned count, bool acts, Value *result)
{
    Scalar bits[3], value;
    bool has_slack = kind_is(kind, CLASS_FLOAT);
    for (unsigned i = 0; i < count; i++) {
        bits[i] = operands[i].bits;
        has_slack |= slack_exists(operands[i].slack);
    }
    ScalarStatus status = scalar_apply((ScalarOp)op, kind, bits, &value);
    result->slack = machine->tolerance && has_slack
                        ? slack_of_operation(op, kind, operands, value, machine->tolerance->fp)
                        : (Slack){0};
    if (machine->tolerance && machine->tolerance->leeway)
        result->slack =
            slack_with_leeway(result->slack, op, kind, value, machine->tolerance->leeway);
    result->bits = value;
    if (status == SCALAR_OK || !acts)
        return true;
    if (status == SCALAR_DIVIDED_BY_ZERO ? forgive(machine, kind, result)
                                         : machine->evaluation->wraps_index)
        return true;
    if (status == SCALAR_INDEX_OVERFLOWED)
        machine->evaluation->ending = ENDING_UNDEFINED;
    return succeeds(machine, node, error_of_status(machine->error, status));
}

static bool combine_lane(Machine *machine, const Node *node, Op op, Value a, Value b, bool acts,
                         Value *result)
{
    return apply(machine, node, op, node->type.kind, (Value[]){a, b}, 2, acts, result);
}

bool combine(Machine *machine, const Node *node, Op op, Value a, Value b, Value *result)
{
    return combine_lane(machine, node, op, a, b, true, result);
}

/* For a step whose place in the order is free even under --fp=strict. */
bool combine_in_any_order(Machine *machine, const Node *node, Op op, Value a, Value b,
                          Value *result)
{
    bool going = combine(machine, node, op, a, b, result);
    if (machine->tolerance)
        result->slack =
            slack_of_operation(op, node->type.kind, (Value[]){a, b}, result->bits, FP_CONTRACT);
    return going;
}

static Value convert(const Machine *machine, const Node *node, const Value *operand)
{
    Kind to = node->type.kind;
    Kind from = node->args[0]->type.kind;
    if (node->op == OP_CAST) {
        Scalar bits = scalar_cast(to, from, operand->bits);
        return (Value){bits, slack_of_cast(to, from, operand, bits)};
    }
    /* Nothing fixes the bits of a NaN that arithmetic made. */
    bool is_unsure = slack_exists(operand->slack) || isnan(scalar_to_double(from, operand->bits));
    return (Value){scalar_from_bits(to, operand->bits),
                   machine->tolerance && is_unsure ? SLACK_UNKNOWN : (Slack){0}};
}

static Value pick(const Value *condition, const Value *then, const Value *otherwise)
{
    Value value = condition->bits ? *then : *otherwise;
    if (slack_exists(condition->slack))
        value.slack = SLACK_UNKNOWN;
    return value;
}

/* Replaces the operands with the result. */
static bool compute_lanes(Machine *machine, const Node *node, const Mask *mask, Value *values)
{
    unsigned lanes = node->type.lanes;
    for (unsigned lane = 0; lane < lanes; lane++) {
        Value gathered[3] = {{0}};
        const Value *operands = lanes > 1 ? gathered : values;
        for (unsigned i = 0; lanes > 1 && i < node->count; i++)
            gathered[i] = values[i * lanes + lane];
        if (node->op == OP_SELECT)
            values[lane] = pick(&operands[0], &operands[1], &operands[2]);

        else if (!op_is_scalar(node->op))
            values[lane] = convert(machine, node, operands);
        else if (!apply(machine, node, node->op, node->args[0]->type.kind, operands, node->count,
                        is_active(mask, lanes, lane), &values[lane]))
            return false;
    }
    return true;
}

static bool make_ramp(Machine *machine, const Node *node, const Mask *mask, const Value *operands,
                      Value *result)
{
    for (unsigned lane = 0; lane < node->type.lanes; lane++) {
        Value offset = {.bits = scalar_cast(node->type.kind, KIND_INDEX, lane)};
        bool acts = is_active(mask, node->type.lanes, lane);
        if (!combine_lane(machine, node, OP_MUL, offset, operands[1], acts, &offset) ||
            !combine_lane(machine, node, OP_ADD, operands[0], offset, acts, &result[lane]))
            return false;
    }
    return true;
}

static bool reduce_lanes(Machine *machine, const Node *node, Value *lanes)
{
    for (unsigned half = node->args[0]->type.lanes / 2; half > 0; half /= 2)
        for (unsigned lane = 0; lane < half; lane++)
            if (!combine(machine, node, op_combiner_of(node->op), lanes[lane], lanes[lane + half],
                         &lanes[lane]))
                return false;
    return true;
}

/* For broadcast, extract and shuffle. */
static void move_lanes(const Node *node, const Value *operands, Value *result)
{
    unsigned source_lanes = node->args[0]->type.lanes;
    for (unsigned lane = 0; lane < node->type.lanes; lane++) {
        Value from = node->op == OP_BROADCAST ? (Value){0} : operands[source_lanes + lane];
        result[lane] = operands[from.bits % source_lanes];
        if (slack_exists(from.slack))
            result[lane].slack = SLACK_UNKNOWN;
    }
}

/* For `?:`, and for `a && b` and `a || b`, whose other arm is `a` itself. */
static bool evaluate_lazily(Machine *machine, const Node *node, const Mask *mask, Value *out)
{
    unsigned lanes = node->type.lanes;
    unsigned condition_lanes = node->args[0]->type.lanes;
    if (!evaluate(machine, node->args[0], mask, out))
        return false;
    Value *arms[2] = {out, out}; /* for a true condition, and a false one */
    Value *unused = out + condition_lanes;
    for (unsigned i = 1; i < node->count; i++) {
        Mask guard = {mask, out, condition_lanes, i == 1 && node->op != OP_OR};
        if (!any_lane_active(&guard))
            continue;
        if (!evaluate(machine, node->args[i], condition_lanes > 1 ? &guard : mask, unused))
            return false;
        arms[!guard.wanted] = unused;
        unused += lanes;
    }
    for (unsigned lane = 0; lane < lanes; lane++) {
        const Value *condition = &out[lane % condition_lanes];
        machine->wavered |= slack_exists(condition->slack) && node_has(node, EFFECTS_CALL);
        unused[lane] = pick(condition, &arms[0][lane], &arms[1][lane]);
    }
    copy_lanes(out, unused, lanes);
    return true;
}

/* Folds the value into `total`, over the ranges from `position` on. */
static bool reduce_ranges(Machine *machine, const Node *node, uint32_t position, const Mask *mask,
                          Value *total)
{
    unsigned lanes = node->type.lanes;
    Value *scratch = total + lanes;
    if (position + 1 == node->count) {
        bool going = evaluate(machine, node_last(node), mask, scratch);
        for (unsigned lane = 0; going && lane < lanes; lane++)
            going = combine_lane(machine, node, node->choice, total[lane], scratch[lane],
                                 is_active(mask, lanes, lane), &total[lane]);
        return going;
    }
    Range range = {.step = 1};
    if (!range_begin(machine, node->args[position], scratch, &range)) {
        /* The check of the step goes with a reducer whose value is unused. */
        bool going = range.step < 1;
        for (unsigned lane = 0; going && lane < lanes; lane++)
            going = forgive(machine, node->type.kind, &total[lane]);
        return going;
    }
    while (range_next(&range))
        if (!reduce_ranges(machine, node, position + 1, mask, total))
            return false;
    machine->wavered |= range.is_unsure && node_has(node, EFFECTS_CALL);
    for (unsigned lane = 0; range.is_unsure && lane < lanes; lane++)
        total[lane].slack = SLACK_UNKNOWN;
    return true;
}

bool evaluate_operands(Machine *machine, const Node *node, const Mask *mask, Value *out)
{
    EACH_OPERAND(operand, node) {
        /* Half of all nodes are variables, which are quicker to read here. */
        if ((*operand)->op == OP_VAR)
            copy_lanes(out, variable_of(machine, (*operand)->var), (*operand)->type.lanes);
        else if (!evaluate(machine, *operand, mask, out))
            return false;
        out += width_of(*operand);
    }
    return true;
}

/* For the nodes whose result must not overwrite their operands as it is made. */
static bool compute_aside(Machine *machine, const Node *node, const Mask *mask,
                          const Value *operands, Value *result)
{
    if (node->op == OP_BARRIER || op_is_collective(node->op))
        return meet(machine, node, operands, result);
    if (op_info(node->op).effects == EFFECT_ASKS) {
        *result = answer_builtin(machine->item, node->op, operands);
        return true;
    }
    switch (node->op) {
    case OP_RAMP:
        return make_ramp(machine, node, mask, operands, result);
    case OP_BROADCAST:
    case OP_EXTRACT:
    case OP_SHUFFLE:
        move_lanes(node, operands, result);
        return true;
    case OP_IS_ALIGNED:
        result->bits = (operands[width_of(node->args[0])].bits & (node->args[2]->value - 1)) == 0;
        return true;
    case OP_CHECKED:
        return check_subscripts(machine, node, mask, operands, result);
    case OP_INVOKE:
        return invoke_function(machine, node, operands, result);
    case OP_CALL:
    case OP_LAUNCH:
        return call_function(machine, node, operands, result);
    case OP_LOAD:
    case OP_STORE:
    case OP_ADDRESS:
    case OP_FLAT_LOAD:
    case OP_FLAT_STORE:
    case OP_FLAT_ADDRESS:
    case OP_ATOMIC:
    case OP_FLAT_ATOMIC:
        return access_buffer(machine, node, mask, operands, result);
    default:
        return reach_outside(machine, node, operands, result);
    }
}

static bool evaluate_eagerly(Machine *machine, const Node *node, const Mask *mask, Value *out)
{
    Op op = node->op;
    bool takes_whole_operands =
        op == OP_CALL || op == OP_INVOKE || (op >= OP_RAMP && op <= OP_REDUCE_ALL);
    if (!evaluate_operands(machine, node, takes_whole_operands ? NULL : mask, out))
        return false;
    if (op_is_scalar(op) || op == OP_CAST || op == OP_REINTERPRET || op == OP_SELECT)
        return compute_lanes(machine, node, mask, out);
    if (op_is_horizontal(op))
        return reduce_lanes(machine, node, out);
    if (op == OP_VECTOR || op == OP_CONCAT || op == OP_VIEW || op == OP_GRID || op == OP_PREFETCH ||
        op_is_view(op))
        return true;
    Value *result = out;
    EACH_OPERAND(operand, node)
        result += width_of(*operand);
    *result = (Value){0};
    if (!compute_aside(machine, node, mask, out, result))
        return false;
    copy_lanes(out, result, node->type.lanes);
    return true;
}

static bool evaluate_node(Machine *machine, const Node *node, const Mask *mask, Value *out)
{
    switch (node->op) {
    case OP_CONST:
        *out = (Value){.bits = node->value};
        return true;
    case OP_STRING:
        *out = (Value){.bits = (uintptr_t)node->text};
        return true;
    case OP_BUFFER:
        *out = (Value){.bits = (uintptr_t)first_element(buffer_of(machine, node->var), node->var)};
        return true;
    case OP_VAR:
        copy_lanes(out, variable_of(machine, node->var), node->type.lanes);
        return true;
    case OP_AND:
    case OP_OR:
    case OP_CHOOSE:
        return evaluate_lazily(machine, node, mask, out);
    case OP_LET_IN:
        if (!evaluate(machine, node->args[0], mask, out))
            return false;
        copy_lanes(variable_of(machine, node->var), out, node->var->type.lanes);
        return evaluate(machine, node->args[1], mask, out);
    case OP_REDUCE:
        for (unsigned lane = 0; lane < node->type.lanes; lane++)
            out[lane] = (Value){.bits = scalar_identity(node->choice, node->type.kind)};
        return reduce_ranges(machine, node, 0, mask, out);
    default:
        return evaluate_eagerly(machine, node, mask, out);
    }
}

/* A value that is dropped puts nothing in doubt. */
bool evaluate_and_drop(Machine *machine, const Node *node, const Mask *mask, Value *scratch)
{
    return spend_steps(machine, 1) && evaluate_node(machine, node, mask, scratch);
}

bool evaluate(Machine *machine, const Node *node, const Mask *mask, Value *out)
{
    if (!spend_steps(machine, 1) || !evaluate_node(machine, node, mask, out))
        return false;
    for (unsigned lane = 0; machine->tolerance && lane < node->type.lanes; lane++) {
        if (slack_exists(out[lane].slack)) {
            machine->has_rounded = true;
            machine->tolerance->may_fail_otherwise |= !kind_is(node->type.kind, CLASS_FLOAT);
        }
    }
    return true;
}
