#include "runtime/memory.h"

#include "runtime/error.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    ALIGNMENT = 64,
    HUGE_PAGE = 2 * 1024 * 1024,
    SPARES = 16,
    SMALLEST_SPARE = 128 * 1024,
    LARGEST_SPARE = 4 * 1024 * 1024
};

/* Packing buffers come and go in each call. The C library would give them back to the kernel, and
 * faulting them in again costs a third of a matrix product. No lock is held, so a fork is safe. */
static _Atomic(unsigned char *) spares[SPARES];

static void keep_spare(unsigned char *block)
{
    for (size_t i = 0; i < SPARES && block; i++)
        block = atomic_exchange(&spares[i], block);
    free(block);
}

static unsigned char *take_spare(size_t bytes)
{
    for (size_t i = 0; i < SPARES && bytes >= SMALLEST_SPARE && bytes <= LARGEST_SPARE; i++) {
        unsigned char *block = atomic_exchange(&spares[i], NULL);
        size_t size = malloc_usable_size(block);
        if (size >= bytes && size / 2 <= bytes)
            return block;
        if (block)
            free(atomic_exchange(&spares[i], block));
    }
    return NULL;
}

__attribute__((destructor)) static void free_spares(void)
{
    for (size_t i = 0; i < SPARES; i++)
        free(atomic_exchange(&spares[i], NULL));
}

int buffer_measure(const char *name, size_t element_bytes, const int64_t *dimensions, size_t rank,
                   int64_t *elements, TircError *error)
{
    bool empty = false;
    bool overflowed = false;
    *elements = 1;
    for (size_t d = 0; d < rank; d++) {
        if (dimensions[d] < 0)
            return error_printf(error, "dimension %zu of '%s' is negative: %" PRId64, d, name,
                                dimensions[d]);
        empty |= dimensions[d] == 0;
        overflowed |= __builtin_mul_overflow(*elements, dimensions[d], elements);
    }
    int64_t bytes;
    overflowed |= __builtin_mul_overflow(*elements, element_bytes, &bytes);
    return overflowed && !empty ? error_printf(error, "the size of '%s' overflows", name) : 0;
}

/* A large block comes fresh from the kernel each time, and faulting it in 4 KiB at a time can take
 * longer than the loop that fills it. */
static void ask_for_huge_pages(unsigned char *memory, size_t bytes)
{
    size_t skipped = -(uintptr_t)memory % HUGE_PAGE;
    if (bytes >= skipped + HUGE_PAGE)
        madvise(memory + skipped, (bytes - skipped) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
}

/* glibc's aligned_alloc bypasses the thread's cache, so this aligns a plain block, and keeps the
 * distance back to its start in the byte before. */
void *buffer_allocate(const char *name, size_t element_bytes, const int64_t *dimensions,
                      size_t rank, int64_t *elements, TircError *error)
{
    if (buffer_measure(name, element_bytes, dimensions, rank, elements, error) != 0)
        return NULL;
    size_t bytes = (size_t)*elements * element_bytes;
    unsigned char *block = take_spare(bytes + ALIGNMENT);
    block = block ? block : malloc(bytes + ALIGNMENT);
    if (!block) {
        error_printf(error, "out of memory: '%s' needs %zu bytes", name, bytes);
        return NULL;
    }
    unsigned char *memory = block + ALIGNMENT - (uintptr_t)block % ALIGNMENT;
    memory[-1] = (unsigned char)(memory - block);
    if (bytes >= 2 * (size_t)HUGE_PAGE)
        ask_for_huge_pages(memory, bytes);
    return memory;
}

void buffer_release(void *memory)
{
    unsigned char *bytes = memory;
    unsigned char *block = bytes ? bytes - bytes[-1] : NULL;
    size_t size = malloc_usable_size(block);
    if (size >= SMALLEST_SPARE && size <= LARGEST_SPARE)
        keep_spare(block);
    else
        free(block);
}
