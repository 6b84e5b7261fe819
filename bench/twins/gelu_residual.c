#include "twin.h"

#include <math.h>

static float gelu(float x)
{
    return 0.5F * x * (1 + erff(x * 0.70710678F));
}

void gelu_residual(const float *restrict X, const float *restrict Bias, const float *restrict Skip,
                   float *restrict Y, int64_t m, int64_t n)
{
    float *restrict Biased = scratch_allocate(m * n * 4);
    float *restrict Active = scratch_allocate(m * n * 4);
    for (int64_t i = 0; i < m; i++)
        for (int64_t j = 0; j < n; j++)
            Biased[i * n + j] = X[i * n + j] + Bias[j];
    for (int64_t i = 0; i < m; i++)
        for (int64_t j = 0; j < n; j++)
            Active[i * n + j] = gelu(Biased[i * n + j]);
    for (int64_t i = 0; i < m; i++)
        for (int64_t j = 0; j < n; j++)
            Y[i * n + j] = Active[i * n + j] + Skip[i * n + j];
    scratch_release(Active);
    scratch_release(Biased);
}
