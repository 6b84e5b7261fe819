/* The modules that a device has built, and their kernels. All need the device entered. */
#ifndef TIRC_RUNTIME_DEVICE_PROGRAM_H
#define TIRC_RUNTIME_DEVICE_PROGRAM_H

#include "runtime/device/device.h"

typedef struct DeviceProgram DeviceProgram;

/* If `*program` is NULL, it is first found or built from the code. */
int program_launch(TircDevice *device, const DeviceCode *code, DeviceProgram **program,
                   KernelLaunch *launch, TircError *error);

void program_unload_all(TircDevice *device);

#endif
