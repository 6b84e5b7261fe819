#include "given.h"

#include "console.h"
#include "files.h"
#include "scalar/literal.h"
#include "support/suggest.h"

#include <inttypes.h>
#include <string.h>

int formula_slot(const Formula *formula)
{
    for (uint32_t i = 1; i < formula->count; i++)
        if (formula->steps[i].step != STEP_CAST)
            return -1;
    return formula->steps[0].step == STEP_SLOT ? (int)formula->steps[0].value : -1;
}

static void mark_uses(Given *given, const Formula *formula, SlotUse use)
{
    for (uint32_t i = 0; i < formula->count; i++)
        if (formula->steps[i].step == STEP_SLOT)
            given->slots[formula->steps[i].value].uses |= use;
}

static Given *given_new(Arena *arena, const Signature *signature)
{
    Given *given = ARENA_NEW(arena, Given, 1);
    given->signature = signature;
    given->count = signature->parameter_count + signature->size_count;
    for (uint32_t i = 0; i < signature->size_count; i++)
        given->slots[signature->parameter_count + i] =
            (GivenSlot){.name = signature->sizes[i], .kind = KIND_INDEX};
    for (uint32_t i = 0; i < signature->parameter_count; i++) {
        const Parameter *parameter = &signature->parameters[i];
        given->slots[i].name = parameter->name;
        given->slots[i].kind = parameter->kind;
        for (unsigned d = 0; d < parameter->rank; d++) {
            mark_uses(given, &parameter->shape[d], USE_IN_DIMENSION);
            if (parameter->strides)
                mark_uses(given, &parameter->strides[d],
                          formula_slot(&parameter->strides[d]) < 0 ? USE_IN_STRIDE : USE_AS_STRIDE);
        }
    }
    return given;
}

static uint32_t find_slot(Arena *arena, const Given *given, const char *name)
{
    Suggestion suggestion = {.wrong = name};
    Text names = {.arena = arena};
    for (uint32_t i = 0; i < given->count; i++) {
        if (strcmp(given->slots[i].name, name) == 0)
            return i;
        suggestion_offer(&suggestion, given->slots[i].name);
        text_printf(&names, "%s%s", i == 0 ? "; it has " : ", ", given->slots[i].name);
    }
    fail_usage("@%s has no parameter or size '%s'%s", given->signature->name, name,
               suggestion.best ? suggestion_text(arena, &suggestion) : text_string(&names));
}

static const NpyArray *read_npy(Arena *arena, const GivenSlot *slot)
{
    Source file = read_file(arena, slot->text, SIZE_MAX / 4);
    NpyArray *array = ARENA_NEW(arena, NpyArray, 1);
    TircError error;
    if (npy_read((char *)file.text, file.length, array, &error) != 0)
        fail("argument '%s': cannot read '%s': %s", slot->name, file.name, error.message);
    return array;
}

static void read_buffer(Arena *arena, const Signature *signature, uint32_t at, GivenSlot *slot)
{
    slot->file = read_npy(arena, slot);
    if (slot->file->kind != npy_stored_kind(slot->kind))
        fail("argument '%s' of @%s: expected elements of %s%s, got %s in '%s'", slot->name,
             signature->name, kind_name(slot->kind),
             slot->kind == KIND_BF16 ? " (its bits, as u16)" : "", kind_name(slot->file->kind),
             slot->text);
    if (slot->file->rank != signature->parameters[at].rank)
        fail("argument '%s' of @%s: expected rank %u, got rank %d in '%s'", slot->name,
             signature->name, signature->parameters[at].rank, slot->file->rank, slot->text);
}

/* A handle takes a .npy file, 0, or any other text as a string. */
static void read_scalar(Arena *arena, const Signature *signature, GivenSlot *slot)
{
    LiteralStatus status = literal_parse(slot->kind, slot->text, &slot->value);
    const char *extension = strrchr(slot->text, '.');
    if (slot->kind == KIND_HANDLE && extension && strcmp(extension, ".npy") == 0)
        slot->file = read_npy(arena, slot);
    else if (slot->kind == KIND_HANDLE)
        slot->value = status == LITERAL_OK ? 0 : (uintptr_t)slot->text;
    else if (status != LITERAL_OK)
        fail_usage("argument '%s' of @%s: expected %s, got '%s'%s", slot->name, signature->name,
                   slot->kind == KIND_BOOL ? "true or false" : kind_name(slot->kind), slot->text,
                   status == LITERAL_OUT_OF_RANGE ? ", which is out of its range" : "");
}

static void read_argument(Arena *arena, Given *given, const char *argument)
{
    const Signature *signature = given->signature;
    size_t name_length = strcspn(argument, "=");
    uint32_t at = find_slot(arena, given, arena_string(arena, argument, name_length));
    GivenSlot *slot = &given->slots[at];
    if (slot->is_known)
        fail_usage("'%s' is given twice", slot->name);
    slot->text = argument + name_length + 1;
    slot->why = "as given";
    slot->is_known = true;
    if (at < signature->parameter_count && signature->parameters[at].passing != PASS_VALUE)
        read_buffer(arena, signature, at, slot);
    else
        read_scalar(arena, signature, slot);
}

static void infer_sizes(Arena *arena, Given *given, uint32_t at)
{
    const Parameter *parameter = &given->signature->parameters[at];
    for (unsigned d = 0; d < parameter->rank; d++) {
        int named = formula_slot(&parameter->shape[d]);
        if (named < 0 || !kind_is(given->slots[named].kind, CLASS_INTEGER))
            continue;
        GivenSlot *size = &given->slots[named];
        int64_t extent = given->slots[at].file->shape[d];
        if (!size->is_known) {
            size->is_known = true;
            size->value = (Scalar)extent;
            size->why = arena_printf(arena, "from '%s'", parameter->name);
        }
        if (size->value != (Scalar)extent)
            fail("argument '%s' of @%s: expected dimension %u to be %s = %" PRId64
                 " (%s), got %" PRId64 " in '%s'",
                 parameter->name, given->signature->name, d, size->name, (int64_t)size->value,
                 size->why, extent, given->slots[at].text);
    }
}

Given *given_read(const Options *options, const Signature *signature)
{
    Given *given = given_new(options->arena, signature);
    VEC_EACH(argument, &options->arguments)
        read_argument(options->arena, given, *argument);
    for (uint32_t i = 0; i < signature->parameter_count; i++)
        if (given->slots[i].file)
            infer_sizes(options->arena, given, i);
    return given;
}

bool slot_decides_shape(const GivenSlot *slot)
{
    return kind_is(slot->kind, CLASS_INTEGER) &&
           (slot->uses & USE_IN_DIMENSION || slot->uses == USE_IN_STRIDE);
}

void given_require(Arena *arena, const Given *given, bool sizes_too)
{
    const Signature *signature = given->signature;
    Text missing = {.arena = arena};
    for (uint32_t i = 0; i < given->count; i++) {
        const GivenSlot *slot = &given->slots[i];
        if (slot->is_known)
            continue;
        if (slot->kind == KIND_HANDLE && signature->parameters[i].passing == PASS_VALUE)
            fail_usage("@%s needs its handle: give %s=FILE.npy, %s=TEXT or %s=0", signature->name,
                       slot->name, slot->name, slot->name);
        if (sizes_too && slot_decides_shape(slot))
            text_printf(&missing, " %s=N", slot->name);
    }
    if (missing.length > 0)
        fail_usage("@%s needs sizes: give%s, or .npy files that fix them", signature->name,
                   missing.bytes);
}
