/* A C host gives tensors in the device's memory to bytecode and to native code, on its own streams.
 * The simulator's addresses crash a host that touches them, and its streams run only when asked. */
// RUN: tirc %S/Inputs/tensors.tir --device=cuda -o %t.o
// RUN: tirc %S/Inputs/tensors.tir --device=cuda -o %t.svm
// RUN: %cc -I%root/include -I%root/lib %s %t.o %build/libtirc-runtime.a -lz -lm \
// RUN:   %build/cuda-simulator/libcuda.so.1 -o %t
// RUN: %cuda CUDA_SIM_PROFILE=1 %t %t.svm 2> %t.log || (grep -v '^ \|^launch' %t.log; false)
// RUN: grep 'never released: allocations=0 modules=0 streams=0 events=0 contexts=0' %t.log
#include "runtime/device/device.h"

#include <assert.h>
#include <string.h>

int cuDevicePrimaryCtxRetain(void **context, int device), cuDevicePrimaryCtxRelease_v2(int device);
int cuCtxSetCurrent(void *context), cuCtxGetCurrent(void **context), cuCtxSynchronize(void);
int cuMemAlloc_v2(void **address, size_t bytes), cuMemFree_v2(void *address);
int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t bytes, void *stream);
int cuMemcpyDtoHAsync_v2(void *to, const void *from, size_t bytes, void *stream);
int cuStreamCreate(void **stream, unsigned flags), cuStreamDestroy_v2(void *stream);
int cuStreamQuery(void *stream), cuStreamSynchronize(void *stream);

#define FUNCTIONS(X) \
    X(axpy)          \
    X(add) X(flip_twice) X(total) X(scan) X(depth) X(alternate) X(shift) X(shown) X(positive)
#define X(name) TIRC_DECLARE(name);
FUNCTIONS(X)
#undef X

enum {
    N = 61,
    NON_BLOCKING = 1,
    NOT_READY = 600
};

static TircModule *module; /* NULL for native code */
static TircDevice *device;
static TircHost *host;
static void *stream, *other_stream, *on_device[2];
static int32_t x[N], y[N]; /* what those two should hold */
static TircValue result;
static TircError error;

typedef struct View {
    DLTensor tensor;
    int64_t shape[2], strides[2];
} View;

static TircValue view(View *view, int which, int first)
{
    view->tensor =
        (DLTensor){on_device[which], {kDLCUDA, 0},  view->shape[1] ? 2 : 1, {kDLInt, 32, 1},
                   view->shape,      view->strides, 4 * (size_t)first};
    return (TircValue){TIRC_TENSOR, .as.tensor = &view->tensor};
}

#define LINE(which, first, n) view(&(View){.shape = {n}, .strides = {1}}, which, first)
#define TABLE(which, first, m, n, down, across) \
    view(&(View){.shape = {m, n}, .strides = {down, across}}, which, first)
#define INTEGER(value) ((TircValue){TIRC_INT, .as.integer = (value)})
#define CALL(name, ...)                                       \
    call(#name, tirc_call_##name, (TircValue[]){__VA_ARGS__}, \
         sizeof((TircValue[]){__VA_ARGS__}) / sizeof(TircValue))

static int call(const char *name, __typeof__(tirc_call_add) *native, const TircValue *args,
                int32_t count)
{
    device->tally = (DeviceTally){0};
    return module ? tirc_module_call(module, tirc_module_find(module, name), host, args, count,
                                     &result, &error)
                  : native(host, args, count, &result, &error);
}

/* The data is still on its way when the call comes. */
static void fill(void)
{
    for (int i = 0; i < N; i++) {
        x[i] = i * i % 17;
        y[i] = 100 - i;
    }
    assert(cuMemcpyHtoDAsync_v2(on_device[0], x, sizeof x, stream) == 0);
    assert(cuMemcpyHtoDAsync_v2(on_device[1], y, sizeof y, stream) == 0);
}

static void compare(void)
{
    int32_t found[2][N];
    for (int which = 0; which < 2; which++)
        assert(cuMemcpyDtoHAsync_v2(found[which], on_device[which], sizeof x, stream) == 0);
    assert(cuStreamSynchronize(stream) == 0);
    assert(memcmp(found[0], x, sizeof x) == 0 && memcmp(found[1], y, sizeof y) == 0);
    fill();
}

