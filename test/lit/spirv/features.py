# REQUIRES: opencl
# RUN: %opencl %python %s opencl
"""Types, vectors, memory, atomics, sub-groups and ids give exactly the reference's results."""

import sys
from pathlib import Path

import numpy as np
from harness import run

SOURCE = (Path(__file__).parent / "Inputs" / "features.tir").read_text()
RANDOM = np.random.default_rng(1)


def bits(dtype, *shape):
    return np.frombuffer(RANDOM.bytes(np.prod(shape) * np.dtype(dtype).itemsize), dtype).reshape(
        shape
    )


def comparable(array):
    """Of the buffers that are written, those of u16 are bf16, whose NaNs are all alike."""
    return (array.astype(np.uint32) << 16).view(np.float32) if array.dtype == np.uint16 else array


inputs = {"H": bits("f2", 35), "B": bits("u2", 35), "W": bits("i8", 35), "X": bits("i4", 35)}
inputs |= {"Strided": bits("i4", 35), "Bits": bits("u1", 35, 8) > 99, "I": bits("i4", 8)}
inputs |= {"h": 1.5, "b": -3, "flag": "true", "five": 5}
wanted = run(SOURCE, "ref", "--fp=strict", **inputs)
assert len(wanted) == 10
for level in ("-O0", "-O2"):
    found = run(SOURCE, sys.argv[1], "--fp=strict", level, **inputs)
    for name, array in wanted.items():
        np.testing.assert_array_equal(comparable(found[name]), comparable(array), f"{name} {level}")
