"""Draws chains of launches, and finds fused and unfused results identical on every back end.

Usage: launch_chains.py [COUNT [FIRST_SEED]], with tirc on the PATH.
"""

import math
import random
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

CAPACITY = 2048  # of every buffer: more than twice the largest range
BUILTINS = [
    "global_id",
    "local_id",
    "group_id",
    "global_size",
    "local_size",
    "num_groups",
    "global_offset",
]
HELPERS = """
func @ask(d: index) -> index { return 3 * global_id(d) + local_id(d) + 5 * group_id(d); }
func @ask_twice(d: index) -> index { return @ask(d) + @ask(0) + num_groups(d); }
func @mix(x: i32) -> i32 { return x * 31 + 7; }
func @wait() { barrier; }
"""
RUNS = [
    ("ref", "--passes=fuse"),
    ("ref", "--passes=fuse,remap"),
    ("vm", "--passes=fuse,remap"),
    ("vm", "-O2"),
    ("cpu", "-O2"),
]


@dataclass
class Grid:
    sizes: list
    local: list | None
    offset: list | None

    def text(self):
        clauses = zip(
            ("global", "local", "offset"), (self.sizes, self.local, self.offset), strict=True
        )
        return " ".join(f"{name}({', '.join(map(str, row))})" for name, row in clauses if row)


def draw_grid(rng, earlier):
    """Mostly the range before, or one of as many work-items, since those are worth fusing."""
    kind = rng.choice(["same", "same", "flat", "moved", "turned", "new"]) if earlier else "new"
    if kind == "same":
        return earlier
    if kind == "moved":
        return Grid(
            earlier.sizes, earlier.local, [rng.choice([0, 1, -2, "k"]) for _ in earlier.sizes]
        )
    if kind == "turned":
        return Grid(earlier.sizes[::-1], earlier.local and earlier.local[::-1], None)
    if kind == "flat":
        local = [math.prod(earlier.local)] if earlier.local and rng.random() < 0.7 else None
        return Grid([" * ".join(earlier.sizes)], local, None)
    rank = rng.randint(1, 3)
    shapes = {1: [[4], [4], [2]], 2: [[2, 2], [1, 4], [4, 1], [1, 2]], 3: [[1, 2, 2], [2, 1, 2]]}
    local = rng.choice(shapes[rank]) if rng.random() < 0.6 else None
    counts = [rng.choice(["m", "n", "p", "2", "3"]) for _ in range(rank)]
    sizes = [f"{c} * {k}" for c, k in zip(counts, local, strict=True)] if local else counts
    offset = [rng.choice([0, 1, -2, "k"]) for _ in range(rank)] if rng.random() < 0.3 else None
    return Grid(sizes, local, offset)


def linear(rank, position, extent):
    text = position.format(d=0)
    for d in range(1, rank):
        text = f"({text}) * {extent}({d}) + {position.format(d=d)}"
    return text


def place_by_ids(rank):
    """An element that depends on the global ids alone, as in a stencil's interior."""
    row = {1: 1, 2: 24, 3: 12}[rank]  # more than the ids of a dimension can span
    return " + ".join(f"(global_id({d}) + 2) * {row ** (rank - 1 - d)}" for d in range(rank))


def draw_kernel(rng, name, grid, in_place, by_ids):
    """Each work-item writes only its own element, so no kernel races with itself."""
    rank = len(grid.sizes)
    members = " * ".join(f"local_size({d})" for d in range(rank))
    by_group = f"({linear(rank, 'group_id({d})', 'num_groups')}) * {members} + member"
    by_item = linear(rank, "global_id({d}) - global_offset({d})", "global_size")
    own = by_group if grid.local and rng.random() < 0.5 else by_item
    reads = ["own"] * 6 + ["own + k", "0"] + [f"own - member + {members} - 1 - member"] * 4
    read = "own" if in_place else rng.choice(reads)
    source = "Y" if in_place else "X"
    lines = [
        f"let member = {linear(rank, 'local_id({d})', 'local_size')};",
        f"let own = {place_by_ids(rank) if by_ids else own};",
        f"let at = {read};",
        f"var x = at >= 0 ? {source}[at] : 0;" if "member" in read else f"var x = {source}[at];",
    ]
    for _ in range(rng.randint(0, 3)):
        d = rng.choice([0, 1, 2, 3, "k", "own % 4"])
        asked = rng.choice([*BUILTINS, "@ask", "@ask_twice"])
        lines.append(f"x = @mix(x) + i32({asked}({d}));")
    if grid.local and rng.random() < 0.4:
        count = math.prod(grid.local)
        wait = rng.choice(["barrier;", "@wait();"])
        lines += [f"alloc S: i32[{count}] in shared;", "S[member] = x;", wait]
        lines.append(f"x += 3 * S[(member + 1) % {count}];")
    if rng.random() < 0.1:
        lines.append("x += subgroup_sum(x);")
    if rng.random() < 0.25:
        lines.append("if x % 3 == 0 { Y[own] = 1; return; }")
    buffers = "Y: inout i32[e]" if in_place else "X: i32[c], Y: inout i32[e]"
    body = "\n  ".join([*lines, "Y[own] = x;"])
    return f"kernel @{name}(k: index, {buffers}) {{\n  {body}\n}}\n", read


