"""Applies random schedules to random programs: each step is refused with a clean error, or the
program still gives the reference's results. The optimizer's schedules are held to the same, and
must give the same code when they are printed and given back.

A failure is cut down, and printed with the options and the seed that show it.
"""

import argparse
import random
import re
import sys
import time
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from nests import draw
from optimizer import Fault, tirc

SOURCES = Path(__file__).parents[2] / "lib/transform/schedule"
FACTORS = [1, 2, 2, 3, 4, 4, 5, 8]
STRINGS = ['"group_id(0)"', '"local_id(0)"', '"global_id(1)"']


def read_signatures():
    """Of every primitive, so that a new one is tested without a word here."""
    listed = re.search(
        r"define PRIMITIVES\(X\)(.*?)\n//", (SOURCES / "scheduler.h").read_text(), re.S
    )
    text = "".join(path.read_text() for path in sorted(SOURCES.glob("*.c")))
    signatures = dict(re.findall(r'Primitive primitive_\w+ = {\s*"(\w+)",\s*"([^"]*)"', text))
    return {name: signatures[name] for name in re.findall(r"X\((\w+)\)", listed[1])}


@dataclass(frozen=True)
class Case:
    command: str
    program: str
    engine: str
    flags: tuple
    steps: tuple | None = None  # None leaves it to the optimizer

    def text(self):
        if self.steps is None:
            return self.program
        return self.program + "schedule @f {\n" + "".join(f"  {s}\n" for s in self.steps) + "}\n"

    def compile(self, *more):
        emit = "--emit=svm-asm" if self.engine == "vm" else "--emit=tir"
        return tirc(self.command, emit, *self.flags, *more, text=self.text())

    def scheduled(self):
        """The program right after its script, or None if a step is refused."""
        is_checked = "--passes=schedule" not in self.flags
        flags = [flag for flag in self.flags if flag != "--passes=schedule"]
        passes = (
            "--passes=sequence,check-subscripts,schedule" if is_checked else "--passes=schedule"
        )
        return self.outcome(tirc(self.command, passes, *flags, text=self.text()))

    def is_accepted(self):
        """A later pass may still refuse a request."""
        return self.outcome(self.compile()) is not None

    @staticmethod
    def outcome(result):
        if result.returncode and not re.search(r"^<stdin>:\d+:\d+: error: ", result.stderr, re.M):
            raise Fault("no clean error", result.stderr[-2000:])
        return None if result.returncode else result.stdout

    def check(self):
        """Returns whether results were compared."""
        flags = f"--on={self.engine}", *self.flags
        result = tirc(self.command, "check", "-", *flags, text=self.text())
        if result.returncode and "was not checked" not in result.stderr:
            raise Fault("differs", result.stderr[-2000:])
        return result.returncode == 0


@dataclass
class Loop:
    word: str
    indent: int
    around: list
    loads: list


def read_loops(listing):
    """Each loop, as a script names it, with the loops around it and the buffers that it uses."""
    loops, open_loops, seen = [], [], Counter()
    for line in listing.splitlines():
        indent = len(line) - len(line.lstrip())
        open_loops = [loop for loop in open_loops if loop.indent < indent]
        for loop in open_loops:
            loop.loads += re.findall(r"\b([A-Za-z]\w*)\[", re.sub(r"alloc .*", "", line))
        if match := re.match(r" *(?:\w+ )?for (\w+) in", line):
            seen[match[1]] += 1
            loops.append(Loop(f"{match[1]}#{seen[match[1]]}", indent, open_loops, []))
            open_loops = [*open_loops, loops[-1]]
    return loops


def draw_step(chance, name, signature, listing):
    """Most operands are from one nest, in the order of the nest, or else few would be accepted."""
    loops = read_loops(listing)
    if not loops:
        return None
    inner = chance.choice(loops)
    letters = ""
    for letter, suffix in re.findall(r"(\w)([?*]?)", signature):
        letters += letter * (chance.choice([0, 0, 1, 2 if suffix == "*" else 1]) if suffix else 1)
    wanted = sum(letter in "lx" for letter in letters)
    nest = [*inner.around, inner]
    if name == "fuse" or chance.random() < 0.05:
        nest = [loop for loop in loops if loop.indent == inner.indent or name != "fuse"]
    places = sorted(chance.sample(range(len(nest)), min(wanted, len(nest))))
    chosen = [nest[place].word for place in places]
    if name in ("reorder", "lift") or chance.random() < 0.05:
        chosen = chance.sample(chosen, len(chosen)) if len(chosen) > 2 else chosen[::-1]
    local = re.findall(r"alloc (\w+):", listing)
    buffers = local if local and name != "cache_write" and letters[0] == "b" else inner.loads
    words = []
    for letter in letters:
        if letter == "l" or (letter == "x" and chosen and chance.random() < 0.6):
            words.append(chosen.pop(0) if chosen else inner.word)
        elif letter in "br":
            load = chance.choice(["", "", "#1", "#2"]) if letter == "r" else ""
            words.append(chance.choice(buffers or ["C"]) + load)
        else:
            words.append(chance.choice(STRINGS) if letter == "s" else str(chance.choice(FACTORS)))
    return f"{name}({', '.join(words)});"


def with_small_factors(chance, steps):
    """Equal numbers stay equal. Small tiles have edges and repeat at the sizes that check takes."""
    numbers = sorted({int(n) for step in steps for n in re.findall(r"(?<= )\d+\b", step)})
    small = dict(
        zip(numbers, sorted(chance.choices([2, 2, 4, 4, 6, 8], k=len(numbers))), strict=True)
    )
    return [re.sub(r"(?<= )\d+\b", lambda n: str(small[int(n[0])]), step) for step in steps]


