/* Builds PTX for a CUDA device, and launches its kernels as scalar/cuda_launch.h says. */
#include "runtime/device/cuda.h"
#include "runtime/value.h"
#include "scalar/cuda_launch.h"
#include "support/arena.h"

#include <string.h>

enum {
    WARP = 32,
    USUAL_BLOCK = 256,
    LEAST_BLOCK = 64,
    MOST_THREADS_Z = 64,
    SHARED_BYTES_UNASKED = 48 << 10
};

int cuda_build(void *state, const DeviceCode *code, void **built, TircError *error)
{
    const Cuda *cuda = state;
    char log[sizeof error->message] = "";
    unsigned options[] = {CUDA_JIT_LOG, CUDA_JIT_LOG_BYTES};
    void *values[] = {log, scalar_to_address(sizeof log - 1)};
    CudaModule module = NULL;
    CudaStatus status =
        cuda->api.ModuleLoadDataEx(&module, code->bytes, COUNT_OF(options), options, values);
    *built = module;
    if (cuda_check(&cuda->api, status, "build the kernels", error) == 0)
        return 0;
    for (size_t end = strlen(log); end > 0 && log[end - 1] == '\n';)
        log[--end] = '\0';
    return log[0] ? error_printf(error, "%s:\n%s", error->message, log) : -1;
}

/* Its kernels may still be running, on streams that are no longer known. */
void cuda_unload(void *state, void *built, const BuiltKernel *kernels)
{
    (void)kernels;
    const Cuda *cuda = state;
    cuda->api.CtxSynchronize();
    cuda->api.ModuleUnload(built);
}

int cuda_find(void *state, void *built, BuiltKernel *kernel, TircError *error)
{
    const CudaApi *api = &((const Cuda *)state)->api;
    CudaFunction function = NULL;
    int threads = 0, shared = 0;
    CudaStatus status = api->ModuleGetFunction(&function, built, kernel->name);
    status = status ? status : api->FuncGetAttribute(&threads, CUDA_FUNCTION_THREADS, function);
    status = status ? status : api->FuncGetAttribute(&shared, CUDA_FUNCTION_SHARED, function);
    kernel->handle = function;
    kernel->most_items = (size_t)threads;
    kernel->shared_bytes = (uint64_t)shared;
    return cuda_check(api, status, "find the kernel", error);
}

static size_t count_parts(size_t whole, size_t part)
{
    return (whole - 1) / part + 1;
}

/* A small range gets small blocks, so that it still reaches every multiprocessor. */
static size_t choose_threads(const Cuda *cuda, const BuiltKernel *kernel, const size_t *global)
{
    double items = (double)global[0] * (double)global[1] * (double)global[2];
    size_t threads = USUAL_BLOCK;
    while (threads > kernel->most_items ||
           (threads > LEAST_BLOCK && items < (double)(threads * cuda->info.units)))
        threads /= 2;
    return threads;
}

/* Whole warps go along x, as many as leave at most an eighth of a row's threads idle. Rows that are
 * narrower than a warp share one. */
static size_t choose_width(size_t threads, const size_t *global, Grouping grouping)
{
    size_t rows = least(global[1], threads) * least(global[2], MOST_THREADS_Z), width = threads;
    while (width > WARP && threads / width < rows &&
           (grouping == GROUPING_TILES || (width - global[0] % width) % width > global[0] / 8))
        width /= 2;
    return least(width, global[0]);
}

static void choose_block(const Cuda *cuda, const BuiltKernel *kernel, Grouping grouping,
                         const size_t *global, size_t *local)
{
    bool is_hint_fit = local[0] * local[1] * local[2] >= WARP && local[2] <= MOST_THREADS_Z;
    if (grouping == GROUPING_EXACT || is_hint_fit)
        return;
    size_t threads = choose_threads(cuda, kernel, global);
    local[0] = choose_width(threads, global, grouping);
    size_t rows = threads / local[0];
    local[1] = least(global[1], rows);
    local[2] = rows > global[1] ? least(global[2], least(rows / global[1], MOST_THREADS_Z)) : 1;
}

typedef struct Parameters {
    void *pointers[MAX_PARAMETERS + 1];
    uint32_t offsets[MAX_PARAMETERS];
    uint32_t shared_bytes;
    CudaRange range;
} Parameters;

