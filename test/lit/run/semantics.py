# RUN: %python %s
"""The corners of the language mean the same on the oracle, the VM and the CPU."""

import numpy as np
from harness import expect, expect_error, run

X = np.int32([3, 0, 5, 8, 2])

# Lanes that are switched off neither load, nor divide, nor store, nor assign.
expect(
    """func @lazy(X: i32[n], Y: out i32[4, 8]) {
      let i = ramp(0, 1, 8);
      Y[0, i] = i < n ? X[i] : -1;
      Y[1, i] = i32(i < n && X[i] != 0 && 10 / X[i] > 2);
      Y[2, i] = i32(i >= n || X[i] == 0);
      var kept = broadcast(i32(7), 8);
      if i < n { if X[i] > 2 { kept = X[i]; } else { kept = -X[i]; } }
      if i > 100 { Y[100, 0] = 1; }
      Y[3, i] = kept;
    }""",
    {
        "Y": [
            [3, 0, 5, 8, 2, -1, -1, -1],
            [1, 0, 0, 0, 1, 0, 0, 0],
            [0, 1, 0, 0, 0, 1, 1, 1],
            [3, 0, 5, 8, -2, 7, 7, 7],
        ]
    },
    X=X,
)

expect(
    """func @twice(v: i32x4) -> i32x4 { return v + v; }
    func @lanes(X: i32[n], Y: out i32[8], Z: out i32[5]) {
      let v = X[ramp(3, -1, 4)];
      Y[ramp(0, 1, 8)] = concat(shuffle(v, 1, 1, 3, 0), @twice(vector(X[4], 1, 2, 3)));
      Z[0] = extract(v, 5);
      Z[1] = reduce_sum(v) * reduce_max(v);
      Z[2] = reduce_min(sum(k in 0..3: v + i32(k)));
      Z[vector(3, 4, 3, 4)] = select(v > 4, v, -v);
    }""",
    {"Y": [5, 5, 3, 8, 4, 2, 4, 6], "Z": [5, 128, 3, 0, -3]},
    X=X,
)

expect(
    """func @total(X: i32[m, n] strides[s, t]) -> i32 { return sum(i in 0..m, j in 0..n: X[i, j]); }
    func @control(X: i32[n], Y: out i32[5]) {
      for i in 0..n { if X[i] == 0 { continue; } if X[i] == 8 { break; } Y[0] += X[i]; }
      var k = 0;
      while k < 100 { k = 2 * k + 1; }
      Y[1] = i32(k);
      for i in 9223372036854775800..9223372036854775807 step 5 { Y[2] += 1; }
      alloc T: i32[2, n];
      for i in 0..2, j in 0..n { T[i, j] = X[j]; }
      Y[3] = @total(T);
      free T;
      Y[4] = let x = X[2] in x * prod(i in 1..0: X[100]);
    }""",
    {"Y": [8, 127, 2, 36, 5]},
    X=X,
)

for body, message in (
    ("Y[0, n] = 1;", "subscript 5 is out of bounds for dimension 1 of 'Y', whose extent is 5"),
    ("Y[0, 0] = X[X[1] - 1];", "subscript -1 is out of bounds for dimension 0 of 'X'"),
    ("Y[0, ramp(0, 1, 4)] = X[ramp(2, 1, 4)];", "subscript 5 is out of bounds"),
    ("Y[0, 0] = 1 % X[1];", "division by zero"),
    ("for i in 0..0 step X[1] { Y[0, 0] = 1; }", "step must be 1 or more, but is 0"),
    ('assert n < 2, "{} is over {}", n, 2;', "<stdin>:2:45: error: 5 is over 2"),
    ("alloc T: i32[n - 6]; @pair(T, X);", "dimension 0 of 'T' is negative: -1"),
    ("alloc T: i32[n - 1]; @pair(T, X);", "argument 'B' of @pair: expected dimension 0 to be"),
    ("alloc T: i32[n]; @pair(T, T);", "overlap"),
    ('call_packed(void, "missing");', "no packed function 'missing'"),
):
    program = "func @pair(A: out i32[n], B: i32[n]) { for i in 0..n { A[i] = B[i]; } }\n"
    program += f"func @fails(X: i32[n], Y: out i32[2, n]) {{  {body} }}"
    expect_error(program, message, "-O0", X=X)

for engine in ("ref", "vm"):
    SQUARE = "func @square(n: index) -> index { return n * n; }"
    assert "overflowed" in run(SQUARE, engine, "-O0", status=1, n=2**32)

# The deepest calls, each from under a deep tree.
DEEP = f"""func @down(n: index) -> index {{ return n == 0 ? 0 : @down(n - 1){" + 1" * 60}; }}
func @deep(n: index, Y: out index[]) {{ Y[] = @down(n); }}"""
expect(DEEP, {"Y": 60 * 9998}, "-O0", n=9998)
expect_error(DEEP, "calls are nested more than 10000 deep", "-O0", n=9999)
