/* Calls functions, from the host and from one another. */
#include "reference/machine.h"
#include "runtime/host.h"
#include "runtime/value.h"
#include "support/stack.h"

#include <stdlib.h>
#include <string.h>

/* 10,000 calls, each under a deep tree, fit no one stack. So calls use only so much of the host's,
 * and then move to a thread with a stack of its own, whose second half is for one function's tree.
 */
enum {
    HOST_STACK_BYTES = 256 * 1024,
    THREAD_STACK_BYTES = 32 * 1024 * 1024
};

static uintptr_t stack_position(void)
{
    return (uintptr_t)__builtin_frame_address(0);
}

/* How many Values an argument takes. Those of an invoke_simd have been gathered into vectors. */
static unsigned argument_width(const Node *call, size_t position)
{
    if (op_is_view(call->args[position]->op))
        return width_of(call->args[position]);
    return call->callee->params.items[position]->var->type.lanes;
}

static int call_begin(Call *call, Machine *machine, const Function *function, Value *result)
{
    const Plan *plan = map_get(&machine->reference->plans, function);
    size_t buffer_bytes = plan->buffers * sizeof(Buffer);
    char *memory = malloc(buffer_bytes + (plan->variables + plan->scratch + 1) * sizeof(Value));
    *call = (Call){.machine = machine, .function = function, .plan = plan};
    if (!memory) {
        error_printf(machine->error, "out of memory");
        return -1;
    }
    memset(memory, 0, buffer_bytes);
    call->frame = (Frame){(Value *)(memory + buffer_bytes), (Buffer *)memory, NULL, result};
    return 0;
}

/* The same function and arguments, in a frame of its own. */
int call_copy(Call *copy, const Call *call)
{
    if (call_begin(copy, call->machine, call->function, call->frame.result) != 0)
        return -1;
    memcpy(copy->frame.buffers, call->frame.buffers, call->plan->buffers * sizeof(Buffer));
    memcpy(copy->frame.variables, call->frame.variables, call->plan->variables * sizeof(Value));
    return 0;
}

void call_end(Call *call)
{
    release_records(&call->frame);
    free(call->frame.buffers);
}

static Value *call_variable(const Call *call, const Var *var)
{
    return &call->frame.variables[call->machine->reference->places[var->id]];
}

static void set_sizes(const Call *call, const Scalar *slots)
{
    const Function *function = call->function;
    for (size_t i = 0; i < function->sizes.count; i++)
        *call_variable(call, function->sizes.items[i]) =
            (Value){.bits = slots[function->params.count + i]};
}

static void run_body(Call *call)
{
    call->flow = execute(call->machine, call->function->body, NULL,
                         call->frame.variables + call->plan->variables);
}

static void *run_body_on_thread(void *context)
{
    Call *call = context;
    call->machine->stack_floor = stack_position() - THREAD_STACK_BYTES / 2;
    run_body(call);
    return NULL;
}

static void run_body_on_new_stack(Call *call)
{
    call->flow = FLOW_FAILED;
    if (!stack_run(THREAD_STACK_BYTES, run_body_on_thread, call))
        error_printf(call->machine->error, "out of memory for the call stack");
}

bool call_run(Call *call)
{
    Machine *machine = call->machine;
    Machine caller = *machine;
    machine->frame = &call->frame;
    machine->depth++;
    machine->wavered = false;
    if (stack_position() > machine->stack_floor)
        run_body(call);
    else
        run_body_on_new_stack(call);
    for (unsigned lane = 0; machine->wavered && lane < call->function->result.lanes; lane++)
        call->frame.result[lane].slack = SLACK_UNKNOWN;
    return_to(machine, &caller);
    return call->flow != FLOW_FAILED;
}

/* A call that passes its sizes may differ from what its buffers bind only in an idle stride. */
static int take_passed_sizes(const Signature *signature, const TircValue *args, const Value *sizes,
                             Scalar *slots, TircError *error)
{
    for (uint32_t i = 0; i < signature->size_count; i++)
        slots[signature->parameter_count + i] = sizes[i].bits;
    for (uint32_t at = 0; at < signature->parameter_count; at++) {
        const Parameter *parameter = &signature->parameters[at];
        for (unsigned d = 0; d < parameter->rank; d++) {
            const DLTensor *tensor = args[at].as.tensor;
            int64_t extent, stride = tensor->strides[d];
            if (formula_evaluate(&parameter->shape[d], slots, &extent, error) != 0 ||
                (parameter->strides && tensor->shape[d] > 1 && !tensor_is_empty(tensor) &&
                 formula_evaluate(&parameter->strides[d], slots, &stride, error) != 0))
                return -1;
            if (extent != tensor->shape[d] || stride != tensor->strides[d])
                return error_printf(error, "argument '%s' of @%s does not have the sizes passed",
                                    parameter->name, signature->name);
        }
    }
    return 0;
}

/* Checks a call's arguments as a host's are checked, and fills the callee's slots. A vector stands
 * in as its first lane, which no shape can use. Not inlined: its arrays would stay on the stack. */
