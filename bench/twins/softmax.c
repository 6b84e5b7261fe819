#include "twin.h"

#include <math.h>

void softmax(const float *restrict X, float *restrict Y, int64_t m, int64_t n)
{
    for (int64_t i = 0; i < m; i++) {
        float top = -__FLT_MAX__; /* -ffast-math has no infinity */
        for (int64_t j = 0; j < n; j++)
            top = fmaxf(top, X[i * n + j]);
        for (int64_t j = 0; j < n; j++)
            Y[i * n + j] = expf(X[i * n + j] - top);
        float total = 0;
        for (int64_t j = 0; j < n; j++)
            total += Y[i * n + j];
        float scale = 1 / total;
        for (int64_t j = 0; j < n; j++)
            Y[i * n + j] *= scale;
    }
}
