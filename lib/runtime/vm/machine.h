/* The state of one call from the host, and the services that the interpreter calls. */
#ifndef TIRC_RUNTIME_VM_MACHINE_H
#define TIRC_RUNTIME_VM_MACHINE_H

#include "runtime/vm/code.h"

typedef struct HeapBlock HeapBlock;

struct Machine {
    const struct VmModule *module;
    const TircHost *host;
    TircError *error;
    char *stack, *stack_end; /* it moves as it grows, so nothing holds an address within it */
    void *grown_stack;       /* to free */
    HeapBlock *blocks;
    void *device_memory; /* a search tree of what device_alloc gave */
    size_t memory_left;
    int64_t steps_left;
};

#define REGISTER(frame, offset) (*(Scalar *)((frame) + (offset)))
#define BUFFER(frame, offset) ((Buffer *)((frame) + (offset)))

static inline const char *lanes_of(const char *frame, uint32_t operand)
{
    return operand & INDIRECT ? *(const char *const *)(frame + (operand - INDIRECT))
                              : frame + operand;
}

static inline bool buffer_reaches(const Buffer *buffer, Scalar offset)
{
    return offset - (Scalar)buffer->first < buffer->count;
}

/* Runs from `start`, in a frame at the bottom of the stack, until DO_HALT. */
int machine_run(Machine *machine, const Instruction *start);

/* Takes bytes from `memory_left` for `what`, or fails. */
int machine_reserve(Machine *machine, size_t bytes, const char *what);

#define SERVICE(name) \
    int name(__attribute__((unused)) Machine *machine, const Instruction *instruction, char *frame)

/* Vectors, lane by lane. `a` of lanes_build is the first of a row of scalars. */
SERVICE(lanes_apply);
SERVICE(lanes_cast);
SERVICE(lanes_check);
SERVICE(lanes_ramp);
SERVICE(lanes_build);
SERVICE(lanes_extract);
SERVICE(lanes_shuffle);
SERVICE(lanes_concat);
SERVICE(lanes_any_or_all);

/* Buffer a at the offsets b, or from b by the stride c. */
SERVICE(lanes_load);
SERVICE(lanes_store);
int error_outside_buffer(TircError *error, const char *name, const Buffer *buffer, Scalar offset);

/* A block belongs to a register. heap_alloc takes `number` dimensions from a. heap_release frees
 * the blocks of register a and of all above it, and heap_free that of a alone. */
SERVICE(heap_alloc);
SERVICE(heap_free);
SERVICE(heap_release);
void heap_release_all(Machine *machine);

/* These leave the VM. All but the device's take their operands in a row from a. */
SERVICE(outside_fail);
SERVICE(outside_call_packed);
SERVICE(outside_call_extern);
SERVICE(outside_device_alloc);
SERVICE(outside_device_free);

/* Fails if the value is a handle to freed device memory. */
int outside_check_live(Machine *machine, Kind kind, Scalar value);

/* Says that the host gets the value, so that device memory which it names outlasts the call. */
void outside_hand_over(Machine *machine, Kind kind, Scalar value);

/* Frees the device memory that nobody else can. */
void outside_finish(Machine *machine);

/* A raw access is at a + b * number + c bytes, where c is no register. */
SERVICE(raw_load);
SERVICE(raw_store);
SERVICE(raw_address_of);
SERVICE(raw_stack_alloc);
SERVICE(raw_call_packed);

#endif
