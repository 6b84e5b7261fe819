/* Arguments that are in the device's memory. Host code must never be given their addresses, so each
 * gets a shadow: host memory that holds nothing, and costs nothing, until the host asks for the
 * elements. That is the host's side of a mirror whose other side is the caller's tensor. */
#ifndef TIRC_RUNTIME_DEVICE_RESIDENT_H
#define TIRC_RUNTIME_DEVICE_RESIDENT_H

#include "runtime/device/mirror.h"
#include "runtime/signature.h"

typedef struct Invocation {
    const Signature *signature;
    const TircValue *args;
    int32_t count;
} Invocation;

/* The first buffer argument that is in the memory of one of the driver's devices, or NULL. The
 * arguments need not be valid. */
const DLTensor *resident_first(const Driver *driver, const Invocation *call);

/* signature_bind, which also takes tensors on this device. */
Fault resident_bind(const TircDevice *device, const Invocation *call, Scalar *slots, Reach *reaches,
                    TircError *error);

/* Adds a mirror for each of those, and points its slot into the shadow. Both need the lock. */
int resident_adopt(TircDevice *device, const Invocation *call, Scalar *slots, Shadows *shadows,
                   Mirror **mirrors, TircError *error);
void resident_return_shadows(TircDevice *device, Shadows shadows);

#endif
