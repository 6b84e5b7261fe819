# RUN: %python %s > %t.tir
# RUN: tirc %t.tir --passes='inline{limit=100000}' | FileCheck %s
# RUN: tirc check %t.tir --passes='inline{limit=100000}'
# CHECK-LABEL: func @main
# CHECK-NOT: @
# CHECK-NOT: return
"""Returns in loops, before a free, and by the hundred are all inlined."""

MANY = "\n".join(f"if x == {k} {{ return {k * k}; }}" for k in range(400))
print(f"""
func @many(x: index) -> index {{
  alloc T: index[1];
  T[0] = -x;
  {MANY}
  let last = T[0];
  free T;
  return last;
}}
func @search(x: index) -> index {{
  alloc T: index[1];
  T[0] = 0;
  for i in 0..9 {{
    var j = 0;
    while j < i {{
      if i * j == x {{ return 100 * i + j; }}
      if j == 5 {{ break; }}
      j += 1;
    }}
    T[0] += j;
  }}
  let steps = T[0];
  free T;
  return steps;
}}
func @main(Y: out index[n, 2]) {{
  for i in 0..n {{
    Y[i, 0] = @many(i * 7);
    Y[i, 1] = @search(i);
  }}
}}
""")
