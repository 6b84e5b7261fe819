#include "twin.h"

/* The casts keep the sums in 16 bits, as the kernel's are. */
void blur(const uint16_t *restrict Image, uint16_t *restrict Blurred, int64_t h, int64_t w)
{
    int64_t v = w - 2;
    uint16_t *restrict Rows = scratch_allocate(h * v * 2);
    for (int64_t y = 0; y < h; y++)
        for (int64_t x = 0; x < v; x++)
            Rows[y * v + x] =
                (uint16_t)(Image[y * w + x] + Image[y * w + x + 1] + Image[y * w + x + 2]) / 3;
    for (int64_t y = 0; y < h - 2; y++)
        for (int64_t x = 0; x < v; x++)
            Blurred[y * v + x] =
                (uint16_t)(Rows[y * v + x] + Rows[(y + 1) * v + x] + Rows[(y + 2) * v + x]) / 3;
    scratch_release(Rows);
}
