"""compiling each kernel to .svm against clang -c of its C twin, as whole processes"""

import time
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean

from cases import KERNELS
from harness import BENCH, CLANG, ROUNDS, Context, Row, output_of, ratio_row

Command = list[str | Path]


def seconds(command: Command) -> float:
    start = time.perf_counter()
    output_of(*command)
    return time.perf_counter() - start


def peak_mib(command: Command) -> float:
    """GNU time does the measuring, because a child of Python inherits Python's own peak."""
    return int(output_of("time", "--format=%M", "--output=/dev/stdout", *command)) / 1024


def rows(context: Context) -> Iterator[Row]:
    module = context.folder / "kernel.svm"
    timed: list[Row] = []
    peaks: list[tuple[float, float]] = []
    for case in context.cases(KERNELS):
        ours: Command = [context.build / "tirc", case.source, "-o", module]
        twin = BENCH / "twins" / f"{case.kernel}.c"
        peer: Command = [*CLANG, "-c", twin, "-o", context.folder / "twin.o"]
        our_times, peer_times = zip(
            *[(seconds(ours), seconds(peer)) for _ in range(ROUNDS)], strict=True
        )
        peaks.append((peak_mib(ours), peak_mib(peer)))
        case.check("the .svm", context.tirc(case, "vm", module)(1)[1])
        timed.append(Row(case.kernel, min(our_times), min(peer_times)))
        yield timed[-1]
    if timed:
        our_mean = geometric_mean(row.ours for row in timed)
        peer_mean = geometric_mean(row.peer for row in timed)
        yield ratio_row(f"geometric mean of {len(timed)}", our_mean, peer_mean, 10)
        our_peak, peer_peak = map(max, zip(*peaks, strict=True))
        yield Row("greatest peak memory", our_peak, peer_peak, "< 16 MiB", our_peak < 16, "MiB")
