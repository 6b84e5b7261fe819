/* Streams and events. Work runs as late as it may: when something has to wait for it. Destroyed
 * streams and events are kept, so that their handles are never valid again. */
#include "driver.h"

#include <stdlib.h>

enum {
    STREAM_NON_BLOCKING = 1,
    EVENT_NO_TIMING = 2
};

/* The work of a stream up to a number. */
typedef struct {
    Stream *stream;
    uint64_t number;
} Point;

typedef struct Event {
    struct Event *next;
    Context *context;
    unsigned flags;
    bool destroyed;
    Point recorded;
    uint64_t nanoseconds;
} Event;

static Stream *streams, *legacy[DEVICES];
static _Thread_local Stream *per_thread[DEVICES];
static Event *events;
static uint64_t submitted;

static Stream *stream_new(bool is_legacy)
{
    static int count;
    Stream *stream = malloc(sizeof *stream);
    *stream = (Stream){streams, current_context(), .number = is_legacy ? 0 : ++count};
    return streams = stream;
}

Stream *stream_of(Stream *handle)
{
    if ((uintptr_t)handle <= STREAM_PER_THREAD) {
        bool is_legacy = (uintptr_t)handle <= STREAM_LEGACY;
        Stream **stream = &(is_legacy ? legacy : per_thread)[current_context()->device];
        if (!*stream || (*stream)->destroyed)
            *stream = stream_new(is_legacy);
        return *stream;
    }
    for (Stream *stream = streams; stream; stream = stream->next)
        if (stream == handle && !stream->destroyed)
            return stream;
    return NULL;
}

void *stream_add(Stream *stream, Status (*run)(void *data), size_t size)
{
    Work *work = calloc(1, sizeof *work + size);
    work->number = ++submitted;
    work->run = run;
    *(stream->first ? &stream->last->next : &stream->first) = work;
    stream->last = work;
    return work->data;
}

static bool implicitly_ordered(const Stream *a, const Stream *b)
{
    return a != b && a->context == b->context && !a->non_blocking && !b->non_blocking &&
           (!a->number || !b->number);
}

static bool is_pending(Point point)
{
    return point.stream && point.stream->first && point.stream->first->number <= point.number;
}

static void run_to(Point point)
{
    Stream *stream = point.stream;
    while (is_pending(point)) {
        Work *work = stream->first;
        stream->first = work->next;
        for (Stream *other = streams; other; other = other->next)
            if (implicitly_ordered(stream, other))
                run_to((Point){other, work->number});
        if (!stream->context->failure)
            stream->context->failure = work->run(work->data);
        totals.nanoseconds += 1000;
        free(work);
    }
}

static Status do_nothing(void *data)
{
    (void)data;
    return CUDA_SUCCESS;
}

/* The legacy stream waits for the blocking streams even when it has no work of its own. */
Status stream_finish(Stream *stream)
{
    if (!stream->number)
        stream_add(stream, do_nothing, 0);
    run_to((Point){stream, submitted});
    return stream->context->failure;
}

Status context_finish(Context *context)
{
    for (Stream *stream = streams; stream; stream = stream->next)
        if (stream->context == context)
            run_to((Point){stream, submitted});
    return context->failure;
}

void destroy_streams_of(const Context *context)
{
    for (Stream *stream = streams; stream; stream = stream->next)
        stream->destroyed |= stream->context == context;
    for (Event *event = events; event; event = event->next)
        event->destroyed |= event->context == context;
}

