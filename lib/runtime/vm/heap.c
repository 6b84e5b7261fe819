/* The memory behind `alloc`. */
#include "runtime/memory.h"
#include "runtime/vm/machine.h"

#include <stdlib.h>
#include <string.h>

/* The list runs from the top of the stack down. */
struct HeapBlock {
    HeapBlock *lower;
    ptrdiff_t owner; /* where on the stack its Buffer is */
    void *memory;
};

static void unlink_block(HeapBlock **link)
{
    HeapBlock *block = *link;
    *link = block->lower;
    buffer_release(block->memory);
    free(block);
}

static void release_from(Machine *machine, ptrdiff_t owner)
{
    while (machine->blocks && machine->blocks->owner >= owner)
        unlink_block(&machine->blocks);
}

SERVICE(heap_alloc)
{
    /* Bytecode need not free what it leaves behind, but it must not pile up. */
    ptrdiff_t owner = frame + instruction->d - machine->stack;
    release_from(machine, owner);

    HeapBlock *block = malloc(sizeof *block);
    if (!block)
        return error_printf(machine->error, "out of memory");
    int64_t elements;
    size_t element_bytes = kind_bytes(instruction->kind);
    char *memory =
        buffer_allocate(instruction->text, element_bytes, (int64_t *)(frame + instruction->a),
                        (size_t)instruction->number, &elements, machine->error);
    *block = (HeapBlock){machine->blocks, owner, memory};
    machine->blocks = block;
    if (!memory)
        return -1;
    memset(memory, 0, (size_t)elements * element_bytes); /* it held the host's data */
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
        unlink_block(link);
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
