"""Draws pipelines of loop nests, as a graph compiler writes them, and checks what fusing makes of
them: by the pass, and by random steps, which may be refused.

Usage: pipelines.py [COUNT [FIRST_SEED]], with tirc on the PATH.
"""

import random
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Tensor:
    name: str
    rows: str
    columns: str


class Pipeline:
    """Each stage reads earlier tensors. All have two dimensions, after any batch."""

    def __init__(self, rng):
        self.rng = rng
        self.batch = rng.random() < 0.2
        rows, columns = rng.choice([("h + 32", "w + 16")] * 3 + [("150", "20")])
        self.tensors = [Tensor("X", rows, columns), Tensor("Z", rows, columns)]
        self.statements = []

    def at(self, tensor, row="y", column="x"):
        return f"{tensor.name}[{'b, ' * self.batch}{row}, {column}]"

    def shape(self, tensor):
        return f"{tensor.name}: i32[{'n, ' * self.batch}{tensor.rows}, {tensor.columns}]"

    def new(self, rows, columns):
        self.tensors.append(Tensor(f"T{len(self.tensors)}", rows, columns))
        return self.tensors[-1]

    def nest(self, rows, columns, body, starts=(0, 0)):
        ranges = [f"y in {starts[0]}..{rows}", f"x in {starts[1]}..{columns}"]
        if self.rng.random() < 0.05:
            ranges.reverse()
        self.statements.append(f"for {'b in 0..n, ' * self.batch}{', '.join(ranges)} {{ {body} }}")

    def define(self, rows, columns, value):
        result = self.new(rows, columns)
        self.nest(rows, columns, f"{self.at(result)} = {value};")
        return result

    def like(self, source):
        shape = source.rows, source.columns
        return self.rng.choice([t for t in self.tensors if (t.rows, t.columns) == shape])

    def combine(self, source):
        value = f"{self.at(source)} * 3 + {self.at(self.like(source))}"
        heavy = f"({value}) / 7 + ({self.at(source)} ^ 5) * ({value}) % 11"
        self.define(source.rows, source.columns, self.rng.choice([value, heavy]))

    def taps(self, read, reach):
        places = [(dy, dx) for dy in range(reach[0] + 1) for dx in range(reach[1] + 1)]
        return " + ".join(f"{read(dy, dx)} * {2 + dy + 3 * dx}" for dy, dx in places)

    def stencil(self, source):
        reach = self.rng.choice([(2, 0), (0, 2), (1, 1), (2, 1)])
        value = self.taps(lambda dy, dx: self.at(source, f"y + {dy}", f"x + {dx}"), reach)
        self.define(f"{source.rows} - {reach[0]}", f"{source.columns} - {reach[1]}", value)

    def edged_stencil(self, source):
        def clamped(dy, _):
            return self.at(source, f"max(min(y + {dy} - 1, {source.rows} - 1), 0)")

        def guarded(dy, _):
            row = f"y + {dy} - 1"
            return f"({row} >= 0 && {row} < {source.rows} ? {self.at(source, row)} : 0)"

        read = self.rng.choice([clamped, guarded])
        self.define(source.rows, source.columns, self.taps(read, (2, 0)))

    def pad(self, source):
        rows, columns = f"{source.rows} + 2", f"{source.columns} + 2"
        if self.rng.random() < 0.5:
            inside = f"y >= 1 && y < {rows} - 1 && x >= 1 && x < {columns} - 1"
            self.define(rows, columns, f"{inside} ? {self.at(source, 'y - 1', 'x - 1')} : 0")
            return
        padded = self.at(self.define(rows, columns, "0"), "y + 1", "x + 1")
        self.nest(source.rows, source.columns, f"{padded} = {self.at(source)};")

    def transpose(self, source):
        self.define(source.columns, source.rows, f"{self.at(source, 'x', 'y')} + 1")

    def reshape(self, source):
        result = self.new(source.rows, source.columns)
        place = f"f / ({source.columns})", f"f % ({source.columns})"
        self.statements.append(
            f"for {'b in 0..n, ' * self.batch}f in 0..({source.rows}) * ({source.columns}) "
            f"{{ {self.at(result, *place)} = {self.at(source, *place)} + i32(f); }}"
        )

    def flip(self, source):
        self.define(source.rows, source.columns, self.at(source, f"{source.rows} - 1 - y"))

    def resample(self, source):
        if self.rng.random() < 0.5:
            self.define(f"2 * ({source.rows})", source.columns, self.at(source, "y / 2"))
            return
        value = f"max({self.at(source, '2 * y')}, {self.at(source, '2 * y + 1')})"
        self.define(f"({source.rows}) / 2", source.columns, value)

    def normalize(self, source):
        by_rows = self.rng.random() < 0.7
        total = self.define(*((source.rows, "1") if by_rows else ("1", source.columns)), "0")
        place = self.at(total, "y", "0") if by_rows else self.at(total, "0", "x")
        self.nest(source.rows, source.columns, f"{place} += {self.at(source)};")
        self.define(source.rows, source.columns, f"{self.at(source)} - {place}")

    def contract(self, source):
        product = self.define(source.rows, "9", "0")
        term = f"{self.at(source, 'y', 'k')} * Weights[k % 4, x]"
        update = f"for k in 0..{source.columns} {{ {self.at(product)} += {term}; }}"
        self.nest(source.rows, "9", update)
        self.define(source.rows, "9", f"max({self.at(product)}, 0)")

    def scan(self, source):
        result = self.define(source.rows, source.columns, self.at(source))
        down = self.rng.random() < 0.5
        before = self.at(result, "y - 1") if down else self.at(result, "y", "x - 1")
        starts = (1, 0) if down else (0, 1)
        self.nest(source.rows, source.columns, f"{self.at(result)} += {before};", starts)

    def overwrite(self, source):
        target = self.like(source)
        self.nest(source.rows, source.columns, f"{self.at(target)} = {self.at(source)} + 9;")

    def draw(self):
        rng = self.rng
        stages = [self.combine, self.stencil, self.edged_stencil] * 3
        stages += [self.pad, self.normalize] * 2
        stages += [self.transpose, self.flip, self.resample, self.contract]
        stages += [self.scan, self.overwrite, self.reshape]
        for number in range(rng.randint(2, 5)):
            wide = [t for t in self.tensors if "1" not in (t.rows, t.columns)]
            rng.choice(stages)(wide[-1] if rng.random() < 0.8 else rng.choice(wide))
            if rng.random() < 0.2:
                self.statements.append(
                    rng.choice([f"let unused{number} = w + 1;", 'assert h < 999, "too tall";'])
                )
        made = self.tensors[2:]
        inner = [t for t in made[:-1] if rng.random() < 0.9]
        results = [self.shape(t).replace(": ", ": out ") for t in made if t not in inner]
        inputs = [self.shape(t).replace(": ", ": inout ") for t in self.tensors[:2]]
        parameters = ["n: index, h: index, w: index, Weights: i32[4, 9]", *inputs, *results]
        body = "\n  ".join([*(f"alloc {self.shape(t)};" for t in inner), *self.statements])
        return f"func @pipeline({', '.join(parameters)}) {{\n  {body}\n}}\n", inner


