"""What every group of benchmarks shares: the rows, the contenders and the race between them."""

import json
import mmap
import re
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle
from pathlib import Path

import numpy as np
from cases import KERNELS, ROOT, Array, Case, Maker

BENCH = ROOT / "bench"
CLANG = ["clang-19", "-O3", "-march=native", "-ffast-math", "-fveclib=libmvec"]
PAGE_OFFSETS = cycle(range(0, 4096, 5 * 64))
ROUNDS = 7
SECONDS_A_TURN = 0.05
SECONDS_A_RACE = 4  # after which three rounds will do
SECONDS_A_LONG_CALL = 0.5  # which evens out noise by itself, so that one turn will do

# Calls a kernel so many times. Gives the least time of one call, and the result.
Contender = Callable[[int], tuple[float, Array]]


@dataclass
class Row:
    name: str
    ours: float
    peer: float
    target: str = ""  # empty for a row that is only for information
    met: bool = True
    unit: str = "s"
    note: str = ""  # which of the peer's versions ran


def ratio_row(name: str, ours: float, peer: float, least: float, note: str = "") -> Row:
    return Row(name, ours, peer, f">= {least:g}x", peer / ours >= least, note=note)


def output_of(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return done.stdout


def seconds_of(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def aligned_copy(array: Array) -> Array:
    """As tirc's buffers are: in huge pages, and a few cache lines on from the one before."""
    skipped = next(PAGE_OFFSETS)
    block = mmap.mmap(-1, skipped + array.nbytes, mmap.MAP_PRIVATE)
    block.madvise(mmap.MADV_HUGEPAGE)
    copy = np.frombuffer(block, array.dtype, offset=skipped).reshape(array.shape)
    copy[...] = array
    return copy


def in_process(call: Callable[[], object], result: Array) -> Contender:
    """A call that writes `result`. As in `tirc bench`, one more call warms up."""

    def contender(runs: int) -> tuple[float, Array]:
        result.fill(0)
        call()
        return min(seconds_of(call) for _ in range(runs)), result

    return contender


def race(case: Case, contenders: dict[str, Contender]) -> list[float]:
    """Each contender's least time. They take turns, so that noise falls on all alike."""
    best = dict.fromkeys(contenders, float("inf"))
    checked: dict[str, Array] = {}
    deadline = time.monotonic() + SECONDS_A_RACE
    for finished in range(ROUNDS):
        if finished >= 3 and time.monotonic() > deadline:
            break
        for who, contender in contenders.items():
            if finished > 0 and best[who] > SECONDS_A_LONG_CALL:
                continue
            seconds, result = contender(max(1, int(SECONDS_A_TURN / best[who])))
            if who not in checked or not np.array_equal(result, checked[who]):
                case.check(who, result)
                checked[who] = result.copy()
            best[who] = min(best[who], seconds)
    return list(best.values())


def against_best(case: Case, ours: Contender, peers: dict[str, Contender], least: float) -> Row:
    our_time, *times = race(case, {"tirc": ours, **peers})
    peer_time, who = min(zip(times, peers, strict=True))
    return ratio_row(case.name, our_time, peer_time, least, who)


@dataclass
class Context:
    build: Path
    folder: Path  # for temporary files
    group: str
    pattern: str

    def wants(self, name: str) -> bool:
        return re.search(self.pattern, f"{self.group}/{name}") is not None

    def cases(self, makers: Iterable[Maker], *shapes: tuple[int, ...]) -> Iterator[Case]:
        """The wanted cases of each kernel, at each shape or else at its usual one."""
        for maker in makers:
            for shape in shapes or [KERNELS[maker]]:
                name = f"{maker.__name__} {'x'.join(map(str, shape))}"
                if self.wants(name):
                    case = maker(np.random.default_rng(1), *shape)
                    yield replace(case, kernel=maker.__name__, name=name)

    def tirc(
        self, case: Case, on: str, program: Path | None = None, *, flags: Iterable[str] = ()
    ) -> Contender:
        arguments = []
        for name, value in case.inputs.items():
            if value.ndim > 0:
                np.save(self.folder / f"{name}.npy", value)
            arguments.append(f"{name}={self.folder / f'{name}.npy' if value.ndim > 0 else value!s}")
        saved = self.folder / "saved"
        command = [str(self.build / "tirc"), "bench", str(program or case.source), *arguments]

        def contender(runs: int) -> tuple[float, Array]:
            options = ["--json", "--threads=1", f"--on={on}", f"--save={saved}", f"--runs={runs}"]
            seconds = json.loads(output_of(*command, *options, *flags))["min_s"]
            return seconds, take(saved / f"{case.output}.npy", np.load)

        return contender

    def two_threads(self, case: Case, least: float) -> Row:
        flags = ("--threads=2", "--threads=1")
        two, one = race(case, {f"tirc {f}": self.tirc(case, "cpu", flags=[f]) for f in flags})
        return ratio_row(f"{case.name} on 2 threads", two, one, least)

    def peer(self, case: Case, *host: str | Path) -> Contender:
        """A twin under its host, which takes: KERNEL RUNS out|inout RESULT_FILE ARGUMENT...
        An argument is TYPE:VALUE, or for a buffer TYPE:COUNT:FILE. The last buffer is the result.
        Like `tirc bench`, a host restores `inout` data untimed."""
        passing = "inout" if case.output in case.inputs else "out"
        values = {**case.inputs}
        values.setdefault(case.output, np.zeros(case.expected.shape, case.expected.dtype))
        arguments = []
        for name, value in values.items():
            path = self.folder / f"{name}.raw"
            value.tofile(path)
            tail = f"{value.size}:{path}" if value.ndim > 0 else str(value)
            arguments.append(f"{value.dtype.str[1:]}:{tail}")
        arguments += [f"i8:{size}" for size in case.sizes]
        result = self.folder / "result.raw"

        def contender(runs: int) -> tuple[float, Array]:
            seconds = float(output_of(*host, case.kernel, str(runs), passing, result, *arguments))
            return seconds, take(result, lambda path: np.fromfile(path, case.expected.dtype))

        return contender

    def compiler(self, case: Case, suffix: str) -> list[str | Path]:
        return [self.build / "tirc", case.source, "-o", self.folder / f"kernel{suffix}"]

    def lua(self, case: Case) -> Contender:
        return self.peer(case, "lua5.4", BENCH / "lua" / "host.lua")

    def clang(self, case: Case) -> Contender:
        return self.peer(case, self.twin_host)

    @cached_property
    def twin_host(self) -> Path:
        return self.link(*sorted((BENCH / "twins").glob("*.c")))

    def link(self, *sources: str | Path) -> Path:
        host = self.folder / "twins"
        includes = [f"-I{ROOT / 'lib'}", f"-I{ROOT / 'include'}", "-D_GNU_SOURCE"]
        libraries = [str(self.build / "libtirc-runtime.a"), "-lffi", "-lmvec", "-lm"]
        output_of(*CLANG, *includes, *sources, *libraries, "-rdynamic", "-o", host)
        return host


def take(path: Path, read: Callable[[Path], Array]) -> Array:
    """Reads a result and removes it, so that it cannot pass for a later one."""
    result = read(path)
    path.unlink()
    return result
