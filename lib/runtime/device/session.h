/* One call of a module that has device code. scalar/device_calls.h says what it answers. */
#ifndef TIRC_RUNTIME_DEVICE_SESSION_H
#define TIRC_RUNTIME_DEVICE_SESSION_H

#include "runtime/signature.h"
#include "scalar/device_calls.h"

typedef int (*HostCode)(void *context, const TircHost *host);

/* Runs a function's code with a host that also offers the device's calls, then brings the results
 * back. Unless the device keeps buffers, all their memory there is spare again, after an error too.
 * An error outside the code has the function's position. */
int session_run(const TircHost *host, const DeviceCode *code, const Signature *function,
                HostCode run, void *context, TircError *error);

/* For a device that keeps buffers: the host has rewritten the one with this lowest address. */
void session_resend(TircDevice *device, const void *start);

#endif
