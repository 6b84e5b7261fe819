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

int command_list_devices(const Options *options)
{
    offer_own_runtime(options->arena);
    const Driver *driver = device_driver(DEVICE_OPENCL);
    DeviceInfo devices[MAX_DEVICES];
    TircError error;
    int count = driver->list(devices, &error);
    int chosen = device_choose(driver, devices, count, options->device_choice, &error);
    for (int i = 0; i < count; i++)
        output_printf("%s %d: %s (%s)%s%s\n", driver->name, i, devices[i].name,
                      devices[i].is_gpu ? "a GPU" : "not a GPU",
                      devices[i].obstacle ? ", which "
                      : i == chosen       ? ", chosen"
                                          : "",
                      devices[i].obstacle ? devices[i].obstacle : "");
    if (chosen < 0)
        fail("%s", error.message);
    return EXIT_SUCCESS;
}
