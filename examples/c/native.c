/* Calls saxpy.o, which tirc compiled ahead of time, through the header that tirc wrote for it. */
#include "saxpy.h"

#include <stdio.h>

int main(void)
{
    float x[] = {2, 4, 6, 8}, y[] = {1, 1, 1, 1};
    TircError error;
    if (tir_saxpy(0.5F, x, y, 4, &error) != 0) {
        fprintf(stderr, "saxpy.tir:%u:%u: %s\n", error.line, error.column, error.message);
        return 1;
    }
    printf("%g %g %g %g\n", y[0], y[1], y[2], y[3]);
    return 0;
}
