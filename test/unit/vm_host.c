/* Bytecode and its host: packed functions, externs, device memory and threads. */
#include "runtime/host.h"
#include "svm.h"

#include <pthread.h>
#include <stdio.h>

typedef struct Outcome {
    int status;
    TircValue result;
    TircError error;
} Outcome;

/* Writes its arguments into the string that is its context, and gives their count. */
static int describe(void *context, const TircValue *args, int32_t count, TircValue *result,
                    TircError *error)
{
    (void)error;
    char *text = context;
    for (const TircValue *arg = args; arg < args + count; arg++) {
        const DLTensor *tensor = arg->as.tensor;
        if (arg->tag == TIRC_TENSOR)
            text += sprintf(text, "[%dx%d by %d,%d from %g] ", (int)tensor->shape[0],
                            (int)tensor->shape[1], (int)tensor->strides[0], (int)tensor->strides[1],
                            *(float *)tensor->data);
        else if (arg->tag == TIRC_STRING)
            text += sprintf(text, "'%s' ", arg->as.string);
        else if (arg->tag == TIRC_FLOAT)
            text += sprintf(text, "%g ", arg->as.real);
        else
            text += sprintf(text, "%d:%d ", arg->tag, (int)arg->as.integer);
    }
    *result = (TircValue){TIRC_INT, .as.integer = count};
    return 0;
}

/* Runs the module that is its context, or fails if it has none. */
static int forward(void *context, const TircValue *args, int32_t count, TircValue *result,
                   TircError *error)
{
    if (!context)
        return error_printf(error, "nothing to run");
    return vm_call(context, vm_entry(context), NULL, args, count, result, error);
}

static int last_element(void *context, const Signature *signature, const Scalar *slots,
                        Scalar *result, TircError *error)
{
    (void)context, (void)error;
    Scalar length = slots[signature_slot_count(signature) - 1];
    const int16_t *elements = (const int16_t *)slots[0]; // NOLINT(performance-no-int-to-ptr)
    *result = (Scalar)elements[length - 1];
    return 0;
}

static TircHost *host_with(TircPackedFunction function, void *context)
{
    TircHost *host = tirc_host_new();
    ck_assert_int_eq(tirc_host_register(host, "host", function, context), 0);
    return host;
}

static Outcome run(const TircHost *host, int64_t argument, const char *source)
{
    VmModule *module = svm_must_load(svm_from_source(source));
    Outcome outcome = {0};
    outcome.status =
        vm_call(module, vm_entry(module), host, &(TircValue){TIRC_INT, .as.integer = argument}, 1,
                &outcome.result, &outcome.error);
    vm_unload(module);
    return outcome;
}

static void expect_result(Outcome outcome, int64_t wanted)
{
    ck_assert_msg(outcome.status == 0, "%s", outcome.error.message);
    ck_assert_int_eq(outcome.result.as.integer, wanted);
}

static void expect_error(Outcome outcome, uint32_t line, const char *message)
{
    ck_assert_int_eq(outcome.status, -1);
    ASSERT_CONTAINS(outcome.error.message, message);
    ck_assert_uint_eq(outcome.error.line, line);
}

START_TEST(packed_calls_pass_every_kind_of_argument)
{
    char text[200];
    TircHost *host = host_with(describe, text);
    expect_result(
        run(host, 3,
            "func @f(n: index) -> i32 { alloc T: f32[2, n]; T[0, 0] = 1.5;\n"
            "  return 10 + call_packed(i32, \"host\", i8(-4), \"hi\", T, f64(0.25), n > 1,"
            "                          handle(0)); }"),
        16);
    ck_assert_str_eq(text, "1:-4 'hi' [2x3 by 3,1 from 1.5] 0.25 2:1 4:0 ");
    tirc_host_free(host);
}

START_TEST(raw_packed_calls_need_consent)
{
    const char *source = "func @f(n: i64) -> i64 {\n"
                         "  let args = stack_alloc(argument, 3);\n"
                         "  set_field(arg_tag, args, 1, 1); set_field(arg_int, args, 1, n);\n"
                         "  call_packed_raw(\"host\", args, 2, address_add(args, 32));\n"
                         "  return get_field(arg_int, args, 2); }";
    char text[200];
    TircHost *host = host_with(describe, text);
    expect_error(run(host, 7, source), 2, "'stack_alloc' works on raw addresses");
    tirc_host_allow_raw(host, true);
    expect_result(run(host, 7, source), 2);
    ck_assert_str_eq(text, "0:0 1:7 ");
    tirc_host_free(host);
}

