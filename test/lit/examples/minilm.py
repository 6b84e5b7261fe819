# RUN: %python %s %root/examples/minilm/minilm.tir %t
"""The encoder against NumPy, with two layers of random weights and a padded sentence."""

import math
import sys
from pathlib import Path

import numpy as np
from harness import tirc

WIDTH, HEADS, LAYERS = 384, 12, 2
rng = np.random.default_rng(1)
shapes = {"Words": (11, WIDTH), "Places": (9, WIDTH), "Segments": (2, WIDTH)}
shapes |= {"FirstNorm": (2, WIDTH), "MixNorm": (LAYERS, 2, WIDTH), "DownNorm": (LAYERS, 2, WIDTH)}
w = {name: rng.normal(size=shape).astype("f4") for name, shape in shapes.items()}
for name, rows, columns in ("Qkv", 1, 3), ("Mix", 1, 1), ("Up", 1, 4), ("Down", 4, 1):
    w[name] = rng.normal(0, 0.05, (LAYERS, rows * WIDTH, columns * WIDTH)).astype("f4")
    w[name + "Bias"] = rng.normal(size=(LAYERS, columns * WIDTH)).astype("f4")
ids = rng.integers(0, 11, (2, 7))
mask = (np.arange(7) < [[7], [4]]).astype("i8")


def normalize(x, norm):
    x = x - x.mean(-1, keepdims=True)
    return x / x.std(-1, keepdims=True) * norm[0] + norm[1]


def encode(words):
    """One sentence, which needs no mask."""
    x = w["Words"][words].astype("f8") + w["Places"][: len(words)] + w["Segments"][0]
    x = normalize(x, w["FirstNorm"])
    for i in range(LAYERS):
        projected = x @ w["Qkv"][i] + w["QkvBias"][i]
        q, k, v = projected.reshape(len(x), 3, HEADS, -1).transpose(1, 2, 0, 3)
        p = np.exp(q @ k.mT / math.sqrt(WIDTH / HEADS))
        attended = np.hstack(p / p.sum(-1, keepdims=True) @ v)
        x = normalize(x + attended @ w["Mix"][i] + w["MixBias"][i], w["MixNorm"][i])
        hidden = x @ w["Up"][i] + w["UpBias"][i]
        hidden *= (1 + np.vectorize(math.erf)(hidden / math.sqrt(2))) / 2
        x = normalize(x + hidden @ w["Down"][i] + w["DownBias"][i], w["DownNorm"][i])
    return x.mean(0) / np.linalg.norm(x.mean(0))


folder = Path(sys.argv[2])
folder.mkdir(exist_ok=True)
arguments = {"Ids": ids, "Mask": mask, **w}
for name, value in arguments.items():
    np.save(folder / name, value)
files = [f"{name}={folder / name}.npy" for name in arguments]
tirc("run", sys.argv[1], *files, "--on=vm", f"--save={folder}")
wanted = [encode(row[keep == 1]) for row, keep in zip(ids, mask, strict=True)]
np.testing.assert_allclose(np.load(folder / "Embeddings.npy"), wanted, atol=1e-5)
