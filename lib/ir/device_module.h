/* The code that a device runs, apart from its host's, and what a host must know to launch it. */
#ifndef TIRC_IR_DEVICE_MODULE_H
#define TIRC_IR_DEVICE_MODULE_H

#include "ir/ir.h"

enum {
    ESIMD_BLOCK_BYTES = 128, /* the most that one block message moves */
    WIDEST_SPMD_VECTOR = 16,
    MOST_SPIRV_PARAMETERS = 255,
    LEAST_DEVICE_SUBGROUP = 4
};

/* No device has the smallest sub-groups, so several of those share one of its own. */
static inline unsigned device_subgroup_size(const Function *kernel)
{
    unsigned size = kernel_subgroup_size(kernel);
    return size < LEAST_DEVICE_SUBGROUP ? DEFAULT_SUBGROUP_SIZE : size;
}

/* A kernel takes its parameters in order, then its sizes, then its shared buffers whose sizes are
 * known only at the launch. */
typedef enum ArgumentRole {
    ARGUMENT_VALUE,  /* a scalar or a size; a bool is a byte */
    ARGUMENT_BUFFER, /* a pointer to the lowest address of a buffer in global memory */
    /* Follows a buffer that has `strides`: an i64, the distance in elements from that pointer to
     * the element whose subscripts are all 0. */
    ARGUMENT_ORIGIN,
    ARGUMENT_SHARED /* memory that the device gives to each work-group */
} ArgumentRole;

typedef struct KernelArgument {
    ArgumentRole role;
    const Var *var; /* in the device module */
    /* In the terms of the host module's kernel: a reference to the value, or the OP_PARAM of the
     * buffer. For shared memory it is the bytes, at least 1, computed from that kernel's scalar
     * parameters and sizes and from the builtins that give its range (see place_answer_all). */
    const Node *source;
} KernelArgument;

/* What a kernel asks of its device, itself or through calls. X(name, spelling) */
#define DEVICE_FEATURES(X) \
    X(F16, "f16")          \
    X(F64, "f64")          \
    X(ATOMICS_64, "64-bit atomics")

typedef enum DeviceFeature {
#define X(name, spelling) FEATURE_##name,
    DEVICE_FEATURES(X)
#undef X
    FEATURE_COUNT
} DeviceFeature;

typedef struct DeviceKernel {
    const Function *source; /* in the host module, where launches name it */
    Function *function;     /* in the device module: it has the entry point's name and the rank */
    VEC(KernelArgument) arguments;
    NodeList launches;      /* in the host module */
    unsigned subgroup_size; /* that it requires; 0 if any will do */
    bool sees_groups;       /* if not, any local size gives the same results */

    /* Known once the device module is lowered: see survey_kernels. */
    unsigned features;     /* a bit for each DeviceFeature */
    uint64_t shared_bytes; /* besides those of its arguments */
} DeviceKernel;

typedef struct DeviceModule {
    Module *ir; /* the kernels, and what they call */
    VEC(DeviceKernel) kernels;
} DeviceModule;

/* The kernel that a launch in the host module runs. */
const DeviceKernel *device_kernel_of(const DeviceModule *device, const Node *launch);

#endif
