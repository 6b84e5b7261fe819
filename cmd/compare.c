#include "compare.h"

#include "scalar/literal.h"

#include <inttypes.h>
#include <string.h>

/* All NaNs are equal, and so are all handles but null: each engine has its own addresses. */
static bool agrees(Kind kind, Scalar expected, Scalar actual, double radius)
{
    if (expected == actual || isinf(radius))
        return true;
    if (!kind_is(kind, CLASS_FLOAT))
        return kind == KIND_HANDLE && expected != 0 && actual != 0;
    double x = scalar_to_double(kind, expected);
    double y = scalar_to_double(kind, actual);
    return (isnan(x) && isnan(y)) || (radius > 0 && fabs(x - y) <= radius);
}

static void count_result(Tally *tally, double radius)
{
    ++*(radius == 0 ? &tally->exact : isinf(radius) ? &tally->undecided : &tally->approximate);
}

static const char *describe(Arena *arena, const char *what, Kind kind, Scalar expected,
                            Scalar actual, double radius)
{
    return arena_printf(arena, "%s is %s, but the reference gives %s%s", what,
                        literal_format(kind, actual).text, literal_format(kind, expected).text,
                        radius > 0 ? arena_printf(arena, " +- %.2g", radius) : "");
}

static const char *name_element(Arena *arena, const char *name, const Array *array,
                                int64_t position)
{
    const char *subscripts = "";
    for (int32_t d = array->rank - 1; d >= 0; position /= array->shape[d--])
        subscripts = arena_printf(arena, "%s%" PRId64 "%s", d > 0 ? ", " : "",
                                  position % array->shape[d], subscripts);
    return arena_printf(arena, "%s[%s]", name, subscripts);
}

static const char *compare_elements(Arena *arena, const char *name, const Array *expected,
                                    const Shadow *shadow, const Array *actual, Tally *tally)
{
    Kind kind = expected->kind;
    for (int64_t i = 0; i < expected->count; i++) {
        Slack slack = shadow->elements
                          ? shadow->elements[array_offset(expected, i) - expected->reach.first]
                          : shadow->uniform;
        double radius = shadow->spoiled ? INFINITY : slack_radius(kind, slack);
        Scalar wanted = scalar_load(kind, array_element(expected, i));
        Scalar found = scalar_load(kind, array_element(actual, i));
        count_result(tally, radius);
        if (!agrees(kind, wanted, found, radius))
            return describe(arena, name_element(arena, name, expected, i), kind, wanted, found,
                            radius);
    }
    /* With the elements made equal, any difference that is left lies between them. */
    for (int64_t i = 0; i < expected->count; i++)
        memcpy(array_element(actual, i), array_element(expected, i), kind_bytes(kind));
    return NULL;
}

const char *compare_trials(Arena *arena, const Trial *expected, const Tolerance *tolerance,
                           const Trial *actual, Tally *tally)
{
    const Signature *signature = expected->arguments->signature;
    for (uint32_t i = 0; i < signature->parameter_count; i++) {
        const char *name = signature->parameters[i].name;
        const Array *wanted = &expected->arguments->items[i].array;
        const Array *found = &actual->arguments->items[i].array;
        const char *difference =
            arguments_output(expected->arguments, i)
                ? compare_elements(arena, name, wanted, &tolerance->shadows[i], found, tally)
                : NULL;
        if (difference)
            return difference;
        if (wanted->origin &&
            memcmp(array_storage(wanted), array_storage(found), array_storage_bytes(wanted)) != 0)
            return arena_printf(
                arena, "memory of '%s' that is not the program's to write has changed", name);
    }
    Kind kind = signature->result_kind;
    if (kind == KIND_VOID)
        return NULL;
    double radius = slack_radius(kind, tolerance->result);
    count_result(tally, radius);
    if (agrees(kind, expected->outcome.result, actual->outcome.result, radius))
        return NULL;
    return describe(arena, "the result", kind, expected->outcome.result, actual->outcome.result,
                    radius);
}
