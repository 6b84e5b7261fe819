/* What running code asks of its host. `host` may be NULL everywhere. */
#ifndef TIRC_RUNTIME_HOST_H
#define TIRC_RUNTIME_HOST_H

#include "runtime/signature.h"

/* How the oracle and the VM reach an `extern func`; native code calls it directly. */
typedef int (*ExternCaller)(void *context, const Signature *signature, const Scalar *slots,
                            Scalar *result, TircError *error);

typedef struct Packed {
    struct Packed *older;
    const char *name;
    TircPackedFunction function;
    void *context;
} Packed;

/* Stands in for every packed function that is not registered. */
typedef int (*AnyPacked)(void *context, const char *name, const TircValue *args, int32_t count,
                         TircValue *result, TircError *error);

struct TircHost {
    Packed *newest;
    ExternCaller extern_caller;
    void *extern_context;
    TircDevice *device;
    size_t memory_limit; /* 0 for none, like the next */
    uint64_t step_limit;
    unsigned threads;
    bool allows_raw;
    bool opens_device; /* native code then opens one that suits the arguments */
    AnyPacked any_packed;
    void *any_context;
    /* New fields come last, since an older library reads a host with its own copy of the runtime.
     */
    void *stream;
    void *(*find_stream)(int32_t device_type, int32_t device_id); /* if set, it gives that */
};

bool host_allows_raw(const TircHost *host);
unsigned host_threads(const TircHost *host);

/* Each fails as the call would, if it cannot reach the host. */
int host_check_packed(const TircHost *host, const char *name, TircError *error);
int host_check_extern(const TircHost *host, const Signature *signature, TircError *error);

/* Calls a registered function, and passes on its error. An unknown name is an error. */
int host_call_packed(const TircHost *host, const char *name, const TircValue *args, int32_t count,
                     TircValue *result, TircError *error);

/* The same for `call_packed_raw`, whose count is any index, and whose `result` may be NULL. */
int host_call_packed_raw(const TircHost *host, const char *name, const TircValue *args,
                         int64_t count, TircValue *result, TircError *error);

/* As host_call_packed, and its result must be a `kind`. */
int host_call_packed_as(const TircHost *host, const char *name, const TircValue *args,
                        int32_t count, Kind kind, Scalar *result, TircError *error);

void host_set_extern_caller(TircHost *host, ExternCaller caller, void *context);

/* With no caller set, a packed function of its name serves an extern that takes only scalars. */
int host_call_extern(const TircHost *host, const Signature *signature, const Scalar *slots,
                     Scalar *result, TircError *error);

/* Memory on the CPU comes from the C library. For any other device these call the packed functions
 * "device_alloc" (type, id, bytes) and "device_free" (type, id, handle). */
int host_device_alloc(const TircHost *host, int32_t type, int32_t id, int64_t bytes, void **memory,
                      TircError *error);
int host_device_free(const TircHost *host, int32_t type, int32_t id, void *memory,
                     TircError *error);

#endif
