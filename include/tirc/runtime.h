/* The runtime's C interface: values, errors, the host that compiled code calls back into, and
 * modules of bytecode. */
#ifndef TIRC_RUNTIME_H
#define TIRC_RUNTIME_H

#include <dlpack/dlpack.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TIRC_VERSION "0.1.0"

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

/* Functions that can fail return 0, or else -1 after filling one of these. A header from
 * --emit=header defines it too. */
#ifndef TIRC_ERROR_DEFINED
#define TIRC_ERROR_DEFINED
typedef struct TircError {
    uint32_t line; /* in the .tir source; 0 when the error has no place there */
    uint32_t column;
    char message[504];
} TircError;
#endif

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

/* The most that one call of bytecode may take; 0, the default, is no limit. Native code has none.
 * Memory is what `alloc`, `device_alloc` and the stack of calls hold at one time. A step is one
 * instruction of the interpreter, or 64 bytes of an `alloc`. */
void tirc_host_limit_memory(TircHost *host, size_t bytes);
void tirc_host_limit_steps(TircHost *host, uint64_t steps);

/* Where the kernels of a module that was compiled with --device run. Threads may share one. It
 * keeps the modules that it has built, and its memory for reuse, until it is closed. */
typedef struct TircDevice TircDevice;

/* `kind` is "opencl" or "cuda". `choice` is a device's number in `tirc --list-devices`, or a part
 * of its name; NULL takes a GPU if one is usable, and else the first that is. Gives NULL after an
 * error. */
TircDevice *tirc_device_open(const char *kind, const char *choice, TircError *error);
void tirc_device_close(TircDevice *device);

/* Lets modules run their kernels there. This trusts them as tirc_host_allow_raw does: nothing
 * checks a kernel, and one on a CPU can reach any memory of the process. */
void tirc_host_set_device(TircHost *host, TircDevice *device);

/* The CUstream or cudaStream_t on which a CUDA device does this host's work; NULL, at first, is the
 * legacy default stream. Such a device takes its own kDLCUDA tensors as they are, and a call that
 * has one may return before its kernels have run. */
void tirc_host_set_stream(TircHost *host, void *stream);

typedef enum TircPassing {
    TIRC_BY_VALUE, /* the others are buffers */
    TIRC_IN,
    TIRC_OUT,
    TIRC_INOUT
} TircPassing;

typedef struct TircType {
    const char *name; /* of one lane, as in the source: "f32", "index", "handle", "void" */
    DLDataType dtype; /* a host cannot call a function that has several lanes anywhere */
} TircType;

typedef struct TircParameter {
    const char *name;
    TircType type; /* a buffer's is that of its elements */
    TircPassing passing;
    int32_t rank;
    const char *const *shape;   /* each dimension, as source text: "n", "2 * m" */
    const char *const *strides; /* likewise, or NULL for row-major */
} TircParameter;

typedef struct TircSignature {
    const char *name; /* without the @ */
    const TircParameter *parameters;
    int32_t parameter_count;
    TircType result;
} TircSignature;

/* A verified .svm file. It never changes, so threads may share it. */
typedef struct TircModule TircModule;

/* Both give NULL after an error. The module keeps no pointer to `bytes`. */
TircModule *tirc_module_load(const void *bytes, size_t size, TircError *error);
TircModule *tirc_module_load_file(const char *path, TircError *error);
void tirc_module_free(TircModule *module);

/* The file that the lines of its errors refer to. */
const char *tirc_module_source_name(const TircModule *module);

/* Functions are numbered from 0. `find` gives -1 if none has that name, and `signature` gives NULL
 * if none has that number. A signature lasts as long as its module. */
int32_t tirc_module_count(const TircModule *module);
int32_t tirc_module_entry(const TircModule *module);
int32_t tirc_module_find(const TircModule *module, const char *name);
const TircSignature *tirc_module_signature(const TircModule *module, int32_t function);

/* Checks `args`, one for each parameter and none for sizes, and runs the function. `result` may be
 * NULL. */
int tirc_module_call(const TircModule *module, int32_t function, const TircHost *host,
                     const TircValue *args, int32_t count, TircValue *result, TircError *error);

/* Declares tirc_call_NAME, which an object file exports for its `func @NAME`. It checks `args`, one
 * for each parameter and none for sizes, and runs the function. `result` may be NULL. */
#define TIRC_DECLARE(name)                                                           \
    int tirc_call_##name(const TircHost *host, const TircValue *args, int32_t count, \
                         TircValue *result, TircError *error)

#ifdef __cplusplus
}
#endif

#endif
