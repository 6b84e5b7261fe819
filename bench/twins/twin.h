/* Each twin has the loops of the kernel of its name, and takes its arguments and then its sizes. */
#ifndef TIRC_BENCH_TWIN_H
#define TIRC_BENCH_TWIN_H

#include <stdint.h>

/* The allocator behind tirc's `alloc`, so that both sides get the same alignment and pages. */
void *scratch_allocate(int64_t bytes);
void scratch_release(void *memory);

#endif
