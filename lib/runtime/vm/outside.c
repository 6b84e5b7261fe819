/* Calls from bytecode to the host, which must get no buffer or handle that it cannot use safely. */
#include "runtime/host.h"
#include "runtime/value.h"
#include "runtime/vm/machine.h"

#include <search.h>
#include <stdlib.h>

enum {
    LEAST_DEVICE_BYTES = 256 /* even an empty block takes memory */
};

typedef struct DeviceMemory {
    Scalar handle;
    int32_t type, id;
    bool is_freed;
    bool is_shared; /* the host has seen it, and may keep it */
    Machine *machine;
    size_t bytes; /* that it counts for against the limit */
} DeviceMemory;

static int compare_handles(const void *left, const void *right)
{
    const DeviceMemory *a = left, *b = right;
    return (a->handle > b->handle) - (a->handle < b->handle);
}

static DeviceMemory *find_device_memory(Machine *machine, Scalar handle)
{
    DeviceMemory key = {.handle = handle};
    DeviceMemory **found = tfind(&key, &machine->device_memory, compare_handles);
    return found ? *found : NULL;
}

static DeviceMemory *memory_named_by(Machine *machine, Kind kind, Scalar value)
{
    return kind == KIND_HANDLE ? find_device_memory(machine, value) : NULL;
}

int outside_check_live(Machine *machine, Kind kind, Scalar value)
{
    const DeviceMemory *memory = memory_named_by(machine, kind, value);
    if (memory && memory->is_freed)
        return error_printf(machine->error, "a handle is used after device_free");
    return 0;
}

void outside_hand_over(Machine *machine, Kind kind, Scalar value)
{
    DeviceMemory *memory = memory_named_by(machine, kind, value);
    if (memory)
        memory->is_shared = true;
}

/* An address that was freed may come back from the host, as something new. */
static void receive(Machine *machine, Kind kind, Scalar value)
{
    DeviceMemory *memory = memory_named_by(machine, kind, value);
    if (memory && memory->is_freed) {
        tdelete(memory, &machine->device_memory, compare_handles);
        free(memory);
    }
}

static void abandon(void *item)
{
    DeviceMemory *memory = item;
    TircError ignored = {0};
    if (!memory->is_freed && !memory->is_shared)
        host_device_free(memory->machine->host, memory->type, memory->id,
                         scalar_to_address(memory->handle), &ignored);
    free(memory);
}

void outside_finish(Machine *machine)
{
    tdestroy(machine->device_memory, abandon);
}

/* Raw instructions can pass handles where the VM cannot follow, so it then leaves them alone. */
static bool tracks_device_memory(const Machine *machine)
{
    return !machine->module->raw_instruction;
}

static int track(Machine *machine, DeviceMemory fresh)
{
    DeviceMemory *memory = find_device_memory(machine, fresh.handle);
    if (memory) {
        *memory = fresh;
        return 0;
    }
    memory = malloc(sizeof *memory);
    if (memory) {
        *memory = fresh;
        if (tsearch(memory, &machine->device_memory, compare_handles))
            return 0;
    }
    free(memory);
    host_device_free(machine->host, fresh.type, fresh.id, scalar_to_address(fresh.handle),
                     machine->error);
    return error_printf(machine->error, "out of memory");
}

SERVICE(outside_device_alloc)
{
    int32_t type = (int32_t)REGISTER(frame, instruction->a);
    int32_t id = (int32_t)REGISTER(frame, instruction->b);
    int64_t bytes = (int64_t)REGISTER(frame, instruction->c);
    size_t counted = bytes > LEAST_DEVICE_BYTES ? (size_t)bytes : LEAST_DEVICE_BYTES;
    bool is_tracked = tracks_device_memory(machine);
    void *memory;
    if ((is_tracked && machine_reserve(machine, counted, "device_alloc") != 0) ||
        host_device_alloc(machine->host, type, id, bytes, &memory, machine->error) != 0)
        return -1;
    REGISTER(frame, instruction->d) = (uintptr_t)memory;
    if (!memory || !is_tracked)
        return 0;
    return track(machine,
                 (DeviceMemory){(uintptr_t)memory, type, id, .machine = machine, .bytes = counted});
}

SERVICE(outside_device_free)
{
    int32_t type = (int32_t)REGISTER(frame, instruction->a);
    int32_t id = (int32_t)REGISTER(frame, instruction->b);
    Scalar handle = REGISTER(frame, instruction->c);
    DeviceMemory *memory = find_device_memory(machine, handle);
    bool is_own = memory && !memory->is_freed && memory->type == type && memory->id == id;
    if (!is_own && handle && (memory || !host_allows_raw(machine->host)))
        return error_printf(machine->error,
                            "device_free needs a live handle that device_alloc gave for device "
                            "type %d, id %d",
                            type, id);
    if (memory) {
        memory->is_freed = true;
        machine->memory_left += memory->bytes;
    }
    return host_device_free(machine->host, type, id, scalar_to_address(handle), machine->error);
}

SERVICE(outside_fail)
{
    return error_assertion(machine->error, instruction->text,
                           (const int64_t *)(frame + instruction->a), (size_t)instruction->number);
}

/* Whether every element of the tensor lies within the buffer. Its strides may be NULL. */
static bool holds(const Buffer *buffer, const DLTensor *tensor)
{
    for (int32_t d = 0; d < tensor->ndim; d++)
        if (tensor->shape[d] < 0)
            return false;
    if (tensor_is_empty(tensor))
        return true;
    int64_t least = 0, greatest = 0;
    for (int32_t d = 0; d < tensor->ndim; d++) {
        int64_t span;
        if (__builtin_mul_overflow(tensor->shape[d] - 1, tensor_stride(tensor, d), &span))
            return false;
        int64_t *side = span < 0 ? &least : &greatest;
        if (__builtin_add_overflow(*side, span, side))
            return false;
    }
    return buffer_reaches(buffer, (Scalar)least) && buffer_reaches(buffer, (Scalar)greatest);
}