def draw_program(rng):
    kernels, launches, allocs = [], [], []
    grid, source = None, "A"
    count = rng.randint(2, 4)
    by_ids = rng.random() < 0.25
    for number in range(count):
        # A temporary is read only over the range that wrote it, so no unset element is seen.
        from_temporary = source.startswith("T")
        grid = grid if from_temporary else draw_grid(rng, grid)
        target = rng.choice("ABC")
        if number + 1 < count and not by_ids and rng.random() < 0.4:
            target = f"T{number}"
            allocs.append(f"alloc {target}: i32[{' * '.join(grid.sizes)}];")
        while True:
            kernel, read = draw_kernel(rng, f"step{number}", grid, source == target, by_ids)
            if not from_temporary or read == "own" or (len(grid.sizes) == 1 and "member" in read):
                break
        kernels.append(kernel)
        buffers = target if source == target else f"{source}, {target}"
        launches.append(f"launch @step{number}(k, {buffers}) {grid.text()};")
        source = target if target.startswith("T") or rng.random() < 0.8 else rng.choice("ABC")
    parameters = ", ".join(f"{name}: inout i32[{CAPACITY}]" for name in "ABC")
    body = "\n  ".join(allocs + launches)
    host = f"func @chain(m: index, n: index, p: index, k: index, {parameters}) {{\n  {body}\n}}\n"
    return HELPERS + "".join(kernels) + host


def tirc(*words):
    done = subprocess.run(["tirc", *map(str, words)], capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"tirc {' '.join(map(str, words))}\n{done.stderr}"
    return done.stdout + done.stderr


def results(path, engine, option, scalars):
    tirc("run", path, f"--on={engine}", option, f"--save={path.parent}", *scalars)
    return np.stack([np.load(path.parent / f"{name}.npy") for name in "ABC"])


def try_seed(seed, path):
    """Returns what --remarks said."""
    rng = random.Random(seed)
    path.write_text(draw_program(rng))
    remarks = tirc(path, "--passes=fuse", "--remarks")
    if "remark: fused" not in remarks:
        return remarks
    # Equal sizes and no shift pass the tests at run time; the others take the unfused branch.
    same = rng.randint(1, 3)
    for sizes, k in (([same] * 3, 0), ([rng.randint(0, 4) for _ in "mnp"], rng.randint(0, 2))):
        scalars = [f"{name}={size}" for name, size in zip("mnp", sizes, strict=True)] + [f"k={k}"]
        unfused = results(path, "ref", "--passes=sequence", scalars)
        for engine, option in RUNS:
            fused = results(path, engine, option, scalars)
            assert np.array_equal(fused, unfused), f"{engine} {option} {scalars} differs"
    return remarks


def main():
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 40
    first = int(sys.argv[2]) if len(sys.argv) > 2 else 0
    kinds = {
        "fused": "remark: fused",
        "with a barrier": "barrier\n",
        "by ids": " in ids of ",
        "behind a test": "test at run time",
        "without a temporary": "remark: moved",
        "refused somewhere": "did not fuse",
    }
    seen = dict.fromkeys(kinds, 0)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "chain.tir"
        for seed in range(first, first + count):
            try:
                remarks = try_seed(seed, path)
            except AssertionError as error:
                sys.exit(f"{path.read_text()}\nseed {seed}: {error}")
            for kind, sign in kinds.items():
                seen[kind] += sign in remarks
    print(f"{count} chains: " + ", ".join(f"{number} {kind}" for kind, number in seen.items()))
    assert seen["fused"] * 3 >= count, "too few chains were fused to show much"


if __name__ == "__main__":
    main()
