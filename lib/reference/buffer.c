/* Allocates buffers, and checks each access to one. */
#include "reference/kernel.h"
#include "runtime/memory.h"
#include "runtime/value.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The members of a work-group all hold a shared one. */
struct Allocation {
    size_t holders;
    Shadow shadow;
};

static const Value *take_lane(const Node *operand, const Value **operands, unsigned lane)
{
    const Value *value = *operands + (type_is_vector(operand->type) ? lane : 0);
    *operands += operand->type.lanes;
    return value;
}

static int report_subscript(const Machine *machine, const Access *access, int dimension,
                            int64_t subscript, int64_t extent)
{
    char what[sizeof machine->error->message];
    if (dimension < 0)
        snprintf(what, sizeof what, "the elements of '%s'", access->var->name);
    else
        snprintf(what, sizeof what, "dimension %d of '%s'", dimension, access->var->name);
    return error_subscript(machine->error, what, subscript, extent);
}

/* Finds the offset from the subscripts, and moves `operands` past them. */
static int locate(const Machine *machine, const Node *node, const Value **operands, unsigned lane,
                  Access *access)
{
    const Buffer *buffer = access->buffer;
    uint64_t offset = (uint64_t)buffer->base; /* an empty buffer's strides can be anything */
    for (int d = 0; d < access->var->rank; d++) {
        const Value *subscript = take_lane(node->args[1 + d], operands, lane);
        access->is_unsure |= slack_exists(subscript->slack);
        if (subscript->bits >= (uint64_t)buffer->shape[d])
            return report_subscript(machine, access, d, (int64_t)subscript->bits, buffer->shape[d]);
        access->subscripts[d] = (int64_t)subscript->bits;
        offset += subscript->bits * (uint64_t)buffer->strides[d];
    }
    access->offset = (int64_t)offset;
    return 0;
}

static int locate_flat(const Machine *machine, const Node *node, const Value **operands,
                       unsigned lane, Access *access)
{
    const Value *offset = take_lane(node->args[1], operands, lane);
    Reach reach = access->buffer->reach;
    access->offset = (int64_t)(offset->bits + (uint64_t)access->buffer->base);
    access->is_unsure |= slack_exists(offset->slack);
    if (access->offset >= reach.first && access->offset < reach.end)
        return 0;
    return report_subscript(machine, access, -1, access->offset, reach.end - reach.first);
}

static char *address_of(const Access *access)
{
    return access->buffer->origin + access->offset * (int64_t)kind_bytes(access->var->type.kind);
}

static Slack *slack_of(const Access *access)
{
    return &access->buffer->shadow->elements[access->offset - access->buffer->reach.first];
}

static Value load(const Access *access)
{
    Value value = {.bits = scalar_load(access->var->type.kind, address_of(access))};
    if (access->buffer->shadow)
        value.slack = access->buffer->shadow->spoiled ? SLACK_UNKNOWN : *slack_of(access);
    return value;
}

static void store(const Access *access, const Value *value)
{
    scalar_store(access->var->type.kind, address_of(access), value->bits);
    if (access->buffer->shadow)
        *slack_of(access) = value->slack;
}

/* Whatever order the work-items ran in here, another could reach the element first. */
static bool access_atomically(Machine *machine, const Node *node, const Access *access,
                              Contention contention, const Value *operands, Value *result)
{
    Value updated;
    *result = load(access);
    if (!update_atomically(machine, node, contention, *result, operands, &updated))
        return false;
    store(access, &updated);
    machine->has_rounded |= slack_exists(updated.slack);
    if (machine->tolerance && access->buffer->history)
        result->slack = SLACK_UNKNOWN;
    return true;
}

/* `operands` are those after the subscripts. */
static bool touch(Machine *machine, const Node *node, const Access *access, const Value *operands,
                  unsigned lane, Value *result)
{
    Contention contention = CONTENTION_NONE;
    if (node->op == OP_ADDRESS)
        result->bits = (uintptr_t)address_of(access);
    else if (access->buffer->history && !record_access(machine, node, access, &contention))
        return false;
    else if (is_atomic(node))
        return access_atomically(machine, node, access, contention, operands, result);
    else if (is_store(node))
        store(access, &operands[lane]);
    else
        *result = load(access);
    return true;
}

static bool access_lane(Machine *machine, const Node *node, const Value *operands, unsigned lanes,
                        unsigned lane, Value *result)
{
    const Var *var = node->args[0]->var;
    int64_t subscripts[MAX_RANK];
    Access access = {.var = var, .buffer = buffer_of(machine, var), .subscripts = subscripts};
    bool is_flat = op_info(node->op).level == LEVEL_LOW;
    bool writes = is_store(node) || is_atomic(node);
    bool is_enabled = true;
    if (is_flat && !is_atomic(node) && node->count == 3U + writes) {
        const Value *enabled = &operands[(node->count - 2) * lanes + lane];
        access.is_unsure = slack_exists(enabled->slack);
        is_enabled = enabled->bits;
    }
    int status =
        !is_enabled ? 0 : (is_flat ? locate_flat : locate)(machine, node, &operands, lane, &access);
    if (!succeeds(machine, node, status))
        return (!writes || var->role == ROLE_LOCAL) && forgive(machine, var->type.kind, result);
    if (is_enabled && !touch(machine, node, &access, operands, lane, result))
        return false;
    if (access.is_unsure)
        result->slack = SLACK_UNKNOWN;
    if (access.is_unsure && writes && access.buffer->shadow)
        access.buffer->shadow->spoiled = true;
    return true;
}

