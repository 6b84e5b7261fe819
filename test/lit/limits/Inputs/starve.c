/* Preload this to fail the allocation numbered FAIL_AT, from 1, and all after it if FAIL_REST is
 * set. With FAIL_AT=0 it fails none, and prints their count at exit. */
#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-*): these are glibc's names
void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t bytes);
void *__libc_realloc(void *old, size_t bytes);
void *__libc_memalign(size_t alignment, size_t bytes);

static atomic_long made;
static long doomed;
static bool fails_rest, is_started;

static void report(void)
{
    fprintf(stderr, "%ld allocations\n", (long)made);
}

__attribute__((constructor)) static void start(void)
{
    const char *number = getenv("FAIL_AT");
    doomed = number ? strtol(number, NULL, 10) : 0;
    fails_rest = getenv("FAIL_REST") != NULL;
    if (doomed == 0)
        atexit(report);
    is_started = true;
}

static bool fails(void)
{
    long number = is_started ? ++made : 0;
    if (doomed == 0 || number < doomed || (number > doomed && !fails_rest))
        return false;
    errno = ENOMEM;
    return true;
}

void *malloc(size_t bytes)
{
    return fails() ? NULL : __libc_malloc(bytes);
}

void *calloc(size_t count, size_t bytes)
{
    return fails() ? NULL : __libc_calloc(count, bytes);
}

void *realloc(void *old, size_t bytes)
{
    return fails() ? NULL : __libc_realloc(old, bytes);
}

void *aligned_alloc(size_t alignment, size_t bytes)
{
    return fails() ? NULL : __libc_memalign(alignment, bytes);
}

int posix_memalign(void **memory, size_t alignment, size_t bytes)
{
    *memory = aligned_alloc(alignment, bytes);
    return *memory ? 0 : ENOMEM;
}
// NOLINTEND(bugprone-reserved-identifier, readability-*)
