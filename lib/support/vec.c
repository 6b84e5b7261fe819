#include "support/vec.h"

#include <string.h>

void *vec_reserve(Arena *arena, void *items, size_t *capacity, size_t wanted, size_t size)
{
    if (items && wanted <= *capacity)
        return items;
    size_t grown = *capacity * 2 + 4;
    if (grown < wanted)
        grown = wanted;
    void *copy = arena_alloc(arena, grown, size);
    if (items)
        memcpy(copy, items, *capacity * size);
    *capacity = grown;
    return copy;
}
