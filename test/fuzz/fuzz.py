"""The differential fuzzer: compares tirc's engines with its reference on random programs.

docs/testing.md describes it. A seed decides everything that is done with its program.
"""

import argparse
import functools
import multiprocessing
import shlex
import sys
import tempfile
from collections import Counter
from pathlib import Path

from trial import ENGINES, Trial
from worker import Fault, Worker

SEEDS_IN_A_BATCH = 250
SEEDS_IN_A_REPORT = 10000  # so that a run that is cut short still tells something


def engines_of(trial, arguments):
    if arguments.only:
        return arguments.only
    # Only OpenCL lowers ESIMD code, of which there is little.
    wants_opencl = "esimd kernel" in trial.text and trial.seed % 8 == 0
    names = [
        name
        for name, engine in ENGINES.items()
        if trial.seed % engine.period == engine.turn or (name == "opencl" and wants_opencl)
        if name not in arguments.without
    ]
    return [name for name in names if name != "vm" or "gpu-on-vm" not in names]


def describe(seed, fault, folder):
    """Keeps the program, with a command that shows the fault again."""
    path = folder / f"{seed}.tir"
    command = shlex.join(
        ["tirc", *(word.replace("FILE", str(path)) for word in fault.answer.words)]
    )
    folder.mkdir(parents=True, exist_ok=True)
    path.write_text(fault.answer.program)
    errors = fault.answer.errors.replace("FILE", str(path))[-1500:]
    return f"seed {seed}: {fault.kind}\n  {command}\n{errors}"


def run_batch(arguments, scratch, seeds):
    """Gives the counts of the facts, and a report for each fault."""
    tally, reports = Counter(), []
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        worker = Worker(arguments.build, Path(folder))
        signatures = dict(line.split() for line in worker.ask("steps").output.splitlines())
        tally.update({("changed by", name): 0 for name in worker.ask("passes").output.split()})
        tally.update({("steps", name): 0 for name in signatures})
        for seed in seeds:
            trial = Trial(seed, worker, signatures, arguments.scripts)
            try:
                trial.run(engines_of(trial, arguments))
            except Fault as fault:
                reports.append(describe(seed, fault, arguments.faults))
            tally.update(trial.facts)
            if reports and arguments.stop:
                break
        if worker.stop():
            reports.append(f"seeds {seeds}: the worker failed at its end\n{worker.log.read_text()}")
    return tally, reports


def count_programs(tally):
    return sum(count for (heading, _), count in tally.items() if heading == "drawn")


def print_tally(tally, seed, faults):
    for heading in sorted({heading for heading, _ in tally}):
        counts = sorted((word, count) for (its, word), count in tally.items() if its == heading)
        print(f"{heading}:", ", ".join(f"{word} {count}" for word, count in counts))
    print(f"{count_programs(tally)} programs from seed {seed}: {faults} faults\n", flush=True)


def read_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder that has fuzz-worker")
    parser.add_argument("--seed", type=int, default=0, help="of the first program")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=1)
    choices = {"choices": ENGINES, "nargs": "+", "default": [], "metavar": "ENGINE"}
    parser.add_argument("--only", **choices, help=f"of {', '.join(ENGINES)}; for every seed")
    parser.add_argument("--without", **choices)
    parser.add_argument("--faults", type=Path, help="where to keep them; default: BUILD/faults")
    parser.add_argument("--scripts", action="store_true", help="give each program a schedule")
    parser.add_argument("--stop", action="store_true", help="at the first fault")
    arguments = parser.parse_args()
    arguments.faults = arguments.faults or arguments.build / "faults"
    return arguments


def main():
    arguments = read_arguments()
    seeds = range(arguments.seed, arguments.seed + arguments.count)
    batches = [seeds[at : at + SEEDS_IN_A_BATCH] for at in range(0, len(seeds), SEEDS_IN_A_BATCH)]
    tally, faults = Counter(), 0
    with tempfile.TemporaryDirectory() as scratch, multiprocessing.Pool(arguments.jobs) as pool:
        for counts, reports in pool.imap(functools.partial(run_batch, arguments, scratch), batches):
            tally.update(counts)
            faults += len(reports)
            print(*reports, sep="\n", end="", flush=True)
            if faults and arguments.stop:
                break
            if count_programs(tally) in range(0, arguments.count, SEEDS_IN_A_REPORT):
                print_tally(tally, arguments.seed, faults)
    print_tally(tally, arguments.seed, faults)
    return faults > 0


if __name__ == "__main__":
    sys.exit(main())
