# RUN: %python %s 1 8
"""Random chains of slices and reshapes, passed on through calls, against NumPy's own views."""

import math
import random
import sys

import numpy as np
from harness import run


def bound(rng, value):
    """As a constant, or known only at run time."""
    return f"{value} + zero" if rng.random() < 0.5 else str(value)


def sliced(rng, text, view):
    cuts, words = [], []
    for extent in view.shape[: rng.randint(0, view.ndim)]:
        start = rng.randint(0, extent // 2)
        end = rng.randint(max(start, extent - 1), extent)
        choices = [(slice(None), ".."), (slice(start, None), f"{bound(rng, start)}..")]
        choices.append((slice(start, end), f"{bound(rng, start)}..{bound(rng, end)}"))
        if start < extent:
            choices.append((start, bound(rng, start)))
        cut, word = rng.choice(choices)
        cuts.append(cut)
        words.append(word)
    return f"{text}[{', '.join(words)}]", view[(*cuts, ...)]


def reshaped(rng, text, view):
    shape = []
    for _ in range(rng.randint(0, 2)):
        left = view.size // math.prod(shape)
        shape.append(rng.choice([d for d in range(1, 13) if left % d == 0]))
    shape.append(view.size // math.prod(shape))
    rng.shuffle(shape)
    return f"reshape({text}, {', '.join(bound(rng, d) for d in shape)})", view.reshape(shape)


def signature(name, rank):
    shape, strides = (", ".join(f"{word}{d}" for d in range(rank)) for word in "ns")
    return f"func @{name}(zero: index, X: inout i32[{shape}] strides [{strides}])"


def chain(rng, name, view):
    """Functions of which the last adds each element's position in `view`, as NumPy does here."""
    source = ""
    for level in range(3):
        source += signature(f"{name}_{level}", view.ndim)
        text = "X"
        for _ in range(rng.randint(0, 2)):
            may_reshape = view.flags.c_contiguous and view.ndim > 0 and rng.random() < 0.5
            text, view = (reshaped if may_reshape else sliced)(rng, text, view)
        source += f" {{ @{name}_{level + 1}(zero, {text}); }}\n"
    view += np.arange(1, view.size + 1, dtype="i4").reshape(view.shape)
    ids = [f"i{d}" for d in range(view.ndim)]
    ranges = ", ".join(["once in 0..1", *(f"i{d} in 0..n{d}" for d in range(view.ndim))])
    body = f"var at: i32 = 0; for {ranges} {{ at += 1; X[{', '.join(ids)}] += at; }}"
    return f"{source}{signature(f'{name}_3', view.ndim)} {{ {body} }}\n"


first, count = map(int, sys.argv[1:3])
for seed in range(first, first + count):
    rng = random.Random(seed)
    wanted = np.zeros((5, 4, 6, 4), "i4")
    source = "".join(chain(rng, f"f{i}", wanted[i]) for i in range(len(wanted)))
    calls = "".join(f"@f{i}_0(zero, X[{i}]); " for i in range(len(wanted)))
    shape = "5, 4, 6, 4" if seed % 2 else "a, b, c, d"
    source += f"func @main(zero: index, X: inout i32[{shape}]) {{ {calls}}}\n"
    for engine, level in ("ref", "-O0"), ("vm", "-O0"), ("vm", "-O2"):
        found = run(source, engine, level, zero=0, X=np.zeros_like(wanted))["X"]
        np.testing.assert_array_equal(found, wanted, f"seed {seed} on {engine} {level}\n{source}")
