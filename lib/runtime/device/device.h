/* An open device: its driver, its built programs, and the memory that it keeps for reuse. */
#ifndef TIRC_RUNTIME_DEVICE_DEVICE_H
#define TIRC_RUNTIME_DEVICE_DEVICE_H

#include "runtime/device/driver.h"

#include <pthread.h>

typedef struct DeviceBlock {
    struct DeviceBlock *older; /* while it is spare */
    void *memory;
    size_t bytes;
} DeviceBlock;

/* Totals since the device was opened. */
typedef struct DeviceTally {
    uint64_t launches, uploaded_bytes, downloaded_bytes;
    uint64_t refusals; /* of programs and launches that need more than the device has */
    double copy_seconds;
    double clock_seconds; /* on the device's own clock, in timed calls and apart from copies */
} DeviceTally;

/* Host addresses for the arguments that are in the device's memory: see resident.h. */
typedef struct Shadows {
    char *start;
    size_t bytes;
    uint64_t downloaded_before;
} Shadows;

struct TircDevice {
    const Driver *driver;
    DeviceInfo info;
    void *state;

    pthread_mutex_t lock; /* for the driver, and for all that follows */
    struct DeviceProgram *programs;
    DeviceBlock *spare;
    size_t used_bytes, most_used_bytes;
    Shadows shadows; /* spare */
    DeviceTally tally;

    /* For timing: while this is set, a call leaves its arguments on the device for the next. */
    bool keeps_buffers;
    struct Mirror *kept;
    bool is_timed, clock_runs; /* only a driver with streams has a clock */
};

const Driver *device_driver(DeviceKind kind);

/* Takes what the driver's `list` gave, and gives the number of the device that tirc_device_open
 * would take, or -1. */
int device_choose(const Driver *driver, const DeviceInfo *devices, int count, const char *choice,
                  TircError *error);

/* Takes the lock, even if it fails, and directs the driver to the stream. */
int device_enter(TircDevice *device, void *stream, TircError *error);
void device_leave(TircDevice *device);

/* These come between those two. */
DeviceBlock *device_take_block(TircDevice *device, size_t bytes, TircError *error);
void device_return_block(TircDevice *device, DeviceBlock *block);
int device_start_clock(TircDevice *device, TircError *error);
int device_wait(TircDevice *device, TircError *error); /* stops the clock */

/* Only an upload to a device with streams can have several rows. */
int device_copy(TircDevice *device, void *memory, void *host, Rows rows, bool uploads,
                TircError *error);

#endif
