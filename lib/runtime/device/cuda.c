/* CUDA's devices, streams and memory, through NVIDIA's driver, which is opened at run time. */
#include "runtime/device/cuda.h"

#include "runtime/value.h"
#include "support/arena.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static const char *consequence(CudaStatus status)
{
    if (status == CUDA_BAD_ADDRESS || (status >= CUDA_STACK_FAULT && status <= CUDA_KERNEL_FAULT))
        return "; a kernel has crashed, perhaps an earlier one, and this process can use the "
               "device no more";
    if (status == CUDA_IN_CAPTURE)
        return "; a graph cannot capture a call in which the host needs a tensor's elements";
    return "";
}

int cuda_check(const CudaApi *api, CudaStatus status, const char *action, TircError *error)
{
    if (status == CUDA_OK)
        return 0;
    const char *name = NULL, *meaning = NULL;
    api->GetErrorName(status, &name);
    api->GetErrorString(status, &meaning);
    if (!name || !meaning)
        return error_printf(error, "CUDA cannot %s: error %u", action, status);
    return error_printf(error, "CUDA cannot %s: %s (%s)%s", action, meaning, name,
                        consequence(status));
}

/* The driver stays open, because it leaves threads running. */
static int load_api(CudaApi *api, TircError *error)
{
#define X(name, suffix, parameters) "cu" #name #suffix "\0"
    const char *symbol = CUDA_FUNCTIONS(X);
#undef X
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    void *functions[sizeof *api / sizeof(void *)];
    for (size_t i = 0; i < COUNT_OF(functions); i++, symbol += strlen(symbol) + 1) {
        functions[i] = library ? dlsym(library, symbol) : NULL;
        if (!functions[i]) {
            error_printf(error, "cannot load CUDA's driver: %s", dlerror());
            return -1;
        }
    }
    memcpy(api, functions, sizeof *api);
    return 0;
}

static size_t ask(const CudaApi *api, int device, unsigned attribute)
{
    int value = 0;
    api->DeviceGetAttribute(&value, attribute, device);
    return (size_t)value;
}

/* A work-group's depth goes into the block's y. */
static DeviceInfo describe(const CudaApi *api, int number)
{
    DeviceInfo info = {.is_gpu = true, .rounds_division = true, .number = number};
    int device;
    if (api->DeviceGet(&device, number) != CUDA_OK ||
        api->DeviceGetName(info.name, sizeof info.name - 1, device) != CUDA_OK) {
        info.obstacle = "is not available";
        return info;
    }
    info.capability =
        (unsigned)(10 * ask(api, device, CUDA_DEVICE_MAJOR) + ask(api, device, CUDA_DEVICE_MINOR));
    info.obstacle = info.capability < 75 ? "has a compute capability under 7.5" : NULL;
    info.units = (unsigned)ask(api, device, CUDA_DEVICE_UNITS);
    info.most_local[0] = ask(api, device, CUDA_DEVICE_THREADS_X);
    info.most_local[1] = info.most_local[2] = ask(api, device, CUDA_DEVICE_THREADS_Y);
    info.shared_bytes = ask(api, device, CUDA_DEVICE_MOST_SHARED);
    return info;
}

static int list(DeviceInfo *devices, TircError *error)
{
    CudaApi api;
    if (load_api(&api, error) != 0)
        return -1;
    int count = 0;
    CudaStatus status = api.Init(0);
    status = status ? status : api.DeviceGetCount(&count);
    if (status != CUDA_NO_DEVICE && cuda_check(&api, status, "start", error) != 0)
        return -1;
    count = count < MAX_DEVICES ? count : MAX_DEVICES;
    for (int i = 0; i < count; i++)
        devices[i] = describe(&api, i);
    return count;
}

/* The thread may have no context, or another device's, and gets back what it had. */
static int enter(void *state, void *stream, TircError *error)
{
    Cuda *cuda = state;
    CudaStatus status = cuda->api.CtxPushCurrent(cuda->context);
    cuda->is_entered = status == CUDA_OK;
    cuda->stream = stream;
    return cuda_check(&cuda->api, status, "use the device", error);
}

static void leave(void *state)
{
    Cuda *cuda = state;
    if (cuda->is_entered)
        cuda->api.CtxPopCurrent(&(CudaContext){NULL});
    cuda->is_entered = false;
}

static void close_device(void *state)
{
    Cuda *cuda = state;
    if (cuda->context) {
        enter(cuda, NULL, &(TircError){0});
        for (size_t i = 0; i < COUNT_OF(cuda->events) && cuda->events[i]; i++)
            cuda->api.EventDestroy(cuda->events[i]);
        if (cuda->pool)
            cuda->api.MemPoolDestroy(cuda->pool);
        leave(cuda);
        cuda->api.DevicePrimaryCtxRelease(cuda->device);
    }
    free(cuda);
}

/* The device's default pool gives its memory back at each wait, and its settings are not tirc's to
 * change. Some virtual GPUs have no pools. */
static void make_pool(Cuda *cuda)
{
    const CudaApi *api = &cuda->api;
    CudaPoolTraits traits = {CUDA_POOL_PINNED, 0, CUDA_POOL_ON_DEVICE, cuda->device, {NULL}};
    if (ask(api, cuda->device, CUDA_DEVICE_HAS_POOLS) &&
        api->MemPoolCreate(&cuda->pool, &traits) == CUDA_OK)
        api->MemPoolSetAttribute(cuda->pool, CUDA_POOL_KEPT_BYTES, &(uint64_t){UINT64_MAX});
    else
        cuda->pool = NULL;
}

