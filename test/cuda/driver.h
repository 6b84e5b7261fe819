/* What the files of the driver's API share. One lock covers each call, kernels included. */
#pragma once

#include "device.h"

#define EXPORT __attribute__((visibility("default")))

enum {
    DEVICES = 2,
    STREAM_LEGACY = 1,
    STREAM_PER_THREAD = 2
};

typedef struct Stream Stream;

typedef struct {
    int device, references;
    Status failure; /* after a kernel's fault every call gives it */
} Context;

typedef struct Work {
    struct Work *next;
    uint64_t number; /* in the order of submission to any stream */
    Status (*run)(void *data);
    _Alignas(max_align_t) unsigned char data[];
} Work;

struct Stream {
    Stream *next;
    Context *context;
    int number; /* 0 for the legacy default stream */
    bool non_blocking, destroyed;
    Work *first, *last;
};

typedef struct {
    uint64_t memory, grid[3], failing_launch, faulting_launch;
    bool profile, no_pools;
} Settings;

typedef struct {
    uint64_t launches, to_device, to_host, within_device, allocations;
    int64_t live_allocations, live_modules, live_streams, live_events;
    uint64_t nanoseconds; /* grows with the work done, and is no estimate of a GPU's time */
} Totals;

extern Settings settings;
extern Totals totals;

/* Takes the lock until the caller returns, and returns at once if the call cannot be made. */
typedef enum {
    NEEDS_NOTHING,
    NEEDS_INIT,
    NEEDS_CONTEXT
} Needs;
#define ENTER(needs)                                             \
    __attribute__((cleanup(leave))) Status entry = enter(needs); \
    if (entry)                                                   \
    return entry
/* Also replaces a stream's handle by the stream. */
#define ENTER_STREAM(stream)                                                      \
    ENTER((uintptr_t)(stream) <= STREAM_PER_THREAD ? NEEDS_CONTEXT : NEEDS_INIT); \
    (stream) = stream_of(stream);                                                 \
    if (!(stream) || (stream)->context->failure)                                  \
    return (stream) ? (stream)->context->failure : CUDA_ERROR_INVALID_HANDLE
#define ENTER_CURRENT_STREAM(stream) \
    ENTER_STREAM(stream);            \
    if (!current_context())          \
    return CUDA_ERROR_INVALID_CONTEXT
Status enter(Needs needs);
void leave(const Status *entry);

Context *current_context(void);
Context *primary_context(int device);
int most_shared_on_request(int device);

/* NULL unless the handle is a stream's. The special handles mean the current context's. */
Stream *stream_of(Stream *handle);
/* Returns size zeroed bytes, which run will be given. */
void *stream_add(Stream *stream, Status (*run)(void *data), size_t size);
Status stream_finish(Stream *stream);
Status context_finish(Context *context);

/* Reports a range that is not all in one allocation. */
Status not_allocated(uint64_t address, uint64_t size);

void destroy_streams_of(const Context *context);
void unload_modules_of(const Context *context);
