# RUN: %cuda %python %s
"""Sub-groups of each size are right when whole, short, across rows, and taking different ways."""

from pathlib import Path

import numpy as np
from harness import run

SOURCE = (Path(__file__).parent / "Inputs" / "subgroups.tir").read_text()
RANDOM = np.random.default_rng(5)


def check(size, local, is_constant, *options):
    source = SOURCE.replace("subgroup(64)", f"subgroup({size})")
    if is_constant:
        source = source.replace("local(a, b, c)", f"local{local}")
    inputs = dict(zip("abc", local, strict=True))
    inputs["X"] = RANDOM.integers(-(2**63), 2**63 - 1, 2 * np.prod(local))
    wanted, found = (run(source, engine, *options, **inputs) for engine in ("ref", "cuda"))
    where = f"subgroup({size}) local{local} {options}"
    np.testing.assert_array_equal(found["Y"], wanted["Y"], where)
    tolerance = 0 if "--fp=strict" in options else 2.0**48
    np.testing.assert_allclose(found["F"], wanted["F"], 0, tolerance, err_msg=where)


for size in (1, 2, 4, 8, 16, 32, 64):
    check(size, (3, 5, 7), False)
    check(size, (1, 2, 64), True)
check(32, (67, 1, 1), True, "--fp=strict", "--mcpu=sm_75")
check(64, (1, 1, 65), False, "--fp=strict", "-O0")
check(64, (1, 15, 64), True)