static bool moved(int there, int back)
{
    return device->tally.uploaded_bytes == sizeof *x * there &&
           device->tally.downloaded_bytes == sizeof *x * back;
}

static bool only_launched(void)
{
    return moved(0, 0) && cuStreamQuery(stream) == NOT_READY;
}

static void test_views(void)
{
    for (int first = 0; first < 4; first++) {
        assert(CALL(add, LINE(0, first, 50), LINE(1, 2 * first, 50)) == 0 && only_launched());
        for (int i = 0; i < 50; i++)
            y[2 * first + i] += x[first + i];
        compare();
    }
    assert(CALL(axpy, INTEGER(3), TABLE(0, 9, 4, 5, 0, -2), TABLE(1, 7, 4, 5, -2, 11)) == 0);
    assert(only_launched());
    for (int i = 0; i < 20; i++)
        y[7 - 2 * (i / 5) + 11 * (i % 5)] += 3 * x[9 - 2 * (i % 5)];
    compare();

    TircValue nothing = LINE(0, 0, 0);
    nothing.as.tensor->data = NULL;
    assert(CALL(flip_twice, nothing, nothing) == 0);
    assert(CALL(total, nothing) == 0 && result.as.integer == 0);
}

/* Only the elements go back, wherever the gaps are. */
static void test_host_writes(void)
{
    static const int layouts[][3] = {{0, 5, 1}, {2, 9, 1}, {1, 12, 2}, {50, 1, -7}, {45, -10, 2}};
    for (size_t k = 0; k < sizeof layouts / sizeof *layouts; k++) {
        int first = layouts[k][0], down = layouts[k][1], across = layouts[k][2];
        assert(CALL(scan, TABLE(1, first, 4, 5, down, across)) == 0);
        assert(device->tally.uploaded_bytes == 20 * sizeof *y);
        for (int i = 0; i < 4; i++)
            for (int j = 1; j < 5; j++)
                y[first + i * down + j * across] += y[first + i * down + (j - 1) * across];
        compare();
    }
}

static int visit(void *context, const TircValue *args, int32_t count, TircValue *value,
                 TircError *failure)
{
    (void)context, (void)count, (void)value, (void)failure;
    const int32_t *seen = args[0].as.tensor->data;
    int32_t *changed = args[1].as.tensor->data;
    changed[0] = seen[3] * changed[1];
    return 0;
}

static void test_host_reads(void)
{
    int32_t sum = 0;
    for (int i = 0; i < N; i++)
        sum += x[i];
    assert(CALL(total, LINE(0, 0, N)) == 0 && result.as.integer == sum);
    assert(CALL(depth, LINE(0, 0, N), INTEGER(0)) == 0 && result.as.integer == sum && moved(0, N));

    assert(CALL(alternate, LINE(0, 0, N), LINE(1, 0, N)) == 0);
    for (int i = 0; i < N; i++)
        y[i] = 2 * (i == 0 ? sum + N : x[N - 1 - i] + 1);
    compare();

    assert(CALL(shown, LINE(0, 0, N), LINE(1, 0, N)) == 0 && moved(N, 2 * N));
    for (int i = 0; i < N; i++)
        y[i] = x[i] + (i == 0 ? x[3] * (x[N - 2] + 1) : x[N - 1 - i] + 1);
    compare();
}

static void test_guard(void)
{
    for (int k = 1; k <= 30; k += 29) {
        assert(CALL(shift, INTEGER(k), INTEGER(30), LINE(0, 0, N), LINE(1, 0, N)) == 0);
        assert(k == 1 ? moved(N, 2 * N) : only_launched());
        for (int i = 0; i < 30; i++)
            y[i + k] = y[i] + x[i];
        compare();
    }
}

/* The other stream's call runs between this one's being made and being run. */
static void test_temporaries(void)
{
    assert(cuStreamSynchronize(stream) == 0);
    assert(CALL(flip_twice, LINE(0, 0, 30), LINE(1, 0, 30)) == 0 && moved(0, 0));
    tirc_host_set_stream(host, other_stream);
    assert(CALL(flip_twice, LINE(0, 30, 30), LINE(1, 30, 30)) == 0);
    tirc_host_set_stream(host, stream);
    assert(cuStreamQuery(other_stream) == NOT_READY && cuStreamQuery(stream) == NOT_READY);
    for (int i = 0; i < 60; i++)
        y[i] = x[i] + 2;
    compare();
}

