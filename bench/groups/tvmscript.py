"""TOPI's operators, read from the TVMScript that TVM prints, against TVM's default build of it"""

from collections.abc import Callable, Iterator
from functools import partial
from statistics import geometric_mean
from typing import Any

import numpy as np
import tvm
from cases import Case, floats
from harness import Context, Row, aligned_copy, in_process, race
from tvm import te, topi

ROWS = (512, 768)
PICTURE = (1, 32, 56, 56)
OPERATORS: dict[str, tuple[Callable[..., Any], list[tuple[int, ...]]]] = {
    "matmul": (topi.matmul, [(256, 256), (256, 256)]),
    "dense": (topi.nn.dense, [(128, 384), (384, 384), (384,)]),
    "conv2d": (lambda x, w: topi.nn.conv2d_nchw(x, w, 1, 1, 1), [PICTURE, (32, 32, 3, 3)]),
    "max_pool": (lambda x: topi.nn.pool2d(x, (3, 3), (2, 2), (1, 1), (1,) * 4, "max"), [PICTURE]),
    "softmax": (topi.nn.softmax, [ROWS]),
    "layer_norm": (partial(topi.nn.layer_norm, axis=[1]), [ROWS, ROWS[1:], ROWS[1:]]),
    "add": (topi.add, [ROWS, ROWS[1:]]),
    "sigmoid": (topi.sigmoid, [ROWS]),
    "sum": (partial(topi.sum, axis=0), [ROWS]),
    "transpose": (topi.transpose, [ROWS]),
}


def measure(context: Context, name: str) -> Row:
    operator, shapes = OPERATORS[name]
    tensors = [te.placeholder(shape, name=f"X{i}") for i, shape in enumerate(shapes)]
    result = operator(*tensors)
    function = te.create_prim_func([*tensors, result])
    source = context.folder / f"{name}.py"
    source.write_text(function.script())

    random = np.random.default_rng(1)
    inputs = {f"X{i}": floats(random, *shape) for i, shape in enumerate(shapes)}
    output = np.zeros([int(extent) for extent in result.shape], np.float32)
    arrays = [aligned_copy(array) for array in [*inputs.values(), output]]
    built = tvm.compile(function, "llvm").jit()["main"]
    call = partial(built, *map(tvm.runtime.from_dlpack, arrays))
    call()
    case = Case(inputs, function.params[-1].name, arrays[-1].copy(), (), name=name)
    contenders = {"tirc": context.tirc(case, "cpu", source), "TVM": in_process(call, arrays[-1])}
    ours, peer = race(case, contenders)
    return Row(name, ours, peer)


def rows(context: Context) -> Iterator[Row]:
    measured = []
    for name in filter(context.wants, OPERATORS):
        measured.append(measure(context, name))
        yield measured[-1]
    if len(measured) > 1:
        ours = geometric_mean(row.ours for row in measured)
        yield Row("geometric mean", ours, geometric_mean(row.peer for row in measured))
