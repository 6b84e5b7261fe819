/* OpenCL's devices and memory, through the ICD loader, which is opened at run time. */
#include "runtime/device/opencl.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_PLATFORMS = 32
};

int opencl_check(cl_int status, const char *action, TircError *error)
{
    if (status == CL_SUCCESS)
        return 0;
    bool is_spent = status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_RESOURCES ||
                    status == CL_OUT_OF_HOST_MEMORY;
    return error_printf(error, "OpenCL cannot %s: %serror %d", action,
                        is_spent ? "out of memory or other resources, " : "", status);
}

/* The loader stays open, because the runtimes behind it leave threads running. */
static int load_api(OpenclApi *api, TircError *error)
{
    void *library = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
    bool loaded = library != NULL;
#define X(name) loaded = loaded && (api->name = dlsym(library, "cl" #name)) != NULL;
    OPENCL_FUNCTIONS(X)
#undef X
    if (loaded)
        return 0;
    error_printf(error, "cannot load OpenCL: %s", dlerror());
    return -1;
}

static DeviceInfo describe(const OpenclApi *api, cl_device_id device, int number)
{
    Opencl cl = {*api, .info = {.number = number, .handle = device}};
    char languages[512] = "";
    cl_device_type type = 0;
    cl_device_fp_config floats = 0;
    cl_uint address_bits = 0;
    cl_bool is_available = false, has_compiler = false;
    OPENCL_ASK(&cl, CL_DEVICE_NAME, cl.info.name);
    OPENCL_ASK(&cl, CL_DEVICE_IL_VERSION, languages);
    OPENCL_ASK(&cl, CL_DEVICE_TYPE, type);
    OPENCL_ASK(&cl, CL_DEVICE_SINGLE_FP_CONFIG, floats);
    OPENCL_ASK(&cl, CL_DEVICE_ADDRESS_BITS, address_bits);
    OPENCL_ASK(&cl, CL_DEVICE_AVAILABLE, is_available);
    OPENCL_ASK(&cl, CL_DEVICE_COMPILER_AVAILABLE, has_compiler);
    OPENCL_ASK(&cl, CL_DEVICE_MAX_WORK_ITEM_SIZES, cl.info.most_local);
    OPENCL_ASK(&cl, CL_DEVICE_MAX_COMPUTE_UNITS, cl.info.units);
    OPENCL_ASK(&cl, CL_DEVICE_LOCAL_MEM_SIZE, cl.info.shared_bytes);
    for (size_t end = strlen(cl.info.name); end > 0 && cl.info.name[end - 1] == ' ';)
        cl.info.name[--end] = '\0';
    cl.info.is_gpu = type & CL_DEVICE_TYPE_GPU;
    cl.info.rounds_division = floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    cl.info.obstacle = !has_compiler || !strstr(languages, "SPIR-V") ? "takes no SPIR-V"
                       : address_bits != 64                          ? "has no 64-bit addresses"
                       : !is_available                               ? "is not available"
                                                                     : NULL;
    return cl.info;
}

/* With no platform, or none with a device, the calls fail and the counts stay 0. */
static int list(DeviceInfo *devices, TircError *error)
{
    OpenclApi api;
    if (load_api(&api, error) != 0)
        return -1;
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint platform_count = 0;
    api.GetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count);
    int count = 0;
    for (cl_uint p = 0; p < platform_count && p < MAX_PLATFORMS; p++) {
        cl_device_id found[MAX_DEVICES];
        cl_uint found_count = 0;
        api.GetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, MAX_DEVICES, found, &found_count);
        for (cl_uint d = 0; d < found_count && count < MAX_DEVICES; d++, count++)
            devices[count] = describe(&api, found[d], count);
    }
    return count;
}

static void close_device(void *state)
{
    Opencl *cl = state;
    if (cl->queue)
        cl->api.ReleaseCommandQueue(cl->queue);
    if (cl->context)
        cl->api.ReleaseContext(cl->context);
    free(cl);
}

static int connect_device(Opencl *cl, TircError *error)
{
    if (load_api(&cl->api, error) != 0)
        return -1;
    OPENCL_ASK(cl, CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT, cl->allows_ragged_groups);
    cl_device_id device = cl->info.handle;
    cl_int status;
    cl->context = cl->api.CreateContext(NULL, 1, &device, NULL, NULL, &status);
    if (cl->context)
        cl->queue = cl->api.CreateCommandQueueWithProperties(cl->context, device, NULL, &status);
    return opencl_check(status, "open the device", error);
}

static void *open_device(const DeviceInfo *device, TircError *error)
{
    Opencl *cl = calloc(1, sizeof *cl);
    if (!cl) {
        error_printf(error, "out of memory");
        return NULL;
    }
    cl->info = *device;
    if (connect_device(cl, error) == 0)
        return cl;
    close_device(cl);
    return NULL;
}

static int wait_for_launches(void *state, TircError *error)
{
    Opencl *cl = state;
    cl_int status = cl->is_busy ? cl->api.Finish(cl->queue) : CL_SUCCESS;
    cl->is_busy = false;
    return opencl_check(status, "finish a launch", error);
}

static void *allocate(void *state, size_t bytes, TircError *error)
{
    Opencl *cl = state;
    cl_int status;
    cl_mem memory = cl->api.CreateBuffer(cl->context, CL_MEM_READ_WRITE, bytes, NULL, &status);
    if (status == CL_INVALID_BUFFER_SIZE) {
        cl_ulong most = 0;
        OPENCL_ASK(cl, CL_DEVICE_MAX_MEM_ALLOC_SIZE, most);
        error_printf(error, "a buffer needs %zu bytes, and '%s' allows %" PRIu64, bytes,
                     cl->info.name, most);
    } else {
        opencl_check(status, "allocate a buffer", error);
    }
    return memory;
}

static void release(void *state, void *memory)
{
    const Opencl *cl = state;
    cl->api.ReleaseMemObject(memory);
}

static int upload(void *state, void *memory, const void *from, size_t bytes, TircError *error)
{
    const Opencl *cl = state;
    return opencl_check(
        cl->api.EnqueueWriteBuffer(cl->queue, memory, CL_TRUE, 0, bytes, from, 0, NULL, NULL),
        "copy a buffer to the device", error);
}

static int download(void *state, void *memory, void *to, size_t bytes, TircError *error)
{
    const Opencl *cl = state;
    return opencl_check(
        cl->api.EnqueueReadBuffer(cl->queue, memory, CL_TRUE, 0, bytes, to, 0, NULL, NULL),
        "copy a buffer from the device", error);
}

const Driver opencl_driver = {
    .kind = DEVICE_OPENCL,
    .name = "opencl",
    .title = "OpenCL",
    .advice = "install the loader (Debian's ocl-icd-libopencl1) and a runtime that takes SPIR-V: "
              "intel-opencl-icd for an Intel GPU, or for the CPU intel-opencl-rt, which "
              "`make setup` provides",
    .list = list,
    .open = open_device,
    .close = close_device,
    .build = opencl_build,
    .find = opencl_find,
    .unload = opencl_unload,
    .launch = opencl_launch,
    .wait = wait_for_launches,
    .allocate = allocate,
    .release = release,
    .upload = upload,
    .download = download,
};