def tirc(*words, may_refuse=False):
    done = subprocess.run(["tirc", *map(str, words)], capture_output=True, text=True, check=False)
    if (
        may_refuse
        and done.returncode == 1
        and re.search("error: (cannot|@pipeline has)", done.stderr)
    ):
        return None
    assert done.returncode == 0, f"tirc {' '.join(map(str, words))}\n{done.stdout}{done.stderr}"
    return done.stdout + done.stderr


def draw_step(rng, code, temporaries):
    name = rng.choice("yyyx")
    count = len(re.findall(rf"\b{name} in ", code))
    first = rng.randint(1, max(count, 1))
    buffer = rng.choice(temporaries).name if temporaries else "X"
    strips = f"split({name}#{first}, {rng.choice([1, 3, 8])});"
    return rng.choice(
        [f"fuse({name}#{first}, {name}#{first + rng.choice([1, 1, 1, 2])});"] * 4
        + [f"inline({buffer});", f"shrink({buffer});", f"compute_at({buffer}, {name}#{first});"] * 2
        + [f"strip{len(code)} = {strips} compute_at({buffer}, strip{len(code)});"] * 2
    )


def results(path, *options):
    saved = path.parent / "saved"
    for old in saved.glob("*"):
        old.unlink()
    tirc("run", path, f"--save={saved}", *options)
    return {file.name: file.read_bytes() for file in saved.glob("*")}


def try_seed(seed, path):
    """Returns the steps that were taken."""
    rng = random.Random(seed)
    source, temporaries = Pipeline(rng).draw()
    path.write_text(source)
    sizes = [f"n={rng.randint(1, 2)}", f"h={rng.choice([0, 33, 110])}", f"w={rng.randint(0, 9)}"]
    expected = results(path, "--on=ref", "--passes=sequence", *sizes)
    chosen = tirc(path, "--passes=fuse-loops", "--print-schedule")
    script = path.with_suffix(".schedule")
    script.write_text(chosen)
    if ";" in chosen:
        replayed = tirc(path, "--passes=schedule", f"--schedule={script}")
        assert replayed == tirc(path, "--passes=fuse-loops"), f"{chosen} gives other code"
    for options in (["--on=ref", "--passes=fuse-loops"], ["--on=vm"]):
        assert results(path, *options, *sizes) == expected, f"{options} {sizes} differs"
    if seed % 4 == 0:
        assert results(path, "--on=cpu", *sizes) == expected, f"native {sizes} differs"
    steps, code = "", tirc(path, "--passes=simplify")
    for _ in range(12):
        longer = f"{steps} {draw_step(rng, code, temporaries)}"
        path.write_text(f"{source}schedule @pipeline {{{longer} }}\n")
        scheduled = tirc(path, "--passes=schedule", may_refuse=True)
        steps, code = (longer, scheduled) if scheduled else (steps, code)
    path.write_text(f"{source}schedule @pipeline {{{steps} }}\n")
    for options in (["--on=ref", "--passes=schedule"], ["--on=vm"]):
        assert results(path, *options, *sizes) == expected, f"the script {options} {sizes} differs"
    return chosen, steps


def main():
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 24
    first = int(sys.argv[2]) if len(sys.argv) > 2 else 0
    taken = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "pipeline.tir"
        for seed in range(first, first + count):
            try:
                taken.append(try_seed(seed, path))
            except AssertionError as error:
                sys.exit(f"{path.read_text()}\nseed {seed}: {error}")
    for who, scripts in zip(("the pass", "random scripts"), zip(*taken, strict=True), strict=True):
        for step in ("inline", "fuse", "compute_at", "shrink"):
            times = sum(f"{step}(" in script for script in scripts)
            print(f"{who} took {step} in {times} of {count}")
            assert times or count < 16, "the pipelines no longer test that step"


if __name__ == "__main__":
    main()
