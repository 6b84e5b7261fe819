"""compiling each kernel to .svm, then to .o, against clang -c of its C twin, as whole processes"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from cases import KERNELS
from harness import BENCH, CLANG, ROUNDS, Context, Row, output_of, ratio_row, seconds_of

Command = list[str | Path]


def least_seconds(*commands: Command) -> list[float]:
    rounds = [[seconds_of(partial(output_of, *each)) for each in commands] for _ in range(ROUNDS)]
    return [min(times) for times in zip(*rounds, strict=True)]


def peak_mib(command: Command) -> float:
    """GNU time does the measuring, because a child of Python inherits Python's own peak."""
    return int(output_of("time", "--format=%M", "--output=/dev/stdout", *command)) / 1024


def rows(context: Context) -> Iterator[Row]:
    module = context.folder / "kernel.svm"
    timed: list[Row] = []
    native: list[Row] = []
    peaks: list[tuple[float, float]] = []
    for case in context.cases(KERNELS):
        ours = context.compiler(case, ".svm")
        twin = BENCH / "twins" / f"{case.kernel}.c"
        peer: Command = [*CLANG, "-c", twin, "-o", context.folder / "twin.o"]
        to_module, to_object, clang = least_seconds(ours, context.compiler(case, ".o"), peer)
        native.append(ratio_row(f"{case.kernel} to .o", to_object, clang, 0.2))
        peaks.append((peak_mib(ours), peak_mib(peer)))
        case.check("the .svm", context.tirc(case, "vm", module)(1)[1])
        timed.append(Row(case.kernel, to_module, clang))
        yield timed[-1]
    if timed:
        our_mean = geometric_mean(row.ours for row in timed)
        peer_mean = geometric_mean(row.peer for row in timed)
        yield ratio_row(f"geometric mean of {len(timed)}", our_mean, peer_mean, 10)
        our_peak, peer_peak = map(max, zip(*peaks, strict=True))
        yield Row("greatest peak memory", our_peak, peer_peak, "< 16 MiB", our_peak < 16, "MiB")
    yield from native
