"""transpose against memcpy of the same bytes, and mandelbrot against its C twin"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from cases import mandelbrot, transpose
from harness import Context, Row, against_best, aligned_copy, in_process


def rows(context: Context) -> Iterator[Row]:
    for case in context.cases([transpose], (4096, 4096)):
        source, copy = aligned_copy(case.inputs["X"]), aligned_copy(case.inputs["X"])
        memcpy = in_process(partial(np.copyto, copy, source), copy.T)
        yield against_best(case, context.tirc(case, "cpu"), {"memcpy": memcpy}, 0.4)
    for case in context.cases([mandelbrot], (1024, 1024, 256)):
        yield against_best(case, context.tirc(case, "cpu"), {"clang": context.clang(case)}, 3)
