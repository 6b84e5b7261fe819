#include "twin.h"

void transpose(const float *restrict X, float *restrict Y, int64_t m, int64_t n)
{
    for (int64_t i = 0; i < m; i++)
        for (int64_t j = 0; j < n; j++)
            Y[j * m + i] = X[i * n + j];
}
