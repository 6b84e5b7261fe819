#include "twin.h"

#include <math.h>

void conv2d(const float *restrict X, const float *restrict W, const float *restrict Bias,
            float *restrict Y, int64_t b, int64_t h, int64_t w, int64_t ci, int64_t co)
{
    for (int64_t n = 0; n < b; n++)
        for (int64_t y = 0; y < h; y++)
            for (int64_t x = 0; x < w; x++)
                for (int64_t o = 0; o < co; o++) {
                    float total = 0;
                    for (int64_t dy = -1; dy < 2; dy++)
                        for (int64_t dx = -1; dx < 2; dx++)
                            for (int64_t c = 0; c < ci; c++) {
                                int inside = y + dy >= 0 && y + dy < h && x + dx >= 0 && x + dx < w;
                                total +=
                                    (inside ? X[((n * h + y + dy) * w + x + dx) * ci + c] : 0) *
                                    W[(((dy + 1) * 3 + dx + 1) * ci + c) * co + o];
                            }
                    Y[((n * h + y) * w + x) * co + o] = fmaxf(total + Bias[o], 0);
                }
}
