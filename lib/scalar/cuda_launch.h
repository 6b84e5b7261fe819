/* How a host launches an entry of tirc's PTX. Stored modules depend on all of it.
 *
 * The name in a DEVICE_LAUNCH is the entry's own. An entry takes the arguments that the kernel has
 * in OpenCL, and then one CudaRange by value. A buffer is a device address, and a value has its own
 * size. A shared argument is a uint32_t: the offset of its memory in the launch's one block of
 * dynamic shared memory, and a multiple of CUDA_SHARED_ALIGNMENT.
 *
 * With GROUPING_EXACT, a block is a work-group, of (local[0], local[1] * local[2], 1) threads. That
 * keeps their order, and no depth is too much for CUDA's z. An entry may require its block, or
 * allow fewer threads than the device does.
 *
 * With any other grouping, a block may have any shape that CUDA allows, and the entry does not read
 * `local`. The grid is rounded up, and the work-items that lie past the range return at once.
 *
 * A range with more blocks than a grid can have is cut into several launches, which differ only in
 * their grids and in `first_group`. */
#ifndef TIRC_SCALAR_CUDA_LAUNCH_H
#define TIRC_SCALAR_CUDA_LAUNCH_H

#include <stdint.h>

enum {
    CUDA_RANK = 3,
    CUDA_SHARED_ALIGNMENT = 16,
    CUDA_MOST_BLOCKS_X = INT32_MAX,
    CUDA_MOST_BLOCKS_YZ = 65535
};

/* Dimension 0 is x, the language's last. Past the launch's rank, sizes are 1 and the others 0. None
 * is negative. */
typedef struct CudaRange {
    int64_t global[CUDA_RANK];      /* work-items in the whole range */
    int64_t first_group[CUDA_RANK]; /* which block of the whole range this grid's block 0 is */
    int64_t offset[CUDA_RANK];
    int64_t local[CUDA_RANK];
} CudaRange;

#endif
