/* One call of a module that has device code. scalar/device_calls.h says what it answers. */
#ifndef TIRC_RUNTIME_DEVICE_SESSION_H
#define TIRC_RUNTIME_DEVICE_SESSION_H

#include "runtime/device/resident.h"

typedef Fault (*HostCode)(void *context, const TircHost *host, Scalar *slots, const Reach *reaches);

/* Checks the arguments, runs a function's code with a host that also offers the device's calls,
 * then brings each result to where its argument is. If any is on the device, it does not wait for
 * the launches. Unless the device keeps buffers, all its own memory for them is spare again, after
 * an error too. An error outside the code has the function's position. */
Fault session_run(const TircHost *host, const DeviceCode *code, const Invocation *call,
                  HostCode run, void *context, TircError *error);

/* For a device that keeps buffers: the host has rewritten the one with this lowest address. */
void session_resend(TircDevice *device, const void *start);

#endif
