# RUN: %python %s > %t.tir
# RUN: tirc %t.tir --emit=llvm | FileCheck %s
# RUN: tirc check %t.tir --on=cpu --entry=deep n=1 | grep agrees
# RUN: tirc check %t.tir --on=cpu --entry=wide n=37 | grep agrees
#
# CHECK-DAG: define {{.*}} @tirc.deep.piece
# CHECK-DAG: define {{.*}} @tirc.wide{{.*}}.span.piece
"""A deep nest, and a loop with many sums of two types, which LLVM gets in pieces."""

DEPTH = 40
SUMS = 130

print("func @deep(X: i32[n]) -> i32 { var s = X[0];")
for k in range(DEPTH):
    print(f"for i{k} in 0..{'n + 2' if k in (2, DEPTH - 3) else 'n'} {{ s = s * 3 + i32(i{k});")
print(f"if i2 == 1 && i{DEPTH - 3} == 2 {{ return s; }}")
print("s += 1; }" * DEPTH, "return 0; }")

print(f"func @wide(X: i32[n], Y: out i64[{SUMS}]) {{")
types = ["i32" if k % 3 else "i64" for k in range(SUMS)]
for k, kind in enumerate(types):
    print(f"var s{k}: {kind} = {k};")
print("parallel for i in 0..n with(threads = 8) {")
for k, kind in enumerate(types):
    print(f"s{k} += {kind}(X[i]) * {k + 2} + 1;")
print("}")
for k in range(SUMS):
    print(f"Y[{k}] = i64(s{k});")
print("}")
