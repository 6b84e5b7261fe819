# RUN: %python %s > %t.tir
# RUN: tirc %t.tir --passes=fuse-loops,autoschedule --mcpu=haswell -o %t.out
# RUN: FileCheck %s < %t.out
# RUN: tirc check %t.tir --on=ref --passes=fuse-loops,autoschedule n=3 | grep agrees
#
# The printed script names each loop as the whole function has it, and gives the same code.
# RUN: tirc %t.tir --passes=fuse-loops,autoschedule --mcpu=haswell --print-schedule > %t.schedule
# RUN: tirc %t.tir --passes=schedule --mcpu=haswell --schedule=%t.schedule -o %t.again
# RUN: sed 's/ with(.*)//' %t.out > %t.a
# RUN: sed 's/ with(.*)//' %t.again | diff %t.a -
#
# RUN: echo 'schedule @main { unroll(i#70); }' > %t.refused
# RUN: echo 'schedule @main { split(i#200, 4); }' > %t.missing
# RUN: echo 'schedule @main { split(i, 4); }' > %t.vague
# RUN: not tirc %t.tir --schedule=%t.refused 2>&1 | grep 'error:' | count 1
# RUN: not tirc %t.tir --schedule=%t.missing 2>&1 | grep "the last is 'i#122'"
# RUN: not tirc %t.tir --schedule=%t.vague 2>&1 | grep "choose from 'i#1' to 'i#122'"
#
# Temporaries go at both ends of the function, but not one that both ends use.
# CHECK-NOT: alloc T2:
# CHECK: alloc T0: f32[n, n]
# CHECK-NOT: alloc T2:
# CHECK-NOT: alloc T118:
"""A function that the scheduler takes in several pieces."""

NEST = "for i in 0..n, j in 0..n"
COUNT = 120

print("func @main(X: f32[n, n], Y: out f32[n, n]) {")
for k in range(COUNT + 1):
    print(f"alloc T{k}: f32[n, n];")
print(f"{NEST} {{ T0[i, j] = X[j, i]; }}")
for k in range(1, COUNT + 1):
    print(f"{NEST} {{ T{k}[i, j] = T{k - 1}[i, j] + 1; }}")
print(f"{NEST} {{ Y[i, j] = T{COUNT}[i, j] + T0[j, i]; }}")
print("free T1; free T2; free T118;\n}")
