/* Compiles a function to native code in memory, and calls it. */
#include <stdio.h>
#include <string.h>
#include <tirc/compiler.h>

static const char program[] = "func @norm(X: f32[n]) -> f32 {\n"
                              "  return sqrt(sum(i in 0..n: X[i] * X[i]));\n"
                              "}\n";

int main(void)
{
    TircSource source = {.name = "norm.tir", .text = program, .length = strlen(program)};
    TircCompilation *compilation = tirc_jit(&source, NULL, NULL, NULL);
    TircFunction norm = compilation ? tirc_compilation_function(compilation, "norm") : NULL;
    if (!norm) {
        fputs(compilation ? tirc_compilation_report(compilation) : "out of memory\n", stderr);
        tirc_compilation_free(compilation);
        return 1;
    }

    float x[] = {3, 4, 12};
    int64_t shape[] = {3};
    DLTensor X = {x, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, shape, NULL, 0};
    TircValue argument = {TIRC_TENSOR, .as.tensor = &X}, result;
    TircError error;
    int status = norm(NULL, &argument, 1, &result, &error);
    if (status == 0)
        printf("%g\n", result.as.real);
    else
        fprintf(stderr, "norm.tir:%u:%u: %s\n", error.line, error.column, error.message);
    tirc_compilation_free(compilation);
    return status != 0;
}
