/* Builds SPIR-V for an OpenCL device, and launches its kernels. */
#include "runtime/device/opencl.h"
#include "runtime/device/plain_esimd.h"
#include "scalar/spirv_header.h"
#include "support/arena.h"

#include <spirv/unified1/spirv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_MODULES = 2,
    MAX_SUBGROUP_SIZES = 16,
    VECTOR_ITEMS = 16,
    CPU_TILE_WIDTH = 64,
    GPU_GROUP = 256,
    ESIMD_GROUP = 16,
    GROUPS_PER_UNIT = 8
};

typedef struct Program {
    cl_program modules[MAX_MODULES];
    unsigned count;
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

/* So is one whose list is too long to read. */
static bool has_extension(Opencl *cl, const char *name)
{
    char list[8192];
    if (OPENCL_ASK(cl, CL_DEVICE_EXTENSIONS, list) != CL_SUCCESS)
        return true;
    for (char *rest = list; rest;)
        if (strcmp(strsep(&rest, " "), name) == 0)
            return true;
    return false;
}

/* Intel's older drivers list only 1.2, along with an extension whose instructions came with 1.3. */
static unsigned greatest_minor_version(Opencl *cl)
{
    static const char prefix[] = "SPIR-V_1.";
    char list[512] = "";
    OPENCL_ASK(cl, CL_DEVICE_IL_VERSION, list);
    unsigned greatest = has_extension(cl, "cl_khr_subgroup_shuffle") ? 3 : 0;
    for (char *next = list; (next = strstr(next, prefix));) {
        unsigned minor = (unsigned)strtoul(next + strlen(prefix), &next, 10);
        greatest = minor > greatest ? minor : greatest;
    }
    return greatest;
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
    case SpvCapabilityInt64Atomics:
        return has_extension(cl, "cl_khr_int64_base_atomics") ? NULL : "64-bit atomics";
    case SpvCapabilityGroupNonUniformShuffle:
        return has_extension(cl, "cl_khr_subgroup_shuffle") ? NULL : "sub-group shuffles";
    case SpvCapabilityGroupNonUniformArithmetic:
        return has_extension(cl, "cl_khr_subgroup_non_uniform_arithmetic") ? NULL
                                                                           : "sub-group products";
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
    unsigned minor = count < HEADER_WORDS ? 0 : ((const uint8_t *)code->bytes)[MINOR_VERSION_BYTE];
    if (minor > greatest_minor_version(cl))
        return error_printf(error, "the kernels use SPIR-V 1.%u, which '%s' lacks", minor,
                            cl->info.name);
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

void opencl_unload(void *state, void *built, const BuiltKernel *kernels)
{
    const Opencl *cl = state;
    Program *program = built;
    for (const BuiltKernel *kernel = kernels; kernel; kernel = kernel->older)
        cl->api.ReleaseKernel(kernel->handle);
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
        opencl_unload(cl, program, NULL);
    return status;
}

#define ASK_KERNEL(cl, kernel, property, value)                                       \
    (cl)->api.GetKernelWorkGroupInfo((kernel)->handle, (cl)->info.handle, (property), \
                                     sizeof(value), &(value), NULL)

int opencl_find(void *state, void *built, BuiltKernel *kernel, TircError *error)
{
    const Opencl *cl = state;
    const Program *program = built;
    cl_int status = CL_INVALID_KERNEL_NAME;
    for (unsigned i = 0; status == CL_INVALID_KERNEL_NAME && i < program->count; i++)
        kernel->handle = cl->api.CreateKernel(program->modules[i], kernel->name, &status);
    if (kernel->handle) {
        ASK_KERNEL(cl, kernel, CL_KERNEL_WORK_GROUP_SIZE, kernel->most_items);
        ASK_KERNEL(cl, kernel, CL_KERNEL_LOCAL_MEM_SIZE, kernel->shared_bytes);
    }
    return opencl_check(status, "find the kernel", error);
}

/* A CPU pays for each group, and wants them as large as will keep its cores evenly busy. Small ones
 * still fill a vector, unless that leaves cores idle. */
static size_t choose_group_items(const Opencl *cl, const BuiltKernel *kernel,
                                 const KernelLaunch *launch)
{
    double share = 1.0 / cl->info.units;
    for (unsigned d = 0; d < launch->rank; d++)
        share *= (double)launch->global[d];
    size_t items = least(kernel->most_items, cl->info.is_gpu ? GPU_GROUP : SIZE_MAX);
    while (items > 1 && (double)items > (items > VECTOR_ITEMS ? share / GROUPS_PER_UNIT : share))
        items /= 2;
    return items;
}

/* A runtime's own choice divides the range, so a prime size gets groups of one. */
static const size_t *choose_local(const Opencl *cl, const BuiltKernel *kernel,
                                  const KernelLaunch *launch, size_t *local)
{
    if (!cl->allows_ragged_groups)
        return NULL;
    size_t room = choose_group_items(cl, kernel, launch);
    room = launch->grouping == GROUPING_EVEN ? least(room, ESIMD_GROUP) : room;
    for (unsigned d = 0; d < launch->rank; d++) {
        local[d] = least(launch->global[d], least(room, cl->info.most_local[d]));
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

int opencl_launch(void *state, BuiltKernel *kernel, const KernelLaunch *launch, TircError *error)
{
    Opencl *cl = state;
    for (unsigned i = 0; i < launch->count; i++) {
        const LaunchArgument *argument = &launch->arguments[i];
        if (opencl_check(cl->api.SetKernelArg(kernel->handle, i, argument->size, argument->bytes),
                         "pass an argument to a kernel", error) != 0)
            return -1;
    }
    size_t chosen[MAX_LAUNCH_RANK];
    const size_t *local =
        launch->local[0] ? launch->local : choose_local(cl, kernel, launch, chosen);
    cl->is_busy = true;
    return opencl_check(cl->api.EnqueueNDRangeKernel(cl->queue, kernel->handle, launch->rank,
                                                     launch->offset, launch->global, local, 0, NULL,
                                                     NULL),
                        "launch a kernel", error);
}
