/* The externs and packed functions that outside.tir calls. */
#include "harness.h"

#include <string.h>

/* Declared wider than the program does, to see the bits that the caller must extend. */
int32_t widened(int32_t negative, uint32_t large, uint32_t flag)
{
    return negative * 10000 + (int32_t)(large * 10 + flag);
}

double weigh(const float *values, double factor, int64_t count)
{
    return factor * values[count - 1];
}

static int describe(void *context, const TircValue *args, int32_t count, TircValue *result,
                    TircError *error)
{
    (void)context, (void)error;
    const DLTensor *tensor = args[count - 1].as.tensor;
    printf("%s %lld %g %lld, f%d[%lld, %lld] by %lld ends in %g\n", args[0].as.string,
           (long long)args[1].as.integer, args[2].as.real, (long long)args[3].as.integer,
           tensor->dtype.bits, (long long)tensor->shape[0], (long long)tensor->shape[1],
           (long long)tensor->strides[0], ((float *)tensor->data)[5]);
    *result = (TircValue)REAL(2.5);
    return 0;
}

static int negate(void *context, const TircValue *args, int32_t count, TircValue *result,
                  TircError *error)
{
    (void)context;
    *result = (TircValue)INT(-args[count - 1].as.integer);
    strcpy(error->message, "zero has no sign");
    return result->as.integer == 0 ? -1 : 0;
}

int main(void)
{
    TircHost *host = tirc_host_new();
    tirc_host_register(host, "describe", describe, NULL);
    tirc_host_register(host, "negate", negate, NULL);
    float values[] = {1, 2, 3};
    TircValue tensor = ARRAY(kDLFloat, 32, values, 3);
    SHOW(host, main, INT(0x1FE));
    SHOW(host, exp, tensor);
    SHOW(host, malloc, REAL(1.5));
    SHOW(host, raw_call, INT(7));
    SHOW(host, raw_call, INT(0));
    SHOW(host, fields, tensor);
    SHOW(host, on_device, INT(kDLCPU));
    SHOW(host, on_device, INT(kDLCUDA));
    SHOW(host, aliased, tensor, HANDLE(values));
    tirc_host_free(host);
}
