/* Each twin has the loops of the kernel of its name, and takes its arguments and then its sizes. */
#ifndef TIRC_BENCH_TWIN_H
#define TIRC_BENCH_TWIN_H

#include <stddef.h>
#include <stdint.h>

/* The allocator behind tirc's `alloc`, so that both sides get the same alignment and pages. */
void *scratch_allocate(int64_t bytes);
void scratch_release(void *memory);

/* What a twin takes for a buffer, and the copies to and from that, which are not timed. */
void *twin_memory(void *host, size_t bytes);
void twin_send(void *memory, const void *host, size_t bytes);
void twin_fetch(void *memory, void *host, size_t bytes);

#endif
