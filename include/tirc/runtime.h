/* The runtime's C interface: values, errors, and the host that compiled code calls back into. */
#ifndef TIRC_RUNTIME_H
#define TIRC_RUNTIME_H

#include <dlpack/dlpack.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The numbers, like TircValue's layout, are those of TVM-FFI. */
typedef enum TircTag {
    TIRC_NONE = 0,
    TIRC_INT = 1, /* any integer type; a u64 is its bits */
    TIRC_BOOL = 2,
    TIRC_FLOAT = 3, /* any float type */
    TIRC_HANDLE = 4,
    TIRC_TENSOR = 7,
    TIRC_STRING = 8
} TircTag;

typedef struct TircValue {
    int32_t tag; /* a TircTag */
    int32_t padding;
    union {
        int64_t integer; /* also a bool */
        double real;
        void *handle;
        DLTensor *tensor;
        const char *string;
    } as;
} TircValue;

/* Functions that can fail return 0, or else -1 after filling one of these. */
typedef struct TircError {
    uint32_t line; /* in the .tir source; 0 when the error has no place there */
    uint32_t column;
    char message[504];
} TircError;

/* A function that programs reach by name, with call_packed. `result` starts as TIRC_NONE. */
typedef int (*TircPackedFunction)(void *context, const TircValue *args, int32_t count,
                                  TircValue *result, TircError *error);

/* All that a program can reach outside itself. Once set up, threads may share it. Wherever a host
 * is asked for, NULL stands for one that offers nothing. */
typedef struct TircHost TircHost;

TircHost *tirc_host_new(void);
void tirc_host_free(TircHost *host);

/* A later function replaces an earlier one of its name. Returns -1 if memory ran out. */
int tirc_host_register(TircHost *host, const char *name, TircPackedFunction function,
                       void *context);

/* Lets bytecode use raw addresses, which can reach any memory of the process. */
void tirc_host_allow_raw(TircHost *host, bool allowed);

/* The most threads that one call of native code may use. With 0, the default, it is the number of
 * CPUs that the calling thread may run on. */
void tirc_host_set_threads(TircHost *host, unsigned threads);

/* Where the kernels of a module that was compiled with --device run. Threads may share one. It
 * keeps the modules that it has built, and its memory for reuse, until it is closed. */
typedef struct TircDevice TircDevice;

/* `kind` is "opencl". `choice` is a device's number in `tirc --list-devices`, or a part of its
 * name; NULL takes a GPU if one is usable, and else the first that is. Gives NULL after an error.
 */
TircDevice *tirc_device_open(const char *kind, const char *choice, TircError *error);
void tirc_device_close(TircDevice *device);

/* Lets modules run their kernels there. This trusts them as tirc_host_allow_raw does: nothing
 * checks a kernel, and one on a CPU can reach any memory of the process. */
void tirc_host_set_device(TircHost *host, TircDevice *device);

/* Declares tirc_call_NAME, which an object file exports for its `func @NAME`. It checks `args`, one
 * for each parameter and none for sizes, and runs the function. `result` may be NULL. */
#define TIRC_DECLARE(name)                                                           \
    int tirc_call_##name(const TircHost *host, const TircValue *args, int32_t count, \
                         TircValue *result, TircError *error)

#ifdef __cplusplus
}
#endif

#endif
