/* A loader with one device, which has the extensions and versions that the environment names, and
 * no compiler that works. So a module that is not refused gets as far as loading. */
// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: %cc -shared -fPIC %s -o libOpenCL.so.1
// RUN: on() { export VERSIONS="$1" EXTENSIONS="$2"; }
// RUN: try() { echo "kernel @k(Y: inout i64[1]) { $1; }" \
// RUN:   "func @f(Y: inout i64[1]) { launch @k(Y) global(1) local(1); }" > k.tir; \
// RUN:   LD_LIBRARY_PATH=%t not tirc run k.tir --on=opencl 2>&1; }
// RUN: lacks() { grep "k.tir:1:.*: error: the kernels use $1, which 'Meagre' lacks"; }
// RUN: passes() { grep 'OpenCL cannot load the kernels'; }

// RUN: on 'SPIR-V_1.0 SPIR-V_1.1' '' && try 'Y[0] = 1' | lacks 'SPIR-V 1.2'
// RUN: on 'SPIR-V_1.2 SPIR-V_1.0' '' && try 'Y[0] = 1' | passes

// RUN: on SPIR-V_1.4 'cl_khr_fp64 cl_khr_subgroup_shuffle_relative'
// RUN: try 'atomic_add(Y[0], 1)' | lacks '64-bit atomics'
// RUN: try 'Y[0] = subgroup_shuffle(Y[0], 1)' | lacks 'sub-group shuffles'
// RUN: try 'Y[0] = subgroup_prod(Y[0])' | lacks 'sub-group products'

// Intel's driver for GPUs in Debian 12 answers like this.
// RUN: on 'SPIR-V_1.2 ' "$(printf 'cl_khr_%%s ' subgroup_non_uniform_arithmetic \
// RUN:   subgroup_shuffle int64_base_atomics)"
// RUN: try 'atomic_add(Y[0], subgroup_prod(subgroup_shuffle(Y[0], 1)))' | passes
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
    ADDRESS_BITS = 0x100D,
    AVAILABLE = 0x1027,
    COMPILER_AVAILABLE = 0x1028,
    NAME = 0x102B,
    EXTENSIONS = 0x1030,
    IL_VERSION = 0x105B,
    INVALID_VALUE = -30
};

static char object;

int clGetPlatformIDs(unsigned room, void **list, unsigned *count)
{
    *list = &object;
    *count = room > 0;
    return 0;
}

int clGetDeviceIDs(void *platform, uint64_t type, unsigned room, void **list, unsigned *count)
{
    (void)platform, (void)type;
    return clGetPlatformIDs(room, list, count);
}

int clGetDeviceInfo(void *device, unsigned property, size_t room, void *value, const size_t *size)
{
    (void)device, (void)size;
    const char *text = property == NAME         ? "Meagre"
                       : property == EXTENSIONS ? getenv("EXTENSIONS")
                       : property == IL_VERSION ? getenv("VERSIONS")
                                                : NULL;
    if (text && strlen(text) < room)
        memcpy(value, text, strlen(text) + 1);
    else if (property == ADDRESS_BITS || property == AVAILABLE || property == COMPILER_AVAILABLE)
        *(unsigned *)value = property == ADDRESS_BITS ? 64 : 1;
    else
        return INVALID_VALUE;
    return 0;
}

void *clCreateCommandQueueWithProperties(void *context, void *device, void *properties, int *status)
{
    (void)context, (void)device, (void)properties;
    *status = 0;
    return &object;
}

void *clCreateBuffer(void *context, uint64_t flags, size_t bytes, void *host, int *status)
{
    (void)flags, (void)bytes;
    return clCreateCommandQueueWithProperties(context, NULL, host, status);
}

void *clCreateProgramWithIL(void *context, const void *words, size_t bytes, int *status)
{
    (void)context, (void)words, (void)bytes;
    *status = INVALID_VALUE;
    return NULL;
}

void *clCreateContext(void)
{
    return &object;
}

#define SUCCEEDS(name) \
    int cl##name(void) \
    {                  \
        return 0;      \
    }
// clang-format off
SUCCEEDS(ReleaseContext) SUCCEEDS(ReleaseCommandQueue) SUCCEEDS(Finish) SUCCEEDS(ReleaseMemObject)
SUCCEEDS(EnqueueWriteBuffer) SUCCEEDS(EnqueueReadBuffer) SUCCEEDS(BuildProgram)
SUCCEEDS(GetProgramBuildInfo) SUCCEEDS(ReleaseProgram) SUCCEEDS(CreateKernel) SUCCEEDS(ReleaseKernel)
SUCCEEDS(GetKernelWorkGroupInfo) SUCCEEDS(SetKernelArg) SUCCEEDS(EnqueueNDRangeKernel)
