#include "runtime/device/session.h"

#include "runtime/device/program.h"
#include "runtime/host.h"
#include "runtime/memory.h"
#include "support/arena.h"

#include <stdlib.h>
#include <string.h>

typedef struct Session {
    TircDevice *device;
    const DeviceCode *code;
    void *stream;
    DeviceProgram *program; /* NULL until the first launch */
    Mirror *mirrors;
    Shadows shadows; /* none, unless an argument is on the device */
    int64_t temporaries;
} Session;

/* One of the device's calls, with the arguments that have not been taken yet. */
typedef struct Request {
    Session *session;
    const TircValue *next, *end;
    bool is_malformed;
    TircValue *result;
    TircError *error;
} Request;

static bool next_is(const Request *request, TircTag tag)
{
    return request->next < request->end && request->next->tag == (int32_t)tag;
}

static TircValue take(Request *request, TircTag tag)
{
    request->is_malformed |= !next_is(request, tag);
    return request->is_malformed ? (TircValue){0} : *request->next++;
}

static int64_t take_integer(Request *request)
{
    return take(request, TIRC_INT).as.integer;
}

static int refuse(const Request *request)
{
    return error_printf(request->error, "a call to the device has the wrong arguments");
}

/* Describes the next argument as a mirror. */
static Mirror take_buffer(Request *request)
{
    if (next_is(request, TIRC_TENSOR))
        return mirror_of_view(take(request, TIRC_TENSOR).as.tensor);
    Mirror temporary = {.number = take_integer(request)};
    request->is_malformed |= temporary.number == 0;
    return temporary;
}

/* The next argument's mirror, which a view gets on first use. NULL after an error. */
static Mirror *take_mirror(Request *request, bool must_be_view)
{
    Mirror like = take_buffer(request);
    Mirror *mirror = *mirror_find(&request->session->mirrors, &like);
    if (!request->is_malformed && (like.number == 0 || (mirror && !must_be_view)))
        return mirror ? mirror : mirror_add(&request->session->mirrors, like, request->error);
    refuse(request);
    return NULL;
}

static int serve_temporary(Request *request)
{
    const char *name = take(request, TIRC_STRING).as.string;
    size_t element_bytes = (size_t)take_integer(request), rank = 0;
    int64_t dimensions[MAX_RANK], elements;
    while (rank < MAX_RANK && next_is(request, TIRC_INT))
        dimensions[rank++] = take_integer(request);
    if (request->is_malformed)
        return refuse(request);
    if (buffer_measure(name, element_bytes, dimensions, rank, &elements, request->error) != 0)
        return -1;
    Mirror fresh = {.bytes = (size_t)elements * element_bytes,
                    .number = ++request->session->temporaries,
                    .current = CURRENT_ON_BOTH};
    Mirror *mirror = mirror_add(&request->session->mirrors, fresh, request->error);
    if (!mirror || mirror_to_device(request->session->device, mirror, false, request->error) != 0)
        return error_printf(request->error, "cannot allocate '%s': %s", name,
                            request->error->message);
    *request->result = (TircValue){TIRC_INT, .as.integer = fresh.number};
    return 0;
}

static int serve_fresh(Request *request)
{
    Mirror *mirror = take_mirror(request, true);
    if (mirror)
        mirror->current = CURRENT_ON_BOTH;
    return mirror ? 0 : -1;
}

static int serve_release(Request *request)
{
    Mirror like = take_buffer(request);
    Mirror **link = mirror_find(&request->session->mirrors, &like);
    if (request->is_malformed)
        return refuse(request);
    if (*link)
        mirror_remove(request->session->device, link);
    return 0;
}

static int serve_read(Request *request)
{
    Mirror *mirror = take_mirror(request, true);
    return mirror ? mirror_to_host(request->session->device, mirror, false, request->error) : -1;
}

static int serve_write(Request *request)
{
    Mirror *mirror = take_mirror(request, true);
    return mirror ? mirror_to_host(request->session->device, mirror, true, request->error) : -1;
}

