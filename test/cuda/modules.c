/* The driver's calls that load modules and launch their kernels. */
#include "driver.h"

#include <stdio.h>
#include <string.h>

enum {
    JIT_INFO_LOG = 3,
    JIT_INFO_LOG_SIZE,
    JIT_ERROR_LOG,
    JIT_ERROR_LOG_SIZE
};
enum {
    EXTRA_BUFFER = 1,
    EXTRA_BUFFER_SIZE
};
enum {
    THREADS = 0,
    SHARED_BYTES,
    LOCAL_BYTES = 3,
    REGISTERS,
    PTX_CHIP,
    CHIP,
    DYNAMIC_BYTES = 8
};

static Module *modules;

static void write_log(int log, const char *text, unsigned count, const int *options, void **values)
{
    char *buffer = NULL;
    void **size = NULL;
    for (unsigned i = 0; i < count; i++) {
        buffer = options[i] == log ? values[i] : buffer;
        size = options[i] == log + 1 ? &values[i] : size;
    }
    if (buffer && size && (unsigned)(uintptr_t)*size) {
        snprintf(buffer, (unsigned)(uintptr_t)*size, "%s", text);
        memcpy(size, &(size_t){strlen(buffer)}, sizeof *size);
    }
}

EXPORT Status cuModuleLoadDataEx(Module **module, const char *text, unsigned count,
                                 const int *options, void **values)
{
    ENTER(NEEDS_CONTEXT);
    char error[1024] = "";
    Module *loaded = module_parse(text, current_context()->device, error, sizeof error);
    write_log(JIT_INFO_LOG, "", count, options, values);
    write_log(JIT_ERROR_LOG, error, count, options, values);
    if (!loaded)
        return report(CUDA_ERROR_INVALID_PTX, "%s", error);
    loaded->next = modules;
    *module = modules = loaded;
    totals.live_modules++;
    return CUDA_SUCCESS;
}

EXPORT Status cuModuleLoadData(Module **module, const char *text)
{
    return cuModuleLoadDataEx(module, text, 0, NULL, NULL);
}

static Module **link_to(const Module *module)
{
    Module **link = &modules;
    while (*link && *link != module)
        link = &(*link)->next;
    return link;
}

static void unload(Module *module)
{
    *link_to(module) = module->next;
    module_free(module);
}

void unload_modules_of(const Context *context)
{
    for (Module *module = modules, *next; module; module = next) {
        next = module->next;
        if (module->device == context->device)
            unload(module);
    }
}

EXPORT Status cuModuleUnload(Module *module)
{
    ENTER(NEEDS_CONTEXT);
    if (!*link_to(module))
        return CUDA_ERROR_INVALID_HANDLE;
    Status status = context_finish(primary_context(module->device));
    unload(module);
    totals.live_modules--;
    return status;
}

