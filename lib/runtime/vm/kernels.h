/* The loops behind vector instructions, in the SIMD code of the running CPU. */
#ifndef TIRC_RUNTIME_VM_KERNELS_H
#define TIRC_RUNTIME_VM_KERNELS_H

#include "scalar/scalar.h"

/* Kernels work on whole blocks, so a shorter vector's register is padded to one. Nothing depends
 * on what the padding holds. */
enum {
    BLOCK_LANES = 16
};

/* `out` is either the very same as an operand or apart from it. A kernel that returns false has
 * written nothing, and leaves it to the lane-by-lane code to find the error. */
typedef bool (*Kernel)(void *out, const void *a, const void *b, const void *c, size_t lanes);

/* These give NULL for what is rare enough to go lane by lane. There is no `>` or `>=`. */
Kernel kernel_for_apply(ScalarOp op, Kind kind);
Kernel kernel_for_cast(Kind to, Kind from);
Kernel kernel_for_ramp(Kind kind);

Kernel kernel_for_broadcast(Kind kind);
Kernel kernel_for_select(Kind kind);

/* Whether 0 <= a < b in every lane. */
Kernel kernel_for_check(void);

#endif
