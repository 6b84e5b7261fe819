/* Calls saxpy.o, which tirc compiled ahead of time. */
#include <stdio.h>
#include <tirc/runtime.h>

TIRC_DECLARE(saxpy);

int main(void)
{
    double a = 0.5;
    float data[2][4] = {{2, 4, 6, 8}, {1, 1, 1, 1}};
    int64_t length = 4;
    DLTensor rows[2];
    for (int i = 0; i < 2; i++)
        rows[i] = (DLTensor){data[i], {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, &length, NULL, 0};
    TircValue args[] = {{TIRC_FLOAT, .as.real = a},
                        {TIRC_TENSOR, .as.tensor = &rows[0]},
                        {TIRC_TENSOR, .as.tensor = &rows[1]}};
    TircError error;
    if (tirc_call_saxpy(NULL, args, 3, NULL, &error) != 0) {
        fprintf(stderr, "saxpy.tir:%u:%u: %s\n", error.line, error.column, error.message);
        return 1;
    }
    printf("%g %g %g %g\n", data[1][0], data[1][1], data[1][2], data[1][3]);
    return 0;
}
