/* Apart from native.c, so that a program with no kernels for a device links no driver. */
#include "runtime/device/session.h"
#include "runtime/native.h"

typedef struct Entering {
    const TircValue *args;
    int32_t count;
    TircValue *result;
    TircError *error;
    const NativeEntry *entry;
} Entering;

static int enter(void *context, const TircHost *host)
{
    const Entering *call = context;
    return tirc_native_call(host, call->args, call->count, call->result, call->error, call->entry);
}

int tirc_native_call_with_device(const TircHost *host, const TircValue *args, int32_t count,
                                 TircValue *result, TircError *error, const NativeEntry *entry,
                                 const DeviceCode *code)
{
    return session_run(host, code, entry->signature, enter,
                       &(Entering){args, count, result, error, entry}, error);
}
