"""Draws well-typed expressions. Most accesses are in bounds by construction, and a few are not."""

import contextlib
import re
from dataclasses import dataclass

from .drawer import FLOATS, INTEGERS, Drawer

ORDERINGS = ["<", "<=", ">", ">="]

# Each buffer's direction and shape. `a` and `d` are free, and may be negative.
BUFFERS = {
    "A": ("", "[n]"),
    "B": ("", "[n] strides[s]"),
    "C": ("", "[2 * n + 8]"),
    "M": ("", "[m, n]"),
    "Y": ("inout", "[n]"),
    "R": ("inout", "[n] strides[t]"),
    "W": ("inout", "[2 * n + 8]"),
    "Z": ("inout", "[m, n]"),
    "F": ("inout", "[m * n]"),
    "S": ("inout", "[4]"),
}

# A program has those that it calls. T is the element of Y.
LIBRARY = {
    "labs": "extern func @labs(x: i64) -> i64;",
    "get": "func @get(X: T[k], i: index) -> T { if i < 0 || i >= k { return T(1); } return X[i]; }",
    "swap": "func @swap(X: inout T[k], i: index, x: T) -> T { let y = X[i]; X[i] = x; return y; }",
    "gcd": "func @gcd(x: u8, y: u8) -> u8 { if y == 0 { return x; } return @gcd(y, x % y); }",
}

EDGES = ["inf", "-inf", "nan", "-0.0", "0.1", "1e-7", "255.5", "259", "2049", "65504"]
WIDE_EDGES = ["1e-40", "3e38", "16777217", "2147483648", "-2147483904", "4294967296", "9.3e18"]
FLOAT_FORMS = [
    *["({} / 4)", "({} / {})", "({} % {})", "sqrt(abs({}))", "sqrt({})", "copysign({}, {})"],
    *["fma({}, {}, {})", "muladd({}, {}, {})", "({} * {} + {})", "pow({}, {})", "pow({}, 2)"],
    *["pow({}, 0.5)", "pow({}, -1)", "floordiv({}, {})", "floormod({}, {})"],
    *(
        f"{name}({{}})"
        for name in ["floor", "ceil", "round", "trunc", "exp", "log", "tanh", "erf", "sin", "cos"]
    ),
]
BIT_FORMS = ["({} & {})", "({} | {})", "({} ^ {})", "({} << {})", "({} >> {})", "(~{})"]


def bits_of(kind):
    return int(re.sub(r"\D", "", kind))


@dataclass
class Name:
    text: str
    type: str
    lanes: int = 1
    mutable: bool = False
    below: str = ""  # the size that an index is known to lie under