__attribute__((noinline)) static int bind_call(const Call *call, const Node *node,
                                               const Value *operands, Value *result)
{
    Machine *machine = call->machine;
    Signature signature = *call->plan->signature;
    Parameter parameters[MAX_PARAMETERS];
    TircValue args[MAX_PARAMETERS];
    DLTensor tensors[MAX_PARAMETERS];
    Scalar slots[MAX_PARAMETERS];
    const Value *next = operands;
    for (uint32_t i = 0; i < signature.parameter_count; next += argument_width(node, i++)) {
        parameters[i] = signature.parameters[i];
        parameters[i].lanes = 1;
        args[i] = value_from_scalar(parameters[i].kind, next->bits);
        if (parameters[i].passing != PASS_VALUE) {
            const Var *param = call->function->params.items[i]->var;
            tensors[i] = tensor_of_buffer(call_buffer(call, param), param);
            args[i] = (TircValue){.tag = TIRC_TENSOR, .as.tensor = &tensors[i]};
        }
    }
    signature.parameters = parameters;
    signature.result_lanes = 1;
    int32_t count = (int32_t)signature.parameter_count;
    if (signature_bind(&signature, args, count, slots, NULL, machine->error) != 0 ||
        (node->count > signature.parameter_count + (node->op == OP_LAUNCH) &&
         take_passed_sizes(&signature, args, next, slots, machine->error) != 0))
        return -1;
    set_sizes(call, slots);
    if (call->function->body)
        return 0;
    result->slack = slack_of_foreign_call(machine, node, operands);
    return host_call_extern(machine->evaluation->host, call->plan->signature, slots, &result->bits,
                            machine->error);
}

/* Returns the operands that follow the arguments, or NULL after an error. */
static const Value *pass_arguments(const Call *call, const Node *node, const Value *operands)
{
    for (size_t i = 0; i < call->function->params.count; operands += argument_width(node, i++)) {
        const Var *param = call->function->params.items[i]->var;
        if (!var_is_buffer(param))
            copy_lanes(call_variable(call, param), operands, param->type.lanes);
        else if (!take_view(call->machine, node->args[i], operands, call_buffer(call, param)))
            return NULL;
    }
    return operands;
}

/* All that a callee does may depend on the shapes that it is given. */
static void doubt_unsure_shapes(const Call *call)
{
    VEC_EACH(param, &call->function->params) {
        if (!var_is_buffer((*param)->var) || !call_buffer(call, (*param)->var)->is_unsure)
            continue;
        call->machine->wavered = true;
        for (unsigned lane = 0; lane < call->function->result.lanes; lane++)
            call->frame.result[lane].slack = SLACK_UNKNOWN;
    }
}

bool call_function(Machine *machine, const Node *node, const Value *operands, Value *result)
{
    const Function *callee = node->callee;
    if (callee->body && machine->depth == MAX_CALL_DEPTH) {
        machine->evaluation->ending = ENDING_UNDEFINED;
        return succeeds(machine, node, error_call_depth(machine->error));
    }
    Call call;
    bool going = succeeds(machine, node, call_begin(&call, machine, callee, result));
    const Value *range = going ? pass_arguments(&call, node, operands) : NULL;
    going = range && succeeds(machine, node, bind_call(&call, node, operands, result));
    if (going && callee->body)
        going = node->op == OP_LAUNCH ? launch_kernel(&call, node, range) : call_run(&call);
    if (going)
        doubt_unsure_shapes(&call);
    call_end(&call);
    return going;
}

static int take_host_arguments(const Call *call, const TircValue *args, int32_t count)
{
    const Machine *machine = call->machine;
    Scalar slots[MAX_PARAMETERS];
    Reach reaches[MAX_PARAMETERS];
    if (signature_bind(call->plan->signature, args, count, slots, reaches, machine->error) != 0)
        return -1;
    set_sizes(call, slots);
    for (int32_t i = 0; i < count; i++) {
        const Var *param = call->function->params.items[i]->var;
        if (!var_is_buffer(param)) {
            *call_variable(call, param) = (Value){.bits = slots[i]};
            continue;
        }
        Buffer *buffer = call_buffer(call, param);
        buffer->origin = scalar_to_address(slots[i]);
        buffer->reach = reaches[i];
        for (int32_t d = 0; d < param->rank; d++) {
            buffer->shape[d] = args[i].as.tensor->shape[d];
            buffer->strides[d] = tensor_stride(args[i].as.tensor, d);
        }
        if (machine->tolerance && var_is_writable(param))
            buffer->shadow = &machine->tolerance->shadows[i];
    }
    return 0;
}

static void finish_tolerance(const Machine *machine, int32_t count, Slack result)
{
    Tolerance *tolerance = machine->tolerance;
    bool lost_track = machine->shares_memory && machine->has_rounded;
    tolerance->result = lost_track ? SLACK_UNKNOWN : result;
    tolerance->may_fail_otherwise |= lost_track;
    for (int32_t i = 0; i < count; i++)
        tolerance->shadows[i].spoiled |= lost_track;
}

int reference_call(const Reference *reference, const Function *function, Evaluation *evaluation,
                   const TircValue *args, int32_t count, TircValue *result, TircError *error)
{
    Machine machine = {.reference = reference,
                       .evaluation = evaluation,
                       .tolerance = evaluation->tolerance,
                       .error = error,
                       .stack_floor = stack_position() - HOST_STACK_BYTES};
    evaluation->steps = 0;
    evaluation->fit = (Fit){0};
    evaluation->ending = ENDING_FAILED;
    Value value = {0};
    Call call;
    bool returned = call_begin(&call, &machine, function, &value) == 0 &&
                    take_host_arguments(&call, args, count) == 0 && call_run(&call);
    call_end(&call);
    if (machine.tolerance)
        finish_tolerance(&machine, count, value.slack);
    if (!returned)
        return -1;
    evaluation->ending = ENDING_RETURNED;
    *result = value_from_scalar(function->result.kind, value.bits);
    return 0;
}
