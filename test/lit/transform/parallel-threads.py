# RUN: %python %s
"""Loops on threads compute what they do in order, and the same on any number of threads."""

import numpy as np
from harness import run, tirc

HEAD = "func @f(k: index, X: i32[n], Y: inout i32[n], S: inout i32[2])"
BODIES = [
    # Reductions into variables of several kinds, and into memory.
    """var total: i32 = 5; var top: i32 = -7; var seen = false; var count = 0;
    var lanes = broadcast(i32(1), 4);
    parallel for i in 0..n with(threads = 2) {
      if X[i] % 3 == 0 { continue; }
      total += X[i]; top = max(top, X[i]); seen = seen || i == 40; count += 1;
      lanes += ramp(X[i], 1, 4);
      if i > 5 { S[1] += X[i]; }
    }
    S[0] = total + top + i32(seen) + i32(count) + reduce_sum(lanes);""",
    # The guard fails for some k.
    "parallel for i in 0..n - k with(threads = 1) { Y[i + k] = Y[i] + 1; }",
    # The loop changes what its range was read from.
    """S[0] = i32(n);
    parallel for i in min(k, n)..index(S[0]) step k + 1 with(threads = 3) {
      Y[i] = X[i]; S[0] += 1;
    }""",
    """parallel for i in 0..9223372036854775807 step 4611686018427387904 with(threads = 1) {
      S[0] += i32(i >> 60) + 1;
    }""",
    "parallel for i in 0..n { for j in 0..i { Y[i] += X[j]; } }",
    # What a body captures: a `var`, vectors, and a buffer on the stack.
    """var bias = i32(k); bias += 1;
    let odd = ramp(bias, 1, 4) % 2 == 1;
    alloc Table: i32[2] in stack;
    Table[0] = 3; Table[1] = bias;
    for i in -2..n - 2 step k + 1 with(threads = 3) {
      if i == 4 { continue; }
      Y[i + 2] = reduce_sum(select(odd, bias, X[i + 2])) + Table[i & 1];
    }""",
    "for i in 0..n with(threads = 5) { Y[i] += X[i]; }",
]
for body in BODIES:
    source = f"{HEAD} {{ {body} }}"
    for words in ["-O0", "k=0", "n=0"], ["-O0", "k=2", "n=41"], ["k=1", "n=600"], ["k=90", "n=170"]:
        tirc("check", "-", "--threads=3", *words, source=source)

DOT = "func @f(X: f32[n], S: inout f32[1]) { parallel for i in 0..n { S[0] += X[i] * X[i]; } }"
X = np.random.default_rng(1).standard_normal(500_003, np.float32)
sums = {run(DOT, "cpu", f"--threads={t}", X=X, S=np.float32([1]))["S"][0] for t in (1, 2, 7)}
assert len(sums) == 1, sums
np.testing.assert_allclose(sums.pop(), 1 + np.square(X, dtype=np.float64).sum(), 1e-5)
for request in "parallel", "vectorize":
    source = DOT.replace("parallel", request)
    assert "--fp=strict fixes the order" in tirc("--fp=strict", source=source, status=1)
    assert "--fp=strict" in tirc("check", "-", "n=100000", source=source)

ONE_LOOP = "func @f(Y: out i32[n]) {{ {} for i in 0..n {} {{ Y[i] = 1; }} }}"
assert "chunk" not in tirc("--emit=svm-asm", source=ONE_LOOP.format("parallel", ""))
for attribute, message in [
    ("threads = 0", "'threads' is a positive integer"),
    ("threads = true", "'threads' is a positive integer"),
    ("independent = 1", "'independent' is true or false"),
]:
    assert message in tirc(source=ONE_LOOP.format("", f"with({attribute})"), status=1)