static void pack_arguments(const KernelLaunch *launch, Parameters *parameters)
{
    parameters->shared_bytes = 0;
    for (unsigned i = 0; i < launch->count; i++) {
        const LaunchArgument *argument = &launch->arguments[i];
        parameters->pointers[i] = (void *)argument->bytes;
        if (argument->bytes)
            continue;
        uint32_t padding = -parameters->shared_bytes % CUDA_SHARED_ALIGNMENT;
        parameters->offsets[i] = parameters->shared_bytes + padding;
        parameters->pointers[i] = &parameters->offsets[i];
        parameters->shared_bytes += padding + (uint32_t)argument->size;
    }
    parameters->pointers[launch->count] = &parameters->range;
}

/* The grant only grows, since a graph may hold an earlier launch. */
static int grant_shared_memory(const Cuda *cuda, BuiltKernel *kernel, uint32_t bytes,
                               TircError *error)
{
    if (bytes <= kernel->granted_bytes ||
        kernel->shared_bytes + CUDA_SHARED_ALIGNMENT + bytes <= SHARED_BYTES_UNASKED)
        return 0;
    CudaStatus status =
        cuda->api.FuncSetAttribute(kernel->handle, CUDA_FUNCTION_DYNAMIC_SHARED, (int)bytes);
    if (status == CUDA_OK)
        kernel->granted_bytes = bytes;
    return cuda_check(&cuda->api, status, "give a kernel its shared memory", error);
}

/* Moves on to the next grid of a range that is too large for one. Gives false after the last. */
static bool next_grid(const Cuda *cuda, const size_t *blocks, int64_t *first)
{
    for (unsigned d = 0; d < CUDA_RANK; d++) {
        if (blocks[d] - (size_t)first[d] > cuda->most_blocks[d]) {
            first[d] += (int64_t)cuda->most_blocks[d];
            return true;
        }
        first[d] = 0;
    }
    return false;
}

/* The driver copies the parameters before it returns. */
static CudaStatus launch_grids(const Cuda *cuda, const BuiltKernel *kernel, const size_t *blocks,
                               const size_t *threads, Parameters *parameters)
{
    int64_t *first = parameters->range.first_group;
    CudaStatus status;
    do {
        unsigned grid[CUDA_RANK];
        for (unsigned d = 0; d < CUDA_RANK; d++)
            grid[d] = (unsigned)least(blocks[d] - (size_t)first[d], cuda->most_blocks[d]);
        status = cuda->api.LaunchKernel(kernel->handle, grid[0], grid[1], grid[2],
                                        (unsigned)threads[0], (unsigned)threads[1],
                                        (unsigned)threads[2], parameters->shared_bytes,
                                        cuda->stream, parameters->pointers, NULL);
    } while (status == CUDA_OK && next_grid(cuda, blocks, first));
    return status;
}

int cuda_launch(void *state, BuiltKernel *kernel, const KernelLaunch *launch, TircError *error)
{
    const Cuda *cuda = state;
    Parameters parameters;
    pack_arguments(launch, &parameters);
    if (grant_shared_memory(cuda, kernel, parameters.shared_bytes, error) != 0)
        return DEVICE_LACKS;
    size_t global[CUDA_RANK] = {1, 1, 1}, local[CUDA_RANK] = {1, 1, 1}, blocks[CUDA_RANK];
    memcpy(global, launch->global, launch->rank * sizeof *global);
    memcpy(local, launch->local, launch->rank * sizeof *local);
    choose_block(cuda, kernel, launch->grouping, global, local);
    for (unsigned d = 0; d < CUDA_RANK; d++) {
        blocks[d] = count_parts(global[d], local[d]);
        parameters.range.global[d] = (int64_t)global[d];
        parameters.range.first_group[d] = 0;
        parameters.range.offset[d] = d < launch->rank ? (int64_t)launch->offset[d] : 0;
        parameters.range.local[d] = (int64_t)local[d];
    }
    if (launch->grouping == GROUPING_EXACT) {
        local[1] *= local[2];
        local[2] = 1;
    }
    CudaStatus status = launch_grids(cuda, kernel, blocks, local, &parameters);
    return cuda_check(&cuda->api, status, "launch a kernel", error);
}
