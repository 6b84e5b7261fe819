# RUN: %python %s > %t.tir
# RUN: tirc %t.tir --passes=fuse-loops --mcpu=haswell -o %t.out
# RUN: FileCheck %s < %t.out
# RUN: test $(grep -c 'for ' %t.out) -lt 30
# RUN: tirc check %t.tir --on=ref --passes=fuse-loops n=3 | grep agrees
#
# The printed script names each loop as the whole function has it, and gives the same code.
# RUN: tirc %t.tir --passes=fuse-loops --mcpu=haswell --print-schedule > %t.schedule
# RUN: tirc %t.tir --passes=schedule --mcpu=haswell --schedule=%t.schedule | diff %t.out -
#
# Temporaries go at both ends of a block, but not one that lives from one step to the next.
# CHECK: alloc Carried
# CHECK-NOT: alloc T2:
# CHECK-NOT: alloc T108:
"""Inner blocks that the scheduler takes in several pieces."""

COUNT = 110
ROW = "for i in 0..n"

print("func @main(X: i32[n], Y: inout i32[n]) {")
print(f"alloc Carried: i32[n]; {ROW} {{ Carried[i] = X[i]; }}")
print("for t in 0..4 {")
print(f"alloc T0: i32[n]; {ROW} {{ T0[i] = Carried[n - 1 - i]; }}")
for k in range(1, COUNT + 1):
    print(f"alloc T{k}: i32[n]; {ROW} {{ T{k}[i] = T{k - 1}[i] * 3 + {k}; }}")
print(f"{ROW} {{ Carried[i] = T{COUNT}[i] + T0[n - 1 - i]; }}")
print(f"{ROW} {{ Y[i] += Carried[i]; }}")
print(f"if t == 1 {{ {ROW} {{ Y[i] += 1; }} }} else {{")
for k in range(COUNT):
    print(f"{ROW} {{ Y[i] = Y[i] * 5 + X[i]; }}")
    if k == COUNT // 2:
        print("if t == 2 { continue; }")
print(f"}}\n}}\n{ROW} {{ Y[i] += X[n - 1 - i]; }}\n}}")
