# RUN: %python %s > %t.tir
# RUN: tirc %t.tir --passes=schedule | FileCheck %s
# RUN: tirc check %t.tir m=3 n=5 | grep agrees
#
# A wrong name is reported as in a short function.
# RUN: echo 'schedule @main { split(j#7, 2); split(j#999, 2); }' > %t.missing
# RUN: echo 'schedule @main { split(j#7, 2); split(j, 2); }' > %t.vague
# RUN: not tirc %t.tir --schedule=%t.missing 2>&1 | grep "the last is 'j#202'"
# RUN: not tirc %t.tir --schedule=%t.vague 2>&1 | grep "choose from 'j#1' to 'j#202'"
#
# CHECK: for first in 0..n step 2
# CHECK: alloc Parts
# CHECK: for outer in 0..m step 2
# CHECK: for o1 in 0..n step 4
# CHECK-NOT: alloc T
# CHECK: for o200 in 0..n step 4
# CHECK: for last in 0..n step 2
"""A script whose steps go in and out of a long inner block."""

COUNT = 200

print("func @main(X: i32[m, n], Y: inout i32[m, n], Z: inout i32[n]) {")
print("for j in 0..n { Z[j] += 1; }")
print("var total: i32 = 0;")
print("for t in 0..m {")
for k in range(1, COUNT + 1):
    print(f"for j in 0..n {{ Y[t, j] = Y[t, j] * 3 + X[t, j] + {k}; }}")
    if k == COUNT // 2:
        print("alloc T: i32[n]; for a in 0..n { T[a] = X[t, a] + 1; }")
        print("for b in 0..n { Y[t, b] += T[b]; }")
        print("for r in 0..8 { total += i32(r * t); }")
print("}\nfor j in 0..n { Z[j] += total; }\n}")

BETWEEN = {
    40: "first = split(j#1, 2);",
    80: f"last = split(j#{COUNT + 2}, 2);",
    100: "inline(T);",
    120: "Parts = rfactor(r);",
    160: "outer = split(t, 2);",
}
print("schedule @main {")
for k in range(1, COUNT + 1):
    print(f"o{k} = split(j#{k + 1}, 4);", BETWEEN.get(k, ""))
print("}")
