"""Checks the results of kernels.cu, whose PTX is on standard input."""

import sys

import numpy as np
from libcuda import load, run, start
from numpy.testing import assert_array_equal

ptx = sys.stdin.read()
random = np.random.default_rng(1)
start()

x = random.integers(-99, 99, (301, 4)).astype("f4")
fields = np.dtype([("offset", "i1"), ("factor", "f8"), ("table", "i2", 3)], align=True)
scaling = np.array([(-3, 0.25, (10, -20, 30))], fields)[0]
y = run(load(ptx, "scale"), np.zeros_like(x), x, scaling, np.int32(301), grid=2, block=48)
assert_array_equal(y, x / 4 - 3 + scaling["table"][np.arange(301) % 3, None])

x = random.integers(-99, 99, (3, 333)).astype("f4")
y = run(load(ptx, "row_sums"), np.zeros(3, "f4"), x, np.int32(333), grid=3, block=96, shared=12)
assert_array_equal(y, x.sum(1))

x = random.integers(-999, 999, (13, 21), "i2")
y = np.zeros((21, 13), "i2")
y = run(load(ptx, "transpose"), y, x, *np.int32(x.shape), grid=(3, 2), block=(8, 8))
assert_array_equal(y, x.T)

x = random.integers(0, 256, 192, "u1")
y = run(load(ptx, "histogram"), np.zeros(8, "i4"), x, grid=3, block=64)
assert_array_equal(y, [*np.bincount(x % 7), (x > 100).sum()])

x = random.integers(-999, 999, (40, 9), "i4")
y = run(load(ptx, "medians"), np.zeros(40, "i8"), x, block=40)
for t in range(40):
    median = sorted(x[t, : 1 + t % 9])[(1 + t % 9) // 2]
    assert y[t] == int(median / [2, 3, 5, -7][t % 4]) + [2**40, -1][t % 2], t


def signed(value, bits):
    return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


x = random.integers(0, 2**64, 65, "u8")
y = run(load(ptx, "mix_bits"), np.zeros(64, "u8"), x, block=64)
for a, b, result in zip(x[:-1].tolist(), x[1:].tolist(), y.tolist(), strict=True):
    rotated = (a % 2**32 * (2**32 + 1) << b % 31 + 1 >> 32) % 2**32
    fields = signed(a >> 11, 8) + (b >> 7 & 0x3FF) + signed(a, 32) * signed(b, 16)
    assert result == ((a * b + b >> 64) + a // 1000 + rotated + fields) % 2**64
