# RUN: %python %s
"""Each example kernel gives NumPy's results on every engine, on ragged and empty shapes."""

import math

import numpy as np
from harness import KERNELS, expect

random = np.random.default_rng(1)


def floats(*shape):
    return random.uniform(-2, 2, shape).astype(np.float32)


def integers(dtype, *shape):
    return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def normalized_exponentials(scores):
    powers = np.exp(scores - scores.max(-1, keepdims=True, initial=-np.inf))
    return powers / powers.sum(-1, keepdims=True)


def saxpy(n):
    X, Y = floats(n), floats(n)
    return {"a": 1.5, "X": X, "Y": Y}, {"Y": 1.5 * X + Y}


def matmul(m, p, n):
    A, B = floats(m, p), floats(p, n)
    return {"A": A, "B": B}, {"C": A.astype(float) @ B}


def transpose(m, n):
    X = floats(m, n)
    return {"X": X}, {"Y": X.T}


def softmax(m, n):
    X = 5 * floats(m, n)
    return {"X": X}, {"Y": normalized_exponentials(X.astype(float))}


def layernorm(m, n):
    X, Gain, Bias = floats(m, n), floats(n), floats(n)
    Y = (X - X.mean(1, keepdims=True)) / np.sqrt(X.var(1, keepdims=True) + 1e-5) * Gain + Bias
    return {"X": X, "Gain": Gain, "Bias": Bias, "eps": 1e-5}, {"Y": Y}


def qmatvec(m, n):
    W, Scale, X = integers(np.int8, m, n), floats(m), integers(np.uint8, n)
    return {"W": W, "Scale": Scale, "X": X}, {"Y": (W.astype(int) @ X) * Scale}


def blur(h, w):
    Image = integers(np.uint16, h, w)
    Rows = (Image[:, :-2] + Image[:, 1:-1] + Image[:, 2:]) // 3
    return {"Image": Image}, {"Blurred": (Rows[:-2] + Rows[1:-1] + Rows[2:]) // 3}


def gelu_residual(m, n):
    X, Bias, Skip = floats(m, n), floats(n), floats(m, n)
    erf = np.vectorize(math.erf, otypes=[float])
    Y = 0.5 * (X + Bias) * (1 + erf((X + Bias) / math.sqrt(2))) + Skip
    return {"X": X, "Bias": Bias, "Skip": Skip}, {"Y": Y}


def spmv(rows, n):
    Dense = floats(rows, n) * (random.random((rows, n)) < random.random((rows, 1)))
    Starts = np.concatenate([[0], np.count_nonzero(Dense, axis=1).cumsum()]).astype(np.int32)
    Columns, X = Dense.nonzero()[1].astype(np.int32), floats(n)
    return {"Starts": Starts, "Columns": Columns, "Values": Dense[Dense != 0], "X": X}, {
        "Y": Dense.astype(float) @ X
    }


def conv2d(b, h, w, ci, co):
    X, W, Bias = floats(b, h, w, ci), floats(3, 3, ci, co), floats(co)
    Padded = np.pad(X.astype(float), [(0, 0), (1, 1), (1, 1), (0, 0)])
    total = sum(Padded[:, y : y + h, x : x + w] @ W[y, x] for y in range(3) for x in range(3))
    return {"X": X, "W": W, "Bias": Bias}, {"Y": np.maximum(total + Bias, 0)}


def attention(h, s, t, d):
    Q, K, V = floats(h, s, d), floats(h, t, d), floats(h, t, d)
    scores = Q.astype(float) @ K.transpose(0, 2, 1) / math.sqrt(d)
    return {"Q": Q, "K": K, "V": V}, {"O": normalized_exponentials(scores) @ V}


def mandelbrot(h, w):
    y, x = np.indices((h, w), np.float32)
    with np.errstate(all="ignore"):
        cr, ci = x * (3 / np.float32(w)) - 2, y * (2 / np.float32(h)) - 1
        zr, zi, Steps, inside = cr, ci, np.zeros((h, w), np.int32), True
        for _ in range(60):
            inside = inside & (zr * zr + zi * zi <= 4)
            Steps += inside
            zr, zi = zr * zr - zi * zi + cr, 2 * zr * zi + ci
    return {"h": h, "w": w, "limit": 60}, {"Steps": Steps}


def group_sum(m, n):
    X = floats(m, n)
    return {"X": X}, {"Y": X.sum(1, np.float64)}


def launch_chain(m, n):
    X, Bias, Skip = floats(m, n), floats(n), floats(m, n)
    return {"a": 1.5, "X": X, "Bias": Bias, "Skip": Skip}, {
        "Y": 1.5 * np.maximum(X + Bias, 0) + Skip
    }


SHAPES = {
    attention: [(2, 5, 37, 19), (2, 3, 0, 4)],
    blur: [(7, 333), (2, 9)],
    conv2d: [(2, 4, 5, 3, 19), (1, 2, 3, 0, 2)],
    gelu_residual: [(3, 331), (4, 0)],
    group_sum: [(5, 331), (3, 7), (2, 0), (0, 9)],
    launch_chain: [(7, 139), (1, 1), (3, 0), (0, 5)],
    layernorm: [(3, 331), (0, 5)],
    mandelbrot: [(21, 37), (3, 0)],
    matmul: [(5, 37, 139), (3, 0, 4)],
    qmatvec: [(5, 331), (3, 0)],
    saxpy: [(331,), (0,)],
    softmax: [(3, 331), (2, 0)],
    spmv: [(17, 150), (0, 3)],
    transpose: [(37, 139), (0, 3)],
}

assert {kernel.__name__ for kernel in SHAPES} == {path.stem for path in KERNELS.glob("*.tir")}
for kernel, shapes in SHAPES.items():
    source = (KERNELS / f"{kernel.__name__}.tir").read_text()
    # One fused rounding can change how long an orbit lasts.
    options = ["--fp=strict"] if kernel is mandelbrot else []
    tolerance = 0 if kernel in (blur, mandelbrot, transpose) else 3e-5
    for shape in shapes:
        arguments, wanted = kernel(*shape)
        expect(source, wanted, *options, tolerance=tolerance, **arguments)
