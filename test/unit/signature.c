#include "backend/describe.h"
#include "frontend/frontend.h"
#include "runtime/memory.h"
#include "runtime/value.h"
#include "unit.h"

#include <string.h>

#define LIST(...) ((int64_t[]){__VA_ARGS__})
#define TENSOR(data, rank, shape, strides) \
    (&(DLTensor){data, {kDLCPU, 0}, rank, {kDLFloat, 32, 1}, shape, strides, 0})
#define ARRAY(pointer) ((TircValue){TIRC_TENSOR, 0, {.tensor = (pointer)}})
#define MATRIX(data, shape, strides) ARRAY(TENSOR(data, 2, shape, strides))
#define INTEGER(value) ((TircValue){TIRC_INT, 0, {value}})
#define BIND(parameters, ...)                                                \
    bind(parameters, sizeof((TircValue[]){__VA_ARGS__}) / sizeof(TircValue), \
         (TircValue[]){__VA_ARGS__})
#define REFUSES(message, ...)                                     \
    do {                                                          \
        const char *found = BIND(__VA_ARGS__);                    \
        ck_assert_msg(strstr(found, message), "got '%s'", found); \
    } while (0)
#define ACCEPTS(...) ck_assert_str_eq(BIND(__VA_ARGS__), "")

typedef struct Attempt {
    Arena arena;
    const char *parameters;
    const Signature *signature;
} Attempt;

static _Alignas(8) float memory[64];
static Scalar slots[MAX_PARAMETERS];
static Reach reaches[MAX_PARAMETERS];

static void describe(void *context)
{
    Attempt *attempt = context;
    const char *text = arena_printf(&attempt->arena, "func @f(%s) {}", attempt->parameters);
    Diagnostics diagnostics = {.arena = &attempt->arena};
    Module *module =
        frontend_read(&attempt->arena, &(Source){"f", text, .length = strlen(text)}, &diagnostics);
    ck_assert_msg(module, "%s", diagnostics.list.items[0].message);
    attempt->signature = describe_function(&attempt->arena, module->functions.items[0]);
}

/* Gives the message, which is empty on success. */
static const char *bind(const char *parameters, size_t count, const TircValue *args)
{
    static TircError error;
    Attempt attempt = {.parameters = parameters};
    ck_assert(arena_protect(&attempt.arena, describe, &attempt));
    ck_assert(signature_is_valid(attempt.signature));
    int status = signature_bind(attempt.signature, args, (int32_t)count, slots, reaches, &error);
    arena_release(&attempt.arena);
    return status == 0 ? "" : error.message;
}

START_TEST(scalars_must_fit)
{
    ACCEPTS("a: i8, b: u64, c: f32", INTEGER(-128), INTEGER(-1), INTEGER(3));
    ck_assert(slots[0] == (Scalar)-128 && slots[1] == UINT64_MAX);
    ck_assert(scalar_to_double(KIND_F32, slots[2]) == 3);
    REFUSES("argument 'a' of @f: expected i8, got 128", "a: i8", INTEGER(128));
    REFUSES("expected u32, got -1", "a: u32", INTEGER(-1));
    REFUSES("expected i32, got a float", "a: i32", value_from_scalar(KIND_F64, 0));
    REFUSES("unknown tag", "a: handle", (TircValue){.tag = 99});
    REFUSES("cannot pass a vector", "a: i8x4", INTEGER(1));
    REFUSES("expected 2 arguments, got 1", "a: i8, b: i8", INTEGER(1));
}

