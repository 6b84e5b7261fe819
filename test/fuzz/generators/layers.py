"""Draws the layers of a network over tensors of any type and layout: products, convolutions,
rows, transposes, totals and histograms. Some are large enough to fill a GPU's tiles."""

import re

from .drawer import FLOATS, Drawer, Program

# The type of the inputs, and the type that they are computed in.
PRECISIONS = [
    *[("i32", "i32")] * 4,
    *[("f32", "f32")] * 4,
    *[("i8", "i32"), ("u8", "i32"), ("i16", "i32"), ("f16", "f32"), ("bf16", "f32")],
    *[("f64", "f64"), ("i64", "i64"), ("u16", "u16"), ("i8", "i8"), ("f16", "f16")],
]
EXTENTS = {"b": "q", "i": "m", "j": "n", "k": "p", "r": "3", "s": "3"}


class Layers(Drawer):
    def __init__(self, random):
        super().__init__(random)
        self.narrow, self.wide = self.pick(*PRECISIONS)
        self.batch = "b" * self.chance(0.15)
        self.parameters, self.lines, self.temporaries = [], [], {}
        self.oddness = self.pick(0, 0, 0.05, 0.2)  # how often it just misses a known pattern

    def is_odd(self):
        return self.chance(self.oddness)

    def dimension(self, axis):
        """Its extent and its subscript. A pair of axes is a window."""
        extent = EXTENTS[axis[0]]
        if len(axis) == 2:
            stride = self.pick(1, 1, 2)
            return f"{stride} * {extent} + 2", f"{stride} * {axis[0]} + {axis[1]}"
        if not self.is_odd():
            return extent, axis
        shifted = f"{extent} + 3", f"{axis} + {self.pick(1, 2, 3)}"
        spread = f"2 * {extent}", f"2 * {axis}"
        return self.pick(shifted, shifted, spread, (extent, f"{extent} - 1 - {axis}"))

    def tensor(self, axes, kind, way=""):
        """Adds a parameter, and gives its element."""
        name = self.fresh("Y" if way else "X")
        axes = self.shuffled(list(axes)) if self.chance(0.3) else axes
        dimensions = [self.dimension(axis) for axis in axes]
        shape = f"[{', '.join(extent for extent, _ in dimensions)}]"
        if axes and self.chance(0.08):
            shape += f" strides[{', '.join(self.fresh('t') for _ in axes)}]"
        self.parameters.append(f"{name}: {way} {kind}{shape}")
        return f"{name}[{', '.join(subscript for _, subscript in dimensions)}]"

    def input(self, axes):
        if isinstance(axes, str) and axes in self.temporaries and self.chance(0.8):
            return self.temporaries[axes]
        if len(axes) > 1 and len(axes[0]) == 1 and "r" not in axes and self.is_odd():
            row = f"floormod(index({self.tensor(axes[:1], 'i32')}), 3)"
            gathered = re.sub(r"\br\b", row, self.tensor(["r", *axes[1:]], self.narrow))
            return f"{self.wide}({gathered})"
        return f"{self.wide}({self.tensor(axes, self.narrow)})"

    def output(self, axes):
        return self.tensor(axes, self.wide, self.pick("out", "inout"))

    def ranges(self, axes):
        def span(axis):
            end = EXTENTS[axis]
            odd = f"1..{end}", f"0..{end} - 1", f"0..{end} step 2"
            return f"{axis} in {self.pick(*odd) if self.is_odd() else f'0..{end}'}"

        return ", ".join(map(span, axes))

    def nest(self, axes, *body):
        axes = self.shuffled(list(axes)) if self.chance(0.1) else axes
        self.lines += [f"for {self.ranges(axes)} {{", *body, "}"]

    def activated(self, value, axes):
        forms = ["{}", "{}", "max({}, 0)", "{} * 2 + OTHER", "{} + OTHER", "{} > OTHER ? 1 : OTHER"]
        forms += ["tanh({})", "exp(-abs({}))"] if self.wide in FLOATS else ["({}) >> 1", "({}) / 3"]
        form = self.pick(*forms)
        if "OTHER" in form:
            some = [axis for axis in axes if self.chance(0.6)]
            form = form.replace("OTHER", self.input(some))
        return form.format(value)

    def accumulate(self, spatial, reduced, term):
        """Writes a reduction in one of the ways that people do."""
        target, over = self.output(spatial), self.ranges(reduced)
        if "k" in reduced and "i" in spatial and self.is_odd():
            over = over.replace("..p", self.pick("..min(i + 1, p)", "..p - i"))
        if self.is_odd():
            term = f"({self.pick(*reduced)} != {self.pick(*spatial, 1)} ? {term} : 0)"
        if self.is_odd():
            term = f"{term} + {target}"
        form = self.random.randrange(4)
        if form == 0:
            self.nest([*spatial, *reduced], f"{target} += {term};")
        elif form == 1:
            self.nest(spatial, f"{target} = 0;", f"for {over} {{ {target} += {term}; }}")
        elif form == 2:
            start, end = f"var total: {self.wide} = 1;", self.activated("total", spatial)
            self.nest(spatial, start, f"for {over} {{ total += {term}; }}", f"{target} = {end};")
        else:
            total = f"{self.pick('sum', 'sum', 'sum', 'max', 'min')}({over}: {term})"
            self.nest(spatial, f"{target} = {self.activated(total, spatial)};")

    def product(self):
        left, right = self.input(self.batch + "ik"), self.input(self.pick(self.batch, "") + "kj")
        term = self.pick(*[f"{left} * {right}"] * 6, f"abs({left} - {right})")
        self.accumulate(self.batch + "ij", "k", term)

    def convolution(self):
        if self.chance(0.5):
            self.accumulate("ij", "rs", f"{self.input(['ir', 'js'])} * {self.input('rs')}")
        else:
            self.accumulate("ij", "kr", f"{self.input(['k', 'jr'])} * {self.input('ikr')}")

    def matrix_vector(self):
        kept, reduced = self.pick("ij", "ji")
        term = self.input(self.batch + "ij") + f" * {self.input(reduced)}" * self.chance(0.6)
        self.accumulate(self.batch + kept, reduced, term)

    def elementwise(self):
        axes = self.batch + self.pick("ij", "ij", "j")
        value = self.activated(self.input(self.pick(axes, axes, axes[::-1])), axes)
        if self.chance(0.3):
            name = self.fresh("T")
            self.lines.append(f"alloc {name}: {self.wide}[{', '.join(map(EXTENTS.get, axes))}];")
            self.temporaries[axes] = f"{name}[{', '.join(axes)}]"
            whole = ", ".join(f"{axis} in 0..{EXTENTS[axis]}" for axis in axes)
            self.lines += [f"for {whole} {{", f"{self.temporaries[axes]} = {value};", "}"]
            self.one_of(self.rows, self.matrix_vector, self.total)
        else:
            guard = self.pick("j % 3 != 1", "j > 1", "j < n - 2") if self.is_odd() else "true"
            self.nest(axes, f"if {guard} {{ {self.output(axes)} = {value}; }}")

    def transpose(self):
        axes = self.pick("ij", "ij", "ijk", "bij")
        value = self.activated(self.input([*axes[:-2], axes[-1], axes[-2]]), axes)
        self.nest(axes, f"{self.output(axes)} = {value};")

    def columns(self):
        """Neighbouring columns in explicit vectors, as an unrolled tile has them."""
        lanes, width = self.pick(4, 8), self.pick(2, 4, 4)
        source, target = self.fresh("X"), self.fresh("Y")
        self.parameters += [
            f"{source}: inout {self.narrow}[m + {lanes}, n + 4]",
            f"{target}: inout {self.narrow}[n + 4, m + {lanes}]",
        ]
        rows, body = f"ramp(i, 1, {lanes})", []
        form = self.pick("{1} = {0};", "{0} = {1} * 2;", "{0} = {0} + {1};")
        for column in self.shuffled(range(width)) if self.chance(0.3) else range(width):
            places = f"{source}[{rows}, j + {column}]", f"{target}[j + {column}, {rows}]"
            body.append(form.format(*places))
            if self.chance(0.2):
                element = f"{source}[i + 1, j + {self.random.randrange(width)}]"
                body.append(self.pick(f"{element} += 1;", f"{target}[j, i] = {element};"))
        self.lines += [f"for i in 0..m step {lanes}, j in 0..n step {width} {{", *body, "}"]

    def rows(self):
        """As in a softmax or a norm: each row is reduced, and then used again."""
        x, y = self.input(self.batch + "ij"), self.output(self.batch + "ij")
        shifted = f"exp({x} - top)" if self.wide in FLOATS else f"({x} - top)"
        body = [f"let top = {self.pick('max', 'max', 'min', 'sum')}({self.ranges('j')}: {x});"]
        if self.chance(0.5):
            body.append(f"let total = sum({self.ranges('j')}: {shifted} * {shifted});")
        else:
            body.append(f"var total: {self.wide} = 0;")
            body.append(f"for j in 0..n {{ {y} = {shifted}; total += {y}; }}")
            shifted = y.replace("j", "(n - 1 - j)") if self.is_odd() else y
        scaled = f"{shifted} {'/' if self.wide in FLOATS else '^'} total"
        if self.chance(0.8):
            body.append(f"for {self.ranges('j')} {{ {y} = {self.activated(scaled, 'j')}; }}")
        if self.chance(0.4):
            body.append(f"{self.output(self.batch + 'i')} = total;")
        self.nest(self.batch + "i", *body)

    def total(self):
        axes = self.pick("j", "j", "ij")
        term = self.input(axes) + f" * {self.input(axes)}" * self.chance(0.5)
        target = self.output("")
        if self.chance(0.5):
            reducer = self.pick("sum", "sum", "max", "min")
            self.lines.append(f"{target} = {reducer}({self.ranges(axes)}: {term});")
        else:
            self.nest(axes, self.pick(f"{target} += {term};", f"{target} = max({target}, {term});"))

    def histogram(self):
        axes = self.pick("j", "ij")
        name, bins = self.fresh("H"), self.pick(4, 16, 256)
        self.parameters.append(f"{name}: inout {self.wide}[{bins}]")
        place = f"{name}[{self.tensor(axes, 'u8')} & {bins - 1}]"
        value = self.pick("1", self.input(axes))
        self.nest(axes, self.pick(f"{place} += {value};", f"{place} = max({place}, {value});"))

    def bound_loops(self):
        x, y, width = self.input("i"), self.output("ir"), self.pick(3, 4, 8)
        self.lines += [
            'for i in 0..m with(bind = "group_id(0)") {',
            f"alloc Tile: {self.wide}[{width}] in shared;",
            f'for l in 0..{width} with(bind = "local_id(0)") {{ Tile[l] = {x} * {self.wide}(l); }}',
            f'for r in 0..3 with(bind = "local_id(0)") {{ {y} = Tile[{width - 1} - r]; }}',
            "}",
        ]

    def large_sizes(self, names):
        """Around the edges of tiles and teams, and few enough in all for the reference."""
        if "p" in names:
            sizes = [self.pick(17, 33, 64, 66), self.pick(32, 65, 68, 130), self.pick(8, 9, 17, 20)]
            sizes = self.shuffled(sizes) if self.chance(0.3) else sizes
        else:
            long, short = self.pick(256, 260, 515, 1024, 2051, 4100), self.pick(1, 2, 3)
            square = [self.pick(32, 33, 70, 128), self.pick(36, 64, 65)]
            sizes = [*self.pick([short, long], [short, long], [long, short], square), 1]
        return dict(zip("mnp", sizes, strict=True)) | {"q": 2}

    def draw(self):
        kinds = [self.product] * 4 + [self.rows, self.elementwise, self.matrix_vector] * 2
        kinds += [self.transpose, self.columns] * 2 + [self.convolution, self.total, self.histogram]
        for _ in range(self.pick(1, 1, 1, 1, 2)):
            self.one_of(*kinds, *[self.bound_loops] * self.chance(0.5))
        text = f"{', '.join(self.parameters)}) {{\n" + "\n".join(self.lines) + "\n}\n"
        names = [name for name in "mnpq" if re.search(rf"\b{name}\b", text)]
        sizes = {}
        if self.chance(0.12):
            sizes = {name: size for name, size in self.large_sizes(names).items() if name in names}
        elif self.chance(0.1):
            sizes = {name: self.pick(1, 2, 4, 7, 8, 16) for name in names if self.chance(0.7)}
        fixed = [name for name in sizes if self.chance(0.4)]
        constants = "".join(f"const {name} = {sizes[name]};\n" for name in fixed)
        free = "".join(f"{name}: index, " for name in names if name not in fixed)
        return Program(
            f"{constants}func @main({free}{text}",
            [f"{name}={size}" for name, size in sizes.items() if name not in fixed],
            ["fuse-loops,autoschedule", "offload", "transpose-lanes"],
            cases=1 if len(sizes) == len(names) else 3,
        )
