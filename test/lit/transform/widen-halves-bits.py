"""Widened halves have the very bits that the reference evaluator gives, as scalars and vectors.

RUN: %python %s %t
"""

import subprocess
import sys
from pathlib import Path

import numpy as np

COUNT = 2048
folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
random = np.random.default_rng(3)

LANEWISE = [
    *(f"a {op} b" for op in "+-*/%"),
    *(f"{name}(a, b)" for name in ("min", "max", "copysign", "floordiv", "floormod", "pow")),
    *(f"{name}(a)" for name in ("-", "abs", "sqrt", "round", "exp")),
    *(f"H(a {op} b)" for op in ("<", ">=", "==", "!=")),
    *(f"H({kind}(a))" for kind in ("bool", "u8", "i32", "u64", "f64", "f16", "bf16")),
    *(f"H({kind}(wide))" for kind in ("i8", "u16", "i32", "u32", "i64", "u64", "index")),
    *("H(real)", "H(f32(real))", "a * b + a", "fma(a, b, a)"),
]
ACROSS_LANES = [
    *(f"reduce_{name}(H(real) / 1000)" for name in ("sum", "prod", "min", "max")),
    "ramp(extract(a, 0), extract(b, 0), 8)",
]


def near_ties(precision):
    """Integers at or just beside the midpoint of two halves, where rounding twice goes wrong."""
    midpoints = 2 * random.integers(1 << precision - 1, 1 << precision, COUNT) + 1
    shifted = midpoints << random.integers(0, 64 - precision, COUNT)
    return (shifted + random.integers(-1, 2, COUNT)) * random.choice([-1, 1], COUNT)


def write_inputs(half, precision, infinity):
    a, b = random.integers(0, 1 << 16, (2, COUNT), np.uint16)
    b[::2] = a[::2] ^ random.integers(0, 1 << 12, COUNT // 2, np.uint16)
    special = np.array([0, 0x8000, 1, infinity - 1, infinity, infinity | 0x8000, 0x7FFF], np.uint16)
    a[:49], b[:49] = (grid.ravel() for grid in np.meshgrid(special, special))
    real = near_ties(precision).astype(np.float64)
    real = np.ldexp(np.frexp(real)[0], random.integers(-26, 18, COUNT))
    real[:7] = [np.nan, np.inf, -0.0, 1e300, -1e-300, 65519.999999999, 2.0**-134 * (1 + 2.0**-40)]
    stored = np.float16 if half == "f16" else np.uint16
    inputs = {"A": a.view(stored), "B": b.view(stored), "Wide": near_ties(precision), "Real": real}
    for name, values in inputs.items():
        np.save(folder / f"{name}.npy", values)
    return [f"{name}={folder}/{name}.npy" for name in inputs]


def write_program(half):
    loops, rows = "", []
    for lanes, formulas in ((1, LANEWISE), (8, LANEWISE + ACROSS_LANES)):
        loops += f"""for i in 0..n step {lanes} with(serial = true) {{
            let j = {"i" if lanes == 1 else "ramp(i, 1, 8)"};
            let a = A[j]; let b = B[j]; let wide = Wide[j]; let real = Real[j];\n"""
        for formula in formulas:
            loops += f"Y[{len(rows)}, j] = {formula};\n"
            rows.append(f"{formula} in {lanes} lanes")
        loops += "}\n"
    head = f"func @f(A: H[n], B: H[n], Wide: i64[n], Real: f64[n], Y: out H[{len(rows)}, n])"
    (folder / "halves.tir").write_text(f"{head} {{\n{loops}}}".replace("H", half))
    return rows


def run(arguments, infinity, *options):
    command = ["tirc", "run", folder / "halves.tir", *arguments, "--fp=strict", *options]
    subprocess.run([*command, f"--save={folder}"], check=True)
    bits = np.load(folder / "Y.npy").view(np.uint16)
    return np.where(bits & 0x7FFF > infinity, 0x7FFF, bits)


for half, precision, infinity in (("f16", 11, 0x7C00), ("bf16", 8, 0x7F80)):
    arguments = write_inputs(half, precision, infinity)
    rows = write_program(half)
    expected = run(arguments, infinity, "--on=ref")
    for engine in ("vm", "cpu"):
        got = run(arguments, infinity, f"--on={engine}")
        for row, ours, theirs in zip(rows, got, expected, strict=True):
            either_zero = ("min(" in row or "max(" in row) and (ours | theirs) == 0x8000
            wrong = np.flatnonzero((ours != theirs) & ~np.asarray(either_zero))
            assert len(wrong) == 0, f"{half} on {engine}: {row} differs at {wrong}"