static int serve_expose(Request *request)
{
    Mirror *mirror = take_mirror(request, true);
    if (mirror)
        mirror->is_exposed = true;
    return mirror ? 0 : -1;
}

static int serve_outside(Request *request)
{
    for (Mirror *mirror = request->session->mirrors; mirror; mirror = mirror->older)
        if (mirror->is_exposed &&
            mirror_to_host(request->session->device, mirror, true, request->error) != 0)
            return -1;
    return 0;
}

/* Gives false if the range is empty. */
static bool take_range(Request *request, KernelLaunch *launch)
{
    uint64_t rank = (uint64_t)take_integer(request);
    request->is_malformed |= rank < 1 || rank > MAX_LAUNCH_RANK;
    launch->rank = request->is_malformed ? 0 : (unsigned)rank;
    launch->grouping = (Grouping)take_integer(request);
    size_t *rows[] = {launch->global, launch->local, launch->offset};
    for (size_t row = 0; row < COUNT_OF(rows); row++)
        for (unsigned d = launch->rank; d-- > 0;)
            rows[row][d] = (size_t)take_integer(request);
    bool is_filled = true;
    for (unsigned d = 0; d < launch->rank; d++)
        is_filled &= launch->global[d] != 0;
    return is_filled;
}

static int take_argument(Request *request, char form, LaunchArgument *argument)
{
    if (form == FORM_READ || form == FORM_WRITE) {
        Mirror *mirror = take_mirror(request, false);
        if (!mirror || mirror_to_device(request->session->device, mirror, form == FORM_WRITE,
                                        request->error) != 0)
            return -1;
        *argument = (LaunchArgument){(const void *)&mirror->memory, sizeof(void *)};
        return 0;
    }
    const TircValue *value = request->next;
    size_t integer = (size_t)take_integer(request);
    if (request->is_malformed || (form != FORM_SHARED && !strchr("1248", form)))
        return refuse(request);
    *argument = form == FORM_SHARED ? (LaunchArgument){NULL, integer}
                                    : (LaunchArgument){&value->as, (size_t)(form - '0')};
    return 0;
}

static int serve_launch(Request *request)
{
    LaunchArgument arguments[MAX_PARAMETERS];
    KernelLaunch launch = {.name = take(request, TIRC_STRING).as.string, .arguments = arguments};
    const char *forms = take(request, TIRC_STRING).as.string;
    bool is_filled = take_range(request, &launch);
    if (request->is_malformed || strlen(forms) > MAX_PARAMETERS)
        return refuse(request);
    if (!is_filled)
        return 0;
    for (; forms[launch.count]; launch.count++)
        if (take_argument(request, forms[launch.count], &arguments[launch.count]) != 0)
            return -1;
    Session *session = request->session;
    return program_launch(session->device, session->code, &session->program, &launch,
                          request->error);
}

typedef struct Service {
    const char *name;
    int (*serve)(Request *request);
} Service;

static const Service services[] = {
    {DEVICE_TEMPORARY, serve_temporary}, {DEVICE_FRESH, serve_fresh},
    {DEVICE_RELEASE, serve_release},     {DEVICE_EXPOSE, serve_expose},
    {DEVICE_OUTSIDE, serve_outside},     {DEVICE_READ, serve_read},
    {DEVICE_WRITE, serve_write},         {DEVICE_LAUNCH, serve_launch}};

typedef struct Offer {
    Packed packed;
    Session *session;
    const Service *service;
} Offer;

static int serve(void *context, const TircValue *args, int32_t count, TircValue *result,
                 TircError *error)
{
    const Offer *offer = context;
    Request request = {offer->session, args, args + count, false, result, error};
    int status = device_enter(offer->session->device, offer->session->stream, error);
    status = status == 0 ? offer->service->serve(&request) : status;
    device_leave(offer->session->device);
    return status;
}

