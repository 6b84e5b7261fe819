#include "arguments.h"

#include "console.h"
#include "runtime/error.h"
#include "runtime/value.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    LARGEST_BOUND = 100,
    STAGGER_BYTES = 5 * 64
};

Arguments *arguments_new(Arena *arena, const Signature *signature)
{
    Arguments *arguments = ARENA_NEW(arena, Arguments, 1);
    arguments->signature = signature;
    arguments->values = ARENA_NEW(arena, TircValue, signature->parameter_count);
    arguments->items = ARENA_NEW(arena, Argument, signature->parameter_count);
    return arguments;
}

void arguments_release(Arguments *arguments)
{
    for (uint32_t i = 0; i < arguments->signature->parameter_count; i++)
        array_release(&arguments->items[i].array);
}

const Array *arguments_output(const Arguments *arguments, uint32_t at)
{
    const Array *array = &arguments->items[at].array;
    return array->origin && arguments->signature->parameters[at].passing != PASS_IN ? array : NULL;
}

static bool is_array(const Recipe *recipe, uint32_t at)
{
    return recipe->given->signature->parameters[at].passing != PASS_VALUE ||
           recipe->given->slots[at].file;
}

static bool is_free_stride(const GivenSlot *slot)
{
    return !slot->is_known && slot->uses & USE_AS_STRIDE && kind_is(slot->kind, CLASS_INTEGER);
}

static void lower_bound(Random *random, int64_t extent)
{
    if (extent > 0 && (uint64_t)extent < random->bound)
        random->bound = (uint64_t)extent;
}

static void choose_scalars(Arguments *arguments, const Recipe *recipe, Random *random)
{
    const Given *given = recipe->given;
    for (uint32_t i = 0; i < given->count; i++) {
        arguments->slots[i] = given->slots[i].value;
        if (given->slots[i].uses & USE_IN_DIMENSION)
            lower_bound(random, (int64_t)given->slots[i].value);
    }
    for (uint32_t i = 0; i < given->signature->parameter_count; i++)
        if (!is_array(recipe, i) && !given->slots[i].is_known && !is_free_stride(&given->slots[i]))
            arguments->slots[i] = random_scalar(random, given->slots[i].kind);
}

static int evaluate(const Arguments *arguments, uint32_t at, const Formula *formula, int64_t *value,
                    TircError *error)
{
    if (formula_evaluate(formula, arguments->slots, value, error) == 0)
        return 0;
    return error_printf(error, "cannot make '%s': %s in %s",
                        arguments->signature->parameters[at].name, error->message, formula->text);
}

static int choose_shape(Arguments *arguments, const Recipe *recipe, uint32_t at, TircError *error)
{
    const Parameter *parameter = &arguments->signature->parameters[at];
    const NpyArray *file = recipe->given->slots[at].file;
    Array *array = &arguments->items[at].array;
    array->kind = parameter->passing == PASS_VALUE && file ? file->kind : parameter->kind;
    array->rank = file ? file->rank : parameter->rank;
    for (int32_t d = 0; d < array->rank; d++) {
        if (file)
            array->shape[d] = file->shape[d];
        else if (evaluate(arguments, at, &parameter->shape[d], &array->shape[d], error) != 0)
            return -1;
        if (array->shape[d] < 0)
            return error_printf(error, "cannot make '%s': dimension %d, %s, would be %" PRId64,
                                parameter->name, d, parameter->shape[d].text, array->shape[d]);
    }
    return 0;
}

/* Each free stride steps over all that the others reach, from the innermost in the file's order. A
 * stride that buffers share ends as the longest that one of them needs. Sums that overflow wrap
 * here, and are refused when the array is measured. */
static void choose_free_strides(Arguments *arguments, const Recipe *recipe, uint32_t at)
{
    const Formula *strides = arguments->signature->parameters[at].strides;
    const NpyArray *file = recipe->given->slots[at].file;
    const Array *array = &arguments->items[at].array;
    uint64_t reached = 1;
    for (int pass = 0; pass < 2; pass++) {
        for (int32_t i = 0; i < array->rank; i++) {
            int32_t d = file && file->fortran_order ? i : array->rank - 1 - i;
            int slot = formula_slot(&strides[d]);
            bool is_free = slot >= 0 && is_free_stride(&recipe->given->slots[slot]);
            if (is_free != (pass == 1))
                continue;
            int spacing = is_free && kind_is(recipe->given->slots[slot].kind, CLASS_SIGNED)
                              ? recipe->spacing
                              : 1;
            uint64_t wanted = reached * (uint64_t)abs(spacing);
            if (is_free &&
                wanted > (spacing < 0 ? -arguments->slots[slot] : arguments->slots[slot]))
                arguments->slots[slot] = spacing < 0 ? -wanted : wanted;
            int64_t stride = 0;
            TircError reported_later;
            if (array->shape[d] > 1 &&
                formula_evaluate(&strides[d], arguments->slots, &stride, &reported_later) == 0)
                reached += (stride < 0 ? -(uint64_t)stride : (uint64_t)stride) *
                           (uint64_t)(array->shape[d] - 1);
        }
    }
}

