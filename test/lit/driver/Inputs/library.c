#include <stdint.h>

int8_t fill(float *values, int16_t first, int64_t count);

int8_t fill(float *values, int16_t first, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)(first + i);
    return (int8_t)-count;
}