def grow(chance, case, planned, signatures, tally):
    """Takes the planned steps that are accepted, and then random ones."""
    case = replace(case, steps=())
    listing = case.scheduled()
    if listing is None:
        raise Fault("rejected", case.compile().stderr, case)
    # Requests end a loop's career, so they come late.
    late = {"vectorize", "parallel", "unroll", "bind"}
    tries = chance.choice([0, 6] if planned else [10, 20, 30])
    for attempt in range(len(planned) + tries):
        names = [name for name in signatures if name not in late or attempt * 3 > tries]
        name = chance.choice([*names, "split", "reorder"])
        step = (
            planned[attempt]
            if attempt < len(planned)
            else draw_step(chance, name, signatures[name], listing)
        )
        if not step or len(listing) > 20000:
            break
        longer = replace(case, steps=(*case.steps, step))
        try:
            after = longer.scheduled()
        except Fault as fault:
            raise Fault(*fault.args, longer) from None
        tally["accepted" if after else "refused"] += 1
        tally[re.search(r"(\w+)\(", step)[1]] += bool(after)
        case, listing = (longer, after) if after else (case, listing)
    return case


def without_late_refusals(case, tally):
    while case.steps and not case.is_accepted():
        case = replace(case, steps=case.steps[:-1])
        tally.update(accepted=-1, refused=1)
    return case


def without_attributes(code):
    """The optimizer marks its own requests as optional."""
    return re.sub(r" with\(.*\) {", " {", code)


def check_printed_schedule(case):
    """Gives the optimizer's steps."""
    chosen = case.compile("--print-schedule")
    if chosen.returncode:
        raise Fault("rejected", chosen.stderr)
    given = replace(case, program=case.program + chosen.stderr).compile()
    if given.returncode:
        raise Fault("the printed schedule is refused", given.stderr + chosen.stderr)
    if without_attributes(given.stdout) != without_attributes(chosen.stdout):
        raise Fault("the printed schedule gives other code", chosen.stderr)
    return tuple(line.strip() for line in chosen.stderr.splitlines() if line.startswith("  "))


def examine(case, kind):
    """Looks for a fault of that kind, in the quickest way."""
    if case.steps is None:
        check_printed_schedule(case)
    if (case.steps is None or case.is_accepted()) and "printed" not in kind:
        case.check()


def smaller_cases(case):
    for end in range(len(case.steps or ())):
        yield replace(case, steps=case.steps[:end])
    for at in range(len(case.steps or ())):
        yield replace(case, steps=case.steps[:at] + case.steps[at + 1 :])
    lines = case.program.splitlines(keepends=True)
    for at, line in enumerate(lines):
        if line.count("{") == line.count("}") and not line.startswith("alloc"):
            yield replace(case, program="".join(lines[:at] + lines[at + 1 :]))


def shrink(case, fault):
    progress = fault.args[0] not in ("rejected", "timeout")
    while progress:
        progress = False
        for smaller in smaller_cases(case):
            try:
                examine(smaller, fault.args[0])
            except Fault as again:
                if again.args[0] == fault.args[0]:
                    case, fault, progress = smaller, again, True
                    break
    return case, fault


def draw_case(chance, command, program, levels):
    # Native code takes ten times as long to check; the evaluator runs the CPU's schedule too.
    engine = chance.choice(["ref"] * 5 + ["vm"] * 3 + ["cpu"])
    flags = [chance.choice(levels), f"--vector-bits={chance.choice([64, 128, 256])}"]
    flags += ["--fp=strict"] if chance.random() < 0.15 else []
    return Case(command, program, engine, tuple(flags))


def test_seed(command, seed, signatures, tally):
    chance = random.Random(seed)
    case = draw_case(chance, command, draw(seed), ["-O2", "-O2", "-O3"])
    try:
        chosen = check_printed_schedule(case)
        tally["optimized"] += case.check() and len(chosen) > 1
        for planned in [with_small_factors(chance, chosen)] * (len(chosen) > 1) + [[]]:
            levels = ["-O0", "-O1", "-O2", "-O2", "--passes=schedule"]
            case = draw_case(chance, command, case.program, levels)
            case = grow(chance, case, planned, signatures, tally)
            case = without_late_refusals(case, tally)
            tally["compared"] += case.check()
            tally["longest"] = max(tally["longest"], len(case.steps))
    except Fault as fault:
        case, fault = shrink(fault.args[2] if len(fault.args) > 2 else case, fault)
        heading = f"seed {seed}, --on={case.engine} {' '.join(case.flags)}:"
        print(heading, *fault.args[:2], case.text(), sep="\n", flush=True)
        tally["faulty"] += 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tirc", default="build/tirc")
    parser.add_argument("--seed", type=int, default=0, help="of the first program")
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seconds", type=float, default=1e9, help="stops sooner, after these")
    arguments = parser.parse_args()
    end = time.monotonic() + arguments.seconds
    signatures, tally = read_signatures(), Counter()
    for seed in range(arguments.seed, arguments.seed + arguments.count):
        test_seed(arguments.tirc, seed, signatures, tally)
        tally["programs"] += 1
        if time.monotonic() > end:
            break
    print("accepted:", ", ".join(f"{tally[name]} {name}" for name in signatures))
    print(
        f"{tally['programs']} programs: {tally['optimized']} optimized, {tally['compared']} scripts"
        f" compared, of up to {tally['longest']} steps; {tally['accepted']} steps accepted,"
        f" {tally['refused']} refused; {tally['faulty']} faulty"
    )
    return tally["faulty"] > 0


if __name__ == "__main__":
    sys.exit(main())
