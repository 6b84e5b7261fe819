"""Tiled contractions against NumPy, at sizes that cross every block and leave every edge."""

# RUN: %python %s

import re
from pathlib import Path

import numpy as np
from harness import run, tirc

TEXT = (Path(__file__).parent / "contractions.tir").read_text()
SOURCES = {match[1]: match[0] for match in re.finditer(r"func @(\w+).*?\n}\n", TEXT, re.S)}
generator = np.random.default_rng(5)


def small(*shape, dtype=np.float32):
    """Small integers, whose sums are exact in any order."""
    return generator.integers(-3, 4, shape).astype(dtype)


def shifted(array, axis, by):
    padded = np.pad(array, [(1, 1) if d == axis else (0, 0) for d in range(array.ndim)])
    return np.take(padded, np.arange(array.shape[axis]) + 1 + by, axis)


def cases(m, p, n, b=2):
    A, B, C, row = small(m, p), small(p, n), small(m, n), small(n)
    AB, At, Bt = A @ B, A.T.copy(), B.T.copy()
    yield "rows_last", {"A": A, "B": B}, AB
    wide = {"A": A, "B": B, "C": C}
    yield "reduction_first", {key: wide[key].astype(np.float64) for key in wide}, C - AB
    yield "row_by_row", {"A": A, "B": B}, AB
    yield "first_term", {"A": A, "B": B}, AB + 1
    yield "in_memory", {"A": A, "B": Bt, "Bias": row}, np.maximum(AB + row, 0)
    yield "gemm", {"alpha": 2, "beta": -1, "A": At, "B": Bt, "C": C}, 2 * AB - C
    yield "gram", {"A": A}, A @ At
    yield "quantized", {"A": np.uint8(A + 128), "B": np.int8(B), "Scale": row}, AB * row
    top_bits = np.uint16(B.view(np.uint32) >> 16)
    yield "halves", {"A": np.float16(A), "B": top_bits}, np.float16(AB)
    least = np.full((m, n), np.iinfo(np.int32).max)
    for k in range(p):
        least = np.minimum(least, A[:, k, None] + B[k])
    yield "shortest", {"A": np.int32(A), "B": np.int32(B)}, least
    Up = small(p, n)
    yield "gated", {"X": A, "Gate": B, "Up": Up}, np.maximum(AB, 0) * (A @ Up)
    yield "scores", {"Q": A, "K": Bt}, AB.max(1)
    As, Bs = small(b, m, p), small(b, p, n)
    yield "batched", {"A": As, "B": Bs}, (As @ Bs).transpose(0, 2, 1)
    yield "two_reductions", {"A": As.transpose(1, 0, 2).copy(), "B": Bs}, (As @ Bs).sum(0)
    W = small(3, p, n)
    windows = sum(shifted(As, 1, d - 1) @ W[d] for d in range(3))
    yield "guarded_window", {"X": As, "W": W}, windows
    yield "chosen_product", {"X": As[0], "W": W}, windows[0]
    X, W = small(p, b, m), small(n, p, 3, 3)
    planes = sum(
        np.tensordot(W[:, :, y, x], shifted(shifted(X, 1, y - 1), 2, x - 1), 1)
        for y in range(3)
        for x in range(3)
    )
    yield "channels_first", {"X": X, "W": W}, planes


def check(name, arguments, wanted, *options):
    (found,) = run(SOURCES[name], "cpu", *options, **arguments).values()
    np.testing.assert_array_equal(found, wanted, err_msg=f"{name} {options}")


for case in cases(523, 261, 279):
    check(*case)
# The other tile shapes and tails. An empty reduction still starts and finishes each result.
for shape, option in (
    ((27, 259, 41), "--mcpu=x86-64-v4"),
    ((9, 0, 19), "--mcpu=haswell"),
    ((3, 515, 7), "--fp=strict"),
):
    for case in cases(*shape):
        if case[0] in ("gemm", "in_memory", "guarded_window"):
            check(*case, option)

# A guard around the product keeps an infinite weight from the padding.
W = np.ones((3, 4, 16), np.float32)
W[0] = np.inf
wanted = np.full((13, 16), np.inf)
wanted[0] = 8
check("chosen_product", {"X": np.ones((13, 4), np.float32), "W": W}, wanted)

# The printed script gives the same code.
for name in ("row_by_row", "guarded_window"):
    script = tirc("--print-schedule", source=SOURCES[name])
    assert script.count("cache_read") == 2, script
    chosen, replayed = (tirc("--emit=asm", source=SOURCES[name] + end) for end in ("", script))
    assert chosen == replayed, name
