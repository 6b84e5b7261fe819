/* As much of CUDA's driver API as tirc uses, so that the build needs no toolkit.
 * test/lit/cuda/declarations.c holds each of these to the toolkit's cuda.h. */
#ifndef TIRC_RUNTIME_DEVICE_CUDA_API_H
#define TIRC_RUNTIME_DEVICE_CUDA_API_H

#include <stddef.h>

typedef unsigned CudaStatus;
typedef unsigned long long CudaAddress;
typedef struct CUctx_st *CudaContext;
typedef struct CUmod_st *CudaModule;
typedef struct CUfunc_st *CudaFunction;
typedef struct CUstream_st *CudaStream;
typedef struct CUevent_st *CudaEvent;
typedef struct CUmemPoolHandle_st *CudaPool;

/* X(name, the toolkit's name, value) */
#define CUDA_CONSTANTS(X)                                                            \
    X(OK, CUDA_SUCCESS, 0)                                                           \
    X(NO_MEMORY, CUDA_ERROR_OUT_OF_MEMORY, 2)                                        \
    X(NO_DEVICE, CUDA_ERROR_NO_DEVICE, 100)                                          \
    X(BAD_ADDRESS, CUDA_ERROR_ILLEGAL_ADDRESS, 700)                                  \
    X(STACK_FAULT, CUDA_ERROR_HARDWARE_STACK_ERROR, 714)                             \
    X(KERNEL_FAULT, CUDA_ERROR_LAUNCH_FAILED, 719)                                   \
    X(IN_CAPTURE, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, 900)                        \
    X(DEVICE_THREADS_X, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, 2)                      \
    X(DEVICE_THREADS_Y, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, 3)                      \
    X(DEVICE_BLOCKS_X, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, 5)                        \
    X(DEVICE_BLOCKS_Y, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, 6)                        \
    X(DEVICE_BLOCKS_Z, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, 7)                        \
    X(DEVICE_UNITS, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                    \
    X(DEVICE_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                \
    X(DEVICE_MINOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                \
    X(DEVICE_MOST_SHARED, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97) \
    X(DEVICE_HAS_POOLS, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 115)             \
    X(FUNCTION_THREADS, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0)                  \
    X(FUNCTION_SHARED, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 1)                       \
    X(FUNCTION_DYNAMIC_SHARED, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)   \
    X(JIT_LOG, CU_JIT_ERROR_LOG_BUFFER, 5)                                           \
    X(JIT_LOG_BYTES, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6)                          \
    X(POOL_PINNED, CU_MEM_ALLOCATION_TYPE_PINNED, 1)                                 \
    X(POOL_ON_DEVICE, CU_MEM_LOCATION_TYPE_DEVICE, 1)                                \
    X(POOL_KEPT_BYTES, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, 4)                         \
    X(MEMORY_OF_HOST, CU_MEMORYTYPE_HOST, 1)                                         \
    X(MEMORY_OF_DEVICE, CU_MEMORYTYPE_DEVICE, 2)

enum {
#define X(name, theirs, value) CUDA_##name = (value),
    CUDA_CONSTANTS(X)
#undef X
};

typedef struct CudaPoolTraits {
    unsigned allocation, handles, place;
    int device;
    void *zeros[9];
} CudaPoolTraits;

typedef struct CudaRowsEnd {
    size_t x, y;
    unsigned memory;
    const void *host;
    CudaAddress device;
    void *array;
    size_t pitch;
} CudaRowsEnd;

typedef struct CudaRowsCopy {
    CudaRowsEnd from, to;
    size_t bytes, count;
} CudaRowsCopy;

/* X(name, the suffix of its symbol, parameters). The plain symbols of those with a suffix are older
 * functions. All are in drivers from CUDA 11.2 on, which cuEventElapsedTime_v2 is not. */
// clang-format off
#define CUDA_FUNCTIONS(X)                                                                          \
    X(Init, , (unsigned))                                                                          \
    X(GetErrorName, , (CudaStatus, const char **))                                                 \
    X(GetErrorString, , (CudaStatus, const char **))                                               \
    X(DeviceGetCount, , (int *))                                                                   \
    X(DeviceGet, , (int *, int))                                                                   \
    X(DeviceGetName, , (char *, int, int))                                                         \
    X(DeviceGetAttribute, , (int *, unsigned, int))                                                \
    X(DevicePrimaryCtxRetain, , (CudaContext *, int))                                              \
    X(DevicePrimaryCtxRelease, _v2, (int))                                                         \
    X(CtxPushCurrent, _v2, (CudaContext))                                                          \
    X(CtxPopCurrent, _v2, (CudaContext *))                                                         \
    X(CtxSynchronize, , (void))                                                                    \
    X(StreamSynchronize, , (CudaStream))                                                           \
    X(ModuleLoadDataEx, , (CudaModule *, const void *, unsigned, unsigned *, void **))             \
    X(ModuleUnload, , (CudaModule))                                                                \
    X(ModuleGetFunction, , (CudaFunction *, CudaModule, const char *))                             \
    X(FuncGetAttribute, , (int *, unsigned, CudaFunction))                                         \
    X(FuncSetAttribute, , (CudaFunction, unsigned, int))                                           \
    X(LaunchKernel, , (CudaFunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,   \
                       unsigned, CudaStream, void **, void **))                                    \
    X(MemAlloc, _v2, (CudaAddress *, size_t))                                                      \
    X(MemFree, _v2, (CudaAddress))                                                                 \
    X(MemPoolCreate, , (CudaPool *, const CudaPoolTraits *))                                       \
    X(MemPoolSetAttribute, , (CudaPool, unsigned, void *))                                         \
    X(MemPoolDestroy, , (CudaPool))                                                                \
    X(MemAllocFromPoolAsync, , (CudaAddress *, size_t, CudaPool, CudaStream))                      \
    X(MemFreeAsync, , (CudaAddress, CudaStream))                                                   \
    X(MemcpyHtoDAsync, _v2, (CudaAddress, const void *, size_t, CudaStream))                       \
    X(MemcpyDtoHAsync, _v2, (void *, CudaAddress, size_t, CudaStream))                             \
    X(Memcpy2DAsync, _v2, (const CudaRowsCopy *, CudaStream))                                      \
    X(EventCreate, , (CudaEvent *, unsigned))                                                      \
    X(EventRecord, , (CudaEvent, CudaStream))                                                      \
    X(EventElapsedTime, , (float *, CudaEvent, CudaEvent))                                         \
    X(EventDestroy, _v2, (CudaEvent))
// clang-format on

typedef struct CudaApi {
#define X(name, suffix, parameters) CudaStatus(*name) parameters; // NOLINT(*-macro-parentheses)
    CUDA_FUNCTIONS(X)
#undef X
} CudaApi;

#endif