START_TEST(errors_keep_their_innermost_position)
{
    const char *source = "func @f(n: i32) -> i32 { alloc T: f32[9];\n"
                         "  return call_packed(i32, \"host\", n); }";
    VmModule *inner =
        svm_must_load(svm_from_source("func @g(n: i32) -> i32 {\n\n\n\n return 100 / n; }"));
    TircHost *nesting = host_with(forward, inner), *failing = host_with(forward, NULL);
    expect_result(run(nesting, 5, source), 20);
    expect_error(run(nesting, 0, source), 5, "division by zero");
    expect_error(run(failing, 0, source), 2, "nothing to run");
    expect_error(run(NULL, 0, source), 2, "no packed function 'host'");
    tirc_host_free(nesting);
    tirc_host_free(failing);
    vm_unload(inner);
}

START_TEST(views_must_lie_within_their_buffer)
{
    /* Two dimensions, two strides, and the status for a buffer of six elements. */
    static const int64_t views[][5] = {{2, 3, 3, 1, 0},          {2, 3, 4, 1, -1},
                                       {2, 3, -3, 1, -1},        {-1, 3, 3, 1, -1},
                                       {3, 1, INT64_MIN, 1, -1}, {0, 9, 9, 9, 0}};
    char text[200];
    TircHost *host = host_with(describe, text);
    for (size_t i = 0; i < COUNT_OF(views); i++) {
        const uint64_t *view = (const uint64_t *)views[i];
        SvmFunction function = {{.name = "f", .result_lanes = 1},
                                CODE(OF(CONST, INDEX, 6), OF(ALLOC, F32, 0, 1), OF(GET, F32, 0),
                                     OF(CONST, INDEX, view[0]), OF(CONST, INDEX, view[1]),
                                     OF(CONST, INDEX, view[2]), OF(CONST, INDEX, view[3]),
                                     DO(CALL_PACKED, 0, PACKED_VIEW, 2), DO(RETURN, ))};
        ck_assert_int_eq(tirc_host_register(host, "s", describe, text), 0);
        VmModule *module = svm_must_load(svm_from_functions(&function, 1));
        TircError error;
        ck_assert_int_eq(vm_call(module, 0, host, NULL, 0, NULL, &error), views[i][4]);
        if (views[i][4] != 0)
            ASSERT_CONTAINS(error.message, "reach outside its buffer");
        vm_unload(module);
    }
    tirc_host_free(host);
}

START_TEST(externs_get_only_what_a_buffer_holds)
{
    SvmFile file = svm_from_source("extern func @last(X: i16[n]) -> i16;\n"
                                   "func @f() -> i16 { alloc T: i16[77]; flat_store(T, 76, -5);\n"
                                   "  return @last(T); }");
    /* The last `const.index 77` is the size that the call passes. */
    const uint8_t size[] = {BC_CONST, KIND_INDEX, 0, 1, 77};
    size_t at = file.size - sizeof size;
    while (memcmp(file.bytes + at, size, sizeof size) != 0)
        at--;
    TircHost *host = tirc_host_new();
    host_set_extern_caller(host, last_element, NULL);
    Outcome outcome = {0};
    VmModule *honest = vm_load(file.bytes, file.size, &outcome.error);
    outcome.status = vm_call(honest, 0, host, NULL, 0, &outcome.result, &outcome.error);
    expect_result(outcome, -5);

    file.bytes[at + sizeof size - 1] = 78;
    svm_repair_checksum(file);
    VmModule *lying = svm_must_load(file);
    outcome.status = vm_call(lying, 0, host, NULL, 0, &outcome.result, &outcome.error);
    expect_error(outcome, 3, "argument 1 of 'last' has a shape or strides that reach outside");
    vm_unload(honest);
    vm_unload(lying);
    tirc_host_free(host);
}

/* Hands out handles 1, 2, ... and counts those that are live, in the pair that is its context. */
static int count_device_memory(void *context, const TircValue *args, int32_t count,
                               TircValue *result, TircError *error)
{
    (void)error;
    int64_t *given = context, *live = given + 1;
    bool frees = args[count - 1].tag == TIRC_HANDLE;
    *live += frees ? -1 : 1;
    *result = (TircValue){TIRC_HANDLE, .as.integer = frees ? 0 : ++*given};
    return 0;
}

static TircHost *host_with_device(int64_t counts[2])
{
    TircHost *host = host_with(forward, NULL);
    ck_assert_int_eq(tirc_host_register(host, "device_alloc", count_device_memory, counts), 0);
    ck_assert_int_eq(tirc_host_register(host, "device_free", count_device_memory, counts), 0);
    return host;
}

