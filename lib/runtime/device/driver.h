/* What the runtime needs of an API such as OpenCL. A driver runs its work in the order given, and
 * is called by one thread at a time. What fails gives -1 or NULL, after filling the error. */
#ifndef TIRC_RUNTIME_DEVICE_DRIVER_H
#define TIRC_RUNTIME_DEVICE_DRIVER_H

#include "runtime/error.h"
#include "scalar/device_calls.h"

enum {
    MAX_DEVICES = 64,
    MAX_LAUNCH_RANK = 3
};

typedef struct DeviceInfo {
    char name[256];
    const char *obstacle; /* why tirc cannot use it, or NULL */
    bool is_gpu;
    bool rounds_division; /* whether `/` and `sqrt` of f32 are rounded as IEEE 754 says */
    void *handle;
} DeviceInfo;

/* A buffer's bytes are those of the pointer that `allocate` gave. With NULL, the argument is that
 * much shared memory. */
typedef struct LaunchArgument {
    const void *bytes;
    size_t size;
} LaunchArgument;

/* Dimension 0 is the fastest. No global size is 0. */
typedef struct KernelLaunch {
    const char *name;
    unsigned rank;
    size_t global[MAX_LAUNCH_RANK], local[MAX_LAUNCH_RANK], offset[MAX_LAUNCH_RANK];
    Grouping grouping;
    const LaunchArgument *arguments;
    unsigned count;
} KernelLaunch;

typedef struct Driver {
    DeviceKind kind;
    const char *name;   /* as in --device */
    const char *title;  /* as in a sentence */
    const char *advice; /* what to install */

    /* Fills up to MAX_DEVICES, and gives their number. */
    int (*list)(DeviceInfo *devices, TircError *error);
    void *(*open)(const DeviceInfo *device, TircError *error);
    void (*close)(void *state);

    int (*build)(void *state, const DeviceCode *code, void **program, TircError *error);
    void (*unload)(void *state, void *program);
    int (*launch)(void *state, void *program, const KernelLaunch *launch, TircError *error);
    int (*wait)(void *state, TircError *error);

    /* Memory is aligned to 128 bytes or more. A copy is complete when it returns. */
    void *(*allocate)(void *state, size_t bytes, TircError *error);
    void (*release)(void *state, void *memory);
    int (*upload)(void *state, void *memory, const void *from, size_t bytes, TircError *error);
    int (*download)(void *state, void *memory, void *to, size_t bytes, TircError *error);
} Driver;

/* A driver gives this instead of -1 for a program or a launch that another device could run. */
enum {
    DEVICE_LACKS = -2
};

extern const Driver opencl_driver;

#endif
