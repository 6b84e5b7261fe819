"""the VM against NumPy's fastest saxpy: in place, on whole arrays or in blocks that fit a cache"""

import time
from collections.abc import Iterator

import numpy as np
from cases import SHAPES, Case, saxpy
from harness import Contender, Context, Row, against_best, aligned_copy


def numpy_saxpy(case: Case, block: int) -> Contender:
    a, x, y = case.inputs["a"], aligned_copy(case.inputs["X"]), aligned_copy(case.inputs["Y"])
    product = aligned_copy(x[:block])
    pieces = [
        (x[i : i + block], y[i : i + block], product[: len(x) - i]) for i in range(0, len(x), block)
    ]

    def one_call() -> float:
        y[:] = case.inputs["Y"]
        start = time.perf_counter()
        for x_piece, y_piece, product_piece in pieces:
            np.multiply(x_piece, a, product_piece)
            np.add(product_piece, y_piece, y_piece)
        return time.perf_counter() - start

    return lambda runs: (min(one_call() for _ in range(runs)), y)


def rows(context: Context) -> Iterator[Row]:
    for case in context.cases([saxpy], *SHAPES):
        blocks = (1 << 13, 1 << 15, 1 << 17, case.expected.size)
        peers = {f"NumPy in blocks of {block}": numpy_saxpy(case, block) for block in blocks}
        yield against_best(case, context.tirc(case, "vm"), peers, 0.5)
