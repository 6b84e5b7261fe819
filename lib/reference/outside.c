/* Raw memory, and the host's packed functions. */
#include "reference/machine.h"
#include "runtime/host.h"
#include "runtime/value.h"

#include <stdlib.h>
#include <string.h>

struct Records {
    Records *older;
    const Node *node;
    void *memory;
};

typedef struct PackedTensor {
    DLTensor tensor;
    int64_t layout[2 * MAX_RANK]; /* a copy, since the callee can write to it */
} PackedTensor;

void release_records(Frame *frame)
{
    while (frame->records) {
        Records *older = frame->records->older;
        free(frame->records->memory);
        free(frame->records);
        frame->records = older;
    }
}

static int allocate_records(Machine *machine, const Node *node, size_t count, Scalar *handle)
{
    Records *records = machine->frame->records;
    while (records && records->node != node)
        records = records->older;
    if (!records) {
        records = malloc(sizeof(Records));
        if (!records)
            return error_printf(machine->error, "out of memory");
        *records = (Records){machine->frame->records, node,
                             calloc(count ? count : 1, record_bytes(node->choice))};
        machine->frame->records = records;
    }
    if (!records->memory)
        return error_printf(machine->error, "out of memory");
    *handle = (uintptr_t)memset(records->memory, 0, count * record_bytes(node->choice));
    return 0;
}

/* The operands are a handle, a position, and for a store the value. */
static void access_raw(Machine *machine, const Node *node, const Value *operands, Value *result)
{
    bool stores = node->count == 3;
    Kind kind = (stores ? node->args[2] : node)->type.kind;
    Scalar offset = node->op == OP_GET_FIELD || node->op == OP_SET_FIELD
                        ? operands[1].bits * field_stride(node->choice) + field_offset(node->choice)
                        : operands[1].bits * kind_bytes(kind);
    void *address = scalar_to_address(operands[0].bits + offset);
    machine->shares_memory = true;
    if (stores)
        scalar_store(kind, address, operands[2].bits);
    else
        result->bits = scalar_load(kind, address);
}

Slack slack_of_foreign_call(Machine *machine, const Node *node, const Value *operands)
{
    bool is_unsure = false;
    EACH_OPERAND(operand, node) {
        const Node *named = (*operand)->op == OP_VIEW ? (*operand)->args[0] : *operand;
        if (named->op == OP_BUFFER)
            share_buffer(machine, named->var);
        is_unsure |= slack_exists(operands->slack);
        operands += width_of(*operand);
    }
    return is_unsure ? SLACK_UNKNOWN : (Slack){0};
}

static TircValue pack(const Machine *machine, const Node *operand, const Value *values,
                      PackedTensor *room)
{
    if (operand->op == OP_STRING)
        return (TircValue){.tag = TIRC_STRING, .as.string = operand->text};
    bool is_view = operand->op == OP_VIEW;
    if (!is_view && operand->op != OP_BUFFER)
        return value_from_scalar(operand->type.kind, values->bits);
    DLTensor *tensor = &room->tensor;
    const Var *var = is_view ? operand->args[0]->var : operand->var;
    *tensor = tensor_of_buffer(buffer_of(machine, var), var);
    int32_t rank = is_view ? (int32_t)(operand->count - 1) / 2 : tensor->ndim;
    for (int32_t d = 0; d < rank; d++) {
        room->layout[d] = is_view ? (int64_t)values[1 + d].bits : tensor->shape[d];
        room->layout[rank + d] = is_view ? (int64_t)values[1 + rank + d].bits : tensor->strides[d];
    }
    tensor->ndim = rank;
    tensor->shape = room->layout;
    tensor->strides = room->layout + rank;
    return (TircValue){.tag = TIRC_TENSOR, .as.tensor = tensor};
}

static int call_packed(Machine *machine, const Node *node, const Value *operands, Value *result)
{
    result->slack = slack_of_foreign_call(machine, node, operands);
    TircValue *args = calloc(node->count, sizeof(TircValue) + sizeof(PackedTensor));
    if (!args)
        return error_printf(machine->error, "out of memory");
    PackedTensor *tensors = (PackedTensor *)(args + node->count);
    for (uint32_t i = 0; i < node->count; operands += width_of(node->args[i++]))
        args[i] = pack(machine, node->args[i], operands, &tensors[i]);
    int status = host_call_packed_as(machine->evaluation->host, node->args[0]->text, args + 1,
                                     (int32_t)node->count - 1, node->type.kind, &result->bits,
                                     machine->error);
    free(args);
    return status;
}

static int call_packed_raw(const Machine *machine, const Node *node, const Value *operands)
{
    return host_call_packed_raw(machine->evaluation->host, node->args[0]->text,
                                scalar_to_address(operands[1].bits), (int64_t)operands[2].bits,
                                scalar_to_address(operands[3].bits), machine->error);
}

static int use_device(const Machine *machine, const Node *node, const Value *operands,
                      Value *result)
{
    const TircHost *host = machine->evaluation->host;
    int32_t type = (int32_t)operands[0].bits;
    int32_t id = (int32_t)operands[1].bits;
    if (node->op == OP_DEVICE_FREE)
        return host_device_free(host, type, id, scalar_to_address(operands[2].bits),
                                machine->error);
    void *memory = NULL;
    int status =
        host_device_alloc(host, type, id, (int64_t)operands[2].bits, &memory, machine->error);
    result->bits = (uintptr_t)memory;
    return status;
}

bool reach_outside(Machine *machine, const Node *node, const Value *operands, Value *result)
{
    switch (node->op) {
    case OP_IS_NULL:
        result->bits = operands[0].bits == 0;
        return true;
    case OP_ADDRESS_ADD:
        result->bits = operands[0].bits + operands[1].bits;
        return true;
    case OP_STACK_ALLOC:
        return succeeds(machine, node,
                        allocate_records(machine, node, operands[0].bits, &result->bits));
    case OP_DEVICE_ALLOC:
    case OP_DEVICE_FREE:
        return succeeds(machine, node, use_device(machine, node, operands, result));
    case OP_CALL_PACKED:
        return succeeds(machine, node, call_packed(machine, node, operands, result));
    case OP_CALL_PACKED_RAW:
        return succeeds(machine, node, call_packed_raw(machine, node, operands));
    default:
        access_raw(machine, node, operands, result);
        return true;
    }
}
