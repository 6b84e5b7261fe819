#include "devices.h"

#include "console.h"

#include <stdlib.h>
#include <unistd.h>

/* `make` lists the system's OpenCL runtimes there, and the one that `make setup` installed. */
static void offer_own_runtime(Arena *arena)
{
    const char *vendors = installed_path(arena, "opencl-vendors");
    if (access(vendors, R_OK) == 0 && !getenv("OPENCL_VENDOR_PATH"))
        setenv("OCL_ICD_VENDORS", vendors, false);
}

TircDevice *devices_open(const Options *options, DeviceKind kind, TircError *error)
{
    offer_own_runtime(options->arena);
    return tirc_device_open(device_driver(kind)->name, options->device_choice, error);
}

/* Gives false, with the reason, if none of them is chosen. */
static bool list_devices(const Options *options, const Driver *driver, TircError *error)
{
    DeviceInfo devices[MAX_DEVICES];
    int count = driver->list(devices, error);
    int chosen = device_choose(driver, devices, count, options->device_choice, error);
    for (int i = 0; i < count; i++)
        output_printf("%s %d: %s (%s)%s%s\n", driver->name, i, devices[i].name,
                      devices[i].is_gpu ? "a GPU" : "not a GPU",
                      devices[i].obstacle ? ", which "
                      : i == chosen       ? ", chosen"
                                          : "",
                      devices[i].obstacle ? devices[i].obstacle : "");
    return chosen >= 0;
}

int command_list_devices(const Options *options)
{
    offer_own_runtime(options->arena);
    DeviceKind wanted = options->compiler.device;
    TircError errors[DEVICE_KIND_COUNT];
    bool is_missing[DEVICE_KIND_COUNT] = {false}, has_one = false;
    for (DeviceKind kind = DEVICE_CPU + 1; kind < DEVICE_KIND_COUNT; kind++) {
        if (wanted != DEVICE_CPU && wanted != kind)
            continue;
        is_missing[kind] = !list_devices(options, device_driver(kind), &errors[kind]);
        has_one |= !is_missing[kind];
    }
    for (DeviceKind kind = DEVICE_CPU + 1; kind < DEVICE_KIND_COUNT; kind++)
        if (is_missing[kind])
            (has_one ? note : show_error)("%s", errors[kind].message);
    return has_one ? EXIT_SUCCESS : EXIT_FAILURE;
}
