/* Tells another host how to use a device module. docs/gpu.md describes the members. */
#ifndef TIRC_TRANSFORM_DEVICE_MANIFEST_H
#define TIRC_TRANSFORM_DEVICE_MANIFEST_H

#include "ir/device_module.h"
#include "ir/target.h"

/* Members of a JSON object, each after a comma. `host` still has its launches. */
const char *manifest_members(Module *host, const DeviceModule *device, const Target *gpu);

#endif
