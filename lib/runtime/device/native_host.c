/* Apart from native.c, so that a program with no kernels for a device links no driver. */
#include "runtime/device/session.h"
#include "runtime/host.h"
#include "runtime/native.h"

#include <pthread.h>

typedef struct Entering {
    const TircValue *args;
    int32_t count;
    TircValue *result;
    TircError *error;
    const NativeEntry *entry;
    Fault fault;
} Entering;

static int enter(void *context, const TircHost *host)
{
    Entering *call = context;
    call->fault = native_run(host, call->args, call->count, call->result, call->error, call->entry);
    return call->fault ? -1 : 0;
}

/* For callers that cannot give a device. It stays open, since a driver may be gone by the time that
 * destructors run. */
static TircDevice *default_device(TircError *error)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static TircDevice *device;
    pthread_mutex_lock(&lock);
    TircDevice *opened = device = device ? device : tirc_device_open("opencl", NULL, error);
    pthread_mutex_unlock(&lock);
    return opened;
}

Fault tirc_native_run_on_device(const TircHost *host, const TircValue *args, int32_t count,
                                TircValue *result, TircError *error, const NativeEntry *entry,
                                const DeviceCode *code)
{
    TircHost equipped = host ? *host : (TircHost){0};
    error->line = error->column = 0;
    if (equipped.opens_device)
        equipped.device = default_device(error);
    if (equipped.opens_device && !equipped.device)
        return FAULT_OTHER;
    Entering call = {args, count, result, error, entry, FAULT_NONE};
    if (session_run(&equipped, code, entry->signature, enter, &call, error) == 0)
        return FAULT_NONE;
    return call.fault ? call.fault : FAULT_OTHER;
}

int tirc_native_call_with_device(const TircHost *host, const TircValue *args, int32_t count,
                                 TircValue *result, TircError *error, const NativeEntry *entry,
                                 const DeviceCode *code)
{
    return tirc_native_run_on_device(host, args, count, result, error, entry, code) ? -1 : 0;
}
