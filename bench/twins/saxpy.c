#include "twin.h"

void saxpy(float a, const float *restrict X, float *restrict Y, int64_t n)
{
    for (int64_t i = 0; i < n; i++)
        Y[i] = a * X[i] + Y[i];
}