static int lay_out(Arguments *arguments, const Recipe *recipe, uint32_t at, TircError *error)
{
    const Parameter *parameter = &arguments->signature->parameters[at];
    Array *array = &arguments->items[at].array;
    array_set_compact(array, false);
    for (int32_t d = 0; parameter->strides && d < parameter->rank; d++)
        if (evaluate(arguments, at, &parameter->strides[d], &array->strides[d], error) != 0)
            return -1;
    if (!array_measure(array) ||
        (recipe->most_elements && array->reach.end - array->reach.first > recipe->most_elements))
        return error_printf(error, "cannot make '%s': it is too large", parameter->name);
    int placement = recipe->placing == PLACE_STAGGERED  ? (int)at * STAGGER_BYTES % 4096
                    : recipe->placing == PLACE_AT_START ? 0
                                                        : AGAINST_END;
    if (!array_allocate(array, placement))
        return error_printf(error, "out of memory: '%s' needs %zu bytes", parameter->name,
                            array_storage_bytes(array));
    return 0;
}

static int fill(const Arguments *arguments, const Recipe *recipe, uint32_t at, Random *random,
                TircError *error)
{
    const GivenSlot *slot = &recipe->given->slots[at];
    const Array *array = &arguments->items[at].array;
    if (slot->file && !array_load(array, slot->file))
        return error_printf(error,
                            "argument '%s': its strides put unequal elements of '%s' in one place",
                            slot->name, slot->text);
    if (slot->file || arguments->signature->parameters[at].passing == PASS_OUT)
        return 0;
    for (int64_t i = 0; i < array->count; i++)
        scalar_store(array->kind, array_element(array, i), random_scalar(random, array->kind));
    return 0;
}

static TircValue value_of(Arguments *arguments, const Recipe *recipe, uint32_t at)
{
    if (!is_array(recipe, at)) {
        TircValue value = value_from_scalar(recipe->given->slots[at].kind, arguments->slots[at]);
        if (value.tag == TIRC_HANDLE && value.as.handle)
            value.tag = TIRC_STRING;
        return value;
    }
    Argument *item = &arguments->items[at];
    memcpy(item->layout, item->array.shape, sizeof item->array.shape);
    memcpy(item->layout + MAX_RANK, item->array.strides, sizeof item->array.strides);
    item->tensor = (DLTensor){.data = item->array.origin,
                              .device = {kDLCPU, 0},
                              .ndim = item->array.rank,
                              .dtype = dtype_of_kind(item->array.kind),
                              .shape = item->layout,
                              .strides = item->layout + MAX_RANK};
    return (TircValue){.tag = TIRC_TENSOR, .as.tensor = &item->tensor};
}

int arguments_make(Arguments *arguments, const Recipe *recipe, TircError *error)
{
    const Signature *signature = arguments->signature;
    Random random = {recipe->seed, recipe->style, LARGEST_BOUND};
    arguments_release(arguments);
    choose_scalars(arguments, recipe, &random);
    for (uint32_t at = 0; at < signature->parameter_count; at++) {
        if (!is_array(recipe, at))
            continue;
        if (choose_shape(arguments, recipe, at, error) != 0)
            return -1;
        for (int32_t d = 0; d < arguments->items[at].array.rank; d++)
            lower_bound(&random, arguments->items[at].array.shape[d]);
        if (signature->parameters[at].strides)
            choose_free_strides(arguments, recipe, at);
    }
    for (uint32_t at = 0; at < signature->parameter_count; at++) {
        if (is_array(recipe, at) && (lay_out(arguments, recipe, at, error) != 0 ||
                                     fill(arguments, recipe, at, &random, error) != 0))
            return -1;
        arguments->values[at] = value_of(arguments, recipe, at);
    }
    return 0;
}

void arguments_require(Arguments *arguments, const Recipe *recipe)
{
    TircError error;
    if (arguments_make(arguments, recipe, &error) != 0)
        fail("%s", error.message);
}
