/* Builds SPIR-V for an OpenCL device, and launches its kernels. */
#include "runtime/device/opencl.h"
#include "runtime/device/plain_esimd.h"
#include "support/arena.h"

#include <inttypes.h>
#include <spirv/unified1/spirv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    HEADER_WORDS = 5,
    MAX_MODULES = 2,
    MAX_SUBGROUP_SIZES = 16,
    VECTOR_ITEMS = 16,
    CPU_TILE_WIDTH = 64,
    GPU_GROUP = 256,
    ESIMD_GROUP = 16,
    GROUPS_PER_UNIT = 8
};

typedef struct Kernel {
    struct Kernel *older;
    cl_kernel handle;
    size_t most_items; /* in a work-group */
    cl_ulong shared_bytes;
    char name[];
} Kernel;

typedef struct Program {
    cl_program modules[MAX_MODULES];
    unsigned count;
    Kernel *kernels;
} Program;

/* A device that does not list its sizes is left to try. */
static bool has_subgroups_of(Opencl *cl, size_t size)
{
    size_t sizes[MAX_SUBGROUP_SIZES] = {0};
    bool has_size = OPENCL_ASK(cl, CL_DEVICE_SUB_GROUP_SIZES_INTEL, sizes) != CL_SUCCESS;
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        has_size |= sizes[i] == size;
    return has_size;
}

static const char *missing_capability(Opencl *cl, uint32_t capability)
{
    cl_device_fp_config floats = 0;
    switch (capability) {
    case SpvCapabilityFloat64:
        OPENCL_ASK(cl, CL_DEVICE_DOUBLE_FP_CONFIG, floats);
        return floats ? NULL : "f64";
    case SpvCapabilityFloat16:
        OPENCL_ASK(cl, CL_DEVICE_HALF_FP_CONFIG, floats);
        return floats ? NULL : "f16";
    case SpvCapabilityFunctionPointersINTEL:
        return cl->info.is_gpu ? NULL : "invoke_simd";
    default:
        return NULL;
    }
}

/* A runtime may crash on what it lacks, or explain it badly, so this looks first. It also cuts the
 * code where a second module starts. */
static int scan_module(Opencl *cl, DeviceCode *code, TircError *error)
{
    size_t count = code->size / sizeof(uint32_t);
    for (size_t at = HEADER_WORDS, length = 1; length > 0 && at + 4 <= count; at += length) {
        uint32_t words[4];
        memcpy(words, (const char *)code->bytes + at * sizeof *words, sizeof words);
        if (words[0] == SpvMagicNumber) {
            code->size = at * sizeof *words;
            break;
        }
        uint32_t opcode = words[0] & SpvOpCodeMask;
        length = words[0] >> SpvWordCountShift;
        const char *missing = opcode == SpvOpCapability ? missing_capability(cl, words[1]) : NULL;
        if (missing)
            return error_printf(error, "the kernels use %s, which '%s' lacks", missing,
                                cl->info.name);
        if (opcode == SpvOpExecutionMode && words[2] == SpvExecutionModeSubgroupSize &&
            !has_subgroups_of(cl, words[3]))
            return error_printf(error, "a kernel needs sub-groups of %u, which '%s' lacks",
                                words[3], cl->info.name);
    }
    return 0;
}

