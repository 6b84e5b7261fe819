# RUN: %python %s
"""What esimd code and invoke_simd compute on the reference evaluator, the VM and the CPU."""

import numpy as np
from esimd import EXAMPLES, INPUTS
from harness import expect, expect_error, run, tirc

X = np.arange(75, dtype=np.float32) % 11
expect((EXAMPLES / "saxpy.tir").read_text(), {"Y": 3 * X + X[::-1]}, a=3, X=X, Y=X[::-1].copy())
runs = np.concatenate([np.cumsum(2 * X[first : first + 16]) for first in range(0, 75, 16)])
expect((EXAMPLES / "invoke_simd.tir").read_text(), {"Y": runs}, scale=2, X=X)

ARGUMENTS = (INPUTS / "arguments.tir").read_text()
x = np.arange(64, dtype=np.int32) * 7 % 101
narrow = np.where((x % 3 == 0) != (np.arange(64) >= 32), x - 5, x % 50)
totals = np.repeat(2 * x.reshape(4, 16).sum(1) + 1, 16)
wanted = {"Y": 2 * x + 1 + narrow + totals + 3 * x[np.arange(64) ^ 1], "Z": 3 * x}
for options in ["-O0"], ["-O3"], ["--passes=devectorize"]:
    expect(ARGUMENTS, wanted, *options, X=x)
# Each stage prints a program that means the same.
for options in ["--passes="], ["--passes=legalize"], ["--device=opencl", "--emit=tir"]:
    printed = tirc("-", *options, source=ARGUMENTS)
    assert "invoke_simd(@spill, " in printed and "esimd func @narrow" in printed
    np.testing.assert_array_equal(run(printed, "ref", X=x)["Y"], wanted["Y"])


def mirrored(body, grid, callee=""):
    return f"""
esimd func @mirror(v: i32x4) -> i32x4 {{ return shuffle(v, 3, 2, 1, 0); }}
{callee}
kernel @work(Y: inout i32[n]) subgroup(4) {{ let i = global_id(0); {body} }}
func @main(k: index, Y: inout i32[n]) {{ launch @work(Y) {grid}; }}"""


MIRROR = "Y[i] = invoke_simd(@mirror, Y[i]);"
y = np.arange(16, dtype=np.int32)
turned = y.reshape(4, 4)[:, ::-1].ravel()

# Sub-groups may take different ways, and a helper may invoke for its kernel.
body = "for turn in 0..subgroup_id() { Y[i] = @help(Y[i]); }"
helper = "func @help(v: i32) -> i32 { return invoke_simd(@mirror, v); }"
expect(mirrored(body, "global(n) local(n)", helper), {"Y": np.where(y & 4, turned, y)}, k=0, Y=y)

# Sub-groups are whole: tirc picks a local size that makes them so, or checks the one given.
expect(mirrored(MIRROR, "global(n)"), {"Y": turned}, k=0, Y=y)
expect_error(
    mirrored(MIRROR, "global(k)"), "4 work-items in the last dimension, but has 6", k=6, Y=y
)
dynamic = mirrored(MIRROR, "global(n) local(k)")
expect(dynamic, {"Y": turned}, k=8, Y=y)
expect_error(dynamic, "a multiple of 4 work-items in a group, but has 2", k=2, Y=y)
printed = tirc("-", "--passes=", source=dynamic)
assert printed.count("assert") == 1 and tirc("-", "--passes=", source=printed) == printed

# The call orders the accesses of its own sub-group, and of no other.
PEEK = "esimd func @peek(at: index, Y: i32[n]) -> i32 { return Y[at]; }"
body = "Y[i] += 1; let seen = invoke_simd(@peek, {}, Y); Y[i] = seen;"
own = mirrored(body.format("4 * subgroup_id() + 3"), "global(n) local(n)", PEEK)
expect(own, {"Y": (y | 3) + 1}, k=0, Y=y)
other = mirrored(body.format("3"), "global(n) local(n)", PEEK)
assert "data race on Y[3]" in run(other, "ref", status=1, k=0, Y=y)
outside = mirrored(body.format("n"), "global(n)", PEEK)
expect_error(outside, "dimension 0 of 'Y'", k=0, Y=y)

# Neither word is reserved.
NAMES = "func @esimd(esimd: i32, invoke_simd: out i32[1]) { invoke_simd[0] = esimd; }"
expect(NAMES, {"invoke_simd": [4]}, esimd=4)