START_TEST(tensors_must_be_what_was_declared)
{
    DLTensor *tensor = TENSOR(memory, 1, LIST(4), NULL);
    REFUSES("expected a tensor of f32, got an integer", "X: f32[n]", INTEGER(1));
    REFUSES("expected elements of i32, got f32", "X: i32[n]", ARRAY(tensor));
    REFUSES("expected rank 2, got rank 1", "X: f32[m, n]", ARRAY(tensor));
    REFUSES("expected dimension 0 to be 3, got 4", "X: f32[3]", ARRAY(tensor));
    REFUSES("negative", "X: f32[m, n]", MATRIX(memory, LIST(0, -1), NULL));
    REFUSES("null", "X: f32[m, n]", MATRIX(NULL, LIST(1, 1), NULL));
    tensor->byte_offset = 2;
    REFUSES("aligned to 4 bytes", "X: f32[n]", ARRAY(tensor));
    tensor->byte_offset = 8;
    ACCEPTS("X: f32[n]", ARRAY(tensor));
    ck_assert(slots[0] == (uintptr_t)&memory[2] && slots[1] == 4);
    tensor->dtype = (DLDataType){kDLInt, 64, 1};
    tensor->byte_offset = 0;
    ACCEPTS("X: index[n]", ARRAY(tensor));
    tensor->dtype = (DLDataType){6, 8, 1};
    ACCEPTS("X: bool[n]", ARRAY(tensor));
    tensor->dtype = (DLDataType){kDLUInt, 1, 1};
    ACCEPTS("X: bool[n]", ARRAY(tensor));
    tensor->device.device_type = kDLCUDA;
    REFUSES("device type 2", "X: bool[n]", ARRAY(tensor));
}

START_TEST(formulas_are_lazy_and_cannot_overflow)
{
    const char *lazy = "d: i32, X: f32[m, d != 0 && 6 / d > 1 || d < 0 ? index(6 / d) : m]";
    ACCEPTS(lazy, INTEGER(0), MATRIX(memory, LIST(5, 5), NULL));
    ACCEPTS(lazy, INTEGER(2), MATRIX(memory, LIST(5, 3), NULL));
    REFUSES("= 5, got 1", lazy, INTEGER(6), MATRIX(memory, LIST(5, 1), NULL));
    REFUSES("division by zero", "X: f32[m, 1 / m]", MATRIX(memory, LIST(0, 1), NULL));
    REFUSES("overflowed", "X: f32[m, m * m]", MATRIX(memory, LIST(1LL << 32, 0), NULL));
}

START_TEST(only_strides_that_are_used_matter)
{
    REFUSES("expected stride 0 to be 3 (row-major), got 1", "X: f32[m, n]",
            MATRIX(memory, LIST(2, 3), LIST(1, 2)));
    ACCEPTS("X: f32[m, n]", MATRIX(memory, LIST(1, 3), LIST(99, 1)));
    ACCEPTS("X: out f32[m, n]", MATRIX(NULL, LIST(INT64_MAX, 0), LIST(INT64_MIN, 7)));
    const char *shared = "X: f32[a, 3] strides[s, 1], Y: f32[b, 3] strides[s, 1]";
    ACCEPTS(shared, MATRIX(memory, LIST(1, 3), LIST(99, 1)), MATRIX(memory, LIST(2, 3), NULL));
    ck_assert_int_eq(slots[3], 3);
    REFUSES("expected stride 0 to be s = 4 (from 'X'), got 3", shared,
            MATRIX(memory, LIST(2, 3), LIST(4, 1)), MATRIX(memory, LIST(2, 3), NULL));
}

START_TEST(reaches_cannot_overflow)
{
    const char *any = "X: f32[m, n] strides[s, t]";
    ACCEPTS(any, MATRIX(memory + 32, LIST(3, 2), LIST(-8, 3)));
    ck_assert(reaches[0].first == -16 && reaches[0].end == 4);
    ACCEPTS(any, MATRIX(memory, LIST(INT64_MAX, INT64_MAX), LIST(0, 0)));
    REFUSES("overflow", any, MATRIX(memory, LIST(3, 1), LIST(INT64_MAX, 1)));
    REFUSES("overflow", any, MATRIX(memory, LIST(2, 1), LIST(1LL << 62, 1)));
    REFUSES("overflow", any, MATRIX(memory, LIST(2, 1), LIST(-(1LL << 60), 1)));
    REFUSES("overflow", "X: f32[m, n]", MATRIX(memory, LIST(1LL << 32, 1LL << 32), NULL));
}

