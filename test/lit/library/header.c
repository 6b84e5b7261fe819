// The header's functions, from C and C++, in an object file and in a library.
//
// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: for out in k.h k.o k.so; do tirc %S/Inputs/kernels.tir -O1 -o $out; done
// DEFINE: %{cc} = %cc -Wall -Wextra -Werror -DHAS_HEADER -include k.h -I%root/include
// DEFINE: %{others} = -include complex.h -include errno.h -include tirc/runtime.h
// RUN: %{cc} %{others} -include k.h %s k.o %build/libtirc-runtime.a -lm && ./a.out | FileCheck %s
// RUN: %{cc} -xc++ %s -xnone ./k.so && ./a.out | FileCheck %s
// RUN: llvm-nm -DU k.so | not grep -Ev ' (tir_|tirc_call_|__tvm_ffi_)'
// RUN: llvm-readelf -d k.so | grep NEEDED | not grep -Ei 'llvm|tirc|tvm'
#include <stdio.h>

#ifdef HAS_HEADER
static TircError error;

static void show(int status)
{
    printf("%d %u: %s\n", status, error.line, error.message);
}

int main(void)
{
    float x[] = {1, 2, 3}, y[] = {10, 20, 30}, real = 0;
    int status = tir_saxpy(2, x, y, 3, NULL);
    printf("%d %g %g %g\n", status, y[0], y[1], y[2]); // CHECK: 0 12 24 36

    int32_t table[] = {1, 2, 3, 4, 5, 6}, turned[6] = {0};
    status = tir_copy(table, turned, 2, 3, 3, 1, 1, 2, &error);
    printf("%d %d %d\n", status, turned[1], turned[4]); // CHECK-NEXT: 0 4 3

    int64_t count = 0;
    status = tir_pool(2, table, turned, 6, &count, &error);
    printf("%d %d %d\n", status, turned[2], (int)count); // CHECK-NEXT: 0 5 6

    uint16_t half = 0;
    status = tir_mixed(true, -3, 1.5F, 8, 100, &half, &real, &error);
    printf("%d %x %g\n", status, half, real); // CHECK-NEXT: 0 3e00 106.5

    status = tir_exp(1, NULL, NULL) | tir_exp(1, &real, NULL);
    printf("%d %g\n", status, real); // CHECK-NEXT: 0 2

    show(tir_saxpy(2, x, x + 1, 2, &error));     // CHECK-NEXT: -1 1: {{.*}} it overlaps 'X'
    show(tir_saxpy(2, x, y, -1, &error));        // CHECK-NEXT: -1 1: {{.*}} dimension 0 is negative
    show(tir_saxpy(2, NULL, y, 3, &error));      // CHECK-NEXT: -1 1: {{.*}} got a null pointer
    show(tir_lookup(table, 6, 6, NULL, &error)); // CHECK-NEXT: -1 15: subscript 6 is out of bounds
    return 0;
}
#endif
