#include "twin.h"

void qmatvec(const int8_t *restrict W, const float *restrict Scale, const uint8_t *restrict X,
             float *restrict Y, int64_t m, int64_t n)
{
    for (int64_t i = 0; i < m; i++) {
        int32_t total = 0;
        for (int64_t j = 0; j < n; j++)
            total += W[i * n + j] * X[j];
        Y[i] = (float)total * Scale[i];
    }
}
