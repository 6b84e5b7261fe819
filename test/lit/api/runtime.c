/* The runtime library, through its public header alone. */
// RUN: tirc %S/Inputs/limits.tir -o %t.svm
// RUN: %cc -I%root/include %s %build/public/libtirc-runtime.so.0 -Wl,-rpath,%build/public -o %t
// RUN: %t %t.svm
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <tirc/runtime.h>

static TircModule *module;
static TircHost *host;

static int halve(void *context, const TircValue *args, int32_t count, TircValue *result,
                 TircError *error)
{
    (void)context, (void)error;
    assert(count == 1 && args[0].tag == TIRC_FLOAT);
    *result = (TircValue){TIRC_FLOAT, .as.real = args[0].as.real / 2};
    return 0;
}

static int see(void *context, const TircValue *args, int32_t count, TircValue *result,
               TircError *error)
{
    (void)context, (void)result, (void)error;
    return count == 1 && args[0].tag == TIRC_TENSOR ? 0 : -1;
}

/* The call must fail with those words, or succeed if there are none. */
static int64_t call(const char *name, int64_t n, const char *failure)
{
    int32_t function = tirc_module_find(module, name);
    TircValue argument = {TIRC_INT, .as.integer = n}, result = {0};
    TircError error;
    int status =
        tirc_module_call(module, function, host, &argument,
                         tirc_module_signature(module, function)->parameter_count, &result, &error);
    if (status != 0)
        fprintf(stderr, "@%s: %s\n", name, error.message);
    assert(failure ? status != 0 && strstr(error.message, failure) && error.line > 0 : status == 0);
    return result.as.integer;
}

static void load(const char *path)
{
    static char bytes[1 << 16];
    TircError error;
    assert(!tirc_module_load_file("/", &error) && strstr(error.message, "cannot read '/'"));
    assert(!tirc_module_load_file("absent.svm", &error) && strstr(error.message, "absent.svm"));
    assert(!tirc_module_load_file("/dev/null", &error));
    assert(!tirc_module_load_file("/dev/zero", &error));
    FILE *file = fopen(path, "rb");
    assert(file);
    size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    assert(!tirc_module_load(bytes, size - 1, &error));
    module = tirc_module_load(bytes, size, &error);
    assert(module);
    memset(bytes, 0, size);
}

static void describe(void)
{
    const TircSignature *first = tirc_module_signature(module, tirc_module_entry(module));
    assert(strcmp(first->name, "first") == 0 && first->parameter_count == 2);
    assert(strcmp(first->result.name, "f64") == 0);
    const TircParameter *X = &first->parameters[0], *Y = &first->parameters[1];
    assert(X->passing == TIRC_IN && X->rank == 2 && X->type.dtype.bits == 64);
    assert(strcmp(X->shape[1], "2 * m") == 0 && strcmp(X->strides[0], "s") == 0);
    assert(Y->passing == TIRC_OUT && Y->rank == 0 && !Y->strides);

    TircError error;
    assert(tirc_module_find(module, "absent") == -1);
    assert(!tirc_module_signature(module, -1));
    assert(!tirc_module_signature(module, tirc_module_count(module)));
    assert(tirc_module_call(module, -1, host, NULL, 0, NULL, &error) != 0);
}

static void call_back(void)
{
    double x[] = {1, 12}, y = 0;
    DLTensor X = {x, {kDLCPU, 0}, 2, {kDLFloat, 64, 1}, (int64_t[]){1, 2}, NULL, 0};
    DLTensor Y = {&y, {kDLCPU, 0}, 0, {kDLFloat, 64, 1}, NULL, NULL, 0};
    TircValue args[] = {{TIRC_TENSOR, .as.tensor = &X}, {TIRC_TENSOR, .as.tensor = &Y}}, result;
    TircError error;
    int32_t first = tirc_module_entry(module);
    assert(tirc_module_call(module, first, NULL, args, 2, &result, &error) != 0);
    assert(strstr(error.message, "extern 'halve'"));
    assert(tirc_module_call(module, first, host, args, 2, &result, &error) == 0);
    assert(y == 6 && result.as.real == 3);
    call("scan_some", 4, "more than scalars");
}

/* Each call has the limits to itself. */
static void *stay_within_limits(void *unused)
{
    for (int i = 0; i < 20; i++) {
        assert(call("fibonacci", 15, NULL) == 610);
        call("count", 5000, NULL);
        call("hold", 4096, NULL);
        call("hold_on_device", 4096, NULL);
    }
    call("forever", 0, "over the limit of 100000 steps");
    call("count", 100000, "steps");
    call("fibonacci", 60, "steps");
    call("hold", 4097, "over the memory limit of 4096 bytes: 4097 more are needed for 'T'");
    call("hold_on_device", 4097, "memory limit");
    call("leak", 0, "memory limit");
    call("deep", 5000, "the stack of calls");
    return unused;
}

int main(int count, char **words)
{
    load(words[count - 1]);
    host = tirc_host_new();
    assert(tirc_host_register(host, "halve", halve, NULL) == 0);
    assert(tirc_host_register(host, "see", see, NULL) == 0);
    assert(tirc_host_register(host, "scan", see, NULL) == 0);
    describe();
    call_back();

    tirc_host_limit_steps(host, 100000);
    tirc_host_limit_memory(host, 4096);
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        assert(pthread_create(&threads[i], NULL, stay_within_limits, NULL) == 0);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);

    tirc_host_limit_memory(host, 0);
    call("deep", 5000, NULL);
    call("hold", 1 << 20, "steps"); /* clearing memory takes time too */
    tirc_host_limit_steps(host, UINT64_MAX);
    call("count", 100000, NULL);
    tirc_host_free(host);
    tirc_module_free(module);
    return 0;
}
