"""matrix products against NumPy's OpenBLAS, and two threads against one"""

import os
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from cases import (
    CUBE,
    RAGGED,
    Array,
    Case,
    matmul,
    matmul_at,
    matmul_batched,
    matmul_bt,
    matmul_f64,
)
from harness import Contender, Context, Row, aligned_copy, in_process, race, ratio_row
from threadpoolctl import threadpool_info

# In a worker: the case that it has been given.
loaded: dict[str, Contender] = {}


def kernel_name() -> str:
    (blas,) = [pool for pool in threadpool_info() if pool["internal_api"] == "openblas"]
    return f"OpenBLAS {blas['version']} {blas['architecture']}"


def load(case: Case) -> None:
    a, b, c = map(aligned_copy, (*case.inputs.values(), case.expected))
    a = a.T if case.kernel == "matmul_at" else a
    b = b.T if case.kernel == "matmul_bt" else b
    loaded["case"] = in_process(lambda: np.matmul(a, b, c), c)


def take_turn(runs: int) -> tuple[float, Array]:
    return loaded["case"](runs)


def start_worker(**settings: str) -> tuple[Executor, str]:
    """OpenBLAS picks its kernel as it loads, so each kernel needs a process."""
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    os.environ.update(settings, OPENBLAS_NUM_THREADS="1")
    worker = ProcessPoolExecutor(1, get_context("spawn"))
    return worker, worker.submit(kernel_name).result()


def openblas(worker: Executor, case: Case) -> Contender:
    worker.submit(load, case).result()
    return lambda runs: worker.submit(take_turn, runs).result()


def products(context: Context) -> Iterator[tuple[Case, float]]:
    for cases, least in (
        (context.cases([matmul, matmul_f64], CUBE), 0.9),
        (context.cases([matmul], RAGGED, (48, 2048, 1536), (64, 64, 64)), 0.8),
        (context.cases([matmul_at, matmul_bt], CUBE, RAGGED), 0.8),
        (context.cases([matmul_batched], (16, 256, 256, 256)), 0.8),
    ):
        yield from ((case, least) for case in cases)


def rows(context: Context) -> Iterator[Row]:
    sides: dict[tuple[str, ...], tuple[Executor, str]] = {}
    for case, least in products(context):
        if not sides:
            sides[()] = start_worker()
            if "avx2" in Path("/proc/cpuinfo").read_text().split():
                sides[("--mcpu=haswell",)] = start_worker(OPENBLAS_CORETYPE="Haswell")
        contenders = {}
        for flags, (worker, _) in sides.items():
            contenders[" ".join(("tirc", *flags))] = context.tirc(case, "cpu", flags=flags)
            contenders[" ".join(("OpenBLAS", *flags))] = openblas(worker, case)
        times = iter(race(case, contenders))
        for flags, (_, kernel) in sides.items():
            name = f"{case.name} haswell" if flags else case.name
            yield ratio_row(name, next(times), next(times), least, kernel)
    for worker, _ in sides.values():
        worker.shutdown()
    for case in context.cases([matmul], CUBE):
        yield context.two_threads(case, 1.8)
