/* The instructions that nothing checks, which run only if the host allows them. */
#include "runtime/host.h"
#include "runtime/value.h"
#include "runtime/vm/machine.h"

#include <string.h>

static char *address(const Instruction *instruction, const char *frame)
{
    Scalar record = REGISTER(frame, instruction->b) * (Scalar)instruction->number;
    return scalar_to_address(REGISTER(frame, instruction->a) + record + instruction->c);
}

SERVICE(raw_load)
{
    REGISTER(frame, instruction->d) = scalar_load(instruction->kind, address(instruction, frame));
    return 0;
}

SERVICE(raw_store)
{
    scalar_store(instruction->kind, address(instruction, frame), REGISTER(frame, instruction->d));
    return 0;
}

SERVICE(raw_address_of)
{
    REGISTER(frame, instruction->d) =
        (uintptr_t)BUFFER(frame, instruction->a)->origin +
        REGISTER(frame, instruction->b) * kind_bytes(instruction->kind);
    return 0;
}

/* Zeroes `number` bytes at the offset c in the function's records, which are the buffer a. */
SERVICE(raw_stack_alloc)
{
    char *records = BUFFER(frame, instruction->a)->origin + instruction->c;
    REGISTER(frame, instruction->d) = (uintptr_t)memset(records, 0, (size_t)instruction->number);
    return 0;
}

SERVICE(raw_call_packed)
{
    const TircValue *args = scalar_to_address(REGISTER(frame, instruction->a));
    int64_t count = (int64_t)REGISTER(frame, instruction->b);
    TircValue *result = scalar_to_address(REGISTER(frame, instruction->c));
    return host_call_packed_raw(machine->host, instruction->text, args, count, result,
                                machine->error);
}
