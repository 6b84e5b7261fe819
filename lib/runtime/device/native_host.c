/* Apart from native.c, so that a program with no kernels for a device links no driver. */
#include "runtime/device/session.h"
#include "runtime/host.h"
#include "runtime/native.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

typedef struct Entering {
    TircValue *result;
    TircError *error;
    const NativeEntry *entry;
} Entering;

static Fault enter(void *context, const TircHost *host, Scalar *slots, const Reach *reaches)
{
    (void)reaches;
    const Entering *call = context;
    return native_enter(host, slots, call->result, call->error, call->entry);
}

/* For callers that cannot give a device: the one that holds the tensors, or else the default. It
 * stays open, since a driver may be gone by the time that destructors run, and a stream or a graph
 * may still hold its kernels when the library is closed. */
static TircDevice *suitable_device(DeviceKind kind, const Invocation *call, TircError *error)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static _Atomic(TircDevice *) devices[DEVICE_KIND_COUNT][MAX_DEVICES + 1];
    const Driver *driver = device_driver(kind);
    const DLTensor *tensor = resident_first(driver, call);
    int number = tensor ? tensor->device.device_id : 0;
    _Atomic(TircDevice *) *device = &devices[kind][least((size_t)number, MAX_DEVICES)];
    if (*device)
        return *device;
    char choice[16];
    snprintf(choice, sizeof choice, "%d", number);
    pthread_mutex_lock(&lock);
    if (!*device)
        *device = tirc_device_open(driver->name, driver->streams ? choice : NULL, error);
    pthread_mutex_unlock(&lock);
    return *device;
}

Fault tirc_native_run_on_device(const TircHost *host, const TircValue *args, int32_t count,
                                TircValue *result, TircError *error, const NativeEntry *entry,
                                const DeviceCode *code)
{
    TircHost equipped = host ? *host : (TircHost){0};
    error->line = error->column = 0;
    Invocation call = {entry->signature, args, count};
    if (equipped.opens_device)
        equipped.device = suitable_device(code->kind, &call, error);
    if (equipped.opens_device && !equipped.device)
        return FAULT_OTHER;
    return session_run(&equipped, code, &call, enter, &(Entering){result, error, entry}, error);
}

int tirc_native_call_with_device(const TircHost *host, const TircValue *args, int32_t count,
                                 TircValue *result, TircError *error, const NativeEntry *entry,
                                 const DeviceCode *code)
{
    return tirc_native_run_on_device(host, args, count, result, error, entry, code) ? -1 : 0;
}
