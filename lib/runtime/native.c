#include "runtime/native.h"

#include "runtime/error.h"
#include "runtime/host.h"
#include "runtime/memory.h"
#include "runtime/pool.h"
#include "runtime/value.h"
#include "support/stack.h"

#include <inttypes.h>
#include <pthread.h>

enum {
    MAX_CHUNKS = 1024,
    STACK_RESERVE = 32 * 1024 /* for libc, externs and packed functions below the deepest frame */
};

/* 0 where it is unknown. */
static uintptr_t find_stack_floor(void)
{
    uintptr_t bottom = stack_bottom();
    return bottom ? bottom + STACK_RESERVE : 0;
}

Fault native_run(const TircHost *host, const TircValue *args, int32_t count, TircValue *result,
                 TircError *error, const NativeEntry *entry)
{
    Scalar slots[MAX_PARAMETERS];
    Fault fault = signature_bind(entry->signature, args, count, slots, NULL, error);
    return fault ? fault : native_enter(host, slots, result, error, entry);
}

Fault native_enter(const TircHost *host, Scalar *slots, TircValue *result, TircError *error,
                   const NativeEntry *entry)
{
    NativeCall call = {0,    0,     entry->checks_stack ? find_stack_floor() : 0,
                       host, error, FAULT_OTHER};
    if (entry->run(&call, slots) != 0) {
        error->line = call.line;
        error->column = call.column;
        return call.fault;
    }
    if (result)
        *result = value_from_scalar(entry->signature->result_kind, slots[0]);
    return FAULT_NONE;
}

int tirc_native_call(const TircHost *host, const TircValue *args, int32_t count, TircValue *result,
                     TircError *error, const NativeEntry *entry)
{
    return native_run(host, args, count, result, error, entry) ? -1 : 0;
}

typedef struct Spread {
    NativeCall *call;
    NativeSpan span;
    const void *captures;
    uint64_t size, longer; /* the first `longer` chunks have one iteration more than `size` */
    pthread_mutex_t lock;  /* for what follows, and for the call's error */
    size_t failed;         /* the lowest chunk that did; SIZE_MAX if none */
} Spread;

static uint64_t chunk_start(const Spread *spread, uint64_t chunk)
{
    return chunk * spread->size + (chunk < spread->longer ? chunk : spread->longer);
}

/* Chunks start in order, so all that lie below a failed one run to their own end. */
static bool run_chunk(void *context, size_t chunk, bool on_caller)
{
    Spread *spread = context;
    NativeCall *outer = spread->call;
    TircError error;
    NativeCall call = {0,           0,      on_caller ? outer->stack_floor : find_stack_floor(),
                       outer->host, &error, FAULT_OTHER};
    if (spread->span(&call, chunk_start(spread, chunk), chunk_start(spread, chunk + 1),
                     spread->captures) == 0)
        return true;
    pthread_mutex_lock(&spread->lock);
    if (chunk < spread->failed) {
        spread->failed = chunk;
        outer->line = call.line;
        outer->column = call.column;
        outer->fault = call.fault;
        error_printf(outer->error, "%s", error.message);
    }
    pthread_mutex_unlock(&spread->lock);
    return false;
}

int tirc_native_spread(NativeCall *call, uint64_t count, uint64_t chunks, NativeSpan span,
                       const void *captures)
{
    unsigned threads = host_threads(call->host) ? host_threads(call->host) : pool_threads();
    if (threads == 1)
        return span(call, 0, count, captures);
    chunks = chunks < MAX_CHUNKS ? chunks : MAX_CHUNKS;
    Spread spread = {
        call, span, captures, count / chunks, count % chunks, PTHREAD_MUTEX_INITIALIZER, SIZE_MAX};
    pool_run(threads, chunks, run_chunk, &spread);
    return spread.failed == SIZE_MAX ? 0 : -1;
}

void tirc_native_fail_assertion(NativeCall *call, const char *message, const int64_t *values,
                                size_t count)
{
    call->fault = FAULT_ASSERTION;
    error_assertion(call->error, message, values, count);
}

void tirc_native_fail_subscript(NativeCall *call, const char *what, int64_t subscript,
                                int64_t extent)
{
    call->fault = FAULT_SUBSCRIPT;
    error_subscript(call->error, what, subscript, extent);
}

void tirc_native_fail_division(NativeCall *call)
{
    call->fault = FAULT_DIVISION;
    error_division_by_zero(call->error);
}

void tirc_native_fail_depth(NativeCall *call, int64_t depth)
{
    call->fault = FAULT_DEPTH;
    if (depth > MAX_CALL_DEPTH)
        error_call_depth(call->error);
    else
        error_printf(call->error, "calls nested %" PRId64 " deep do not fit the thread's stack",
                     depth);
}

void *tirc_native_allocate(NativeCall *call, const char *name, size_t element_bytes,
                           const int64_t *dimensions, size_t rank)
{
    int64_t elements;
    void *memory = buffer_allocate(name, element_bytes, dimensions, rank, &elements, call->error);
    if (!memory)
        call->fault = buffer_measure(name, element_bytes, dimensions, rank, &elements, call->error)
                          ? FAULT_VALUE
                          : FAULT_MEMORY;
    return memory;
}

void tirc_native_release(void *memory)
{
    buffer_release(memory);
}

void tirc_native_release_all(void **memories, int64_t count)
{
    while (count-- > 0) {
        buffer_release(memories[count]);
        memories[count] = NULL;
    }
}

void tirc_native_pack_scalar(TircValue *value, Kind kind, Scalar scalar)
{
    *value = value_from_scalar(kind, scalar);
}

void tirc_native_pack_string(TircValue *value, const char *string)
{
    *value = (TircValue){.tag = TIRC_STRING, .as.string = string};
}

void tirc_native_pack_view(TircValue *value, DLTensor *tensor, Kind kind, void *data,
                           int64_t *extents, int32_t rank)
{
    *tensor = (DLTensor){data, {kDLCPU, 0}, rank, dtype_of_kind(kind), extents, extents + rank, 0};
    *value = (TircValue){.tag = TIRC_TENSOR, .as.tensor = tensor};
}

int tirc_native_packed(NativeCall *call, const char *name, const TircValue *args, int32_t count,
                       Kind kind, Scalar *result)
{
    return host_call_packed_as(call->host, name, args, count, kind, result, call->error);
}

int tirc_native_packed_raw(NativeCall *call, const char *name, const TircValue *args, int64_t count,
                           TircValue *result)
{
    return host_call_packed_raw(call->host, name, args, count, result, call->error);
}

int tirc_native_device_alloc(NativeCall *call, int32_t type, int32_t id, int64_t bytes,
                             void **memory)
{
    return host_device_alloc(call->host, type, id, bytes, memory, call->error);
}

int tirc_native_device_free(NativeCall *call, int32_t type, int32_t id, void *memory)
{
    return host_device_free(call->host, type, id, memory, call->error);
}
