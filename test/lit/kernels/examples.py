# RUN: %python %s
"""The example kernels give NumPy's results at each level, and where a launch has many chunks."""

import numpy as np
from harness import KERNELS, expect, run

random = np.random.default_rng(3)
GROUP_SUM = (KERNELS / "group_sum.tir").read_text()
CHAIN = (KERNELS / "launch_chain.tir").read_text()


def whole(*shape):
    """Small whole numbers, whose sums are exact in any order."""
    return random.integers(-9, 9, shape).astype(np.float32)


def chain_case(m, n):
    X, Bias, Skip = whole(m, n), whole(n), whole(m, n)
    return {"a": 2, "X": X, "Bias": Bias, "Skip": Skip}, 2 * np.maximum(X + Bias, 0) + Skip


for option, shape in [
    ("-O0", (3, 203)),
    ("-O0", (2, 0)),
    ("-O1", (5, 65)),
    ("-O3", (3, 203)),
    ("--passes=simplify", (2, 63)),
]:
    arguments, Y = chain_case(*shape)
    expect(CHAIN, {"Y": Y}, option, **arguments)
    expect(GROUP_SUM, {"Y": arguments["X"].sum(1)}, option, X=arguments["X"])

for shape in [(2, 100003), (70001, 3)]:
    arguments, Y = chain_case(*shape)
    np.testing.assert_array_equal(run(CHAIN, "cpu", "--disable-pass=fuse", **arguments)["Y"], Y)
    X = arguments["X"]
    np.testing.assert_array_equal(run(GROUP_SUM, "cpu", X=X)["Y"], X.sum(1))

# Each point of a range of three dimensions runs once, wherever the chunks are cut.
HEAVY = """
kernel @visit(turns: index, Y: inout i32[a, b, c]) {
  for turn in 0..turns { Y[global_id(0), global_id(1), global_id(2) - 5] += 1; }
}
func @main(turns: index, Y: inout i32[a, b, c]) {
  launch @visit(turns, Y) global(a, b, c) offset(0, 0, 5);
}"""
for turns, shape in [(9000, (2, 3, 11)), (900, (3, 7, 131)), (900, (13, 5, 3))]:
    found = run(HEAVY, "cpu", turns=turns, Y=np.zeros(shape, np.int32))["Y"]
    np.testing.assert_array_equal(found, np.full(shape, turns))
