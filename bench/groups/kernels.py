"""launches: fused against unfused and against one C loop, and two threads against one"""

from collections.abc import Iterator

from cases import SHAPES, launch_chain, mandelbrot_launch
from harness import Context, Row, race, ratio_row


def rows(context: Context) -> Iterator[Row]:
    for case in context.cases([launch_chain], SHAPES[1]):
        contenders = {
            "tirc": context.tirc(case, "cpu"),
            "tirc without fuse": context.tirc(case, "cpu", flags=["--disable-pass=fuse"]),
            "clang": context.clang(case),
        }
        fused, unfused, by_hand = race(case, contenders)
        yield ratio_row(f"{case.name} unfused", fused, unfused, 2)
        yield ratio_row(f"{case.name} C loop", fused, by_hand, 0.9)
    for case in context.cases([mandelbrot_launch], (1024, 1031)):
        yield context.two_threads(case, 1.7)
