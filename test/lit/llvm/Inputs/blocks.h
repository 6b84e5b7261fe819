/* Counts the heap's blocks, in a program linked with --wrap=malloc and --wrap=free. */
#ifndef TIRC_TEST_BLOCKS_H
#define TIRC_TEST_BLOCKS_H

#include <stddef.h>

static _Atomic int live_blocks;

/* NOLINTBEGIN(bugprone-reserved-identifier,misc-definitions-in-headers): --wrap sets the names. */
void *__real_malloc(size_t bytes);
void __real_free(void *block);

void *__wrap_malloc(size_t bytes)
{
    void *block = __real_malloc(bytes);
    live_blocks += block != NULL;
    return block;
}

void __wrap_free(void *block)
{
    live_blocks -= block != NULL;
    __real_free(block);
}
/* NOLINTEND(bugprone-reserved-identifier,misc-definitions-in-headers) */

#endif
