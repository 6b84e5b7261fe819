"""a call from Python to a library, on tiny arrays, against an empty TVM-FFI function in C"""

import timeit
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tvm_ffi
from harness import BENCH, CLANG, Context, Row, output_of

EMPTY = "int __tvm_ffi_empty(void *self, void *args, int count, void *result) { return 0; }\n"
CALLS = 2000
TURNS = 100
MOST_RATIO = 1.5


def load(path: Path) -> tvm_ffi.Module:
    return tvm_ffi.load_module(str(path))


def least_seconds(arguments: list[object], *functions: object) -> list[float]:
    timers = [timeit.Timer("f(*args)", globals={"f": f, "args": (*arguments,)}) for f in functions]
    turns = [[timer.timeit(CALLS) for timer in timers] for _ in range(TURNS)]
    return [min(times) / CALLS for times in zip(*turns, strict=True)]


def rows(context: Context) -> Iterator[Row]:
    folder = context.folder
    for kind in ("NumPy arrays", "TVM-FFI tensors"):
        name = f"saxpy of 4 on {kind}"
        if not context.wants(name):
            continue
        (folder / "empty.c").write_text(EMPTY)
        output_of(*CLANG, "-shared", "-fPIC", folder / "empty.c", "-o", folder / "empty.so")
        source = BENCH.parent / "examples" / "kernels" / "saxpy.tir"
        output_of(context.build / "tirc", source, "-o", folder / "saxpy.so")
        x, y = np.ones(4, np.float32), np.zeros(4, np.float32)
        ours, peer = least_seconds(
            [1.0, x, y] if kind == "NumPy arrays" else [1.0, *map(tvm_ffi.from_dlpack, (x, y))],
            load(folder / "saxpy.so").saxpy,
            load(folder / "empty.so").empty,
        )
        np.testing.assert_array_equal(y, CALLS * TURNS)
        yield Row(name, ours, peer, f">= {1 / MOST_RATIO:.2f}x", ours <= MOST_RATIO * peer)
