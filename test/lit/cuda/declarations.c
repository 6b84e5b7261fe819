/* tirc's own declarations of the driver's API are those of the toolkit's header, and the toolkit's
 * stub of the driver has each symbol. */
// REQUIRES: cuda-toolkit
// RUN: %cc -I%root/lib -isystem %toolkit/include %s -ldl -o %t
// RUN: %t %toolkit/lib64/stubs/libcuda.so
#include "runtime/device/cuda_api.h"

#include <assert.h>

#if __has_include(<cuda.h>)
#include <cuda.h>
#include <dlfcn.h>
#include <string.h>

#define X(name, theirs, value) static_assert((int)CUDA_##name == (int)(theirs), #theirs);
CUDA_CONSTANTS(X)
#undef X

#define SAME(Ours, ours, Theirs, theirs)                                            \
    static_assert(offsetof(Ours, ours) == offsetof(Theirs, theirs) &&               \
                      sizeof(((Ours *)0)->ours) == sizeof(((Theirs *)0)->theirs) && \
                      sizeof(Ours) == sizeof(Theirs),                               \
                  #theirs)
SAME(CudaPoolTraits, allocation, CUmemPoolProps, allocType);
SAME(CudaPoolTraits, handles, CUmemPoolProps, handleTypes);
SAME(CudaPoolTraits, place, CUmemPoolProps, location.type);
SAME(CudaPoolTraits, device, CUmemPoolProps, location.id);
SAME(CudaRowsCopy, from.memory, CUDA_MEMCPY2D, srcMemoryType);
SAME(CudaRowsCopy, from.host, CUDA_MEMCPY2D, srcHost);
SAME(CudaRowsCopy, from.pitch, CUDA_MEMCPY2D, srcPitch);
SAME(CudaRowsCopy, to.memory, CUDA_MEMCPY2D, dstMemoryType);
SAME(CudaRowsCopy, to.device, CUDA_MEMCPY2D, dstDevice);
SAME(CudaRowsCopy, to.pitch, CUDA_MEMCPY2D, dstPitch);
SAME(CudaRowsCopy, bytes, CUDA_MEMCPY2D, WidthInBytes);
SAME(CudaRowsCopy, count, CUDA_MEMCPY2D, Height);

/* With the layouts equal, the names may be too. */
#define CudaPoolTraits CUmemPoolProps
#define CudaRowsCopy CUDA_MEMCPY2D
#define X(name, suffix, parameters) \
    static_assert(__builtin_types_compatible_p(CudaStatus parameters, __typeof__(cu##name)), #name);
CUDA_FUNCTIONS(X)
#undef X

/* The header renames functions to their newest versions. This one is too new for many drivers. */
#undef cuEventElapsedTime
#define SPELLING(name) #name
#define EXPANDED(name) SPELLING(name)

int main(int count, char **words)
{
    void *stub = dlopen(words[count - 1], RTLD_LAZY);
    assert(stub);
#define X(name, suffix, parameters)                              \
    assert(strcmp(EXPANDED(cu##name), "cu" #name #suffix) == 0); \
    assert(dlsym(stub, "cu" #name #suffix));
    CUDA_FUNCTIONS(X)
#undef X
    dlclose(stub);
}
#endif
