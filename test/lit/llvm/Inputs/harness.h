/* What the C programs that link an emitted object share. */
#ifndef TIRC_TEST_HARNESS_H
#define TIRC_TEST_HARNESS_H

#include <stdio.h>
#include <tirc/runtime.h>

#define INT(value) {TIRC_INT, .as.integer = (value)}
#define REAL(value) {TIRC_FLOAT, .as.real = (value)}
#define HANDLE(value) {TIRC_HANDLE, .as.handle = (value)}
#define ARRAY(code, bits, data, length) \
    {TIRC_TENSOR,                       \
     .as.tensor =                       \
         &(DLTensor){(data), {kDLCPU, 0}, 1, {(code), (bits), 1}, (int64_t[]){(length)}, NULL, 0}}

/* Expands to the array and the count that a call takes. */
#define ARGS(...) (TircValue[]){__VA_ARGS__}, sizeof((TircValue[]){__VA_ARGS__}) / sizeof(TircValue)

typedef int (*Exported)(const TircHost *host, const TircValue *args, int32_t count,
                        TircValue *result, TircError *error);

/* Prints the result or the error. */
static inline void show(const char *name, Exported function, const TircHost *host,
                        const TircValue *args, int32_t count)
{
    TircValue result;
    TircError error;
    if (function(host, args, count, &result, &error) != 0)
        printf("%s: %u:%u: %s\n", name, error.line, error.column, error.message);
    else if (result.tag == TIRC_FLOAT)
        printf("%s: %g\n", name, result.as.real);
    else
        printf("%s: %lld\n", name, (long long)result.as.integer);
}

#define SHOW(host, name, ...)                                     \
    do {                                                          \
        TIRC_DECLARE(name);                                       \
        show(#name, tirc_call_##name, (host), ARGS(__VA_ARGS__)); \
    } while (0)

#endif
