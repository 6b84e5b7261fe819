"""Checks the example kernels on an NVIDIA GPU, sanitizes them, and times them against their peers.

Run it in a folder from gpu_prepare.py. A wrong result, a sanitizer's report or a peer that cannot
run makes the status 1, once all the rest has been done. A missed target does not.
"""

import argparse
import re
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cases
import numpy as np
from cases import Case, Maker
from gpu_calls import Call, Gpu, GpuError

Shape = tuple[int, ...]
Contenders = dict[str, Callable[[], object]]

STEPS = ("check", "sanitize", "time")
TURNS, CALLS = 9, 20

# For each kernel ragged and round shapes, and last one that is tiny. The host picks a kernel by a
# row's length or the number of tiles, so the check and the sanitizer need a shape for each.
ROWS_OF_TWO = ((96, 1001), (512, 1024), (5, 37))
ROWS_OF_ANY_LENGTH = ((301, 75), (9, 4099), (8, 4096), (3, 40001), *ROWS_OF_TWO)
CHECKED: dict[Maker, tuple[Shape, ...]] = {
    **dict.fromkeys([*cases.KERNELS, cases.launch_chain, cases.group_sum], ROWS_OF_TWO),
    **dict.fromkeys([cases.softmax, cases.layernorm, cases.qmatvec], ROWS_OF_ANY_LENGTH),
    cases.matmul: ((196, 129, 201), (256, 256, 256), (1283, 27, 1301), (1280, 32, 1280), (5, 7, 9)),
    cases.attention: ((2, 65, 48, 97), (4, 128, 64, 128), (2, 3, 4, 5)),
    cases.conv2d: ((1, 23, 25, 16, 33), (2, 32, 32, 32, 64), (1, 3, 4, 2, 5)),
}


@dataclass
class Row:
    maker: Maker
    shape: Shape
    against: str
    target: float | None


# Each array has 256 MiB, five times the L2 cache of an H100 or an H200.
ROUND, ODD = (8192, 8192), (8191, 8193)
ROWS = [
    *(
        Row(maker, shape, "copy", 0.8 if maker is cases.transpose else 0.9)
        for maker in (cases.saxpy, cases.gelu_residual, cases.launch_chain, cases.transpose)
        for shape in (ROUND, ODD)
    ),
    *(
        Row(maker, shape, "framework", 0.9)
        for maker in (cases.softmax, cases.layernorm)
        for shape in ((65536, 1024), (16384, 4096), (16383, 4099))
    ),
    Row(cases.launch_chain, ROUND, "unfused", 2.5),
    Row(cases.matmul, (4096, 4096, 4096), "cublas", 0.6),
    Row(cases.matmul, (4095, 4097, 4099), "cublas", None),
]


def make_case(maker: Maker, shape: Shape) -> Case:
    case = maker(np.random.default_rng(0), *shape)
    case.kernel, case.name = maker.__name__, f"{maker.__name__} {'x'.join(map(str, shape))}"
    return case


