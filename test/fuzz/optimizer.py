"""Checks that the passes keep the meaning of random programs, and that their output reads back.

A failure is cut down to a few lines, and printed with the options and the seed that show it.
"""

import argparse
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from programs import draw

OPTIMIZERS = ["inline", "simplify", "bounds", "cse", "hoist", "dce", "contract", "unroll"]
LOWERINGS = ["sequence", "check-subscripts", "flatten", "predicate", "expand-division"]
PASSES = [*OPTIMIZERS, *LOWERINGS, "devectorize", "simplify", "bounds"]


class Fault(Exception):
    """Its arguments are the kind of fault, and what shows it."""


def vectorize_step(choose):
    tail = choose(["auto", "mask", "scalar", f"none,align={choose([1, 2, 8])}"])
    bits, interleave = choose([64, 128, 256, 512]), choose([1, 1, 2, 4])
    return f"vectorize{{tail={tail},bits={bits},interleave={interleave}}}"


def draw_options(seed):
    """One -O level, the usual order of passes under some tail, and any order at all."""
    chance = random.Random(seed)
    order = chance.sample(PASSES, chance.randrange(2, 10))
    order.insert(chance.randrange(len(order) + 1), vectorize_step(chance.choice))
    usual = f"check-subscripts,inline,simplify,bounds,{vectorize_step(chance.choice)},simplify"
    usual += ",bounds,predicate,simplify,cse,hoist,dce"
    for pipeline in f"-O{seed % 4}", f"--passes={usual}", f"--passes={','.join(order)}":
        # Native code takes ten times as long to check.
        engine = chance.choice(["ref", "vm"] * 3 + ["cpu"])
        whole_sizes = ["n=48", "m=16", "a=0", "d=40"] if "tail=none" in pipeline else []
        yield [pipeline, f"--on={engine}", *whole_sizes]


def tirc(command, *arguments, text):
    try:
        result = subprocess.run(
            [command, *arguments], input=text, capture_output=True, text=True, timeout=120
        )
    except subprocess.TimeoutExpired:
        raise Fault("timeout", "") from None
    if result.returncode not in (0, 1) or "internal" in result.stderr:
        raise Fault("crash", result.stderr[-2000:])
    return result


def drop_refused_requests(command, program, pipeline):
    """Gives the program without the requests that are errors, and what compiling it printed."""
    with tempfile.TemporaryDirectory() as folder:
        flags = [pipeline, "--remarks", "--print-after-all", "-o", Path(folder, "out.svm")]
        while (result := tirc(command, *flags, text=program)).returncode:
            refused = re.findall(r":(\d+):\d+: error: cannot vectorize", result.stderr)
            if not refused:
                raise Fault("rejected", re.findall(r".*error: .*", result.stderr)[0])
            lines = program.splitlines(keepends=True)
            for number in refused:
                lines[int(number) - 1] = lines[int(number) - 1].replace("vectorize ", "")
            program = "".join(lines)
    return program, result.stdout + result.stderr


def check_round_trips(command, log):
    stages = dict.fromkeys(
        re.findall(r"^// IR after \S+\n(extern.*?^}\n)(?!\n|func)", log, re.S | re.M)
    )
    assert stages, log
    text = "// -----\n".join(stages)
    result = tirc(command, "--split-input-file", "--passes=", text=text)
    if result.stdout != text:
        pairs = zip(text.splitlines(), result.stdout.splitlines(), strict=False)
        raise Fault("round trip", result.stderr or next(f"{a}\n{b}" for a, b in pairs if a != b))


def examine(command, program, options):
    """Gives what was tested, as a set of words."""
    program, log = drop_refused_requests(command, program, options[0])
    check_round_trips(command, log)
    found = {"vectorized"} if "remark: vectorized" in log else set()
    if "behind a test" in log:
        found.add("behind a test")
    result = tirc(command, "check", "-", *options, text=program)
    # Under --fp=strict, which check also tries, a sum of floats cannot be vectorized.
    if "error: cannot vectorize" in result.stderr:
        result = tirc(command, "check", "-", *options, text=program.replace("vectorize ", ""))
    if result.returncode and not re.search("was not checked|tail=none needs", result.stderr):
        raise Fault("differs", result.stderr)
    return found | {"compared"} if result.returncode == 0 else set()


def cuts(lines):
    """The program without a line or a block, or with a block's body in the place of the block."""
    for first in reversed(range(3, len(lines))):
        if lines[first].endswith("{"):
            last = lines.index(re.match(" *", lines[first])[0] + "}", first)
            yield lines[:first] + lines[last + 1 :]
            yield lines[:first] + lines[first + 1 : last] + lines[last + 1 :]
        elif not re.fullmatch(r" *(}|w\d+ -= 1;|T\d+\[z\].*)", lines[first]):
            yield lines[:first] + lines[first + 1 :]


def shrink(command, program, options, fault):
    progress = fault.args[0] not in ("rejected", "timeout")
    while progress:
        progress = False
        for lines in cuts(program.splitlines()):
            try:
                examine(command, "\n".join(lines) + "\n", options)
            except Fault as again:
                if again.args[0] == fault.args[0]:
                    program, fault, progress = "\n".join(lines) + "\n", again, True
                    break
    return program, fault


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tirc", default="build/tirc")
    parser.add_argument("--seed", type=int, default=0, help="of the first program")
    parser.add_argument("--count", type=int, default=100)
    arguments = parser.parse_args()
    tally = Counter()
    for seed in range(arguments.seed, arguments.seed + arguments.count):
        program, found = draw(seed), set()
        try:
            for options in draw_options(seed):
                found |= examine(arguments.tirc, program, options)
        except Fault as fault:
            program, fault = shrink(arguments.tirc, program, options, fault)
            print(f"seed {seed}, {' '.join(options)}:", *fault.args, program, sep="\n", flush=True)
            found = {"faulty"}
        tally.update(found)
    words = ["compared", "vectorized", "behind a test", "faulty"]
    print(f"{arguments.count} programs:", ", ".join(f"{tally[word]} {word}" for word in words))
    return tally["faulty"] > 0 or tally["vectorized"] * 3 < arguments.count - 10


if __name__ == "__main__":
    sys.exit(main())
