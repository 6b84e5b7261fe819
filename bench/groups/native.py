"""native code against the same loops under clang -O3 -march=native -ffast-math with libmvec"""

from collections.abc import Iterator

from cases import KERNELS, SHAPES, STREAMING, Case
from harness import Context, Row, race, ratio_row


def times(context: Context, case: Case) -> list[float]:
    return race(case, {"tirc": context.tirc(case, "cpu"), "clang": context.clang(case)})


def rows(context: Context) -> Iterator[Row]:
    for case in context.cases(STREAMING, *SHAPES):
        ours, peer = times(context, case)
        if case.kernel == "softmax":
            yield Row(case.name, ours, peer, "> 1x", ours < peer)
        else:
            yield ratio_row(case.name, ours, peer, 0.95)
    for case in context.cases(kernel for kernel in KERNELS if kernel not in STREAMING):
        ours, peer = times(context, case)
        yield Row(case.name, ours, peer)
