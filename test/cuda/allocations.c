/* Global memory. No address is one that a host can read, and none is used twice. */
#include "device.h"

#include <stdlib.h>
#include <string.h>

enum {
    GAP = 1 << 20
};

static Allocation *allocations;
static uint64_t next_address = 0x00d0000000000000;

Allocation *allocation_new(uint64_t size, uint64_t alignment, int device)
{
    uint8_t *bytes = malloc(size);
    if (!bytes)
        return NULL;
    Allocation *allocation = malloc(sizeof *allocation);
    *allocation = (Allocation){allocations, next_address + alignment,          size, device,
                               GLOBAL,      .bytes = memset(bytes, JUNK, size)};
    next_address += (size / GAP + 2) * GAP;
    return allocations = allocation;
}

Allocation *allocation_holding(uint64_t address, uint64_t size)
{
    for (Allocation *a = allocations; a; a = a->next)
        if (address - a->address < a->size && size <= a->size - (address - a->address))
            return a;
    return NULL;
}

void allocation_free(Allocation *allocation)
{
    Allocation **link = &allocations;
    while (*link != allocation)
        link = &(*link)->next;
    *link = allocation->next;
    free(allocation->bytes);
    free(allocation);
}

void allocations_free_of_module(const Module *module)
{
    for (Allocation *a = allocations, *next; a; a = next) {
        next = a->next;
        if (a->module == module)
            allocation_free(a);
    }
}

void allocations_free_of_device(int device)
{
    for (Allocation *a = allocations, *next; a; a = next) {
        next = a->next;
        if (a->device == device)
            allocation_free(a);
    }
}

uint64_t allocated_bytes(int device)
{
    uint64_t total = 0;
    for (const Allocation *a = allocations; a; a = a->next)
        total += a->device == device && !a->released && !a->module ? a->size : 0;
    return total;
}
