# RUN: %python %s
"""Each atomic stores and gives what it should, and loses no update among threads."""

import numpy as np
from harness import expect, tirc

COMBINERS = {"add": np.add, "min": np.minimum, "max": np.maximum, "exchange": lambda _, new: new}
BITWISE = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
TYPES = {"i32": np.int32, "u32": np.uint32, "i64": np.int64, "u64": np.uint64}
TYPES |= {"f32": np.float32, "f64": np.float64}

for name, dtype in TYPES.items():
    if name[0] == "f":
        old, new = dtype([1, np.nan, 3, -2]), dtype([np.nan, 2, -4, 5])
        stored = {op: combine(old, new) for op, combine in COMBINERS.items()}
    else:
        old, new = np.int64([7, -1, 12, -9]).astype(dtype), np.int64([-3, 5, 10, 2]).astype(dtype)
        stored = {op: combine(old, new) for op, combine in (COMBINERS | BITWISE).items()}
        stored["cas"] = np.where(old == 12, new, old)
    body = "".join(
        f"Old[{row}, i] = atomic_{op}(X[{row}, i], {'12, ' * (op == 'cas')}V[i]);"
        for row, op in enumerate(stored)
    )
    source = f"""func @f(V: {name}[n], X: inout {name}[m, n], Old: out {name}[m, n]) {{
      for i in 0..n {{ {body} }}
    }}"""
    before = np.tile(old, (len(stored), 1))
    expect(source, {"X": np.stack(list(stored.values())), "Old": before}, V=new, X=before)
    assert "ldxr" in tirc("--target=aarch64-linux-gnu", "--emit=asm", source=source)

CONTENDED = """func @f(n: index, N: inout i64[2], F: inout f32[2], Tickets: out i64[n]) {
  for i in 0..n with(threads = 64) {
    Tickets[atomic_add(N[0], 1)] = 1;
    var seen = atomic_or(N[1], 0);
    while true {
      let found = atomic_cas(N[1], seen, seen + 2);
      if found == seen { break; }
      seen = found;
    }
    atomic_add(F[0], 1);
    atomic_max(F[1], f32(i));
  }
}"""
n = 50000
wanted = {"N": [n, 2 * n], "F": [n, n - 1], "Tickets": np.ones(n)}
expect(CONTENDED, wanted, "--threads=4", n=n, N=np.int64([0, 0]), F=np.float32([0, 0]))

# Like any scalar effect under a vector condition, it happens once if some lane is active.
MASKED = """func @f(X: i32[4], N: inout i32[3], Y: out i32[4]) {
  let lanes = ramp(0, 1, 4);
  if X[lanes] > 1 { atomic_add(N[0], 1); }
  if X[lanes] > 9 { atomic_add(N[1], 1); }
  Y[lanes] = X[lanes] > 9 ? X[lanes] + atomic_add(N[1], 1) : X[lanes] + atomic_add(N[2], 1);
}"""
expect(MASKED, {"N": [1, 0, 6], "Y": [5, 6, 7, 8]}, X=np.int32([0, 1, 2, 3]), N=np.int32([0, 0, 5]))