/* The first question about pending work gets no for an answer, and the next gets yes. */
static Status poll(Point point)
{
    bool pending = is_pending(point);
    run_to(point);
    return pending ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

EXPORT Status cuStreamCreate(Stream **stream, unsigned flags)
{
    ENTER(NEEDS_CONTEXT);
    if (flags > STREAM_NON_BLOCKING)
        return CUDA_ERROR_INVALID_VALUE;
    *stream = stream_new(false);
    (*stream)->non_blocking = flags;
    totals.live_streams++;
    return CUDA_SUCCESS;
}

EXPORT Status cuStreamDestroy_v2(Stream *stream)
{
    ENTER(NEEDS_INIT);
    if ((uintptr_t)stream <= STREAM_PER_THREAD || !stream_of(stream))
        return CUDA_ERROR_INVALID_HANDLE;
    stream->destroyed = true;
    totals.live_streams--;
    return CUDA_SUCCESS;
}

EXPORT Status cuStreamSynchronize(Stream *stream)
{
    ENTER_STREAM(stream);
    return stream_finish(stream);
}

EXPORT Status cuStreamQuery(Stream *stream)
{
    ENTER_STREAM(stream);
    return poll((Point){stream, submitted});
}

EXPORT Status cuStreamGetCtx(Stream *stream, Context **context)
{
    ENTER_STREAM(stream);
    *context = stream->context;
    return CUDA_SUCCESS;
}

static bool is_event(const Event *handle)
{
    for (const Event *event = events; event; event = event->next)
        if (event == handle)
            return !event->destroyed;
    return false;
}

EXPORT Status cuEventCreate(Event **event, unsigned flags)
{
    ENTER(NEEDS_CONTEXT);
    *event = malloc(sizeof **event);
    **event = (Event){events, current_context(), .flags = flags};
    events = *event;
    totals.live_events++;
    return CUDA_SUCCESS;
}

EXPORT Status cuEventDestroy_v2(Event *event)
{
    ENTER(NEEDS_INIT);
    if (!is_event(event))
        return CUDA_ERROR_INVALID_HANDLE;
    event->destroyed = true;
    totals.live_events--;
    return CUDA_SUCCESS;
}

static Status note_time(void *data)
{
    (*(Event **)data)->nanoseconds = totals.nanoseconds;
    return CUDA_SUCCESS;
}

EXPORT Status cuEventRecord(Event *event, Stream *stream)
{
    ENTER_STREAM(stream);
    if (!is_event(event) || event->context != stream->context)
        return CUDA_ERROR_INVALID_HANDLE;
    *(Event **)stream_add(stream, note_time, sizeof event) = event;
    event->recorded = (Point){stream, submitted};
    return CUDA_SUCCESS;
}

static Status wait_for_point(void *data)
{
    run_to(*(Point *)data);
    return CUDA_SUCCESS;
}

EXPORT Status cuStreamWaitEvent(Stream *stream, Event *event, unsigned flags)
{
    ENTER_STREAM(stream);
    if (!is_event(event))
        return CUDA_ERROR_INVALID_HANDLE;
    if (flags)
        return CUDA_ERROR_INVALID_VALUE;
    *(Point *)stream_add(stream, wait_for_point, sizeof(Point)) = event->recorded;
    return CUDA_SUCCESS;
}

EXPORT Status cuEventSynchronize(Event *event)
{
    ENTER(NEEDS_INIT);
    if (!is_event(event))
        return CUDA_ERROR_INVALID_HANDLE;
    run_to(event->recorded);
    return event->context->failure;
}

EXPORT Status cuEventQuery(Event *event)
{
    ENTER(NEEDS_INIT);
    if (!is_event(event))
        return CUDA_ERROR_INVALID_HANDLE;
    return event->context->failure ? event->context->failure : poll(event->recorded);
}

static bool has_time(const Event *event)
{
    return is_event(event) && event->recorded.stream && !(event->flags & EVENT_NO_TIMING);
}

EXPORT Status cuEventElapsedTime(float *milliseconds, const Event *start, const Event *end)
{
    ENTER(NEEDS_INIT);
    if (!has_time(start) || !has_time(end))
        return CUDA_ERROR_INVALID_HANDLE;
    if (is_pending(start->recorded) || is_pending(end->recorded))
        return CUDA_ERROR_NOT_READY;
    *milliseconds = (float)(int64_t)(end->nanoseconds - start->nanoseconds) / 1e6f;
    return end->context->failure;
}

EXPORT Status cuEventElapsedTime_v2(float *milliseconds, const Event *start, const Event *end)
    __attribute__((alias("cuEventElapsedTime")));
