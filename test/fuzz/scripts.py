"""Draws schedule scripts a step at a time. Each step is accepted, or refused with a clean error."""

import re
from collections import Counter
from dataclasses import dataclass

from generators.drawer import Drawer
from worker import Fault

FACTORS = [1, 2, 2, 3, 4, 4, 5, 8]
STRINGS = ['"group_id(0)"', '"local_id(0)"', '"global_id(1)"']
REQUESTS = {"vectorize", "parallel", "unroll", "bind"}
LONGEST_LISTING = 12000


@dataclass
class Loop:
    word: str
    indent: int
    around: list
    lines: list


def read_loops(listing):
    """Each loop, as a script names it, with the loops around it and the lines inside."""
    loops, open_loops, seen = [], [], Counter()
    for line in listing[listing.rindex("func @main") :].splitlines():
        indent = len(line) - len(line.lstrip())
        open_loops = [loop for loop in open_loops if loop.indent < indent]
        for loop in open_loops:
            loop.lines += [] if "alloc " in line else [line]
        if match := re.match(r" *(?:\w+ )?for (\w+) in", line):
            seen[match[1]] += 1
            loops.append(Loop(f"{match[1]}#{seen[match[1]]}", indent, open_loops, []))
            open_loops = [*open_loops, loops[-1]]
    return loops


def with_script(program, steps):
    return program + "schedule @main {\n" + "".join(f"  {step}\n" for step in steps) + "}\n"


class Script(Drawer):
    def __init__(self, random, worker, program, options):
        super().__init__(random)
        self.worker, self.program, self.options = worker, program, options
        self.steps, self.refused = [], 0
        self.loops, self.temporaries, self.is_long = [], [], False

    def take(self, *steps):
        passes = self.pick("--passes=schedule", "--passes=sequence,check-subscripts,schedule")
        program = with_script(self.program, [*self.steps, *steps])
        answer = self.worker.ask("FILE", passes, *self.options, program=program)
        if answer.status and not re.search(r"^FILE:\d+:\d+: error: ", answer.errors, re.M):
            raise Fault("no clean error", answer)
        if answer.status:
            self.refused += 1
            return
        self.steps += steps
        self.loops = read_loops(answer.output)
        self.temporaries = re.findall(r"alloc (\w+):", answer.output)
        self.is_long = len(answer.output) > LONGEST_LISTING

    def loops_for(self, name, inner, count):
        """Mostly from one nest, in the order of the nest, or else few steps would be accepted."""
        nest = [*inner.around, inner]
        if name == "fuse":
            level = [loop for loop in self.loops if loop.indent == inner.indent]
            nest = level[level.index(inner) :][: self.pick(2, 2, 3)]
        elif self.chance(0.05):
            nest = self.loops
        places = sorted(self.random.sample(range(len(nest)), min(count, len(nest))))
        chosen = [nest[place].word for place in places]
        if name in ("reorder", "lift") or self.chance(0.05):
            return self.shuffled(chosen) if len(chosen) > 2 else chosen[::-1]
        return chosen

    def suited_loops(self, name):
        """For the steps that most loops would refuse."""
        sign = {"unflatten": " % ", "unswitch": " ? "}.get(name)
        return [loop for loop in self.loops if sign and any(sign in line for line in loop.lines)]

    def step(self, name, signature):
        inner, letters = self.pick(*self.suited_loops(name) or self.loops), ""
        for letter, suffix in re.findall(r"(\w)([?*]?)", signature):
            letters += letter * (self.pick(0, 0, 1, 2 if suffix == "*" else 1) if suffix else 1)
        chosen = self.loops_for(name, inner, sum(letter in "lx" for letter in letters))
        wants_temporary = self.temporaries and name != "cache_write" and letters[0] == "b"
        used = re.findall(r"\b([A-Za-z]\w*)\[", "".join(inner.lines))
        buffers = self.temporaries if wants_temporary else used or ["C"]
        words = []
        for letter in letters:
            if letter == "l" or (letter == "x" and chosen and self.chance(0.6)):
                words.append(chosen.pop(0) if chosen else inner.word)
            elif letter in "br":
                words.append(self.pick(*buffers) + self.pick("", "", "#1", "#2") * (letter == "r"))
            else:
                words.append(self.pick(*STRINGS) if letter == "s" else str(self.pick(*FACTORS)))
        return (
            f"{'try ' * self.chance(0.3 if name in REQUESTS else 0.02)}{name}({', '.join(words)});"
        )

    def follow(self, steps):
        """Takes these with small factors, whose tiles have edges and repeat at small sizes. Equal
        numbers stay equal."""
        numbers = sorted({int(n) for step in steps for n in re.findall(r"(?<= )\d+\b", step)})
        factors = sorted(self.pick(2, 2, 4, 4, 6, 8) for _ in numbers)
        small = dict(zip(numbers, factors, strict=True))
        steps = [re.sub(r"(?<= )\d+\b", lambda n: str(small[int(n[0])]), step) for step in steps]
        self.take(*steps)
        if not self.steps:
            self.take(*steps[: self.random.randrange(len(steps))])

    def grow(self, signatures, tries):
        """Requests end a loop's career, so they come late."""
        if not self.steps:
            self.take()
        for attempt in range(tries):
            if self.is_long or not self.loops:
                break
            names = [name for name in signatures if name not in REQUESTS or attempt * 2 > tries]
            names += ["fuse", "fuse", "compute_at", "inline", "shrink"] * 3 * bool(self.temporaries)
            names += [name for name in ("unflatten", "unswitch") if self.suited_loops(name)] * 3
            name = self.pick(*names, "split", "split", "reorder")
            self.take(self.step(name, signatures[name]))