bool access_buffer(Machine *machine, const Node *node, const Mask *mask, const Value *operands,
                   Value *result)
{
    const Var *var = node->args[0]->var;
    if (node->op == OP_ADDRESS || node->op == OP_FLAT_ADDRESS)
        share_buffer(machine, var);
    if (node->op == OP_FLAT_ADDRESS) {
        result->bits = operands[0].bits + operands[1].bits * kind_bytes(var->type.kind);
        return true;
    }
    unsigned lanes = is_store(node) ? node_last(node)->type.lanes : node->type.lanes;
    for (unsigned lane = 0; lane < lanes; lane++) {
        Value *value = is_store(node) ? result : &result[lane];
        *value = (Value){0};
        if (is_active(mask, lanes, lane) &&
            !access_lane(machine, node, operands + 1, lanes, lane, value))
            return false;
    }
    return true;
}

bool check_subscripts(Machine *machine, const Node *node, const Mask *mask, const Value *operands,
                      Value *result)
{
    unsigned lanes = node->type.lanes;
    for (unsigned lane = 0; lane < lanes; lane++) {
        int64_t subscript = (int64_t)operands[lane].bits;
        int64_t extent = (int64_t)operands[lanes + lane].bits;
        result[lane] = operands[lane];
        if ((subscript < 0 || subscript >= extent) && is_active(mask, lanes, lane) &&
            !forgive(machine, KIND_INDEX, &result[lane]))
            return succeeds(
                machine, node,
                error_subscript(machine->error, node->args[2]->text, subscript, extent));
    }
    return true;
}

/* What has not been stored yet could be anything. */
static bool start_shadow(Machine *machine, const Node *node, Buffer *buffer)
{
    buffer->shadow = &buffer->allocation->shadow;
    buffer->shadow->elements = calloc((size_t)buffer->reach.end + 1, sizeof(Slack));
    if (!buffer->shadow->elements)
        return lacks_memory(machine, node);
    for (int64_t i = 0; i < buffer->reach.end; i++)
        buffer->shadow->elements[i] = SLACK_UNKNOWN;
    return true;
}

bool allocate_buffer(Machine *machine, const Node *node, const Value *dimensions)
{
    const Var *var = node->var;
    Buffer *buffer = buffer_of(machine, var);
    *buffer = (Buffer){.is_unsure = any_is_unsure(dimensions, var->rank)};
    for (unsigned d = 0; d < var->rank; d++)
        buffer->shape[d] = (int64_t)dimensions[d].bits;
    buffer->origin = buffer_allocate(var->name, kind_bytes(var->type.kind), buffer->shape,
                                     var->rank, &buffer->reach.end, machine->error);
    if (!buffer->origin) {
        *buffer = (Buffer){0};
        return machine->evaluation->forgiveness != 0 || succeeds(machine, node, -1);
    }
    buffer->allocation = malloc(sizeof(Allocation));
    if (!buffer->allocation) {
        buffer_release(buffer->origin);
        return lacks_memory(machine, node);
    }
    *buffer->allocation = (Allocation){.holders = 1};
    bool is_shared = node->choice == SPACE_SHARED && machine->item;
    buffer->history = is_shared ? history_new(buffer->reach) : NULL;
    if (is_shared && !buffer->history)
        return lacks_memory(machine, node);
    DLTensor tensor = tensor_of_buffer(buffer, var);
    for (int d = 0; d < var->rank; d++)
        buffer->strides[d] = tensor_compact_stride(&tensor, d);
    return !machine->tolerance || (spend_steps(machine, (uint64_t)buffer->reach.end / 8) &&
                                   start_shadow(machine, node, buffer));
}

Buffer hold_buffer(const Buffer *buffer)
{
    if (buffer->allocation)
        buffer->allocation->holders++;
    return *buffer;
}

void release_buffer(Buffer *buffer)
{
    if (buffer->allocation && --buffer->allocation->holders == 0) {
        buffer_release(buffer->origin);
        history_free(buffer->history);
        free(buffer->allocation->shadow.elements);
        free(buffer->allocation);
    }
    *buffer = (Buffer){0};
}

/* Code that the oracle cannot see into may now write the buffer, and so initialise it. */
void share_buffer(Machine *machine, const Var *var)
{
    Buffer *buffer = buffer_of(machine, var);
    if (!buffer->shadow)
        return;
    machine->shares_memory = true;
    if (!buffer->shadow->is_shared)
        memset(buffer->shadow->elements, 0,
               (size_t)(buffer->reach.end - buffer->reach.first) * sizeof(Slack));
    buffer->shadow->is_shared = true;
}

DLTensor tensor_of_buffer(Buffer *buffer, const Var *var)
{
    return (DLTensor){.data = first_element(buffer, var),
                      .device = {kDLCPU, 0},
                      .ndim = var->rank,
                      .dtype = dtype_of_kind(var->type.kind),
                      .shape = buffer->shape,
                      .strides = buffer->strides};
}
