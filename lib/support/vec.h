/* Growable arrays in an arena. A zeroed one is empty. */
#ifndef TIRC_SUPPORT_VEC_H
#define TIRC_SUPPORT_VEC_H

#include "support/arena.h"

#define VEC(Item)        \
    struct {             \
        Item *items;     \
        size_t count;    \
        size_t capacity; \
    }

/* Returns `items`, or a copy of them that has room for `wanted`. */
__attribute__((returns_nonnull)) void *vec_reserve(Arena *arena, void *items, size_t *capacity,
                                                   size_t wanted, size_t size);

/* The item is computed first, so computing it may itself push to the same array. */
#define VEC_PUSH(arena, vec, ...)                                                             \
    do {                                                                                      \
        __typeof__(*(vec)->items) pushed_item = (__VA_ARGS__);                                \
        (vec)->items = vec_reserve((arena), (vec)->items, &(vec)->capacity, (vec)->count + 1, \
                                   sizeof(pushed_item));                                      \
        (vec)->items[(vec)->count++] = pushed_item;                                           \
    } while (0)

/* Visits a pointer to each item. The array must not grow meanwhile. */
#define VEC_EACH(item, vec)                                                         \
    for (__typeof__(*(vec)->items) *(item) = (vec)->items; /* NOLINT(bugprone-*) */ \
         (item) && (item) < (vec)->items + (vec)->count; (item)++)

#endif
