"""CPU time and peak memory of a process on ten times the program, against once; at most 15x"""

import resource
import subprocess
from collections.abc import Iterator
from pathlib import Path

from families import FAMILIES, program, suffix
from harness import Context, Row, output_of

from groups.compile import Command

MOST = 15
FIRST_COUNT, LAST_COUNT = 2, 2048
SECONDS_OF_WORK = 0.03  # at the smaller count, beyond what starting takes
TURNS = 2

# Each family goes through the first two. Past those, a few of them stand for the rest.
OUTPUTS = {
    "svm": ["-o", "out.svm"],
    "o": ["-o", "out.o"],
    "tir": ["-o", "out.tir"],
    "spv": ["-o", "out.spv"],
    "ptx": ["-o", "out.ptx"],
    "svm -O0": ["-O0", "-o", "out.svm"],
    "o -O0": ["-O0", "-o", "out.o"],
}
WAYS = [*OUTPUTS, "fmt", "ref", "load"]
IN_EVERY_WAY = ["loop_of_updates", "nest_chain", "functions", "launch_chain", "tvm_block_chain"]


def command(context: Context, family: str, way: str, count: int) -> Command:
    tirc = context.build / "tirc"
    source = context.folder / f"in{suffix(family)}"
    text = program(family, count)
    source.write_text(text)
    sizes = ["m=4", "n=4"] if "m, n" in text else ["n=4"]
    if way == "fmt":
        return [tirc, "fmt", source]
    if way == "ref":
        return [tirc, "run", source, "--on=ref", *sizes]
    if way == "load":
        output_of(tirc, source, "-O0", "-o", context.folder / "in.svm")
        return [tirc, "run", context.folder / "in.svm", *sizes]
    *options, output = OUTPUTS[way]
    return [tirc, source, *options, context.folder / output]


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cost(context: Context, family: str, way: str, count: int) -> tuple[float, float]:
    """Seconds and MiB. GNU time takes the peak, because a child of Python inherits Python's."""
    peak: Path = context.folder / "peak"
    timed = ["time", "--format=%M", f"--output={peak}", *command(context, family, way, count)]
    seconds = []
    for _ in range(TURNS):
        before = children_seconds()
        subprocess.run(timed, check=True, capture_output=True)
        seconds.append(children_seconds() - before)
    return min(seconds), int(peak.read_text()) / 1024


def growth(context: Context, family: str, way: str) -> Iterator[Row]:
    start = cost(context, family, way, 1)[0]
    count = FIRST_COUNT
    once = cost(context, family, way, count)
    while once[0] - start < SECONDS_OF_WORK and count < LAST_COUNT:
        count *= 2
        once = cost(context, family, way, count)
    tenfold = cost(context, family, way, 10 * count)
    names = (f"{family} {way}", "  peak memory")
    for name, small, large, unit in zip(names, once, tenfold, ("s", "MiB"), strict=True):
        note = f"{count} and {10 * count}"
        yield Row(name, small, large, f"<= {MOST}x", large <= MOST * small, unit, note)


def rows(context: Context) -> Iterator[Row]:
    for family in FAMILIES:
        for way in WAYS if family in IN_EVERY_WAY else WAYS[:2]:
            if context.wants(f"{family} {way}") and (way, suffix(family)) != ("fmt", ".py"):
                yield from growth(context, family, way)
