#include "runtime/device/program.h"

#include "scalar/fingerprint.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Known by its bytes, since a module that is unloaded may leave its address to another. */
struct DeviceProgram {
    DeviceProgram *older;
    void *built;
    BuiltKernel *kernels;
    size_t size;
    char bytes[];
};

static int find_program(TircDevice *device, const DeviceCode *code, DeviceProgram **found,
                        TircError *error)
{
    size_t skipped = fingerprint_start(code->bytes, code->size);
    for (*found = device->programs; *found; *found = (*found)->older)
        if ((*found)->size == code->size &&
            memcmp((*found)->bytes + skipped, (const char *)code->bytes + skipped,
                   code->size - skipped) == 0)
            return 0;
    DeviceProgram *program = calloc(1, sizeof *program + code->size + 1);
    if (!program)
        return error_printf(error, "out of memory");
    DeviceCode copy = {code->kind, memcpy(program->bytes, code->bytes, code->size), code->size};
    int status = device->driver->build(device->state, &copy, &program->built, error);
    if (status != 0) {
        free(program);
        return status;
    }
    program->older = device->programs;
    program->size = code->size;
    *found = device->programs = program;
    return 0;
}

void program_unload_all(TircDevice *device)
{
    while (device->programs) {
        DeviceProgram *program = device->programs;
        device->programs = program->older;
        device->driver->unload(device->state, program->built, program->kernels);
        while (program->kernels) {
            BuiltKernel *kernel = program->kernels;
            program->kernels = kernel->older;
            free(kernel);
        }
        free(program);
    }
}

static BuiltKernel *find_kernel(const TircDevice *device, DeviceProgram *program, const char *name,
                                TircError *error)
{
    for (BuiltKernel *kernel = program->kernels; kernel; kernel = kernel->older)
        if (strcmp(kernel->name, name) == 0)
            return kernel;
    BuiltKernel *kernel = calloc(1, sizeof *kernel + strlen(name) + 1);
    if (!kernel) {
        error_printf(error, "out of memory");
        return NULL;
    }
    memcpy(kernel->name, name, strlen(name) + 1);
    kernel->older = program->kernels;
    if (device->driver->find(device->state, program->built, kernel, error) == 0)
        return program->kernels = kernel;
    free(kernel);
    return NULL;
}

static int check_shared_memory(const DeviceInfo *info, const BuiltKernel *kernel,
                               const KernelLaunch *launch, TircError *error)
{
    uint64_t needed = kernel->shared_bytes;
    for (unsigned i = 0; i < launch->count; i++)
        if (!launch->arguments[i].bytes &&
            __builtin_add_overflow(needed, launch->arguments[i].size, &needed))
            needed = UINT64_MAX;
    if (needed <= info->shared_bytes)
        return 0;
    return error_printf(error,
                        "@%s needs %" PRIu64 " bytes of shared memory, and '%s' has %" PRIu64,
                        kernel->name, needed, info->name, info->shared_bytes);
}

static bool local_fits(const DeviceInfo *info, const BuiltKernel *kernel,
                       const KernelLaunch *launch)
{
    size_t room = kernel->most_items;
    for (unsigned d = 0; d < launch->rank; d++) {
        if (launch->local[d] < 1 || launch->local[d] > least(room, info->most_local[d]))
            return false;
        room /= launch->local[d];
    }
    return true;
}

static int settle_local(const DeviceInfo *info, const BuiltKernel *kernel, KernelLaunch *launch,
                        TircError *error)
{
    if (local_fits(info, kernel, launch))
        return 0;
    if (launch->grouping != GROUPING_EXACT) {
        launch->local[0] = 0;
        return 0;
    }
    error->message[0] = '\0';
    for (unsigned d = launch->rank; d-- > 0;)
        error_printf(error, "%s%zu%s", error->message, launch->local[d], d > 0 ? ", " : "");
    return error_printf(
        error, "local(%s) is too large: on '%s', a work-group of @%s has at most %zu work-items",
        error->message, info->name, kernel->name, kernel->most_items);
}

static int launch_kernel(const TircDevice *device, DeviceProgram *program, KernelLaunch *launch,
                         TircError *error)
{
    BuiltKernel *kernel = find_kernel(device, program, launch->name, error);
    if (!kernel)
        return -1;
    if (check_shared_memory(&device->info, kernel, launch, error) != 0 ||
        settle_local(&device->info, kernel, launch, error) != 0)
        return DEVICE_LACKS;
    return device->driver->launch(device->state, kernel, launch, error);
}

int program_launch(TircDevice *device, const DeviceCode *code, DeviceProgram **program,
                   KernelLaunch *launch, TircError *error)
{
    int status = *program ? 0 : find_program(device, code, program, error);
    if (*program)
        status = launch_kernel(device, *program, launch, error);
    device->tally.launches += status == 0;
    device->tally.refusals += status == DEVICE_LACKS;
    return status == 0 ? 0 : -1;
}
