# RUN: %python %s > %t.tir
# RUN: tirc %t.tir --emit=llvm | FileCheck %s
# RUN: tirc %t.tir -g --target=aarch64-linux-gnu --emit=asm | FileCheck %s --check-prefix=CUT
# RUN: tirc check %t.tir --on=cpu n=37 | grep agrees
#
# CHECK: %box = alloca
# CUT: //APP
"""A loop on threads that uses many outer values, and whose body is one long basic block."""

VALUES = 110

print(f"func @main(W: u32[{VALUES}], X: u32[n], Y: inout u32[n]) {{")
for k in range(VALUES):
    print(f"let w{k} = W[{k}] + {k};")
print("parallel for i in 0..n with(threads = 4, serial = true) { var h = Y[i];")
for k in range(VALUES):
    print(f"h = ((h ^ (h >> 7)) * w{k} + (h >> 3)) ^ X[i];")
print("Y[i] = h; } }")
