/* Turns what a host module asks of its device into the calls of scalar/device_calls.h. */
#ifndef TIRC_TRANSFORM_DEVICE_HOST_H
#define TIRC_TRANSFORM_DEVICE_HOST_H

#include "ir/device_module.h"
#include "ir/target.h"

/* Returns false after an error for each kernel whose arguments do not fit one of those calls. */
bool launches_fit(const DeviceModule *device, Diagnostics *diagnostics);

/* Replaces each launch, and marks where the host uses a buffer that may be on the device.
 * The module has its `device_code` already. */
void lower_host_code(Module *host, const Target *target, const DeviceModule *device);

/* The statement that makes one of those calls. */
const Node *call_device(Module *ir, const char *name, size_t count, const Node *const *args);

/* Emits a launch's checks and its call. `shapes` is from collect_shapes, and `temporaries` maps
 * each buffer that only the device has to its number. */
void emit_device_launch(Module *ir, const DeviceModule *device, const Node *launch,
                        const Map *shapes, const Map *temporaries, NodeList *out);

#endif
