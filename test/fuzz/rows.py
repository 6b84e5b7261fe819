"""Checks that aligned vectors, kept rows and packed work-groups keep the meaning of random
programs along rows. They compute in integers, so every result must be equal.
"""

import argparse
import random
import subprocess
import sys
from collections import Counter

PASSES = "--passes=offload,simplify,host-checks,vectorize{gpu=1},simplify"
ENGINES = {
    "ref": [PASSES, "--on=ref"],
    "vm": [PASSES, "--on=vm"],
    "cuda": ["--on=cuda"],
    "opencl": ["--on=opencl", "--mcpu=opencl-gpu"],
}
MARKS = {"_by": "packed", "barrier": "shared", "flat_": "flat", "aligned = true": "wide"}


class Program:
    def __init__(self, chance):
        self.chance = chance
        self.pick = chance.choice
        self.scalars = ["i32(i)", "3", "i32(Scale[i])"]
        self.filled = ["Y[i, j]", "Z[i, j]"]
        self.types = {name: self.pick(["i32", "i32", "i16", "u8", "i64"]) for name in "XYZWBT"}
        if chance.random() < 0.5:
            self.types = dict.fromkeys(self.types, self.types["X"])

    def term(self):
        usual = ["X[i, j]"] * 4 + self.filled * 2 + ["B[j]", "W[i, j]"]
        odd = ["W[i, j + 1]", "B[n - 1 - j]", "j", "(j % 3 == 0 ? X[i, j] : 1)", "W[m - 1 - i, j]"]
        odd += ["(j > 0 ? X[i, j - 1] : 0)"]
        return self.pick([f"i32({self.pick(usual * 2 + odd)})"] * 3 + [self.pick(self.scalars)])

    def value(self):
        return f" {self.pick('+-*^')} ".join(self.term() for _ in range(self.pick([1, 2, 3])))

    def store(self):
        target = self.pick(["Y[i, j]", *self.filled])
        store = f"{target} {self.pick(['=', '=', '+='])} {self.types[target[0]]}({self.value()});"
        guard = self.pick(["j % 5 < 2", "j + 2 < n", f"{self.term()} > 7"])
        return self.pick([store, store, store, f"if {guard} {{ {store} }}"])

    def statement(self, span):
        kind = self.pick(["reduce", "reduce", "map", "map", "map", "both", "other"])
        name = f"s{len(self.scalars)}"
        if kind == "map":
            return f"for j in {span} {{ {self.store()} }}"
        if kind == "other":
            return self.pick(
                [
                    f"Out[i] += {self.scalars[-1]};",
                    "if n > 0 { Out[i] = i32(Y[i, n - 1]); }",
                    f"for j in 0..n {{ Z[i, j] += {self.types['Z']}(Y[i, n - 1 - j]); }}",
                ]
            )
        line = f"let {name} = {self.pick(['sum', 'max', 'min'])}(j in {span}: {self.value()});"
        if kind == "both":
            update = f"{name} = {name} {self.pick('+^|')} ({self.value()});"
            line = f"var {name} = i32(1); for j in {span} {{ {self.store()} {update} }}"
        self.scalars += [name, name]
        return line

    def row(self):
        span = self.pick(["0..n"] * 4 + ["1..n", "0..n - 2", "0..min(n, 50 * i + 9)"])
        lines = []
        if self.chance.random() < 0.3:
            kind = self.types["T"]
            lines += [f"alloc T: {kind}[n]; for j in 0..n {{ T[j] = {kind}({self.value()}); }}"]
            self.filled.append("T[j]")
        for _ in range(self.pick([2, 3, 4])):
            lines.append(self.statement(self.pick([span] * 5 + ["0..n"])))
        return "for i in 0..m {\n" + "\n".join(lines) + f"\nOut[i] += {self.scalars[-1]};\n}}"

    def stream(self):
        span = self.pick(["0..n", "0..n", "0..n", "1..n"])
        return f"for i in 0..m, j in {span} {{ {self.store()} {self.store()} }}"

    def text(self):
        body = self.pick([self.row, self.row, self.stream])()
        shapes = {"X": "[m, n]", "Y": "[m, n]", "Z": "[m, n]", "W": "[m, n + 1]", "B": "[n]"}
        buffers = ", ".join(
            f"{name}: {'inout ' * (name in 'YZ')}{self.types[name]}{shape}"
            for name, shape in shapes.items()
        )
        return f"func @f({buffers}, Scale: i8[m], Out: inout i32[m]) {{\n{body}\n}}\n"


def check(command, engine, seed):
    chance = random.Random(seed)
    program = Program(chance).text()

    def tirc(*words):
        return subprocess.run(
            [command, *words], input=program, capture_output=True, text=True, check=False
        )

    device = ["--device=cuda", "--emit=tir"] if engine == "cuda" else [PASSES]
    code = tirc(*device)
    found = {word for mark, word in MARKS.items() if mark in code.stdout}
    lengths = [chance.randrange(9), chance.randrange(9, 260), chance.randrange(260, 1300)]
    for m, n in zip([9, 5, 3], lengths, strict=True):
        done = tirc("check", "-", *ENGINES[engine], f"m={m}", f"n={n}")
        if done.returncode or "warning" in done.stderr + code.stderr:
            print(f"seed {seed}: m={m} n={n}", program, code.stderr, done.stderr, sep="\n")
            return {"faulty"}
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tirc", default="build/tirc")
    parser.add_argument("--on", choices=ENGINES, default="ref")
    parser.add_argument("--seed", type=int, default=0, help="of the first program")
    parser.add_argument("--count", type=int, default=100)
    arguments = parser.parse_args()
    tally = Counter()
    for seed in range(arguments.seed, arguments.seed + arguments.count):
        tally.update(check(arguments.tirc, arguments.on, seed))
    words = [*MARKS.values(), "faulty"]
    print(f"{arguments.count} seeds:", ", ".join(f"{tally[word]} {word}" for word in words))
    return tally["faulty"] > 0


if __name__ == "__main__":
    sys.exit(main())
