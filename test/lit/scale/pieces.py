# RUN: %python %s > %t.tir
# RUN: tirc %t.tir -O0 --emit=llvm | FileCheck %s
# RUN: tirc check %t.tir -O0 --on=cpu n=3 stop=-1 | FileCheck %s --check-prefix=AGREES
# RUN: tirc check %t.tir -O0 --on=cpu n=3 stop=2 | FileCheck %s --check-prefix=AGREES
# RUN: tirc check %t.tir -O1 --on=cpu n=3 stop=1 | FileCheck %s --check-prefix=AGREES
# RUN: tirc %t.tir -O0 -g --emit=llvm -o %t.ll
# RUN: not tirc run %t.tir -O0 n=3 stop=7 2>&1 | FileCheck %s --check-prefix=FAILS
# CHECK-DAG: define {{.*}} @tirc.main.piece1(
# CHECK-DAG: define {{.*}} @tirc.main.piece{{[0-9]+}}.piece{{[0-9]+}}(
# CHECK-DAG: define {{.*}} @{{.*}}.span.piece1(
# CHECK-DAG: call void @tirc_native_release_all(
# AGREES: @main agrees on
# FAILS: error: stopped in round 3
"""Long blocks, with all that can cross from one of their pieces to another."""


def mix(name: str, count: int) -> str:
    return "\n".join(f"{name} = {name} * 3 + {k};" for k in range(count))


ARMS = " else ".join(f"if stop + 140 == {k} {{ s = s * 5 + {k}; }}" for k in range(150))

print(f"""
func @main(stop: index, X: i32[n], Y: out i32[n]) -> i32 {{
  var s = X[0];
  let flags = ramp(0, 1, 8) < stop;
  alloc Heap: i32[n];
  alloc Stack: i32[4] in stack;
  alloc Early: i32[n];
  for i in 0..n {{ Heap[i] = X[i] + 1; Early[i] = X[i] + 2; }}
  for i in 0..4 {{ Stack[i] = s + i32(i); }}
  {mix("s", 200)}
  s += Early[1];
  free Early;
  {mix("s", 210)}
  for round in 0..6 {{
    alloc Inner: i32[n];
    Inner[0] = s;
    var t = s + Stack[round % 4];
    if round == 1 {{ continue; }}
    {mix("t", 200)}
    if round == stop {{ return t + Inner[0]; }}
    assert round + 4 != stop, "stopped in round {{}}", round;
    {mix("t", 210)}
    s += t + Inner[0];
    if round == 4 {{ break; }}
  }}
  {ARMS}
  for i in 0..n with(threads = 1) {{
    var u = Heap[i] + s + reduce_sum(i32x8(flags));
    {mix("u", 410)}
    Y[i] = u + i32(stop);
  }}
  return s + reduce_sum(i32x8(flags)) + Heap[0] + Stack[3];
}}""")