static void test_host_tensors(void)
{
    int32_t own[N] = {0};
    TircValue mine = LINE(0, 0, N);
    mine.as.tensor->data = own;
    mine.as.tensor->device.device_type = kDLCPU;
    assert(CALL(add, LINE(0, 0, N), mine) == 0 && moved(N, N) && memcmp(own, x, sizeof x) == 0);
}

static void test_errors(void)
{
    TircValue far = LINE(1, 0, N);
    far.as.tensor->device.device_id = 1;
    assert(CALL(add, LINE(0, 0, N), far) != 0);
    assert(strstr(error.message, "'Y' of @add: it is on cuda:1, and the call runs on cuda:0"));
    assert(CALL(add, LINE(1, 0, 9), LINE(1, 8, 9)) != 0 && strstr(error.message, "overlaps 'X'"));
    assert(CALL(add, LINE(0, 0, 9), LINE(1, 0, 8)) != 0 && strstr(error.message, "dimension 0"));
    assert(CALL(add, LINE(0, 0, 9)) != 0 && strstr(error.message, "expected 2 arguments"));
    compare();
    assert(cuMemcpyHtoDAsync_v2(on_device[0], &(int32_t){-9}, sizeof *x, stream) == 0);
    assert(CALL(positive, LINE(0, 0, N), LINE(1, 0, N)) != 0);
    assert(strstr(error.message, "not positive") && device->used_bytes == 0);
    fill();
}

/* A thread keeps the context that it has: none, or another device's. */
static void *call_with_context(void *context)
{
    void *after;
    assert(cuCtxSetCurrent(context) == 0);
    assert(CALL(flip_twice, LINE(0, 0, N), LINE(1, 0, N)) == 0);
    assert(cuCtxGetCurrent(&after) == 0 && after == context);
    return NULL;
}

static void test_threads(void)
{
    void *contexts[2] = {NULL};
    assert(cuDevicePrimaryCtxRetain(&contexts[1], 1) == 0);
    for (int k = 0; k < 2; k++) {
        pthread_t thread;
        pthread_create(&thread, NULL, call_with_context, contexts[k]);
        pthread_join(thread, NULL);
        for (int i = 0; i < N; i++)
            y[i] = x[i] + 2;
        compare();
    }
    cuDevicePrimaryCtxRelease_v2(1);
}

int main(int count, char **words)
{
    device = tirc_device_open("cuda", NULL, &error);
    void *context;
    assert(device && cuCtxGetCurrent(&context) == 0 && !context);
    assert(cuDevicePrimaryCtxRetain(&context, 0) == 0 && cuCtxSetCurrent(context) == 0);
    assert(cuStreamCreate(&stream, NON_BLOCKING) == 0);
    assert(cuStreamCreate(&other_stream, NON_BLOCKING) == 0);
    for (int which = 0; which < 2; which++)
        assert(cuMemAlloc_v2(&on_device[which], sizeof x) == 0);
    host = tirc_host_new();
    tirc_host_set_device(host, device);
    tirc_host_set_stream(host, stream);
    tirc_host_register(host, "visit", visit, NULL);
    fill();
    for (int is_native = 1; is_native >= 0; is_native--) {
        module = is_native ? NULL : tirc_module_load_file(words[count - 1], &error);
        assert(is_native || module);
        test_views();
        test_host_writes();
        test_host_reads();
        test_guard();
        test_temporaries();
        test_host_tensors();
        test_errors();
        test_threads();
    }

    /* Closing the device lets its kernels end. */
    assert(CALL(add, LINE(0, 0, N), LINE(1, 0, N)) == 0);
    tirc_module_free(module);
    tirc_host_free(host);
    tirc_device_close(device);
    for (int i = 0; i < N; i++)
        y[i] += x[i];
    compare();
    assert(cuCtxSynchronize() == 0);
    for (int which = 0; which < 2; which++) {
        cuMemFree_v2(on_device[which]);
        cuStreamDestroy_v2(which ? stream : other_stream);
    }
    cuDevicePrimaryCtxRelease_v2(0);
}