EXPORT Status cuModuleGetFunction(Function **function, const Module *module, const char *name)
{
    ENTER(NEEDS_CONTEXT);
    if (!*link_to(module))
        return CUDA_ERROR_INVALID_HANDLE;
    *function = find_function(module, name);
    return *function && (*function)->is_kernel ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

static bool is_current_kernel(const Function *handle)
{
    for (const Module *module = modules; module; module = module->next)
        for (const Function *f = module->functions; f; f = f->next)
            if (f == handle)
                return module->device == current_context()->device;
    return false;
}

EXPORT Status cuFuncGetAttribute(int *value, unsigned attribute, const Function *f)
{
    ENTER(NEEDS_CONTEXT);
    if (!is_current_kernel(f))
        return CUDA_ERROR_INVALID_HANDLE;
    const int values[] = {[THREADS] = (int)f->most_threads,
                          [SHARED_BYTES] = (int)f->shared_bytes,
                          [LOCAL_BYTES] = (int)f->local_bytes,
                          [REGISTERS] = 64, /* the most that lets every block run */
                          [PTX_CHIP] = f->module->chip,
                          [CHIP] = device_chip(f->module->device),
                          [DYNAMIC_BYTES] = f->most_dynamic_shared};
    if (attribute >= COUNT(values))
        return report(CUDA_ERROR_INVALID_VALUE, "unknown function attribute %u", attribute);
    *value = values[attribute];
    return CUDA_SUCCESS;
}

EXPORT Status cuFuncSetAttribute(Function *f, unsigned attribute, int value)
{
    ENTER(NEEDS_CONTEXT);
    if (!is_current_kernel(f))
        return CUDA_ERROR_INVALID_HANDLE;
    if (attribute != DYNAMIC_BYTES || value < 0 ||
        value > most_shared_on_request(f->module->device) - (int)f->shared_bytes)
        return report(CUDA_ERROR_INVALID_VALUE, "cannot set attribute %u to %d", attribute, value);
    f->most_dynamic_shared = value;
    return CUDA_SUCCESS;
}

static const char *broken_limit(const Launch *launch)
{
    const Function *f = launch->kernel;
    const unsigned *block = launch->block, most[] = {MOST_THREADS, MOST_THREADS, MOST_THREADS_IN_Z};
    for (int i = 0; i < 3; i++) {
        if (!launch->grid[i] || launch->grid[i] > settings.grid[i])
            return "the grid is empty or too large";
        if (!block[i] || block[i] > most[i])
            return "the block is empty or too large";
        if (f->required_block[i] && block[i] != f->required_block[i])
            return "the block is not the one that .reqntid requires";
    }
    if (block[0] * block[1] * block[2] > f->most_threads)
        return "the block has too many threads";
    if (launch->dynamic_shared > (unsigned)f->most_dynamic_shared)
        return "it asks for too much shared memory";
    return NULL;
}

static const char *copy_arguments(Launch *launch, void **arguments, void **extra)
{
    const Function *f = launch->kernel;
    if (arguments && extra)
        return "its arguments are given in two ways";
    for (int i = 0; arguments && i < f->parameters.count; i++) {
        Extent place = f->parameters.items[i];
        memcpy(launch->parameters + (place.address - PARAMETER_BASE), arguments[i], place.size);
    }
    if (arguments || !f->parameter_bytes)
        return NULL;
    const void *buffer = NULL;
    size_t size = 0;
    for (; extra && *extra; extra += 2) {
        buffer = (uintptr_t)*extra == EXTRA_BUFFER ? extra[1] : buffer;
        size = (uintptr_t)*extra == EXTRA_BUFFER_SIZE ? *(size_t *)extra[1] : size;
    }
    if (!buffer || size != f->parameter_bytes)
        return "its arguments are missing, or not as large as its parameters";
    memcpy(launch->parameters, buffer, size);
    return NULL;
}

static Status run_launch(void *data)
{
    Launch *launch = data;
    Status status = launch_run(launch);
    totals.nanoseconds += launch->instructions;
    return status;
}

static Status run_injected_fault(void *data)
{
    (void)data;
    return CUDA_ERROR_LAUNCH_FAILED;
}

EXPORT Status cuLaunchKernel(const Function *f, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                             unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                             Stream *stream, void **arguments, void **extra)
{
    ENTER(NEEDS_CONTEXT);
    stream = stream_of(stream);
    if (!is_current_kernel(f) || !stream || stream->context != current_context())
        return report(CUDA_ERROR_INVALID_HANDLE, "a kernel or stream is not the current context's");
    Launch launch = {f,      {grid_x, grid_y, grid_z}, {block_x, block_y, block_z},
                     shared, stream->number,           .profiled = settings.profile};
    const char *problem = broken_limit(&launch);
    if (!problem)
        problem = copy_arguments(&launch, arguments, extra);
    if (problem)
        return report(CUDA_ERROR_INVALID_VALUE,
                      "cannot launch %s<<<(%u, %u, %u), (%u, %u, %u)>>>: %s", f->name, grid_x,
                      grid_y, grid_z, block_x, block_y, block_z, problem);
    if (++totals.launches == settings.failing_launch)
        return CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
    bool faults = totals.launches == settings.faulting_launch;
    *(Launch *)stream_add(stream, faults ? run_injected_fault : run_launch, sizeof launch) = launch;
    return CUDA_SUCCESS;
}
