"""Draws pipelines of loop nests, as a graph compiler writes them."""

from dataclasses import dataclass

from .drawer import Drawer, Program


@dataclass
class Tensor:
    name: str
    rows: str
    columns: str


class Pipelines(Drawer):
    """Each stage reads earlier tensors. All have two dimensions, after any batch."""

    def __init__(self, random):
        super().__init__(random)
        self.batch = self.chance(0.2)
        rows, columns = self.pick(
            *[("h + 10", "w + 10")] * 8 + [("h + 32", "w + 16"), ("72", "12")]
        )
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
        if self.chance(0.05):
            ranges.reverse()
        self.statements.append(f"for {'b in 0..n, ' * self.batch}{', '.join(ranges)} {{ {body} }}")

    def define(self, rows, columns, value):
        result = self.new(rows, columns)
        self.nest(rows, columns, f"{self.at(result)} = {value};")
        return result

    def like(self, source):
        shape = source.rows, source.columns
        return self.pick(*[t for t in self.tensors if (t.rows, t.columns) == shape])

    def combine(self, source):
        value = f"{self.at(source)} * 3 + {self.at(self.like(source))}"
        heavy = f"({value}) / 7 + ({self.at(source)} ^ 5) * ({value}) % 11"
        self.define(source.rows, source.columns, self.pick(value, heavy))

    def taps(self, read, reach):
        places = [(dy, dx) for dy in range(reach[0] + 1) for dx in range(reach[1] + 1)]
        return " + ".join(f"{read(dy, dx)} * {2 + dy + 3 * dx}" for dy, dx in places)

    def stencil(self, source):
        reach = self.pick((2, 0), (0, 2), (1, 1), (2, 1))
        value = self.taps(lambda dy, dx: self.at(source, f"y + {dy}", f"x + {dx}"), reach)
        self.define(f"{source.rows} - {reach[0]}", f"{source.columns} - {reach[1]}", value)

    def edged_stencil(self, source):
        def clamped(dy, _):
            return self.at(source, f"max(min(y + {dy} - 1, {source.rows} - 1), 0)")

        def guarded(dy, _):
            row = f"y + {dy} - 1"
            return f"({row} >= 0 && {row} < {source.rows} ? {self.at(source, row)} : 0)"

        read = self.pick(clamped, guarded)
        self.define(source.rows, source.columns, self.taps(read, (2, 0)))

    def pad(self, source):
        rows, columns = f"{source.rows} + 2", f"{source.columns} + 2"
        if self.chance(0.5):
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
        if self.chance(0.5):
            self.define(f"2 * ({source.rows})", source.columns, self.at(source, "y / 2"))
            return
        value = f"max({self.at(source, '2 * y')}, {self.at(source, '2 * y + 1')})"
        self.define(f"({source.rows}) / 2", source.columns, value)

    def normalize(self, source):
        by_rows = self.chance(0.7)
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
        down = self.chance(0.5)
        before = self.at(result, "y - 1") if down else self.at(result, "y", "x - 1")
        starts = (1, 0) if down else (0, 1)
        self.nest(source.rows, source.columns, f"{self.at(result)} += {before};", starts)

    def overwrite(self, source):
        target = self.like(source)
        self.nest(source.rows, source.columns, f"{self.at(target)} = {self.at(source)} + 9;")

    def draw(self):
        stages = [self.combine, self.stencil, self.edged_stencil] * 3
        stages += [self.pad, self.normalize] * 2
        stages += [self.transpose, self.flip, self.resample, self.contract]
        stages += [self.scan, self.overwrite, self.reshape]
        for number in range(self.random.randint(2, 5)):
            wide = [t for t in self.tensors if "1" not in (t.rows, t.columns)]
            self.pick(*stages)(wide[-1] if self.chance(0.8) else self.pick(*wide))
            if self.chance(0.2):
                self.statements.append(
                    self.pick(f"let unused{number} = w + 1;", 'assert h < 999, "too tall";')
                )
        made = self.tensors[2:]
        inner = [t for t in made[:-1] if self.chance(0.9)]
        results = [self.shape(t).replace(": ", ": out ") for t in made if t not in inner]
        inputs = [self.shape(t).replace(": ", ": inout ") for t in self.tensors[:2]]
        parameters = ["n: index, h: index, w: index, Weights: i32[4, 9]", *inputs, *results]
        body = "\n  ".join([*(f"alloc {self.shape(t)};" for t in inner), *self.statements])
        text = f"func @main({', '.join(parameters)}) {{\n  {body}\n}}\n"
        tall = self.pick(0, 0, 1, 1, 2, 3, 5, 7, 23, 60)  # the tallest has two strips
        sizes = [f"n={self.pick(1, 2)}", f"h={tall}", f"w={self.pick(0, 1, 2, 6, 9)}"]
        return Program(text, sizes, ["fuse-loops"], cases=1)
