"""the VM against the same loops in Lua 5.4"""

from collections.abc import Iterator
from itertools import chain

from cases import SHAPES, STREAMING, fib, spmv
from harness import Context, Row, race, ratio_row


def rows(context: Context) -> Iterator[Row]:
    vectorized = context.cases(STREAMING, *SHAPES)
    scalar = chain(context.cases([spmv], *SHAPES), context.cases([fib], (30,)))
    for cases, least in ((vectorized, 10), (scalar, 1)):
        for case in cases:
            contenders = {"tirc": context.tirc(case, "vm"), "Lua": context.lua(case)}
            ours, peer = race(case, contenders)
            yield ratio_row(case.name, ours, peer, least)
