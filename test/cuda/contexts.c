/* The driver's start, its devices and their primary contexts. */
#include "driver.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

Settings settings;
Totals totals;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool initialized;
static Context contexts[DEVICES] = {{.device = 0}, {.device = 1}};
static _Thread_local Context *stack[64];
static _Thread_local size_t depth;

Status report(Status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("cuda simulator: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    return status;
}

Context *current_context(void)
{
    return depth ? stack[depth - 1] : NULL;
}

Context *primary_context(int device)
{
    return device >= 0 && device < DEVICES ? &contexts[device] : NULL;
}

Status enter(Needs needs)
{
    pthread_mutex_lock(&lock);
    if (needs >= NEEDS_INIT && !initialized)
        return CUDA_ERROR_NOT_INITIALIZED;
    if (needs < NEEDS_CONTEXT)
        return CUDA_SUCCESS;
    const Context *context = current_context();
    return !context               ? CUDA_ERROR_INVALID_CONTEXT
           : !context->references ? CUDA_ERROR_CONTEXT_IS_DESTROYED
                                  : context->failure;
}

void leave(const Status *entry)
{
    (void)entry;
    pthread_mutex_unlock(&lock);
}

static uint64_t setting(const char *name, uint64_t otherwise)
{
    const char *text = getenv(name);
    return text && *text ? strtoull(text, NULL, 10) : otherwise;
}

EXPORT Status cuInit(unsigned flags)
{
    ENTER(NEEDS_NOTHING);
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (visible && (!*visible || *visible == '-'))
        return CUDA_ERROR_NO_DEVICE;
    if (flags)
        return CUDA_ERROR_INVALID_VALUE;
    uint64_t most_in_y = setting("CUDA_SIM_GRID", UINT16_MAX);
    settings = (Settings){setting("CUDA_SIM_MEMORY", UINT64_C(2) << 30),
                          {setting("CUDA_SIM_GRID", INT32_MAX), most_in_y, most_in_y},
                          setting("CUDA_SIM_FAIL_LAUNCH", 0),
                          setting("CUDA_SIM_FAULT_LAUNCH", 0),
                          setting("CUDA_SIM_PROFILE", 0),
                          setting("CUDA_SIM_NO_POOLS", 0)};
    initialized = true;
    return CUDA_SUCCESS;
}

__attribute__((destructor)) static void print_totals(void)
{
    if (!settings.profile)
        return;
    fprintf(stderr,
            "totals: launches=%" PRIu64 " bytes_to_device=%" PRIu64 " bytes_to_host=%" PRIu64
            " bytes_within_device=%" PRIu64 " allocations=%" PRIu64 "\n",
            totals.launches, totals.to_device, totals.to_host, totals.within_device,
            totals.allocations);
    fprintf(stderr,
            "never released: allocations=%" PRId64 " modules=%" PRId64 " streams=%" PRId64
            " events=%" PRId64 " contexts=%d\n",
            totals.live_allocations, totals.live_modules, totals.live_streams, totals.live_events,
            contexts[0].references + contexts[1].references);
}

EXPORT Status cuDriverGetVersion(int *version)
{
    *version = 12040;
    return CUDA_SUCCESS;
}

static Status describe(Status status, const char **words, bool by_name)
{
    switch (status) {
#define STATUS(name, code, text)           \
    case name:                             \
        *words = by_name ? #name : (text); \
        return CUDA_SUCCESS;
#include "statuses.h"
    }
    *words = NULL;
    return CUDA_ERROR_INVALID_VALUE;
}

EXPORT Status cuGetErrorName(Status status, const char **name)
{
    return describe(status, name, true);
}

EXPORT Status cuGetErrorString(Status status, const char **text)
{
    return describe(status, text, false);
}

#define ENTER_DEVICE(device)      \
    ENTER(NEEDS_INIT);            \
    if (!primary_context(device)) \
    return CUDA_ERROR_INVALID_DEVICE

EXPORT Status cuDeviceGetCount(int *count)
{
    ENTER(NEEDS_INIT);
    *count = DEVICES;
    return CUDA_SUCCESS;
}

EXPORT Status cuDeviceGet(int *device, int ordinal)
{
    ENTER_DEVICE(ordinal);
    *device = ordinal;
    return CUDA_SUCCESS;
}

EXPORT Status cuDeviceGetName(char *name, int size, int device)
{
    ENTER_DEVICE(device);
    snprintf(name, size, "Simulated GPU %d (sm_%d)", device, device_chip(device));
    return CUDA_SUCCESS;
}

EXPORT Status cuDeviceTotalMem_v2(size_t *bytes, int device)
{
    ENTER_DEVICE(device);
    *bytes = settings.memory;
    return CUDA_SUCCESS;
}

int most_shared_on_request(int device)
{
    return (device_chip(device) == 90 ? 227 : 163) << 10;
}

EXPORT Status cuDeviceGetAttribute(int *value, unsigned attribute, int device)
{
    ENTER_DEVICE(device);
    const int values[][2] = {
        {1, MOST_THREADS},
        {2, MOST_THREADS},
        {3, MOST_THREADS},
        {4, MOST_THREADS_IN_Z},
        {5, (int)settings.grid[0]},
        {6, (int)settings.grid[1]},
        {7, (int)settings.grid[2]},
        {8, MOST_SHARED},
        {10, WARP},
        {12, 65536},    /* registers of a block */
        {16, 4},        /* multiprocessors */
        {38, 40 << 20}, /* L2 cache */
        {39, 2048},     /* threads of a multiprocessor */
        {41, true},     /* unified addressing */
        {75, device_chip(device) / 10},
        {76, device_chip(device) % 10},
        {97, most_shared_on_request(device)},
        {115, !settings.no_pools},
    };
    for (size_t i = 0; i < COUNT(values); i++)
        if (values[i][0] == (int)attribute) {
            *value = values[i][1];
            return CUDA_SUCCESS;
        }
    return report(CUDA_ERROR_INVALID_VALUE, "unknown device attribute %u", attribute);
}

EXPORT Status cuDevicePrimaryCtxRetain(Context **context, int device)
{
    ENTER_DEVICE(device);
    *context = &contexts[device];
    contexts[device].references++;
    return CUDA_SUCCESS;
}

EXPORT Status cuDevicePrimaryCtxRelease_v2(int device)
{
    ENTER_DEVICE(device);
    Context *context = &contexts[device];
    if (!context->references)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (--context->references)
        return CUDA_SUCCESS;
    context_finish(context);
    destroy_streams_of(context);
    unload_modules_of(context);
    allocations_free_of_device(device);
    context->failure = CUDA_SUCCESS;
    return CUDA_SUCCESS;
}

static Status push(Context *context)
{
    if ((context != &contexts[0] && context != &contexts[1]) || depth == COUNT(stack))
        return CUDA_ERROR_INVALID_CONTEXT;
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

EXPORT Status cuCtxPushCurrent_v2(Context *context)
{
    ENTER(NEEDS_INIT);
    return push(context);
}

EXPORT Status cuCtxPopCurrent_v2(Context **context)
{
    ENTER(NEEDS_INIT);
    if (!depth)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (context)
        *context = current_context();
    depth--;
    return CUDA_SUCCESS;
}

EXPORT Status cuCtxSetCurrent(Context *context)
{
    ENTER(NEEDS_INIT);
    depth -= depth > 0;
    return context ? push(context) : CUDA_SUCCESS;
}

EXPORT Status cuCtxGetCurrent(Context **context)
{
    ENTER(NEEDS_INIT);
    *context = current_context();
    return CUDA_SUCCESS;
}

EXPORT Status cuCtxGetDevice(int *device)
{
    ENTER(NEEDS_CONTEXT);
    *device = current_context()->device;
    return CUDA_SUCCESS;
}

EXPORT Status cuCtxSynchronize(void)
{
    ENTER(NEEDS_CONTEXT);
    return context_finish(current_context());
}