static Fault run_with_services(Session *session, TircHost host, HostCode run, void *context,
                               Scalar *slots, const Reach *reaches)
{
    Offer offers[COUNT_OF(services)];
    for (size_t i = 0; i < COUNT_OF(services); i++) {
        offers[i] =
            (Offer){{host.newest, services[i].name, serve, &offers[i]}, session, &services[i]};
        host.newest = &offers[i].packed;
    }
    return run(context, &host, slots, reaches);
}

static int begin(Session *session, const Invocation *call, bool has_residents, Scalar *slots,
                 TircError *error)
{
    TircDevice *device = session->device;
    int status = device_enter(device, session->stream, error);
    session->mirrors = device->kept;
    device->kept = NULL;
    if (status == 0 && has_residents)
        status = resident_adopt(device, call, slots, &session->shadows, &session->mirrors, error);
    status = status == 0 ? device_start_clock(device, error) : status;
    device_leave(device);
    return status;
}

/* Every `alloc` has been released by now, so the mirrors are those of the arguments. */
static int bring_back(Session *session, TircError *error)
{
    TircDevice *device = session->device;
    for (Mirror *mirror = session->mirrors; mirror && !device->keeps_buffers;
         mirror = mirror->older)
        if (mirror->number == 0 && (mirror->is_resident ? mirror_to_device : mirror_to_host)(
                                       device, mirror, false, error) != 0)
            return -1;
    return 0;
}

/* The first error is the one that is reported. */
static int finish(Session *session, int status, TircError *error)
{
    TircDevice *device = session->device;
    TircError later;
    status |= device_enter(device, session->stream, status ? &later : error);
    if (!session->shadows.start)
        status |= device_wait(device, status ? &later : error);
    status = status == 0 ? bring_back(session, error) : status;
    while (session->mirrors && (status != 0 || !device->keeps_buffers))
        mirror_remove(device, &session->mirrors);
    device->kept = session->mirrors;
    resident_return_shadows(device, session->shadows);
    device_leave(device);
    return status;
}

static Fault blame(const Signature *function, TircError *error)
{
    error->line = function->line;
    error->column = function->column;
    return FAULT_OTHER;
}

static void *stream_of(const TircHost *host)
{
    const Streams *streams = host->device->driver->streams;
    return streams && host->find_stream
               ? host->find_stream(streams->tensors, host->device->info.number)
               : host->stream;
}

Fault session_run(const TircHost *host, const DeviceCode *code, const Invocation *call,
                  HostCode run, void *context, TircError *error)
{
    const Driver *driver = device_driver(code->kind);
    if (!host || !host->device || host->device->driver->kind != code->kind) {
        error_printf(error,
                     "this module has kernels for %s, and the host has no such device; give it one "
                     "with tirc_host_set_device",
                     driver->title);
        return blame(call->signature, error);
    }
    Scalar slots[MAX_PARAMETERS];
    Reach reaches[MAX_PARAMETERS];
    bool has_residents = resident_first(driver, call) != NULL;
    Fault fault = has_residents ? resident_bind(host->device, call, slots, reaches, error)
                                : signature_bind(call->signature, call->args, call->count, slots,
                                                 reaches, error);
    if (fault)
        return fault;
    Session session = {host->device, code, .stream = stream_of(host)};
    int status = begin(&session, call, has_residents, slots, error);
    if (status == 0)
        fault = run_with_services(&session, *host, run, context, slots, reaches);
    status = finish(&session, fault ? -1 : status, error);
    return status == 0 || fault ? fault : blame(call->signature, error);
}

/* If this copy fails, the next launch tries again, and reports that. */
void session_resend(TircDevice *device, const void *start)
{
    device_enter(device, NULL, &(TircError){0});
    for (Mirror *mirror = device->kept; mirror; mirror = mirror->older) {
        if (mirror->start != start)
            continue;
        bool was_there = mirror->current != CURRENT_ON_HOST;
        mirror->current = CURRENT_ON_HOST;
        if (was_there)
            mirror_to_device(device, mirror, false, &(TircError){0});
    }
    device_leave(device);
}