static int connect_device(Cuda *cuda, TircError *error)
{
    const CudaApi *api = &cuda->api;
    if (load_api(&cuda->api, error) != 0)
        return -1;
    CudaContext context = NULL;
    CudaStatus status = api->DeviceGet(&cuda->device, cuda->info.number);
    status = status ? status : api->DevicePrimaryCtxRetain(&context, cuda->device);
    if (cuda_check(api, status, "open the device", error) != 0)
        return -1;
    cuda->context = context;
    static const unsigned limits[] = {CUDA_DEVICE_BLOCKS_X, CUDA_DEVICE_BLOCKS_Y,
                                      CUDA_DEVICE_BLOCKS_Z};
    for (size_t d = 0; d < COUNT_OF(limits); d++)
        cuda->most_blocks[d] = ask(api, cuda->device, limits[d]);
    if (enter(cuda, NULL, error) != 0)
        return -1;
    make_pool(cuda);
    leave(cuda);
    return 0;
}

static void *open_device(const DeviceInfo *device, TircError *error)
{
    Cuda *cuda = malloc(sizeof *cuda);
    if (!cuda) {
        error_printf(error, "out of memory");
        return NULL;
    }
    *cuda = (Cuda){.info = *device};
    if (connect_device(cuda, error) == 0)
        return cuda;
    close_device(cuda);
    return NULL;
}

/* Waits for the stream, unless giving it the work has failed. */
static int complete(const Cuda *cuda, CudaStatus status, const char *action, TircError *error)
{
    status = status ? status : cuda->api.StreamSynchronize(cuda->stream);
    return cuda_check(&cuda->api, status, action, error);
}

static int wait_for_stream(void *state, TircError *error)
{
    return complete(state, CUDA_OK, "finish the launches", error);
}

static void *allocate(void *state, size_t bytes, TircError *error)
{
    const Cuda *cuda = state;
    CudaAddress address = 0;
    CudaStatus status =
        cuda->pool ? cuda->api.MemAllocFromPoolAsync(&address, bytes, cuda->pool, cuda->stream)
                   : cuda->api.MemAlloc(&address, bytes);
    if (status == CUDA_NO_MEMORY)
        error_printf(error, "out of memory on '%s': a buffer needs %zu bytes", cuda->info.name,
                     bytes);
    else
        cuda_check(&cuda->api, status, "allocate a buffer", error);
    return status == CUDA_OK ? scalar_to_address(address) : NULL;
}

static void release(void *state, void *memory)
{
    const Cuda *cuda = state;
    if (cuda->pool) {
        cuda->api.MemFreeAsync((uintptr_t)memory, cuda->stream);
        return;
    }
    cuda->api.StreamSynchronize(cuda->stream);
    cuda->api.MemFree((uintptr_t)memory);
}

/* The copies that take no stream would not be ordered with a non-blocking one. */
static int upload(void *state, void *memory, const void *from, size_t bytes, TircError *error)
{
    const Cuda *cuda = state;
    return complete(cuda, cuda->api.MemcpyHtoDAsync((uintptr_t)memory, from, bytes, cuda->stream),
                    "copy a buffer to the device", error);
}

static int download(void *state, void *memory, void *to, size_t bytes, TircError *error)
{
    const Cuda *cuda = state;
    return complete(cuda, cuda->api.MemcpyDtoHAsync(to, (uintptr_t)memory, bytes, cuda->stream),
                    "copy a buffer from the device", error);
}

static int upload_rows(void *state, void *memory, const void *from, Rows rows, TircError *error)
{
    const Cuda *cuda = state;
    CudaRowsCopy copy = {
        {.memory = CUDA_MEMORY_OF_HOST, .host = from, .pitch = rows.pitch},
        {.memory = CUDA_MEMORY_OF_DEVICE, .device = (uintptr_t)memory, .pitch = rows.pitch},
        rows.bytes,
        rows.count};
    return complete(cuda, cuda->api.Memcpy2DAsync(&copy, cuda->stream),
                    "copy a buffer to the device", error);
}

static int start_clock(void *state, TircError *error)
{
    Cuda *cuda = state;
    CudaStatus status = CUDA_OK;
    for (size_t i = 0; i < COUNT_OF(cuda->events) && status == CUDA_OK; i++)
        status = cuda->events[i] ? CUDA_OK : cuda->api.EventCreate(&cuda->events[i], 0);
    status = status ? status : cuda->api.EventRecord(cuda->events[0], cuda->stream);
    return cuda_check(&cuda->api, status, "time the launches", error);
}

static int read_clock(void *state, double *seconds, TircError *error)
{
    const Cuda *cuda = state;
    const CudaApi *api = &cuda->api;
    CudaStatus status = api->EventRecord(cuda->events[1], cuda->stream);
    if (complete(cuda, status, "finish the launches", error) != 0)
        return -1;
    float milliseconds = 0;
    status = api->EventElapsedTime(&milliseconds, cuda->events[0], cuda->events[1]);
    *seconds = milliseconds * 1e-3;
    return cuda_check(api, status, "time the launches", error);
}

static const Streams streams = {kDLCUDA, enter, leave, upload_rows, start_clock, read_clock};

const Driver cuda_driver = {
    .kind = DEVICE_CUDA,
    .name = "cuda",
    .title = "CUDA",
    .advice = "this needs an NVIDIA GPU that CUDA_VISIBLE_DEVICES does not hide, and its driver, "
              "but not the toolkit",
    .list = list,
    .open = open_device,
    .close = close_device,
    .build = cuda_build,
    .find = cuda_find,
    .unload = cuda_unload,
    .launch = cuda_launch,
    .wait = wait_for_stream,
    .allocate = allocate,
    .release = release,
    .upload = upload,
    .download = download,
    .streams = &streams,
};
