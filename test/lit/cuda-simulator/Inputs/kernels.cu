// Kernels with known results, for clang without CUDA's headers and for nvcc.
#ifndef __NVCC__
#include <__clang_cuda_builtin_vars.h>
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __shfl_xor_sync(mask, value, lanes) __nvvm_shfl_sync_bfly_f32(mask, value, lanes, 31)
#define __ballot_sync __nvvm_vote_ballot_sync
#define __popc __builtin_popcount
#define atomicAdd __nvvm_atom_add_gen_i
#endif
#define KERNEL extern "C" __global__ void

struct alignas(16) Four {
    float x[4];
};

struct Scaling {
    signed char offset;
    double factor;
    short table[3];
};

KERNEL scale(Four *y, const Four *__restrict__ x, Scaling s, int n)
{
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        Four v = x[i];
        for (int j = 0; j < 4; j++)
            v.x[j] = v.x[j] * s.factor + s.offset + s.table[i % 3];
        y[i] = v;
    }
}

KERNEL row_sums(float *sums, const float *x, int n)
{
    extern __shared__ float partial[];
    float sum = 0;
    for (int i = threadIdx.x; i < n; i += blockDim.x)
        sum += x[blockIdx.x * n + i];
    for (int lanes = 16; lanes; lanes /= 2)
        sum += __shfl_xor_sync(~0u, sum, lanes);
    if (threadIdx.x % 32 == 0)
        partial[threadIdx.x / 32] = sum;
    __syncthreads();
    if (threadIdx.x == 0) {
        for (unsigned i = 1; i < blockDim.x / 32; i++)
            sum += partial[i];
        sums[blockIdx.x] = sum;
    }
}

KERNEL transpose(short *y, const short *x, int rows, int columns)
{
    __shared__ short tile[8][9];
    int row = blockIdx.y * 8, column = blockIdx.x * 8, i = threadIdx.y, j = threadIdx.x;
    if (row + i < rows && column + j < columns)
        tile[i][j] = x[(row + i) * columns + column + j];
    __syncthreads();
    if (row + j < rows && column + i < columns)
        y[(column + i) * rows + row + j] = tile[j][i];
}

KERNEL histogram(int *counts, const unsigned char *x)
{
    int value = x[blockIdx.x * blockDim.x + threadIdx.x];
    atomicAdd(&counts[value % 7], 1);
    unsigned large = __ballot_sync(~0u, value > 100);
    if (threadIdx.x % 32 == 0)
        atomicAdd(&counts[7], __popc(large));
}

__constant__ int primes[4] = {2, 3, 5, -7};
__device__ long long bias[2] = {1ll << 40, -1};

__device__ __attribute__((noinline)) void sort(int *values, int n)
{
    for (int i = 1; i < n; i++)
        for (int j = i; j > 0 && values[j - 1] > values[j]; j--) {
            int larger = values[j - 1];
            values[j - 1] = values[j];
            values[j] = larger;
        }
}

__device__ __attribute__((noinline)) long long median(const int *x, int n)
{
    int values[9];
    for (int i = 0; i < n; i++)
        values[i] = x[i];
    sort(values, n);
    return values[n / 2];
}

KERNEL medians(long long *y, const int *x)
{
    int t = threadIdx.x;
    y[t] = median(x + 9 * t, 1 + t % 9) / primes[t % 4] + bias[t % 2];
}

KERNEL mix_bits(unsigned long long *y, const unsigned long long *x)
{
    unsigned long long a = x[threadIdx.x], b = x[threadIdx.x + 1];
    unsigned low = a, count = b % 31 + 1;
    unsigned __int128 wide = (unsigned __int128)a * b + b;
    y[threadIdx.x] = (wide >> 64) + a / 1000 + (low << count | low >> (32 - count)) +
                     (signed char)(a >> 11) + (b >> 7 & 0x3ff) + (long long)(int)a * (short)b;
}
