#include "twin.h"

void spmv(const int32_t *restrict Starts, const int32_t *restrict Columns,
          const float *restrict Values, const float *restrict X, float *restrict Y, int64_t r)
{
    for (int64_t i = 0; i < r - 1; i++) {
        float total = 0;
        for (int64_t k = Starts[i]; k < Starts[i + 1]; k++)
            total += Values[k] * X[Columns[k]];
        Y[i] = total;
    }
}
