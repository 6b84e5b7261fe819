/* A bump allocator that is freed all at once, and the single point that failures unwind to. */
#ifndef TIRC_SUPPORT_ARENA_H
#define TIRC_SUPPORT_ARENA_H

#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct ArenaChunk ArenaChunk;

/* A zeroed Arena is empty and ready. Allocate from it only under arena_protect. */
typedef struct Arena {
    ArenaChunk *chunks;
    char *next;
    size_t left;
    size_t taken; /* the bytes of all chunks */
    jmp_buf *unwind;
    const char *failure; /* why the last arena_protect returned false */
} Arena;

/* Runs `work`, and returns false if it ran out of memory or called arena_fail. Calls may nest. */
bool arena_protect(Arena *arena, void (*work)(void *context), void *context);
_Noreturn void arena_fail(Arena *arena, const char *reason);

/* Returns zeroed memory, aligned to 16 bytes. */
__attribute__((returns_nonnull)) void *arena_alloc(Arena *arena, size_t count, size_t size);
__attribute__((returns_nonnull)) void *arena_copy(Arena *arena, const void *items, size_t count,
                                                  size_t size);
char *arena_string(Arena *arena, const char *bytes, size_t length);
void arena_release(Arena *arena);

#define ARENA_NEW(arena, Item, count) ((Item *)arena_alloc((arena), (count), sizeof(Item)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#endif
