#include "twin.h"

void matmul(const float *restrict A, const float *restrict B, float *restrict C, int64_t m,
            int64_t p, int64_t n)
{
    for (int64_t i = 0; i < m; i++)
        for (int64_t j = 0; j < n; j++) {
            float total = 0;
            for (int64_t k = 0; k < p; k++)
                total += A[i * p + k] * B[k * n + j];
            C[i * n + j] = total;
        }
}