START_TEST(a_writable_buffer_overlaps_no_other)
{
    const char *pair = "X: f32[a, b], Y: out f32[c, d]";
    TircValue first = MATRIX(memory, LIST(2, 2), NULL);
    REFUSES("overlaps 'X'", pair, first, MATRIX(memory + 3, LIST(1, 1), NULL));
    ACCEPTS(pair, first, MATRIX(memory + 4, LIST(1, 1), NULL));
    ACCEPTS(pair, first, MATRIX(memory + 1, LIST(0, 1), NULL));
    ACCEPTS("X: f32[a, b], Y: f32[c, d]", first, first);
}

START_TEST(every_layout_that_overlaps_itself_is_refused)
{
    for (int64_t s = -7; s <= 7; s++) {
        for (int64_t t = -7; t <= 7; t++) {
            bool collides = false;
            for (int a = 0; a < 6; a++)
                for (int b = 0; b < a; b++)
                    collides |= a / 3 * s + a % 3 * t == b / 3 * s + b % 3 * t;
            bool nests = (t != 0 && s * s > 4 * t * t) || (s != 0 && t * t > s * s);
            bool refused = *BIND("X: out f32[2, 3] strides[s, t]",
                                 MATRIX(memory + 32, LIST(2, 3), LIST(s, t)));
            ck_assert(collides ? refused : !(nests && refused));
        }
    }
}

static bool is_valid_shape(const FormulaStep *steps, uint32_t count, uint32_t sizes)
{
    Parameter buffer = {"X", &(Formula){"", steps, count}, NULL, PASS_IN, KIND_F32, 1, 1};
    return signature_is_valid(&(Signature){"f", &buffer, NULL, 1, sizes, .result_lanes = 1});
}

START_TEST(forged_formulas_are_refused)
{
    FormulaStep size = {STEP_SLOT, KIND_INDEX, 1};
    FormulaStep one = {STEP_CONST, KIND_INDEX, 1};
    FormulaStep divide = {STEP_APPLY, KIND_I8, SCALAR_DIV};
    ck_assert(is_valid_shape(&size, 1, 1));
    ck_assert(!is_valid_shape(&size, 1, 0) && !is_valid_shape(&size, 1, 2));
    ck_assert(!is_valid_shape(&(FormulaStep){STEP_SLOT, KIND_INDEX, 0}, 1, 0));
    ck_assert(!is_valid_shape((FormulaStep[]){one, one}, 2, 0));
    ck_assert(!is_valid_shape((FormulaStep[]){one, divide}, 2, 0));
    ck_assert(!is_valid_shape((FormulaStep[]){one, {STEP_APPLY, KIND_I8, SCALAR_SQRT}}, 2, 0));
    ck_assert(!is_valid_shape((FormulaStep[]){one, {STEP_CAST, KIND_I8, KIND_COUNT}}, 2, 0));

    Formula narrow = {"", (FormulaStep[]){one, {STEP_CONST, KIND_I8, 256}, divide}, 3};
    int64_t value;
    TircError error;
    ck_assert_int_eq(formula_evaluate(&narrow, slots, &value, &error), -1);
}

START_TEST(allocations_are_aligned_and_their_sizes_checked)
{
    int64_t elements;
    TircError error;
    for (int64_t n = 0; n < 1 << 22; n = 3 * n + 1) {
        char *block = buffer_allocate("T", 4, LIST(n, 2), 2, &elements, &error);
        ck_assert(block && (uintptr_t)block % 64 == 0 && elements == 2 * n);
        buffer_release(memset(block, 0xff, (size_t)elements * 4));
    }
    void *empty = buffer_allocate("T", 8, LIST(INT64_MAX, INT64_MAX, 0), 3, &elements, &error);
    ck_assert(empty && elements == 0);
    buffer_release(empty);
    ck_assert_ptr_null(buffer_allocate("T", 8, LIST(1LL << 61), 1, &elements, &error));
    ck_assert_str_eq(error.message, "the size of 'T' overflows");
}

UNIT_TESTS("signature", scalars_must_fit, tensors_must_be_what_was_declared,
           formulas_are_lazy_and_cannot_overflow, only_strides_that_are_used_matter,
           reaches_cannot_overflow, a_writable_buffer_overlaps_no_other,
           every_layout_that_overlaps_itself_is_refused, forged_formulas_are_refused,
           allocations_are_aligned_and_their_sizes_checked)