class Run:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.gpu = Gpu(Path(__file__).resolve().parent)
        self.failures = 0

    def wants(self, maker: Maker) -> bool:
        return re.search(self.options.kernels, maker.__name__) is not None

    @contextmanager
    def attempt(self, what: str) -> Iterator[None]:
        """Time on a GPU is scarce, so one failure must not cost the other results."""
        try:
            yield
        except (Exception, SystemExit) as error:
            self.failures += 1
            print(f"FAILED {what}: {type(error).__name__}: {error}")

    def command(self, steps: Sequence[str], kernels: str) -> list[str]:
        tiny = ["--tiny"] if self.options.tiny else []
        return [sys.executable, __file__, *steps, f"--kernels={kernels}", *tiny]

    def survive_crash(self, step: str, maker: Maker) -> None:
        """After a kernel's crash CUDA serves a process no more, so a new one does the rest."""
        if self.gpu.is_usable():
            return
        steps = self.options.steps or STEPS
        others = "|".join(x.__name__ for x in CHECKED if self.wants(x) and x is not maker)
        if others:
            print(f"Starting again without {maker.__name__}")
            subprocess.run(self.command(steps[steps.index(step) :], f"^({others})$"), check=False)
        raise SystemExit(f"FAILED: {maker.__name__} crashed the device, see above")

    def check(self) -> None:
        for maker in filter(self.wants, CHECKED):
            for shape in CHECKED[maker][-1:] if self.options.tiny else CHECKED[maker]:
                case = make_case(maker, shape)
                with self.attempt(case.name):
                    for place in ("device", "unaligned", "host"):
                        result = Call(self.gpu, case.kernel, case, place).result()
                        case.check(f"tirc, with {place} memory,", result)
                    self.gpu.free_all()
                    print(f"right: {case.name}")
                self.survive_crash("check", maker)

    def sanitize(self) -> None:
        program = shutil.which("compute-sanitizer") or "/usr/local/cuda/bin/compute-sanitizer"
        checking = self.command(["check"], self.options.kernels)
        for tool in ("memcheck", "racecheck"):
            with self.attempt(f"compute-sanitizer's {tool}"):
                command = [program, "--tool", tool, "--error-exitcode", "1", *checking]
                done = subprocess.run(command, capture_output=True, text=True, check=False)
                lines = (done.stdout + done.stderr).splitlines()
                summaries = [line.strip("= ") for line in lines if "SUMMARY" in line]
                if done.returncode != 0 or not summaries:
                    report = [line for line in lines if not line.startswith("right: ")]
                    raise GpuError("\n".join(["its report starts", *report[:40]]))
                print(f"{tool}: {summaries[-1]}")

    def peers(self, row: Row, case: Case) -> Contenders:
        if row.against == "copy":  # which moves as many bytes as the kernel must
            arrays = [*case.inputs.values(), case.expected]
            return {"a device copy": self.gpu.copier(sum(x.nbytes for x in arrays if x.ndim) // 2)}
        if row.against == "unfused":
            unfused = Call(self.gpu, f"{case.kernel}_unfused", case)
            case.check("unfused", unfused.result())
            return {"unfused": unfused}
        import gpu_peers  # late, since the sanitizer's runs need no PyTorch

        sound: Contenders = {}
        for name, peer in getattr(gpu_peers, row.against)(case).items():
            with self.attempt(f"{name} on {case.name}, which leaves that row without it"):
                case.check(name, peer().cpu().numpy())
                sound[name] = peer
        return sound

    def race(self, contenders: Contenders) -> dict[str, float]:
        """They take turns, so that a change of the GPU's clock reaches all."""
        turns, calls = (1, 1) if self.options.tiny else (TURNS, CALLS)
        times = [[self.gpu.seconds(x, calls) for x in contenders.values()] for _ in range(turns)]
        return dict(zip(contenders, map(statistics.median, zip(*times, strict=True)), strict=True))

    def time_row(self, row: Row) -> str:
        shape = tuple(size % 7 + 3 for size in row.shape) if self.options.tiny else row.shape
        case = make_case(row.maker, shape)
        own = Call(self.gpu, case.kernel, case)
        case.check("tirc", own.result())
        earlier_failures = self.failures
        times = self.race({"tirc": own, **self.peers(row, case)})
        print(f"{case.name}:", ", ".join(f"{x} {1e6 * time:.1f} us" for x, time in times.items()))
        own_time = times.pop("tirc")
        best = min(times, key=times.__getitem__)
        ratio = times[best] / own_time
        verdict = ""
        if row.target:
            best_case = "met" if self.failures == earlier_failures else "unknown: a peer failed"
            verdict = f"{row.target}x, {best_case if ratio >= row.target else 'missed'}"
        cells = f"{1e6 * own_time:.1f} | {best} | {1e6 * times[best]:.1f} | {ratio:.2f}x"
        return f"| {case.name} | {cells} | {verdict} |"

    def time(self) -> None:
        table = ["| Kernel | tirc, us | Against | us | Ratio | At least |", "| --- " * 6 + "|"]
        for row in ROWS:
            if self.wants(row.maker):
                with self.attempt(f"{row.maker.__name__} against {row.against}"):
                    table.append(self.time_row(row))
                    self.gpu.free_all()
                self.survive_crash("time", row.maker)
        print(f"\nOn {self.gpu.name}:\n", *table, sep="\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", nargs="*", help=f"some of {', '.join(STEPS)}; by default all")
    parser.add_argument("--kernels", default="", help="a regular expression for their names")
    parser.add_argument("--tiny", action="store_true", help="sizes that only test this script")
    options = parser.parse_args()
    if not set(options.steps) <= set(STEPS):
        parser.error(f"the steps are {', '.join(STEPS)}")
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    try:
        run = Run(options)
    except GpuError as error:
        raise SystemExit(f"error: {error}") from None
    if not any(map(run.wants, CHECKED)):
        parser.error(f"no kernel's name matches '{options.kernels}'")
    for step in options.steps or STEPS:
        getattr(run, step)()
    if run.failures:
        print(f"\n{run.failures} FAILED: see above")
    return 1 if run.failures else 0


if __name__ == "__main__":
    sys.exit(main())