static int refuse_view(Machine *machine, size_t argument, const char *callee)
{
    return error_printf(machine->error,
                        "argument %zu of '%s' has a shape or strides that reach outside its buffer",
                        argument + 1, callee);
}

/* Only a call that will reach the host hands anything over. Else nobody could free that memory. */
static int hand_over_to_packed(Machine *machine, const Instruction *call, const TircValue *args)
{
    if (host_check_packed(machine->host, call->text, machine->error) != 0)
        return -1;
    for (int32_t i = 0; i < call->number; i++)
        if (args[i].tag == TIRC_HANDLE)
            outside_hand_over(machine, KIND_HANDLE, (uintptr_t)args[i].as.handle);
    return 0;
}

static int hand_over_to_extern(Machine *machine, const Signature *signature, const Scalar *slots,
                               uint32_t count)
{
    if (host_check_extern(machine->host, signature, machine->error) != 0)
        return -1;
    for (uint32_t i = 0; i < count; i++) {
        VmType type = signature_slot_type(signature, i);
        if (type.passing == PASS_VALUE)
            outside_hand_over(machine, type.kind, slots[i]);
    }
    return 0;
}

/* The immediates are a form and a detail for each argument, with its kind above the form. */
SERVICE(outside_call_packed)
{
    TircValue args[MAX_PARAMETERS];
    DLTensor tensors[MAX_PARAMETERS];
    char *next = frame + instruction->a;
    for (size_t i = 0; i < (size_t)instruction->number; i++) {
        PackedForm form = instruction->immediates[2 * i] & UINT8_MAX;
        Kind kind = instruction->immediates[2 * i] >> 8;
        uint64_t detail = instruction->immediates[2 * i + 1];
        if (form == PACKED_STRING) {
            args[i] = (TircValue){TIRC_STRING, .as.string = machine->module->strings[detail]};
        } else if (form == PACKED_VALUE) {
            if (outside_check_live(machine, kind, REGISTER(next, 0)) != 0)
                return -1;
            args[i] = value_from_scalar(kind, REGISTER(next, 0));
            next += sizeof(Scalar);
        } else {
            const Buffer *buffer = BUFFER(next, 0);
            int64_t *shape = (int64_t *)(next + sizeof(Buffer));
            tensors[i] = (DLTensor){.data = buffer->origin,
                                    .device = {kDLCPU, 0},
                                    .ndim = (int32_t)detail,
                                    .dtype = dtype_of_kind(kind),
                                    .shape = shape,
                                    .strides = shape + detail};
            if (!holds(buffer, &tensors[i]))
                return refuse_view(machine, i, instruction->text);
            args[i] = (TircValue){TIRC_TENSOR, .as.tensor = &tensors[i]};
            next = (char *)(shape + 2 * detail);
        }
    }
    if (machine->device_memory && hand_over_to_packed(machine, instruction, args) != 0)
        return -1;
    Scalar *result = &REGISTER(frame, instruction->d);
    if (host_call_packed_as(machine->host, instruction->text, args, instruction->number,
                            instruction->kind, result, machine->error) != 0)
        return -1;
    receive(machine, instruction->kind, *result);
    return 0;
}

static int check_extern_buffer(Machine *machine, const Signature *signature, uint32_t at,
                               const Scalar *slots, const Buffer *buffer)
{
    const Parameter *parameter = &signature->parameters[at];
    int64_t shape[MAX_RANK], strides[MAX_RANK];
    for (unsigned d = 0; d < parameter->rank; d++)
        if (formula_evaluate(&parameter->shape[d], slots, &shape[d], machine->error) != 0 ||
            (parameter->strides &&
             formula_evaluate(&parameter->strides[d], slots, &strides[d], machine->error) != 0))
            return -1;
    DLTensor tensor = {
        .ndim = parameter->rank, .shape = shape, .strides = parameter->strides ? strides : NULL};
    return holds(buffer, &tensor) ? 0 : refuse_view(machine, at, signature->name);
}

SERVICE(outside_call_extern)
{
    const Signature *signature = instruction->signature;
    Scalar slots[MAX_PARAMETERS];
    uint32_t registers[MAX_PARAMETERS], top = instruction->a;
    uint32_t count = signature_slot_count(signature);
    for (uint32_t i = 0; i < count; i++) {
        registers[i] = place_register(&top, signature_slot_type(signature, i));
        slots[i] = REGISTER(frame, registers[i]); /* a Buffer starts with its origin */
    }
    for (uint32_t i = 0; i < count; i++) {
        VmType type = signature_slot_type(signature, i);
        if ((type.passing == PASS_VALUE ? outside_check_live(machine, type.kind, slots[i])
                                        : check_extern_buffer(machine, signature, i, slots,
                                                              BUFFER(frame, registers[i]))) != 0)
            return -1;
    }
    if (machine->device_memory && hand_over_to_extern(machine, signature, slots, count) != 0)
        return -1;
    Scalar result = 0;
    if (host_call_extern(machine->host, signature, slots, &result, machine->error) != 0)
        return -1;
    REGISTER(frame, instruction->d) = scalar_from_bits(instruction->kind, result);
    receive(machine, instruction->kind, result);
    return 0;
}
