/* What the runtime needs of an API such as OpenCL or CUDA. A driver runs its work in the order
 * given, and is called by one thread at a time. What fails gives -1 or NULL, after filling the
 * error. */
#ifndef TIRC_RUNTIME_DEVICE_DRIVER_H
#define TIRC_RUNTIME_DEVICE_DRIVER_H

#include "runtime/error.h"
#include "scalar/device_calls.h"

enum {
    MAX_DEVICES = 64,
    MAX_LAUNCH_RANK = 3,
    MOST_PITCH = INT32_MAX
};

typedef struct DeviceInfo {
    char name[256];
    const char *obstacle; /* why tirc cannot use it, or NULL */
    bool is_gpu;
    bool rounds_division; /* whether `/` and `sqrt` of f32 are rounded as IEEE 754 says */
    int number;           /* its place in the driver's list */
    unsigned capability;  /* of a CUDA device, such as 90 for 9.0 */
    unsigned units;       /* that each run whole work-groups */
    size_t most_local[MAX_LAUNCH_RANK];
    uint64_t shared_bytes; /* the most for one work-group */
    void *handle;
} DeviceInfo;

typedef struct BuiltKernel {
    struct BuiltKernel *older;
    void *handle;
    size_t most_items;      /* in a work-group */
    uint64_t shared_bytes;  /* besides those of its arguments */
    uint64_t granted_bytes; /* for those, where the driver has had to ask */
    char name[];
} BuiltKernel;

/* A buffer's bytes are those of the pointer that `allocate` gave. With NULL, the argument is that
 * much shared memory. */
typedef struct LaunchArgument {
    const void *bytes;
    size_t size;
} LaunchArgument;

/* Dimension 0 is the fastest. No global size is 0. A driver gets local sizes that fit the kernel,
 * or else 0 as the first. */
typedef struct KernelLaunch {
    const char *name;
    unsigned rank;
    size_t global[MAX_LAUNCH_RANK], local[MAX_LAUNCH_RANK], offset[MAX_LAUNCH_RANK];
    Grouping grouping;
    const LaunchArgument *arguments;
    unsigned count;
} KernelLaunch;

/* Pieces of `bytes`, whose starts are `pitch` bytes apart, on the host and the device alike. */
typedef struct Rows {
    size_t bytes, count, pitch;
} Rows;

/* What a driver adds if a caller may bring its own streams, and tensors in the device's memory.
 * Then `allocate` and `release` take effect in the stream's order, and are cheap. */
typedef struct Streams {
    DLDeviceType tensors;

    /* The other calls, but for `list`, `open` and `close`, come between these, and work on that
     * stream. `leave` follows even if `enter` failed. */
    int (*enter)(void *state, void *stream, TircError *error);
    void (*leave)(void *state);

    int (*upload_rows)(void *state, void *memory, const void *from, Rows rows, TircError *error);

    /* The device's own clock. Reading it waits for the stream. */
    int (*start_clock)(void *state, TircError *error);
    int (*read_clock)(void *state, double *seconds, TircError *error);
} Streams;

typedef struct Driver {
    DeviceKind kind;
    const char *name;   /* as in --device */
    const char *title;  /* as in a sentence */
    const char *advice; /* what to install */

    /* Fills up to MAX_DEVICES, and gives their number. */
    int (*list)(DeviceInfo *devices, TircError *error);
    void *(*open)(const DeviceInfo *device, TircError *error);
    void (*close)(void *state);

    /* A zero byte follows the code. */
    int (*build)(void *state, const DeviceCode *code, void **program, TircError *error);
    /* Fills in the kernel, which has only its name. */
    int (*find)(void *state, void *program, BuiltKernel *kernel, TircError *error);
    void (*unload)(void *state, void *program, const BuiltKernel *kernels);
    int (*launch)(void *state, BuiltKernel *kernel, const KernelLaunch *launch, TircError *error);
    int (*wait)(void *state, TircError *error);

    /* Memory is aligned to 128 bytes or more. A copy is complete when it returns. */
    void *(*allocate)(void *state, size_t bytes, TircError *error);
    void (*release)(void *state, void *memory);
    int (*upload)(void *state, void *memory, const void *from, size_t bytes, TircError *error);
    int (*download)(void *state, void *memory, void *to, size_t bytes, TircError *error);

    const Streams *streams; /* or NULL */
} Driver;

/* A driver gives this instead of -1 for a program or a launch that another device could run. */
enum {
    DEVICE_LACKS = -2
};

static inline size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

extern const Driver opencl_driver, cuda_driver;

#endif
