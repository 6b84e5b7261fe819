/* Launches kernels.cl for twins/host.c, on the device that tirc takes. Buffers stay there. */
#include "../twins/twin.h"
#include "runtime/device/device.h"
#include "runtime/device/opencl.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct Value {
    size_t size;
    const void *bytes;
} Value;

#define VALUE(variable) {sizeof(variable), (const void *)&(variable)}
#define LAUNCH(range, ...) launch(__func__, (range), (const Value[]){__VA_ARGS__, {0}})

/* Dimension 0 is the fastest. With local sizes of 0, the runtime picks. */
typedef struct Range {
    size_t global[2], local[2];
} Range;

static const Opencl *cl;
static cl_program program;
static cl_kernel kernel;

static void require(cl_int status)
{
    if (status != CL_SUCCESS)
        errx(1, "OpenCL error %d", status);
}

static void start(void)
{
    TircError error;
    const TircDevice *device = tirc_device_open("opencl", NULL, &error);
    if (!device)
        errx(1, "%s", error.message);
    cl = device->state;
    const char *path = getenv("KERNELS");
    FILE *file = path ? fopen(path, "r") : NULL;
    char *source = NULL;
    if (!file || getdelim(&source, &(size_t){0}, '\0', file) < 0)
        err(1, "cannot read the file that KERNELS names");
    fclose(file);
    program = clCreateProgramWithSource(cl->context, 1, (const char **)&source, NULL, NULL);
    require(clBuildProgram(program, 0, NULL, "-cl-std=CL2.0 -cl-mad-enable", NULL, NULL));
    free(source);
}

void *twin_memory(void *host, size_t bytes)
{
    if (!cl)
        start();
    cl_mem memory = clCreateBuffer(cl->context, CL_MEM_READ_WRITE, bytes, NULL, NULL);
    twin_send(memory, host, bytes);
    return memory;
}

void twin_send(void *memory, const void *host, size_t bytes)
{
    require(clEnqueueWriteBuffer(cl->queue, memory, CL_TRUE, 0, bytes, host, 0, NULL, NULL));
}

void twin_fetch(void *memory, void *host, size_t bytes)
{
    require(clEnqueueReadBuffer(cl->queue, memory, CL_TRUE, 0, bytes, host, 0, NULL, NULL));
}

static void launch(const char *name, Range range, const Value *values)
{
    kernel = kernel ? kernel : clCreateKernel(program, name, NULL);
    for (cl_uint i = 0; values[i].bytes; i++)
        require(clSetKernelArg(kernel, i, values[i].size, values[i].bytes));
    cl_uint rank = range.global[1] ? 2 : 1;
    for (cl_uint d = 0; d < rank; d++)
        range.local[d] = range.local[d] < range.global[d] ? range.local[d] : range.global[d];
    require(clEnqueueNDRangeKernel(cl->queue, kernel, rank, NULL, range.global,
                                   range.local[0] ? range.local : NULL, 0, NULL, NULL));
    require(clFinish(cl->queue));
}

static size_t long_group(void)
{
    return cl->info.is_gpu ? 256 : 4096;
}

void saxpy(float a, void *x, void *y, size_t n)
{
    LAUNCH(((Range){{n}, {long_group()}}), VALUE(a), VALUE(x), VALUE(y));
}

void saxpy_by_four(float a, void *x, void *y, size_t n)
{
    LAUNCH(((Range){{(n + 3) / 4}, {long_group() / 4}}), VALUE(a), VALUE(x), VALUE(y), VALUE(n));
}

void softmax(void *x, void *y, size_t m, size_t n)
{
    LAUNCH(((Range){{m}, {0}}), VALUE(x), VALUE(y), VALUE(n));
}

void softmax_by_groups(void *x, void *y, size_t m, size_t n)
{
    LAUNCH(((Range){{64 * m}, {64}}), VALUE(x), VALUE(y), VALUE(n));
}

void transpose(void *x, void *y, size_t m, size_t n)
{
    size_t side = cl->info.is_gpu ? 16 : 64;
    LAUNCH(((Range){{m, n}, {side, side}}), VALUE(x), VALUE(y), VALUE(m), VALUE(n));
}

void transpose_by_tiles(void *x, void *y, size_t m, size_t n)
{
    LAUNCH(((Range){{(n + 15) / 16 * 16, (m + 15) / 16 * 16}, {16, 16}}), VALUE(x), VALUE(y),
           VALUE(m), VALUE(n));
}

void launch_chain(float a, void *x, void *bias, void *skip, void *y, size_t m, size_t n)
{
    LAUNCH(((Range){{n, m}, {long_group(), n < long_group() ? long_group() / n : 1}}), VALUE(a),
           VALUE(x), VALUE(bias), VALUE(skip), VALUE(y), VALUE(n));
}

void group_sum(void *x, void *y, size_t m, size_t n)
{
    LAUNCH(((Range){{64 * m}, {64}}), VALUE(x), VALUE(y), VALUE(n));
}