class Expressions(Drawer):
    def __init__(self, random):
        super().__init__(random)
        families = [INTEGERS, INTEGERS, INTEGERS + FLOATS, ["i32", "f32", "bool", "index"]]
        families += [[*FLOATS, "i32"], ["f32", "f64", "i32"]]
        self.types = self.random.sample(self.pick(*families), self.pick(1, 2, 2, 3))
        self.elements = {name: self.pick(*self.types) for name in BUFFERS}
        self.recklessness = self.pick(0, 0, 0, 0, 0.03, 0.15)
        self.hazards = self.pick(0, 0.1, 0.4, 1)  # how often a loop touches what it writes
        self.edginess = self.pick(0, 0.05, 0.4)  # how often a literal is an edge value
        self.is_brief = self.chance(0.4)  # short loops are the likeliest to be vectorized
        self.suits_device = self.chance(0.7)  # it has no extern, recursion or raw memory
        self.names, self.helpers, self.private, self.written = [], [], [], []
        self.recent = []  # scalar expressions with their types, to be used again
        self.readable = list(BUFFERS)
        self.depth = 0
        self.has_buffers = False
        self.lanes = 1  # of the explicit vectors in scope
        self.is_masked = False  # idle lanes are unspecified, so nothing may move between lanes

    @contextlib.contextmanager
    def scope(self, *names, **settings):
        settings |= {"names": self.names + list(names), "private": list(self.private)}
        settings["recent"] = list(self.recent)
        saved = {key: getattr(self, key) for key in settings}
        vars(self).update(settings)
        yield
        vars(self).update(saved)

    def counter(self, size):
        """The name of an index under `size`, most likely the innermost; or None."""
        names = [n.text for n in self.names if n.below == size and n.lanes in (1, self.lanes)]
        return names and self.pick(names[-1], names[-1], *names) or None

    def subscript(self, size, plain):
        i = self.counter(size)
        if self.chance(self.recklessness):
            return self.pick(f"{i or 'a'} + {self.pick('1', '-1', 'd')}", "d", "0", size)
        if not i or (not plain and self.chance(0.1)):
            return f"floormod({self.value('index', 1)}, {size})"
        last = f"{size} - 1"
        others = f"{last} - {i}", f"{i} / 2", f"max({i} - 2, 0)", f"min({i} + 1, {last})"
        others += (f'checked({i}, {size}, "own")',) * self.chance(0.2)
        return i if plain else self.pick(i, i, "0", last, f"({i} + 3) % {size}", *others)

    def element(self, buffer):
        plain = buffer in self.written and not self.chance(self.hazards) or self.chance(0.4)
        shape = BUFFERS[buffer][1]
        plain |= self.is_brief and shape == "[2 * n + 8]"
        i = self.subscript("n", plain)
        if shape == "[4]":
            return f"S[{self.pick('0', '1', 'floormod(d, 4)', '0' if plain else f'({i}) % 4')}]"
        if shape == "[2 * n + 8]" and not self.chance(0.2):
            shift = self.pick("0", "1", "2", "4", "8", "n", "floormod(d, 8)", "floormod(a, 9)")
            i = f"2 * ({i}) + {self.pick(0, 1)}" if self.chance(0.2) else f"{i} + {shift}"
        elif shape == "[m, n]" and (flat := self.counter("m * n")):
            i = f"{flat} / n, {flat} % n"
        elif shape == "[m, n]":
            i = f"{self.subscript('m', plain)}, {i}"
        elif shape == "[m * n]":
            i = self.counter("m * n") or f"({self.subscript('m', plain)}) * n + {i}"
        return f"{buffer}[{i}]"

    def convert(self, text, source, wanted):
        if wanted == "index" and source != "index":
            return f"index(i16({text}))"
        return text if source == wanted else f"{wanted}({text})"

    def load(self, wanted):
        if self.private and self.lanes == 1 and self.chance(0.4):
            name, element = self.pick(*self.private)
            return self.convert(f"{name}[floormod({self.value('index', 0)}, 3)]", element, wanted)
        buffer = self.pick(*(self.readable if self.chance(0.3) else "ABCM"))
        if self.written and self.chance(self.hazards / 2):
            buffer = self.pick(*self.written)
        return self.convert(self.element(buffer), self.elements[buffer], wanted)

    def is_inside(self, at):
        """Now and then it is off by one, and the check that it guards must stay."""
        low, high = self.pick((-1, "<"), (0, "<=")) if self.chance(0.03) else (0, "<")
        return f"{at} >= {low} && {at} {high} n"

    def guarded_load(self, wanted):
        at = f"{self.counter('n') or 'a'} {self.pick('+ d', '- a', '+ 1', '- 3', '* 2')}"
        load = self.convert(f"A[{at}]", self.elements["A"], wanted)
        if self.chance(0.5):
            return f"({self.is_inside(at)} ? {load} : {self.literal(wanted)})"
        return f"(0 > {at} || n <= {at} ? {self.literal(wanted)} : {load})"

    def edge(self, kind):
        if kind in FLOATS:
            return self.pick(*EDGES, *WIDE_EDGES * (kind != "f16"))
        bits = bits_of(kind)
        least = 0 if kind[0] == "u" else -(1 << bits - 1)
        greatest = least + (1 << bits) - 1
        power = 1 << self.random.randrange(bits - 1)
        return self.pick(least, least + 1, greatest, greatest // 2 + 1, bits, bits - 1, power)

    def literal(self, wanted):
        if wanted == "bool":
            return self.pick("true", "false")
        if wanted != "index" and self.chance(self.edginess):
            return f"{wanted}({self.edge(wanted)})"
        if wanted in FLOATS:
            return f"{wanted}({self.pick(0, 1, 2, -1, 0.5, 3, 0.25, -0.0, -2.5)})"
        negatives = () if wanted[0] == "u" else (-1, -3)
        return f"{wanted}({self.pick(0, 1, 1, 2, 3, 4, 7, 8, 100, *negatives)})"

    def leaf(self, wanted):
        names = [name for name in self.names if name.lanes in (1, self.lanes)]
        if self.chance(0.2):
            return self.literal(wanted)
        if self.has_buffers and self.chance(0.2 if wanted == "index" else 0.6):
            return self.load(wanted)
        name = self.pick(*names[-3:], *(n for n in names if n.type == wanted))
        return self.convert(name.text, name.type, wanted)

    def condition(self, size):
        def affine():
            i = self.counter("n") or self.leaf("index")
            left = self.pick(i, i, f"{i} + a", f"d - {i}", f"2 * {i}", f"{i} * a", f"i8({i}) * 9")
            right = "5" if "i8" in left else self.leaf("index")
            return f"({left} {self.pick(*ORDERINGS, '==', '!=')} {right})"

        def compare():
            kind = self.pick(*(t for t in self.types if t != "bool"), "i32")
            operator = self.pick(*ORDERINGS, "==", "!=")
            return f"({self.value(kind, size - 1)} {operator} {self.value(kind, size - 1)})"

        def join():
            operator = self.pick("&&", "&&", "||", "||", "&", "|", "^", "==")
            return f"({self.condition(size - 1)} {operator} {self.condition(size - 1)})"

        simple = [affine, affine, lambda: f"({self.leaf('index')} % 2 == {self.pick(0, 1)})"]
        if size <= 0:
            return self.one_of(*simple, lambda: self.leaf("bool"))
        return self.one_of(*simple, compare, compare, join, join, lambda: "!" + self.condition(0))

    def reducer(self, wanted, size):
        k = self.fresh("k")
        extent = self.pick("m" if self.counter("n") else "n", "m", "n")
        span = self.range(extent)
        with self.scope(Name(k, "index", below=extent)):
            body = self.value(wanted, size)
        return f"{'sum' if wanted == 'index' else self.combiner(wanted)}({k} in {span}: {body})"

    def call(self, wanted, size):
        outside = [("labs", "i64"), ("gcd", "u8")] * (not self.suits_device)
        name, kind = self.pick(*self.helpers, *self.helpers, *outside, (None, None))
        with self.scope(lanes=1):
            if self.written and self.chance(0.3):
                kind, at = self.elements["Y"], self.subscript("n", True)
                calls = f"@get(Y, {at} + d)", f"@swap(Y, {at}, {self.value(kind, size)})"
                return self.convert(self.pick(*calls), kind, wanted)
            if not name:
                return self.leaf(wanted)
            if name == "gcd":
                return self.convert(f"@gcd({self.leaf(kind)}, {self.leaf(kind)})", kind, wanted)
            if name == "labs":
                return self.convert(f"@labs(i64({self.value('i32', size)}))", kind, wanted)
            call = f"@{name}({self.value(kind, size)}, {self.value('index', 0)})"
        return self.convert(call, kind, wanted)

    def divide(self, wanted, size):
        divisor = self.pick("2", "3", "4", "8", "1", "7", None, None)
        divisor = divisor or f"({self.value(wanted, size)} | 1)"
        if wanted[0] == "i" and self.chance(0.15):
            divisor = self.pick("-1", "-2", "-3", "-8")
        if self.chance(self.recklessness * 3):
            divisor = self.value(wanted, size)
        form = self.pick("({} / {})", "({} % {})", "floordiv({}, {})", "floormod({}, {})")
        if self.chance(0.2):
            divisor = self.value(wanted, 0)
            quotient = form.format(self.value(wanted, size), divisor)
            return f"({divisor} != 0 ? {quotient} : {self.literal(wanted)})"
        return form.format(self.value(wanted, size), divisor)

    def arithmetic(self, wanted, size):
        forms = ["({} + {})", "({} + {})", "({} - {})", "({} * {})", "min({}, {})", "max({}, {})"]
        forms += ["(-{})", "abs({})"]
        if wanted in FLOATS:
            forms = FLOAT_FORMS if self.chance(0.4) else forms
        elif wanted == "index":
            forms = [form.replace("* {}", "* 3") for form in forms] + ["({} & 7)", "({} >> 1)"]
            forms += ["({} << 2)", "(~{})", "({} | 3)", "({} ^ {})", "({} & {})", "({} * {})"]
        else:
            forms += BIT_FORMS
        form = self.pick(*forms)
        return form.format(*(self.value(wanted, size) for _ in range(form.count("{}"))))

    def vector(self, wanted, lanes, size):
        """One with lanes of its own, made of scalars."""
        with self.scope(lanes=1):
            shape = self.random.randrange(4)
            if shape == 0 and lanes <= 8:
                return f"vector({', '.join(self.leaf(wanted) for _ in range(lanes))})"
            if shape == 1 and lanes > 2:
                halves = (self.vector(wanted, lanes // 2, 0) for _ in "ab")
                return f"concat({', '.join(halves)})"
            if shape == 2 and wanted in [*INTEGERS, "index"]:
                return f"ramp({self.value(wanted, size)}, {self.leaf(wanted)}, {lanes})"
            return f"broadcast({self.value(wanted, size)}, {lanes})"

    def across_lanes(self, wanted, size):
        lanes = self.lanes if self.lanes > 1 else self.pick(2, 4, 8, 32)
        if self.lanes == 1 or self.chance(0.3):
            vector = self.vector(wanted, lanes, size)
        else:
            vector = f"{wanted}x{lanes}({self.value(wanted, size)})"
        if self.lanes > 1 and self.chance(0.5):
            order = (str(self.random.randrange(lanes)) for _ in range(lanes))
            return self.pick(vector, *[f"shuffle({vector}, {', '.join(order)})"] * 2)
        if self.chance(0.25):
            return f"extract({vector}, {self.pick('a', 'a', 1, lanes + 1)})"
        return f"reduce_{self.combiner(wanted)}({vector})"

    def reinterpreted(self, wanted, size):
        source = self.pick(*(t for t in INTEGERS + FLOATS if bits_of(t) == bits_of(wanted)))
        return f"reinterpret({wanted}, {self.value(source, size)})"

    def let_in(self, wanted, size):
        name = Name(self.fresh("x"), self.pick(*self.types, "index"))
        with self.scope(lanes=1):
            value = self.value(name.type, size)
        with self.scope(name):
            return f"(let {name.text}: {name.type} = {value} in {self.value(wanted, size)})"

    def near_identity(self, wanted, size):
        """What a simplifier is tempted to fold, rightly for some types and values only."""
        x, y = self.value(wanted, min(size, 1)), self.leaf(wanted)
        c, k = self.literal(wanted), self.pick(2, 3, 4, 8)
        forms = [f"{x} - {x}", f"{x} * 0", f"{x} + 0", f"{x} * 1", f"0 - {x}", f"-(-{x})"]
        forms += [f"{x} + {y} - {y}", f"{x} * {k} / {k}", f"({x} * {k} + {y}) / {k}"]
        forms += [f"{x} / {k} * {k} + {x} % {k}", f"({x} * {k} + {c}) % {k}", f"{x} / {k} / 2"]
        forms += [f"floordiv({x} * {k} + {y}, {2 * k})", f"floormod({x} + {c}, {k}) % 4"]
        forms += [f"min({x} + {c}, {x})", f"max(min({x}, {c}), {y})", f"abs({x} - {c})"]
        forms += [f"{x} + {c} + {k}", f"{x} {self.pick(*ORDERINGS, '==')} {x} ? {y} : {c}"]
        forms += [f"{x} + {c} {self.pick(*ORDERINGS)} {x} ? {y} : {x}"]
        forms += [f"{x} % {k} {self.pick(*ORDERINGS, '==')} {self.pick(0, k - 1)} ? {y} : {c}"]
        forms += [f"{x} {self.pick(*ORDERINGS)} {y} ? {x} : {y}"]
        if self.chance(self.recklessness * 2):
            forms = [f"{x} % {y} < {y} ? {c} : {x}", f"floormod({x}, {y}) >= 0 ? {c} : {x}"]
        return f"({self.pick(*forms)})"

    def combiner(self, kind):
        if kind == "bool":
            return self.pick("any", "all")
        return self.pick("sum", "sum", "min", "max", "sum" if kind == "index" else "prod")

    def value(self, wanted, size):
        earlier = [text for text, kind in self.recent[-12:] if kind == wanted]
        if earlier and self.chance(0.1):
            return self.pick(*earlier)
        text = self.new_value(wanted, size)
        if self.lanes == 1 and len(text) < 80 and (size > 0 or "[" in text):
            self.recent.append((text, wanted))
        return text

    def new_value(self, wanted, size):
        if size <= 0:
            return self.leaf(wanted)
        size -= 1
        roll = self.random.random()
        if roll < 0.03 and self.has_buffers and self.depth < 4:
            return self.reducer(wanted, size)
        if roll > (0.9 if self.lanes > 1 else 0.995) and not self.is_masked:
            return self.across_lanes(wanted, size)
        if wanted == "bool":
            return self.condition(size)
        if roll < 0.06:
            return self.call(wanted, size)
        if roll < 0.17:
            form = self.pick("({} ? {} : {})", "({} ? {} : {})", "select({}, {}, {})")
            return form.format(self.condition(size), *(self.value(wanted, size) for _ in "ab"))
        if roll < 0.24 and self.has_buffers:
            return self.guarded_load(wanted)
        if roll < 0.34 and wanted not in FLOATS:
            return self.divide(wanted, size)
        if roll < 0.4:
            source = self.pick(*self.types, self.pick(*INTEGERS, *FLOATS, "bool", "index"))
            return self.convert(self.value(source, size), source, wanted)
        if roll < 0.41:
            return self.let_in(wanted, size)
        if roll < 0.42 and wanted != "index":
            return self.reinterpreted(wanted, size)
        if roll < 0.48:
            return self.near_identity(wanted, size)
        return self.arithmetic(wanted, size) if roll < 0.85 else self.leaf(wanted)

    def range(self, size):
        start = self.pick("0", "0", "0", "1", "3", "max(a, 0)", "floormod(d, 5)")
        end = self.pick(size, size, size, f"{size} - 1", f"{size} / 2", f"min({size}, d)")
        outer = self.counter(size) if self.lanes == 1 else None
        if outer and self.chance(0.4):
            start, end = self.pick(
                (outer, end), (start, outer), (outer, f"min({outer} + 3, {size})")
            )
        elif size != "m * n" and self.chance(0.1):
            end = f"min({size}, {self.pick(3, 4, 20)})"
        step = self.pick(*[""] * 8, " step 2", " step 3", " step floormod(a, 3) + 1")
        return f"{start}..{end}{' step d' if self.chance(self.recklessness) else step}"
