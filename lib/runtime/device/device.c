#include "runtime/device/device.h"

#include "runtime/device/mirror.h"
#include "runtime/device/program.h"
#include "support/clock.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    LEAST_BLOCK_BYTES = 256 /* an empty buffer has an address too */
};

const Driver *device_driver(DeviceKind kind)
{
    static const Driver *const drivers[DEVICE_KIND_COUNT] = {
        [DEVICE_OPENCL] = &opencl_driver, [DEVICE_CUDA] = &cuda_driver};
    return drivers[kind];
}

static bool is_chosen(const DeviceInfo *device, int number, const char *choice)
{
    char *end;
    long wanted = strtol(choice, &end, 10);
    return *choice && !*end ? wanted == number : strcasestr(device->name, choice) != NULL;
}

static int merit(const DeviceInfo *device)
{
    return device->obstacle ? 0 : 1 + device->is_gpu;
}

int device_choose(const Driver *driver, const DeviceInfo *devices, int count, const char *choice,
                  TircError *error)
{
    if (count < 0)
        return error_printf(error, "%s; %s", error->message, driver->advice);
    if (count == 0)
        return error_printf(error, "there is no %s device; %s", driver->title, driver->advice);
    int best = -1;
    for (int i = 0; i < count; i++)
        if ((!choice || is_chosen(&devices[i], i, choice)) &&
            (best < 0 || merit(&devices[i]) > merit(&devices[best])))
            best = i;
    if (best < 0)
        return error_printf(error, "no %s device has the number or the name '%s'", driver->title,
                            choice);
    if (devices[best].obstacle)
        return error_printf(error, "the %s device '%s' %s; %s", driver->title, devices[best].name,
                            devices[best].obstacle, driver->advice);
    return best;
}

static const Driver *find_driver(const char *name, TircError *error)
{
    for (DeviceKind kind = DEVICE_CPU + 1; kind < DEVICE_KIND_COUNT; kind++)
        if (strcmp(device_driver(kind)->name, name) == 0)
            return device_driver(kind);
    error_printf(error, "'%s' is no kind of device that this release knows", name);
    return NULL;
}

TircDevice *tirc_device_open(const char *kind, const char *choice, TircError *error)
{
    *error = (TircError){.message = "out of memory"};
    const Driver *driver = find_driver(kind, error);
    DeviceInfo devices[MAX_DEVICES];
    int chosen =
        driver ? device_choose(driver, devices, driver->list(devices, error), choice, error) : -1;
    TircDevice *device = chosen >= 0 ? malloc(sizeof *device) : NULL;
    if (!device)
        return NULL;
    *device = (TircDevice){driver, devices[chosen], driver->open(&devices[chosen], error),
                           .lock = PTHREAD_MUTEX_INITIALIZER};
    if (device->state)
        return device;
    free(device);
    return NULL;
}

int device_enter(TircDevice *device, void *stream, TircError *error)
{
    const Streams *streams = device->driver->streams;
    pthread_mutex_lock(&device->lock);
    return streams ? streams->enter(device->state, stream, error) : 0;
}

void device_leave(TircDevice *device)
{
    if (device->driver->streams)
        device->driver->streams->leave(device->state);
    pthread_mutex_unlock(&device->lock);
}

/* Keeps the newest spare blocks that fit in `room`. */
static void trim_spares(TircDevice *device, size_t room)
{
    for (DeviceBlock **link = &device->spare; *link;) {
        DeviceBlock *block = *link;
        if (block->bytes <= room) {
            room -= block->bytes;
            link = &block->older;
            continue;
        }
        *link = block->older;
        device->driver->release(device->state, block->memory);
        free(block);
    }
}

void tirc_device_close(TircDevice *device)
{
    if (!device)
        return;
    device_enter(device, NULL, &(TircError){0});
    while (device->kept)
        mirror_remove(device, &device->kept);
    trim_spares(device, 0);
    program_unload_all(device);
    device_leave(device);
    if (device->shadows.start)
        munmap(device->shadows.start, device->shadows.bytes);
    device->driver->close(device->state);
    free(device);
}

static DeviceBlock *take_spare(TircDevice *device, size_t bytes)
{
    DeviceBlock **best = NULL;
    for (DeviceBlock **link = &device->spare; *link; link = &(*link)->older)
        if ((*link)->bytes >= bytes && (*link)->bytes / 2 < bytes &&
            (!best || (*link)->bytes < (*best)->bytes))
            best = link;
    DeviceBlock *block = best ? *best : NULL;
    if (block)
        *best = block->older;
    return block;
}

/* The spares never come to more than was once in use, and all go if the device is full. */
static DeviceBlock *new_block(TircDevice *device, size_t bytes, TircError *error)
{
    trim_spares(device, device->most_used_bytes);
    DeviceBlock *block = malloc(sizeof *block);
    if (!block) {
        error_printf(error, "out of memory");
        return NULL;
    }
    *block = (DeviceBlock){NULL, device->driver->allocate(device->state, bytes, error), bytes};
    if (!block->memory && device->spare) {
        trim_spares(device, 0);
        block->memory = device->driver->allocate(device->state, bytes, error);
    }
    if (block->memory)
        return block;
    free(block);
    return NULL;
}

DeviceBlock *device_take_block(TircDevice *device, size_t bytes, TircError *error)
{
    bytes = bytes < LEAST_BLOCK_BYTES ? LEAST_BLOCK_BYTES : bytes;
    DeviceBlock *block = take_spare(device, bytes);
    block = block ? block : new_block(device, bytes, error);
    device->used_bytes += block ? block->bytes : 0;
    if (device->used_bytes > device->most_used_bytes)
        device->most_used_bytes = device->used_bytes;
    return block;
}

/* A spare could go to another stream while this one still uses it. */
void device_return_block(TircDevice *device, DeviceBlock *block)
{
    device->used_bytes -= block->bytes;
    block->older = device->spare;
    device->spare = block;
    if (device->driver->streams)
        trim_spares(device, 0);
}

int device_start_clock(TircDevice *device, TircError *error)
{
    int status = device->is_timed ? device->driver->streams->start_clock(device->state, error) : 0;
    device->clock_runs = device->is_timed && status == 0;
    return status;
}

int device_wait(TircDevice *device, TircError *error)
{
    if (!device->clock_runs)
        return device->driver->wait(device->state, error);
    double seconds = 0;
    int status = device->driver->streams->read_clock(device->state, &seconds, error);
    device->tally.clock_seconds += seconds;
    device->clock_runs = false;
    return status;
}

/* The copy would wait for earlier kernels anyway, and their time is not the copy's. */
int device_copy(TircDevice *device, void *memory, void *host, Rows rows, bool uploads,
                TircError *error)
{
    const Driver *driver = device->driver;
    void *state = device->state;
    bool clock_ran = device->clock_runs;
    if (device_wait(device, error) != 0)
        return -1;
    double start = seconds_now();
    int status = rows.count > 1 ? driver->streams->upload_rows(state, memory, host, rows, error)
                 : uploads      ? driver->upload(state, memory, host, rows.bytes, error)
                                : driver->download(state, memory, host, rows.bytes, error);
    device->tally.copy_seconds += seconds_now() - start;
    *(uploads ? &device->tally.uploaded_bytes : &device->tally.downloaded_bytes) +=
        rows.bytes * rows.count;
    return status == 0 && clock_ran ? device_start_clock(device, error) : status;
}
