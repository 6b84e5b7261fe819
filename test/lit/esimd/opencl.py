# REQUIRES: opencl
# RUN: %opencl %python %s
"""The instructions of ESIMD kernels compute the right values, on a CPU that runs them as plain."""

import numpy as np
from esimd import EXAMPLES, INPUTS, program
from harness import run, tirc


def agrees(source, *options):
    assert "agrees on opencl" in tirc("check", "-", "--on=opencl", *options, source=source)


agrees((EXAMPLES / "saxpy.tir").read_text(), "n=75", "--fp=strict")
agrees((INPUTS / "teamwork.tir").read_text(), "-O0")
for kind, lanes in ("f32", 32), ("i16", 32), ("bool", 32):
    agrees(program(kind, lanes), "--fp=strict")
agrees(program("u8", 256, ["u8(f32(a) + 1.5) + b", "a < b ? B[i] : a"]))
agrees(program("f32", 32, ["sin(a)", "pow(abs(a), b)"]), "--fp=strict")

# What is written out for the vector back end is exact, to the sign of a zero.
for kind, dtype, whole in ("f32", np.float32, 2.0**23), ("f64", np.float64, 2.0**52):
    below_half = np.nextafter(dtype(0.5), dtype(0))
    edges = [0, 1e-30, below_half, 0.5, 1, 1.5, 2.5, whole - 0.5, whole + 1, 1e30, np.inf]
    A = np.resize(np.array([*edges, *np.negative(edges), -0.0, np.nan], dtype), 36)
    B = np.roll(A, 7)
    source = program(kind, 8, ["floor(a)", "ceil(a)", "trunc(a)", "round(a)", "copysign(a, b)"])
    found = run(source, "opencl", "--fp=fast", A=A, B=B)["Y"]
    wanted = np.array([np.floor(A), np.ceil(A), np.trunc(A), np.rint(A), np.copysign(A, B)])
    wanted[:, 8::9] = 0
    assert found.tobytes() == wanted.tobytes(), (found, wanted)

message = run((EXAMPLES / "invoke_simd.tir").read_text(), "opencl", status=1, scale=2, n=5)
assert "the kernels use invoke_simd, which" in message
