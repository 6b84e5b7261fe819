#include "support/arena.h"

#include <sanitizer/asan_interface.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
    ALIGNMENT = 16,
    CHUNK_BYTES = 64 * 1024
};

/* A gap after each block lets AddressSanitizer see an access that runs into the next. */
#if __has_feature(address_sanitizer) || defined(__SANITIZE_ADDRESS__)
#define GUARD_BYTES ALIGNMENT
#else
#define GUARD_BYTES 0
#endif

struct ArenaChunk {
    ArenaChunk *older;
    _Alignas(ALIGNMENT) char bytes[];
};

bool arena_protect(Arena *arena, void (*work)(void *context), void *context)
{
    jmp_buf here;
    jmp_buf *outer = arena->unwind;
    arena->unwind = &here;
    if (setjmp(here) != 0) {
        arena->unwind = outer;
        return false;
    }
    work(context);
    arena->unwind = outer;
    return true;
}

void arena_fail(Arena *arena, const char *reason)
{
    arena->failure = reason;
    longjmp(*arena->unwind, 1);
}

static char *add_chunk(Arena *arena, size_t bytes)
{
    ArenaChunk *chunk = calloc(1, sizeof(ArenaChunk) + bytes);
    if (!chunk)
        arena_fail(arena, "out of memory");
    chunk->older = arena->chunks;
    arena->chunks = chunk;
    arena->taken += bytes;
    ASAN_POISON_MEMORY_REGION(chunk->bytes, bytes);
    return chunk->bytes;
}

static char *take_bytes(Arena *arena, size_t bytes)
{
    if (bytes > CHUNK_BYTES / 4)
        return add_chunk(arena, bytes);
    if (bytes > arena->left) {
        arena->next = add_chunk(arena, CHUNK_BYTES);
        arena->left = CHUNK_BYTES;
    }
    char *memory = arena->next;
    arena->next += bytes;
    arena->left -= bytes;
    return memory;
}

void *arena_alloc(Arena *arena, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        arena_fail(arena, "out of memory");
    size_t padded = bytes == 0 ? ALIGNMENT : (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    char *memory = take_bytes(arena, padded + GUARD_BYTES);
    ASAN_UNPOISON_MEMORY_REGION(memory, bytes);
    return memory;
}

void *arena_copy(Arena *arena, const void *items, size_t count, size_t size)
{
    void *copy = arena_alloc(arena, count, size);
    return count > 0 ? memcpy(copy, items, count * size) : copy;
}

char *arena_string(Arena *arena, const char *bytes, size_t length)
{
    char *copy = arena_alloc(arena, length + 1, 1);
    return length > 0 ? memcpy(copy, bytes, length) : copy;
}

void arena_release(Arena *arena)
{
    while (arena->chunks) {
        ArenaChunk *older = arena->chunks->older;
        free(arena->chunks);
        arena->chunks = older;
    }
    arena->next = NULL;
    arena->left = arena->taken = 0;
}