static int report_log(const Opencl *cl, cl_program program, TircError *error)
{
    size_t size = 0;
    cl->api.GetProgramBuildInfo(program, cl->info.handle, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = calloc(size + 1, 1);
    if (log)
        cl->api.GetProgramBuildInfo(program, cl->info.handle, CL_PROGRAM_BUILD_LOG, size, log,
                                    NULL);
    for (size_t end = log ? strlen(log) : 0; end > 0 && log[end - 1] == '\n';)
        log[--end] = '\0';
    error_printf(error, "'%s' cannot build the kernels:\n%s", cl->info.name, log ? log : "");
    free(log);
    return -1;
}

void opencl_unload(void *state, void *built)
{
    const Opencl *cl = state;
    Program *program = built;
    while (program->kernels) {
        Kernel *kernel = program->kernels;
        program->kernels = kernel->older;
        cl->api.ReleaseKernel(kernel->handle);
        free(kernel);
    }
    for (unsigned i = 0; i < program->count; i++)
        cl->api.ReleaseProgram(program->modules[i]);
    free(program);
}

static cl_program create_program(const Opencl *cl, const DeviceCode *code, cl_int *status)
{
    if (cl->info.is_gpu)
        return cl->api.CreateProgramWithIL(cl->context, code->bytes, code->size, status);
    size_t size = code->size;
    void *plain = copy_with_plain_esimd(code->bytes, &size);
    *status = CL_OUT_OF_HOST_MEMORY;
    cl_program program =
        plain ? cl->api.CreateProgramWithIL(cl->context, plain, size, status) : NULL;
    free(plain);
    return program;
}

static int add_module(const Opencl *cl, Program *program, const DeviceCode *code, TircError *error)
{
    cl_int status;
    cl_device_id device = cl->info.handle;
    char options[64];
    snprintf(options, sizeof options, "%s %s", cl->allows_ragged_groups ? "-cl-std=CL3.0" : "",
             cl->info.rounds_division ? "-cl-fp32-correctly-rounded-divide-sqrt" : "");
    cl_program module = create_program(cl, code, &status);
    if (module) {
        program->modules[program->count++] = module;
        status = cl->api.BuildProgram(module, 1, &device, options, NULL, NULL);
    }
    return status == CL_BUILD_PROGRAM_FAILURE ? report_log(cl, module, error)
                                              : opencl_check(status, "load the kernels", error);
}

int opencl_build(void *state, const DeviceCode *code, void **built, TircError *error)
{
    Opencl *cl = state;
    Program *program = calloc(1, sizeof *program);
    if (!program)
        return error_printf(error, "out of memory");
    int status = 0;
    for (size_t at = 0; status == 0 && at < code->size && program->count < MAX_MODULES;) {
        DeviceCode module = {code->kind, (const char *)code->bytes + at, code->size - at};
        status = scan_module(cl, &module, error) != 0 ? DEVICE_LACKS
                                                      : add_module(cl, program, &module, error);
        at += module.size;
    }
    if (status == 0)
        *built = program;
    else
        opencl_unload(cl, program);
    return status;
}

#define ASK_KERNEL(cl, kernel, property, value)                                       \
    (cl)->api.GetKernelWorkGroupInfo((kernel)->handle, (cl)->info.handle, (property), \
                                     sizeof(value), &(value), NULL)

static Kernel *find_kernel(Opencl *cl, Program *program, const char *name, TircError *error)
{
    for (Kernel *kernel = program->kernels; kernel; kernel = kernel->older)
        if (strcmp(kernel->name, name) == 0)
            return kernel;
    Kernel *kernel = calloc(1, sizeof *kernel + strlen(name) + 1);
    cl_int status = kernel ? CL_INVALID_KERNEL_NAME : CL_OUT_OF_HOST_MEMORY;
    for (unsigned i = 0; status == CL_INVALID_KERNEL_NAME && i < program->count; i++)
        kernel->handle = cl->api.CreateKernel(program->modules[i], name, &status);
    if (!kernel || !kernel->handle) {
        opencl_check(status, "find the kernel", error);
        free(kernel);
        return NULL;
    }
    memcpy(kernel->name, name, strlen(name) + 1);
    ASK_KERNEL(cl, kernel, CL_KERNEL_WORK_GROUP_SIZE, kernel->most_items);
    ASK_KERNEL(cl, kernel, CL_KERNEL_LOCAL_MEM_SIZE, kernel->shared_bytes);
    kernel->older = program->kernels;
    return program->kernels = kernel;
}

static int check_shared_memory(const Opencl *cl, const Kernel *kernel, const KernelLaunch *launch,
                               TircError *error)
{
    uint64_t needed = kernel->shared_bytes;
    for (unsigned i = 0; i < launch->count; i++)
        if (!launch->arguments[i].bytes &&
            __builtin_add_overflow(needed, launch->arguments[i].size, &needed))
            needed = UINT64_MAX;
    if (needed <= cl->shared_bytes)
        return 0;
    return error_printf(error,
                        "@%s needs %" PRIu64 " bytes of shared memory, and '%s' has %" PRIu64,
                        kernel->name, needed, cl->info.name, cl->shared_bytes);
}

static bool local_fits(const Opencl *cl, const Kernel *kernel, const KernelLaunch *launch)
{
    size_t room = kernel->most_items;
    for (unsigned d = 0; d < launch->rank; d++) {
        if (launch->local[d] < 1 || launch->local[d] > room || launch->local[d] > cl->most_local[d])
            return false;
        room /= launch->local[d];
    }
    return true;
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* A CPU pays for each group, and wants them as large as will keep its cores evenly busy. Small ones
 * still fill a vector, unless that leaves cores idle. */
static size_t choose_group_items(const Opencl *cl, const Kernel *kernel, const KernelLaunch *launch)
{
    double share = 1.0 / cl->units;
    for (unsigned d = 0; d < launch->rank; d++)
        share *= (double)launch->global[d];
    size_t items = least(kernel->most_items, cl->info.is_gpu ? GPU_GROUP : SIZE_MAX);
    while (items > 1 && (double)items > (items > VECTOR_ITEMS ? share / GROUPS_PER_UNIT : share))
        items /= 2;
    return items;
}

/* A runtime's own choice divides the range, so a prime size gets groups of one. */
static const size_t *choose_local(const Opencl *cl, const Kernel *kernel,
                                  const KernelLaunch *launch, size_t *local)
{
    if (!cl->allows_ragged_groups)
        return NULL;
    size_t room = choose_group_items(cl, kernel, launch);
    room = launch->grouping == GROUPING_EVEN ? least(room, ESIMD_GROUP) : room;
    for (unsigned d = 0; d < launch->rank; d++) {
        local[d] = least(launch->global[d], least(room, cl->most_local[d]));
        if (d == 0 && launch->rank > 1 && launch->grouping == GROUPING_TILES) {
            size_t side = cl->info.is_gpu ? VECTOR_ITEMS : CPU_TILE_WIDTH;
            local[0] =
                least(local[0], side > room / launch->global[1] ? side : room / launch->global[1]);
        }
        while (launch->grouping == GROUPING_EVEN && local[d] > 1 && launch->global[d] % local[d])
            local[d]--;
        room /= local[d] ? local[d] : 1;
    }
    return local;
}

static int refuse_local(const Opencl *cl, const Kernel *kernel, const KernelLaunch *launch,
                        TircError *error)
{
    error->message[0] = '\0';
    for (unsigned d = launch->rank; d-- > 0;)
        error_printf(error, "%s%zu%s", error->message, launch->local[d], d > 0 ? ", " : "");
    error_printf(error,
                 "local(%s) is too large: on '%s', a work-group of @%s has at most %zu work-items",
                 error->message, cl->info.name, kernel->name, kernel->most_items);
    return DEVICE_LACKS;
}

int opencl_launch(void *state, void *built, const KernelLaunch *launch, TircError *error)
{
    Opencl *cl = state;
    const Kernel *kernel = find_kernel(cl, built, launch->name, error);
    if (!kernel)
        return -1;
    if (check_shared_memory(cl, kernel, launch, error) != 0)
        return DEVICE_LACKS;
    bool fits = local_fits(cl, kernel, launch);
    if (!fits && launch->grouping == GROUPING_EXACT)
        return refuse_local(cl, kernel, launch, error);
    for (unsigned i = 0; i < launch->count; i++) {
        const LaunchArgument *argument = &launch->arguments[i];
        if (opencl_check(cl->api.SetKernelArg(kernel->handle, i, argument->size, argument->bytes),
                         "pass an argument to a kernel", error) != 0)
            return -1;
    }
    size_t chosen[MAX_LAUNCH_RANK];
    const size_t *local = fits ? launch->local : choose_local(cl, kernel, launch, chosen);
    cl->is_busy = true;
    return opencl_check(cl->api.EnqueueNDRangeKernel(cl->queue, kernel->handle, launch->rank,
                                                     launch->offset, launch->global, local, 0, NULL,
                                                     NULL),
                        "launch a kernel", error);
}
