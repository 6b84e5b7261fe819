/* What the parts of the OpenCL driver share. */
#ifndef TIRC_RUNTIME_DEVICE_OPENCL_H
#define TIRC_RUNTIME_DEVICE_OPENCL_H

#include "runtime/device/driver.h"

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_ext.h>

// clang-format off
#define OPENCL_FUNCTIONS(X)                                                                        \
    X(GetPlatformIDs) X(GetDeviceIDs) X(GetDeviceInfo) X(CreateContext) X(ReleaseContext)          \
    X(CreateCommandQueueWithProperties) X(ReleaseCommandQueue) X(Finish) X(CreateBuffer)           \
    X(ReleaseMemObject) X(EnqueueWriteBuffer) X(EnqueueReadBuffer) X(CreateProgramWithIL)          \
    X(BuildProgram) X(GetProgramBuildInfo) X(ReleaseProgram) X(CreateKernel) X(ReleaseKernel)      \
    X(GetKernelWorkGroupInfo) X(SetKernelArg) X(EnqueueNDRangeKernel)
// clang-format on

typedef struct OpenclApi {
#define X(name) __typeof__(cl##name) *(name);
    OPENCL_FUNCTIONS(X)
#undef X
} OpenclApi;

typedef struct Opencl {
    OpenclApi api;
    DeviceInfo info;
    cl_context context;
    cl_command_queue queue;
    cl_bool allows_ragged_groups; /* the last may be smaller than the others */
    bool is_busy;                 /* a launch may not have ended */
} Opencl;

/* Reads a property of the device, and leaves `value` alone if it has none. */
#define OPENCL_ASK(cl, property, value) \
    (cl)->api.GetDeviceInfo((cl)->info.handle, (property), sizeof(value), &(value), NULL)

/* Gives 0 for CL_SUCCESS. `action` reads like "copy to the device". */
int opencl_check(cl_int status, const char *action, TircError *error);

int opencl_build(void *state, const DeviceCode *code, void **built, TircError *error);
int opencl_find(void *state, void *built, BuiltKernel *kernel, TircError *error);
void opencl_unload(void *state, void *built, const BuiltKernel *kernels);
int opencl_launch(void *state, BuiltKernel *kernel, const KernelLaunch *launch, TircError *error);

#endif
