#include "timing.h"

#include "runtime/device/device.h"
#include "runtime/device/session.h"
#include "support/clock.h"

#include <string.h>

const char **copy_outputs(Arena *arena, const Arguments *arguments)
{
    uint32_t count = arguments->signature->parameter_count;
    const char **copies = ARENA_NEW(arena, const char *, count);
    for (uint32_t i = 0; i < count; i++) {
        const Array *array = arguments_output(arguments, i);
        if (array)
            copies[i] = arena_copy(arena, array_storage(array), array_storage_bytes(array), 1);
    }
    return copies;
}

/* Every call gets the same inout data. Only the last, whose results are kept, needs its out buffers
 * zeroed again; doing that each time would disturb the caches. Until then buffers stay on a
 * device, and the copies that are left do not count. */
double time_call(Engine *engine, const Arguments *arguments, const char *const *copies,
                 bool is_last, Outcome *outcome)
{
    TircDevice *device = engine->device;
    const Signature *signature = engine->signature;
    for (uint32_t i = 0; i < signature->parameter_count; i++) {
        const Array *array = arguments_output(arguments, i);
        if (!array || (!is_last && signature->parameters[i].passing == PASS_OUT))
            continue;
        memcpy(array_storage(array), copies[i], array_storage_bytes(array));
        if (device)
            session_resend(device, array_storage(array));
    }
    if (device) {
        device->keeps_buffers = !is_last;
        device->is_timed = device->driver->streams != NULL;
        device->tally.copy_seconds = device->tally.clock_seconds = 0;
    }
    double start = seconds_now();
    engine_call(engine, arguments->values, "", outcome);
    if (device && device->is_timed)
        return device->tally.clock_seconds;
    return seconds_now() - start - (device ? device->tally.copy_seconds : 0);
}

const char *format_time(Arena *arena, double seconds)
{
    static const char *const units[] = {"s", "ms", "us", "ns"};
    size_t unit = 0;
    for (; seconds < 1 && unit + 1 < COUNT_OF(units); unit++)
        seconds *= 1000;
    return arena_printf(arena, "%.4g %s", seconds, units[unit]);
}
