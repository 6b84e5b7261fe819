"""Each kernel with seeded inputs of a given shape, and the result that NumPy gives for them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Array = NDArray[Any]
ROOT = Path(__file__).resolve().parent.parent

# The first fits the cache, and the second does not.
SHAPES = ((96, 1001), (4096, 4099))
CUBE = (1024, 1024, 1024)
RAGGED = (1000, 777, 513)


@dataclass
class Case:
    inputs: dict[str, Any]  # arrays and NumPy scalars, in the order of the parameters
    output: str  # the last parameter, which is also an input if it is `inout`
    expected: Array
    sizes: tuple[int, ...]  # what a twin takes after the arguments
    wrong_share: float = 0  # of the elements, for a kernel that is chaotic
    kernel: str = ""
    name: str = ""

    @property
    def source(self) -> Path:
        own = ROOT / "bench" / "programs" / f"{self.kernel}.tir"
        return own if own.exists() else ROOT / "examples" / "kernels" / own.name

    def check(self, who: str, result: Array) -> None:
        """Integers must be equal, and floats within 84 ulp of the greatest: 1e-5 for `f32`."""
        bound = 0
        if self.expected.dtype.kind == "f":
            bound = 84 * np.finfo(self.expected.dtype).eps * np.abs(self.expected).max()
        wrong = ~(np.abs(result.reshape(self.expected.shape) - self.expected) <= bound)
        if wrong.mean() > self.wrong_share:
            raise SystemExit(
                f"{self.name}: {wrong.sum()} of {wrong.size} results from {who} are not NumPy's"
            )


def floats(random: Generator, *shape: int) -> Array:
    return random.standard_normal(shape, np.float32)


def normalized_exp(x: Array) -> Array:
    powers: Array = np.exp(x - x.max(-1, keepdims=True))
    shares: Array = powers / powers.sum(-1, keepdims=True)
    return shares


def saxpy(random: Generator, m: int, n: int) -> Case:
    a, x, y = np.float32(1.5), floats(random, m * n), floats(random, m * n)
    return Case({"a": a, "X": x, "Y": y}, "Y", a * x + y, (m * n,))


def softmax(random: Generator, m: int, n: int) -> Case:
    x = floats(random, m, n)
    return Case({"X": x}, "Y", normalized_exp(x), (m, n))


def layernorm(random: Generator, m: int, n: int) -> Case:
    x, gain, bias, eps = (
        floats(random, m, n),
        floats(random, n),
        floats(random, n),
        np.float32(1e-5),
    )
    y = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + eps) * gain + bias
    return Case({"X": x, "Gain": gain, "Bias": bias, "eps": eps}, "Y", y, (m, n))


def qmatvec(random: Generator, m: int, n: int) -> Case:
    w = random.integers(-128, 128, (m, n), np.int8)
    scale, x = floats(random, m), random.integers(0, 256, n, np.uint8)
    y = (w.astype(np.int32) @ x.astype(np.int32)).astype(np.float32) * scale
    return Case({"W": w, "Scale": scale, "X": x}, "Y", y, (m, n))


def blur(random: Generator, h: int, w: int) -> Case:
    image = random.integers(0, 1 << 14, (h, w), np.uint16)
    rows = (image[:, :-2] + image[:, 1:-1] + image[:, 2:]) // 3
    return Case({"Image": image}, "Blurred", (rows[:-2] + rows[1:-1] + rows[2:]) // 3, (h, w))


def spmv(random: Generator, m: int, n: int) -> Case:
    """About m * n entries in n columns, with 1 to 15 in a row."""
    starts = np.cumsum([0, *random.integers(1, 16, m * n // 8)], dtype=np.int32)
    columns = random.integers(0, n, starts[-1], np.int32)
    values, x = floats(random, starts[-1]), floats(random, n)
    y = np.add.reduceat(values * x[columns], starts[:-1])
    inputs = {"Starts": starts, "Columns": columns, "Values": values, "X": x}
    return Case(inputs, "Y", y, (len(starts),))


def transpose(random: Generator, m: int, n: int) -> Case:
    x = floats(random, m, n)
    return Case({"X": x}, "Y", x.T, (m, n))


def gelu_residual(random: Generator, m: int, n: int) -> Case:
    x, bias, skip = floats(random, m, n), floats(random, n), floats(random, m, n)
    knots = np.linspace(-6, 6, 1 << 16)  # close enough for an error of 1e-8
    erf = np.interp((x + bias) * 0.70710678, knots, list(map(math.erf, knots))).astype(np.float32)
    y = 0.5 * (x + bias) * (1 + erf) + skip
    return Case({"X": x, "Bias": bias, "Skip": skip}, "Y", y, (m, n))


def matmul(random: Generator, m: int, p: int, n: int) -> Case:
    a, b = floats(random, m, p), floats(random, p, n)
    return Case({"A": a, "B": b}, "C", a @ b, (m, p, n))


def matmul_f64(random: Generator, m: int, p: int, n: int) -> Case:
    a, b = random.standard_normal((m, p)), random.standard_normal((p, n))
    return Case({"A": a, "B": b}, "C", a @ b, (m, p, n))


def matmul_at(random: Generator, m: int, p: int, n: int) -> Case:
    a, b = floats(random, p, m), floats(random, p, n)
    return Case({"A": a, "B": b}, "C", a.T @ b, (m, p, n))


def matmul_bt(random: Generator, m: int, p: int, n: int) -> Case:
    a, b = floats(random, m, p), floats(random, n, p)
    return Case({"A": a, "B": b}, "C", a @ b.T, (m, p, n))


def matmul_batched(random: Generator, count: int, m: int, p: int, n: int) -> Case:
    a, b = floats(random, count, m, p), floats(random, count, p, n)
    return Case({"A": a, "B": b}, "C", a @ b, (count, m, p, n))


def attention(random: Generator, h: int, s: int, d: int, t: int) -> Case:
    q, k, v = floats(random, h, s, d), floats(random, h, t, d), floats(random, h, t, d)
    o = normalized_exp(q @ k.transpose(0, 2, 1) / math.sqrt(d)) @ v
    return Case({"Q": q, "K": k, "V": v}, "O", o, (h, s, d, t))


def conv2d(random: Generator, b: int, h: int, w: int, ci: int, co: int) -> Case:
    x, weights, bias = floats(random, b, h, w, ci), floats(random, 3, 3, ci, co), floats(random, co)
    padded = np.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)))
    total = sum(padded[:, i : i + h, j : j + w] @ weights[i, j] for i, j in np.ndindex(3, 3))
    inputs = {"X": x, "W": weights, "Bias": bias}
    return Case(inputs, "Y", np.maximum(total + bias, 0), (b, h, w, ci, co))


def mandelbrot(_: Generator, h: int, w: int, limit: int = 64) -> Case:
    y, x = np.indices((h, w), np.float32)
    cr, ci = x * (3 / np.float32(w)) - 2, y * (2 / np.float32(h)) - 1
    zr, zi, steps = cr, ci, np.zeros((h, w), np.int32)
    for _step in range(limit):
        inside = zr * zr + zi * zi <= 4
        zr, zi = np.where(inside, (zr * zr - zi * zi + cr, 2 * zr * zi + ci), (zr, zi))
        steps += inside
    inputs = {"h": np.int64(h), "w": np.int64(w), "limit": np.int32(limit)}
    return Case(inputs, "Steps", steps, (), wrong_share=0.002)


def mandelbrot_launch(random: Generator, h: int, w: int) -> Case:
    return mandelbrot(random, h, w)


def launch_chain(random: Generator, m: int, n: int) -> Case:
    a, x, bias, skip = (
        np.float32(1.5),
        floats(random, m, n),
        floats(random, n),
        floats(random, m, n),
    )
    inputs = {"a": a, "X": x, "Bias": bias, "Skip": skip}
    return Case(inputs, "Y", a * np.maximum(x + bias, 0) + skip, (m, n))


def group_sum(random: Generator, m: int, n: int) -> Case:
    x = floats(random, m, n)
    return Case({"X": x}, "Y", x.sum(1), (m, n))


def fib(_: Generator, n: int) -> Case:
    value = np.linalg.matrix_power(np.array([[1, 1], [1, 0]]), n)[0, 1:]
    return Case({"n": np.int64(n)}, "Y", value, ())


Maker = Callable[..., Case]

# The twelve example kernels, each with a shape that fits the cache.
KERNELS: dict[Maker, tuple[int, ...]] = {
    **dict.fromkeys([saxpy, softmax, layernorm, qmatvec, blur, spmv], SHAPES[0]),
    **dict.fromkeys([transpose, gelu_residual, mandelbrot], SHAPES[0]),
    matmul: (96, 129, 201),
    attention: (2, 65, 48, 97),
    conv2d: (1, 23, 25, 16, 33),
}
STREAMING: tuple[Maker, ...] = (saxpy, softmax, layernorm, qmatvec, blur)
