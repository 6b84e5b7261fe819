/* What the parts of the CUDA driver share. */
#ifndef TIRC_RUNTIME_DEVICE_CUDA_H
#define TIRC_RUNTIME_DEVICE_CUDA_H

#include "runtime/device/cuda_api.h"
#include "runtime/device/driver.h"

typedef struct Cuda {
    CudaApi api;
    DeviceInfo info;
    int device;
    size_t most_blocks[MAX_LAUNCH_RANK];
    CudaContext context; /* the device's primary one, which CUDA's runtime and PyTorch use too */
    CudaPool pool;       /* NULL if the device has none */
    CudaEvent events[2]; /* NULL until the clock first starts */
    CudaStream stream;
    bool is_entered;
} Cuda;

/* Gives 0 for CUDA_OK. `action` reads like "copy to the device". */
int cuda_check(const CudaApi *api, CudaStatus status, const char *action, TircError *error);

int cuda_build(void *state, const DeviceCode *code, void **built, TircError *error);
int cuda_find(void *state, void *built, BuiltKernel *kernel, TircError *error);
void cuda_unload(void *state, void *built, const BuiltKernel *kernels);
int cuda_launch(void *state, BuiltKernel *kernel, const KernelLaunch *launch, TircError *error);

#endif
