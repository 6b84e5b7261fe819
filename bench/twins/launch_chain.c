#include "twin.h"

#include <math.h>

/* The four launches, fused by hand. */
void launch_chain(float a, const float *restrict X, const float *restrict Bias,
                  const float *restrict Skip, float *restrict Y, int64_t m, int64_t n)
{
    for (int64_t i = 0; i < m; i++)
        for (int64_t j = 0; j < n; j++)
            Y[i * n + j] = a * fmaxf(X[i * n + j] + Bias[j], 0) + Skip[i * n + j];
}
