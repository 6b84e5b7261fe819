"""Draws chains of launches, over ranges that are worth fusing or nearly so."""

import math
from dataclasses import dataclass

from .drawer import Drawer, Program

CAPACITY = 1024  # of every buffer: more than any range reaches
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


def linear(rank, position, extent):
    text = position.format(d=0)
    for d in range(1, rank):
        text = f"({text}) * {extent}({d}) + {position.format(d=d)}"
    return text


def place_by_ids(rank):
    """An element that depends on the global ids alone, as in a stencil's interior."""
    row = {1: 1, 2: 24, 3: 12}[rank]  # more than the ids of a dimension can span
    return " + ".join(f"(global_id({d}) + 2) * {row ** (rank - 1 - d)}" for d in range(rank))


class LaunchChains(Drawer):
    def grid(self, earlier):
        """Mostly the range before, or one of as many work-items, since those are worth fusing."""
        kind = self.pick("same", "same", "flat", "moved", "turned", "new") if earlier else "new"
        if kind == "same":
            return earlier
        if kind == "moved":
            return Grid(
                earlier.sizes, earlier.local, [self.pick(0, 1, -2, "k") for _ in earlier.sizes]
            )
        if kind == "turned":
            return Grid(earlier.sizes[::-1], earlier.local and earlier.local[::-1], None)
        if kind == "flat":
            local = [math.prod(earlier.local)] if earlier.local and self.chance(0.7) else None
            return Grid([" * ".join(earlier.sizes)], local, None)
        rank = self.random.randint(1, 3)
        shapes = {
            1: [[4], [4], [2]],
            2: [[2, 2], [1, 4], [4, 1], [1, 2]],
            3: [[1, 2, 2], [2, 1, 2]],
        }
        local = self.pick(*shapes[rank]) if self.chance(0.6) else None
        counts = [self.pick("m", "n", "p", "2", "3") for _ in range(rank)]
        sizes = [f"{c} * {k}" for c, k in zip(counts, local, strict=True)] if local else counts
        offset = [self.pick(0, 1, -2, "k") for _ in range(rank)] if self.chance(0.3) else None
        return Grid(sizes, local, offset)

    def kernel(self, name, grid, in_place, by_ids):
        """Each work-item writes only its own element, so no kernel races with itself."""
        rank = len(grid.sizes)
        members = " * ".join(f"local_size({d})" for d in range(rank))
        by_group = f"({linear(rank, 'group_id({d})', 'num_groups')}) * {members} + member"
        by_item = linear(rank, "global_id({d}) - global_offset({d})", "global_size")
        own = by_group if grid.local and self.chance(0.5) else by_item
        reads = ["own"] * 6 + ["own + k", "0"] + [f"own - member + {members} - 1 - member"] * 4
        read = "own" if in_place else self.pick(*reads)
        source = "Y" if in_place else "X"
        lines = [
            f"let member = {linear(rank, 'local_id({d})', 'local_size')};",
            f"let own = {place_by_ids(rank) if by_ids else own};",
            f"let at = {read};",
            f"var x = at >= 0 ? {source}[at] : 0;"
            if "member" in read
            else f"var x = {source}[at];",
        ]
        for _ in range(self.random.randint(0, 3)):
            d = self.pick(0, 1, 2, 3, "k", "own % 4")
            asked = self.pick(*BUILTINS, "@ask", "@ask_twice")
            lines.append(f"x = @mix(x) + i32({asked}({d}));")
        if grid.local and self.chance(0.4):
            count = math.prod(grid.local)
            wait = self.pick("barrier;", "@wait();")
            lines += [f"alloc S: i32[{count}] in shared;", "S[member] = x;", wait]
            lines.append(f"x += 3 * S[(member + 1) % {count}];")
        if self.chance(0.1):
            lines.append("x += subgroup_sum(x);")
        if self.chance(0.25):
            lines.append("if x % 3 == 0 { Y[own] = 1; return; }")
        buffers = "Y: inout i32[e]" if in_place else "X: i32[c], Y: inout i32[e]"
        body = "\n  ".join([*lines, "Y[own] = x;"])
        return f"kernel @{name}(k: index, {buffers}) {{\n  {body}\n}}\n", read

    def draw(self):
        kernels, launches, allocs = [], [], []
        grid, source = None, "A"
        count = self.pick(2, 2, 2, 3, 3, 4)
        by_ids = self.chance(0.25)
        for number in range(count):
            # A temporary is read only over the range that wrote it, so no unset element is seen.
            from_temporary = source.startswith("T")
            grid = grid if from_temporary else self.grid(grid)
            target = self.pick(*"ABC")
            if number + 1 < count and not by_ids and self.chance(0.4):
                target = f"T{number}"
                allocs.append(f"alloc {target}: i32[{' * '.join(grid.sizes)}];")
            while True:
                kernel, read = self.kernel(f"step{number}", grid, source == target, by_ids)
                if (
                    not from_temporary
                    or read == "own"
                    or (len(grid.sizes) == 1 and "member" in read)
                ):
                    break
            kernels.append(kernel)
            buffers = target if source == target else f"{source}, {target}"
            launches.append(f"launch @step{number}(k, {buffers}) {grid.text()};")
            source = target if target.startswith("T") or self.chance(0.8) else self.pick(*"ABC")
        parameters = ", ".join(f"{name}: inout i32[{CAPACITY}]" for name in "ABC")
        body = "\n  ".join(allocs + launches)
        host = (
            f"func @main(m: index, n: index, p: index, k: index, {parameters}) {{\n  {body}\n}}\n"
        )
        text = "".join(kernels) + host
        # Equal sizes and no shift pass the tests at run time; the others take the unfused branch.
        values = [self.pick(1, 2, 3)] * 3 + [0]
        if self.chance(0.5):
            values = [self.pick(0, 1, 2, 3, 3, 4) for _ in "mnp"] + [self.pick(0, 1, 2)]
        arguments = [f"{name}={value}" for name, value in zip("mnpk", values, strict=True)]
        return Program(HELPERS + text, arguments, ["fuse", "fuse,remap"], cases=1)
