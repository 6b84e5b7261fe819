#include "twin.h"

#include <math.h>

void attention(const float *restrict Q, const float *restrict K, const float *restrict V,
               float *restrict O, int64_t h, int64_t s, int64_t d, int64_t t)
{
    float scale = 1 / sqrtf((float)d);
    for (int64_t head = 0; head < h; head++) {
        float *restrict P = scratch_allocate(s * t * 4);
        for (int64_t i = 0; i < s; i++)
            for (int64_t j = 0; j < t; j++) {
                float score = 0;
                for (int64_t k = 0; k < d; k++)
                    score += Q[(head * s + i) * d + k] * K[(head * t + j) * d + k];
                P[i * t + j] = score * scale;
            }
        for (int64_t i = 0; i < s; i++) {
            float top = -__FLT_MAX__;
            for (int64_t j = 0; j < t; j++)
                top = fmaxf(top, P[i * t + j]);
            for (int64_t j = 0; j < t; j++)
                P[i * t + j] = expf(P[i * t + j] - top);
            float total = 0;
            for (int64_t j = 0; j < t; j++)
                total += P[i * t + j];
            float share = 1 / total;
            for (int64_t j = 0; j < t; j++)
                P[i * t + j] *= share;
        }
        for (int64_t i = 0; i < s; i++)
            for (int64_t k = 0; k < d; k++) {
                float mixed = 0;
                for (int64_t j = 0; j < t; j++)
                    mixed += P[i * t + j] * V[(head * t + j) * d + k];
                O[(head * s + i) * d + k] = mixed;
            }
        scratch_release(P);
    }
}
