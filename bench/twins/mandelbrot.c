#include "twin.h"

void mandelbrot(int64_t h, int64_t w, int32_t limit, int32_t *restrict Steps)
{
    for (int64_t y = 0; y < h; y++)
        for (int64_t x = 0; x < w; x++) {
            float cr = (float)x * (3 / (float)w) - 2;
            float ci = (float)y * (2 / (float)h) - 1;
            float zr = cr;
            float zi = ci;
            int32_t count = 0;
            while (count < limit && zr * zr + zi * zi <= 4) {
                float next = zr * zr - zi * zi + cr;
                zi = 2 * zr * zi + ci;
                zr = next;
                count++;
            }
            Steps[y * w + x] = count;
        }
}
