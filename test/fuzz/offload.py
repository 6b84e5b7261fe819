"""Checks that offloading keeps the meaning of random programs, and that the host's tests fail just
when a work-item would have.
"""

import argparse
import random
import re
import sys
from collections import Counter

from optimizer import Fault, drop_refused_requests, examine, shrink, tirc
from programs import draw

PIPELINES = [
    "offload",
    "check-subscripts,inline,simplify,offload,simplify,fuse,remap,simplify,vectorize{gpu=1},dce",
]


def check_meaning(command, seed):
    declaration, rest = draw(seed).split("\n", 1)
    program = declaration + "\n" + rest.replace("@labs(", "abs(")
    options = [f"--passes={PIPELINES[seed % 2]}", "--on=vm" if seed % 4 == 3 else "--on=ref"]
    try:
        found = examine(command, program, options)
    except Fault as fault:
        program, fault = shrink(command, program, options, fault)
        raise Fault(*options, *fault.args, program) from None
    _, log = drop_refused_requests(command, program, options[0])
    return found | {"offloaded"} if "remark: offloaded" in log else found


def draw_checked_kernel(chance):
    """A kernel whose one subscript, and whose way to it, are linear in its ids and loops."""
    pick = chance.choice
    names = ["i", "j"]

    def term():
        x = pick(names)
        plain = [x, x, f"-{x}", f"2 * {x}", f"a * {x}", "a", "b", str(chance.randrange(-3, 9))]
        return pick(
            [*plain, *plain, f"{x} / 2", f"{x} % 3", f"min({x}, b)", f"floordiv({x} - 2, 3)"]
        )

    def linear():
        return " + ".join(term() for _ in range(pick([1, 2, 2, 3])))

    def condition():
        simple = f"{linear()} {pick(['<', '<=', '>', '==', '!='])} {term()}"
        return pick([simple, simple, f"{simple} {pick(['&&', '||'])} {term()} < {term()}"])

    first = pick(["global_id(0)", "group_id(0) * 2 + local_id(0)"])
    lines = [f"let i = {first};", "let j = global_id(1);"]
    depth = 0
    for _ in range(chance.randrange(3)):
        kind = pick(["for", "if", "return"] if depth == 0 else ["for", "if"])
        if kind == "return":
            lines.append(f"if {condition()} {{ return; }}")
            continue
        depth += 1
        if kind == "if":
            lines.append(f"if {condition()} {{")
        else:
            lines.append(f"for k{depth} in {term()}..{linear()} step {pick([1, 1, 3])} {{")
            names.append(f"k{depth}")
    hazards = [f'checked({linear()}, n, "X");'] * 3 + [f'assert {condition()}, "no";']
    lines.append(pick([*hazards, f'checked(abs(7 / ({linear()})), 8, "X");']))
    lines += ["}"] * depth
    sizes = "a: index, b: index, n: index"
    grid = f"global(2 * p, q) local(2, 1) offset({pick([0, 0, 1])}, {pick([0, 'b'])})"
    return (
        f"kernel @k({sizes}) {{\n" + "\n".join(lines) + "\n}\n"
        f"func @f({sizes}, p: index, q: index) {{ launch @k(a, b, n) {grid}; }}\n"
    )


def check_host_tests(command, seed):
    chance = random.Random(seed)
    program = draw_checked_kernel(chance)
    moved = tirc(command, "--passes=host-checks", text=program)
    if moved.returncode:
        raise Fault("rejected", moved.stderr, program)
    found = {"warned"} if "warning" in moved.stderr else {"tested"}
    for _ in range(6):
        ranges = {"a": (-2, 4), "b": (-2, 6), "n": (0, 24), "p": (0, 4), "q": (0, 5)}
        values = [f"{name}={chance.randrange(*ends)}" for name, ends in ranges.items()]
        wanted, got = (
            tirc(command, "run", "-", "--on=ref", "--passes=", *values, text=text)
            for text in (program, moved.stdout)
        )
        # The kernel has lost its checks, so only the host can have failed.
        is_missed = wanted.returncode > got.returncode and "tested" in found
        errors = [
            re.sub(r".*error: |-?\d+", "", run.stderr.split("\n")[0]) for run in (wanted, got)
        ]
        if is_missed or (got.returncode and errors[0] != errors[1]):
            raise Fault("differs", *values, wanted.stderr, got.stderr, program)
        found |= {"caught"} if got.returncode else set()
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tirc", default="build/tirc")
    parser.add_argument("--seed", type=int, default=0, help="of the first program")
    parser.add_argument("--count", type=int, default=100)
    arguments = parser.parse_args()
    tally = Counter()
    for seed in range(arguments.seed, arguments.seed + arguments.count):
        for check in check_meaning, check_host_tests:
            try:
                tally.update(check(arguments.tirc, seed))
            except Fault as fault:
                print(f"seed {seed}:", *fault.args, sep="\n", flush=True)
                tally["faulty"] += 1
    words = ["compared", "offloaded", "tested", "caught", "warned", "faulty"]
    print(f"{arguments.count} seeds:", ", ".join(f"{tally[word]} {word}" for word in words))
    return tally["faulty"] > 0


if __name__ == "__main__":
    sys.exit(main())
