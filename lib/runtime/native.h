/* What native code calls. Object files refer to these names and layouts. */
#ifndef TIRC_RUNTIME_NATIVE_H
#define TIRC_RUNTIME_NATIVE_H

#include "runtime/signature.h"
#include "scalar/device_calls.h"

/* One call from the host. Every generated function takes it first. */
typedef struct NativeCall {
    uint32_t line, column; /* where it failed */
    uintptr_t stack_floor; /* the lowest address that generated code may give a frame */
    const TircHost *host;
    TircError *error;
    Fault fault;
} NativeCall;

typedef struct NativeEntry {
    const Signature *signature;
    int (*run)(NativeCall *call, Scalar *slots); /* leaves any result in the first slot */
    bool checks_stack;                           /* whether it reads `stack_floor` */
} NativeEntry;

/* Runs the function on slots that signature_bind would accept. */
Fault native_enter(const TircHost *host, Scalar *slots, TircValue *result, TircError *error,
                   const NativeEntry *entry);

/* Checks the arguments, and runs the function. */
Fault native_run(const TircHost *host, const TircValue *args, int32_t count, TircValue *result,
                 TircError *error, const NativeEntry *entry);

/* The same, in a module that was compiled for a device. */
Fault tirc_native_run_on_device(const TircHost *host, const TircValue *args, int32_t count,
                                TircValue *result, TircError *error, const NativeEntry *entry,
                                const DeviceCode *code);

/* Object files that have no NativeExport call those through these. */
int tirc_native_call(const TircHost *host, const TircValue *args, int32_t count, TircValue *result,
                     TircError *error, const NativeEntry *entry);
int tirc_native_call_with_device(const TircHost *host, const TircValue *args, int32_t count,
                                 TircValue *result, TircError *error, const NativeEntry *entry,
                                 const DeviceCode *code);

/* Runs the iterations of a loop from number `first` up to `end`, which is greater. */
typedef int (*NativeSpan)(NativeCall *call, uint64_t first, uint64_t end, const void *captures);

/* Runs `count` iterations on the pool, in at most `chunks` even spans. If several fail, the error
 * is that of the lowest. */
int tirc_native_spread(NativeCall *call, uint64_t count, uint64_t chunks, NativeSpan span,
                       const void *captures);

/* These only write the message. */
void tirc_native_fail_assertion(NativeCall *call, const char *message, const int64_t *values,
                                size_t count);
void tirc_native_fail_subscript(NativeCall *call, const char *what, int64_t subscript,
                                int64_t extent);
void tirc_native_fail_division(NativeCall *call);
void tirc_native_fail_depth(NativeCall *call, int64_t depth);

/* Gives NULL after an error. */
void *tirc_native_allocate(NativeCall *call, const char *name, size_t element_bytes,
                           const int64_t *dimensions, size_t rank);
void tirc_native_release(void *memory);
void tirc_native_release_all(void **memories, int64_t count); /* and leaves them null */

/* These fill one argument of a packed call. `extents` holds the dimensions, then the strides. */
void tirc_native_pack_scalar(TircValue *value, Kind kind, Scalar scalar);
void tirc_native_pack_string(TircValue *value, const char *string);
void tirc_native_pack_view(TircValue *value, DLTensor *tensor, Kind kind, void *data,
                           int64_t *extents, int32_t rank);

/* After the call, these take the operands of their builtin, then a place for any result. */
int tirc_native_packed(NativeCall *call, const char *name, const TircValue *args, int32_t count,
                       Kind kind, Scalar *result);
int tirc_native_packed_raw(NativeCall *call, const char *name, const TircValue *args, int64_t count,
                           TircValue *result);
int tirc_native_device_alloc(NativeCall *call, int32_t type, int32_t id, int64_t bytes,
                             void **memory);
int tirc_native_device_free(NativeCall *call, int32_t type, int32_t id, void *memory);

// clang-format off
#define NATIVE_FUNCTIONS(X)                                                                       \
    X(export) X(fail_assertion) X(fail_subscript) X(fail_division) X(fail_depth) X(allocate)        \
    X(release) X(release_all) \
    X(pack_scalar) X(pack_string) X(pack_view) X(packed) X(packed_raw) X(device_alloc) \
    X(device_free) X(spread) X(run_on_device)
// clang-format on

#endif
