#include "twin.h"

#include <math.h>

void layernorm(const float *restrict X, const float *restrict Gain, const float *restrict Bias,
               float eps, float *restrict Y, int64_t m, int64_t n)
{
    for (int64_t i = 0; i < m; i++) {
        float total = 0;
        for (int64_t j = 0; j < n; j++)
            total += X[i * n + j];
        float mean = total / (float)n;
        float squares = 0;
        for (int64_t j = 0; j < n; j++)
            squares += (X[i * n + j] - mean) * (X[i * n + j] - mean);
        float scale = 1 / sqrtf(squares / (float)n + eps);
        for (int64_t j = 0; j < n; j++)
            Y[i * n + j] = (X[i * n + j] - mean) * scale * Gain[j] + Bias[j];
    }
}