START_TEST(device_memory_is_freed_once_and_never_dangles)
{
    const char *source = "func @f(n: index) -> handle { let h = device_alloc(2, 0, 64);\n"
                         "  if n == 1 { device_free(2, 1, h); }\n"
                         "  if n == 2 { device_free(1, 0, \"text\"); }\n"
                         "  if n >= 3 { device_free(2, 0, h); }\n"
                         "  if n == 4 { device_free(2, 0, h); }\n"
                         "  if n == 5 { call_packed(void, \"host\", h); }\n"
                         "  return h; }";
    int64_t counts[2] = {0};
    TircHost *host = host_with_device(counts);
    expect_error(run(host, 1, source), 2, "needs a live handle");
    expect_error(run(host, 2, source), 3, "needs a live handle");
    expect_error(run(host, 3, source), 1, "used after device_free");
    expect_error(run(host, 4, source), 5, "needs a live handle");
    expect_error(run(host, 5, source), 6, "used after device_free");
    ck_assert_int_eq(counts[1], 0);
    expect_result(run(host, 0, source), 6);
    ck_assert_int_eq(counts[1], 1);
    tirc_host_free(host);
}

START_TEST(device_memory_that_does_not_reach_the_host_is_freed)
{
    const char *source =
        "extern func @absent(h: handle); extern func @host(h: handle, X: i8[1]);\n"
        "func @f(n: index) -> handle { let h = device_alloc(2, 0, 64);\n"
        "  let old = device_alloc(2, 0, 64); device_free(2, 0, old); alloc X: i8[1];\n"
        "  if n == 1 { call_packed(void, \"absent\", h); }\n"
        "  if n == 2 { call_packed(void, \"host\", h, old); }\n"
        "  if n == 3 { @absent(h); }\n"
        "  if n == 4 { @host(h, X); }\n"
        "  if n == 5 { call_packed(void, \"host\", h); }\n"
        "  return h; }";
    int64_t counts[2] = {0};
    TircHost *host = host_with_device(counts);
    expect_error(run(host, 1, source), 4, "no packed function");
    expect_error(run(host, 2, source), 5, "used after device_free");
    expect_error(run(host, 3, source), 6, "does not provide");
    expect_error(run(host, 4, source), 7, "more than scalars");
    VmModule *module = svm_must_load(svm_from_source(source));
    ck_assert(!vm_call(module, 0, host, &(TircValue){.tag = TIRC_INT}, 1, NULL, &(TircError){0}));
    vm_unload(module);
    ck_assert_int_eq(counts[1], 0);
    expect_error(run(host, 5, source), 8, "nothing to run");
    ck_assert_int_eq(counts[1], 1);
    tirc_host_free(host);
}

START_TEST(calls_in_progress_count_as_steps)
{
    TircHost *host = tirc_host_new();
    tirc_host_limit_steps(host, 100);
    expect_error(run(host, 0, "func @f(n: index) -> index { return @f(n + 1) * n; }"), 1,
                 "over the limit of 100 steps");
    tirc_host_free(host);
}

typedef struct Worker {
    const VmModule *module;
    int64_t depth;
    unsigned wrong;
} Worker;

static void *work(void *context)
{
    Worker *worker = context;
    for (unsigned round = 0; round < 20; round++) {
        TircValue result;
        TircError error;
        int status =
            vm_call(worker->module, 0, NULL, &(TircValue){TIRC_INT, .as.integer = worker->depth}, 1,
                    &result, &error);
        if (worker->depth < MAX_CALL_DEPTH)
            worker->wrong += status || result.as.integer != worker->depth * (worker->depth + 1) / 2;
        else
            worker->wrong += !status || !strstr(error.message, "nested more than");
    }
    return NULL;
}

START_TEST(threads_share_a_module_and_need_little_stack)
{
    VmModule *module = svm_must_load(
        svm_from_source("func @sum(n: index) -> index { if n == 0 { return 0; }\n"
                        "  alloc T: index[1]; T[0] = n; return @sum(n - 1) + T[0]; }"));
    Worker workers[] = {{module, 10, 0},
                        {module, 3000, 0},
                        {module, MAX_CALL_DEPTH - 1, 0},
                        {module, MAX_CALL_DEPTH, 0}};
    pthread_t threads[COUNT_OF(workers)];
    pthread_attr_t small;
    pthread_attr_init(&small);
    ck_assert_int_eq(pthread_attr_setstacksize(&small, (size_t)256 * 1024), 0);
    for (size_t i = 0; i < COUNT_OF(workers); i++)
        ck_assert_int_eq(pthread_create(&threads[i], &small, work, &workers[i]), 0);
    for (size_t i = 0; i < COUNT_OF(workers); i++) {
        pthread_join(threads[i], NULL);
        ck_assert_uint_eq(workers[i].wrong, 0);
    }
    pthread_attr_destroy(&small);
    vm_unload(module);
}

UNIT_TESTS("vm host", packed_calls_pass_every_kind_of_argument, raw_packed_calls_need_consent,
           errors_keep_their_innermost_position, views_must_lie_within_their_buffer,
           externs_get_only_what_a_buffer_holds, device_memory_is_freed_once_and_never_dangles,
           device_memory_that_does_not_reach_the_host_is_freed, calls_in_progress_count_as_steps,
           threads_share_a_module_and_need_little_stack)
