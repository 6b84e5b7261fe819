/* The memory behind `alloc`. */
#include "runtime/memory.h"
#include "runtime/vm/machine.h"

#include <stdlib.h>
#include <string.h>

enum {
    BYTES_PER_STEP = 64
};

/* The list runs from the top of the stack down. */
struct HeapBlock {
    HeapBlock *lower;
    ptrdiff_t owner; /* where on the stack its Buffer is */
    void *memory;
    size_t bytes;
};

static void unlink_block(Machine *machine, HeapBlock **link)
{
    HeapBlock *block = *link;
    *link = block->lower;
    machine->memory_left += block->bytes;
    buffer_release(block->memory);
    free(block);
}

static void release_from(Machine *machine, ptrdiff_t owner)
{
    while (machine->blocks && machine->blocks->owner >= owner)
        unlink_block(machine, &machine->blocks);
}

SERVICE(heap_alloc)
{
    /* Bytecode need not free what it leaves behind, but it must not pile up. */
    ptrdiff_t owner = frame + instruction->d - machine->stack;
    release_from(machine, owner);

    const char *name = instruction->text;
    const int64_t *dimensions = (int64_t *)(frame + instruction->a);
    size_t rank = (size_t)instruction->number, element_bytes = kind_bytes(instruction->kind);
    int64_t elements;
    if (buffer_measure(name, element_bytes, dimensions, rank, &elements, machine->error) != 0)
        return -1;
    size_t bytes = (size_t)elements * element_bytes;
    if (machine_reserve(machine, bytes, name) != 0)
        return -1;

    HeapBlock *block = malloc(sizeof *block);
    if (!block)
        return error_printf(machine->error, "out of memory");
    char *memory =
        buffer_allocate(name, element_bytes, &elements, 1, &(int64_t){0}, machine->error);
    *block = (HeapBlock){machine->blocks, owner, memory, bytes};
    machine->blocks = block;
    if (!memory)
        return -1;
    memset(memory, 0, bytes); /* it held the host's data */
    machine->steps_left -= (int64_t)(bytes / BYTES_PER_STEP);
    *BUFFER(frame, instruction->d) = (Buffer){memory, 0, (uint64_t)elements};
    return 0;
}

SERVICE(heap_free)
{
    ptrdiff_t owner = frame + instruction->a - machine->stack;
    HeapBlock **link = &machine->blocks;
    while (*link && (*link)->owner > owner)
        link = &(*link)->lower;
    if (*link && (*link)->owner == owner)
        unlink_block(machine, link);
    *BUFFER(frame, instruction->a) = (Buffer){0};
    return 0;
}

SERVICE(heap_release)
{
    release_from(machine, frame + instruction->a - machine->stack);
    return 0;
}

void heap_release_all(Machine *machine)
{
    release_from(machine, 0);
}
