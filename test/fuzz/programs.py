"""Draws well-typed loop programs. Most accesses are in bounds by construction, and a few are not.

Each statement is one line, and each block closes on a line of its own, so that lines can be cut.
"""

import contextlib
import random
from dataclasses import dataclass

INTEGERS = ["i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"]
FLOATS = ["f16", "bf16", "f32", "f64"]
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

PRELUDE = """\
extern func @labs(x: i64) -> i64;
func @get(X: T[k], i: index) -> T { if i < 0 || i >= k { return T(1); } return X[i]; }
func @swap(X: inout T[k], i: index, x: T) -> T { let old = X[i]; X[i] = x; return old; }
"""


@dataclass
class Name:
    text: str
    type: str
    lanes: int = 1
    mutable: bool = False
    below: str = ""  # the size that an index is known to lie under


class Program:
    def __init__(self, seed):
        self.random = random.Random(seed)
        families = [INTEGERS, INTEGERS, INTEGERS + FLOATS, ["i32", "f32", "bool", "index"]]
        self.types = self.random.sample(self.pick(*families), self.pick(1, 2, 2, 3))
        self.elements = {name: self.pick(*self.types) for name in BUFFERS}
        self.recklessness = self.pick(0, 0, 0, 0.03, 0.15)
        self.hazards = self.pick(0, 0.1, 0.4, 1)  # how often a loop touches what it writes
        self.is_brief = self.chance(0.4)  # short loops are the likeliest to be vectorized
        self.lines, self.names, self.helpers, self.private = [], [], [], []
        self.count = self.depth = 0
        self.has_buffers = False
        self.jumps, self.totals, self.written = [], [], []
        self.lanes = 1  # of the explicit vectors in scope
        self.is_masked = False  # idle lanes are unspecified, so nothing may move between lanes
        self.lines += PRELUDE.replace("T", self.elements["Y"]).splitlines()
        for _ in range(self.pick(0, 1, 2)):
            self.helper()
        self.main()

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, probability):
        return self.random.random() < probability

    def one_of(self, *makers):
        return self.pick(*makers)()

    def fresh(self, prefix):
        self.count += 1
        return f"{prefix}{self.count}"

    def emit(self, line):
        self.lines.append("  " * self.depth + line)

    @contextlib.contextmanager
    def scope(self, *names, **settings):
        settings |= {"names": self.names + list(names), "private": list(self.private)}
        saved = {key: getattr(self, key) for key in settings}
        vars(self).update(settings)
        yield
        vars(self).update(saved)

    @contextlib.contextmanager
    def block(self, head, *names, **settings):
        self.emit(head + " {")
        with self.scope(*names, depth=self.depth + 1, **settings):
            yield
        self.emit("}")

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
        buffer = self.pick(*(BUFFERS if self.chance(0.3) else "ABCM"))
        buffer = self.pick(*self.written) if self.chance(self.hazards / 2) else buffer
        return self.convert(self.element(buffer), self.elements[buffer], wanted)

    def guarded_load(self, wanted):
        at = f"{self.counter('n') or 'a'} {self.pick('+ d', '- a', '+ 1', '- 3', '* 2')}"
        load = self.convert(f"A[{at}]", self.elements["A"], wanted)
        if self.chance(0.5):
            return f"({at} >= 0 && {at} < n ? {load} : {self.literal(wanted)})"
        return f"(0 > {at} || n <= {at} ? {self.literal(wanted)} : {load})"

    def literal(self, wanted):
        if wanted == "bool":
            return self.pick("true", "false")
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
        kinds = ["any", "all"] if wanted == "bool" else ["sum", "sum", "min", "max", "prod"]
        extent = self.pick("n", "m")
        span = self.range(extent)
        with self.scope(Name(k, "index", below=extent)):
            body = self.value(wanted, size)
        return f"{'sum' if wanted == 'index' else self.pick(*kinds)}({k} in {span}: {body})"

    def call(self, wanted, size):
        name, kind = self.pick(*self.helpers, *self.helpers, ("labs", "i64"))
        with self.scope(lanes=1):
            if self.has_buffers and self.chance(0.3):
                kind, at = self.elements["Y"], self.subscript("n", True)
                calls = f"@get(Y, {at} + d)", f"@swap(Y, {at}, {self.value(kind, size)})"
                return self.convert(self.pick(*calls), kind, wanted)
            if name == "labs":
                return self.convert(f"@labs(i64({self.value('i32', size)}))", kind, wanted)
            call = f"@{name}({self.value(kind, size)}, {self.value('index', 0)})"
        return self.convert(call, kind, wanted)

    def divide(self, wanted, size):
        divisor = self.pick("2", "3", "4", "8", "1", f"({self.value(wanted, size)} | 1)")
        if self.chance(self.recklessness):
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
            forms += ["({} / 4)", "floor({})", "sqrt(abs({}))", "tanh({})", "fma({}, {}, 1)"]
        elif wanted == "index":
            forms = [form.replace("* {}", "* 3") for form in forms] + ["({} & 7)", "({} >> 1)"]
        else:
            forms += ["({} & {})", "({} | {})", "({} ^ {})", "({} << {})", "({} >> {})", "(~{})"]
        form = self.pick(*forms)
        return form.format(*(self.value(wanted, size) for _ in range(form.count("{}"))))

    def across_lanes(self, wanted, size):
        vector = f"{wanted}x{self.lanes}({self.value(wanted, size)})"
        if self.chance(0.5):
            order = (str(self.random.randrange(self.lanes)) for _ in range(self.lanes))
            return f"shuffle({vector}, {', '.join(order)})"
        return self.pick(f"reduce_max({vector})", f"reduce_sum({vector})", f"extract({vector}, a)")

    def value(self, wanted, size):
        if size <= 0:
            return self.leaf(wanted)
        size -= 1
        roll = self.random.random()
        if roll < 0.03 and self.has_buffers and self.depth < 4:
            return self.reducer(wanted, size)
        if wanted == "bool":
            return self.condition(size)
        if roll < 0.07:
            return self.call(wanted, size)
        if roll < 0.17:
            form = self.pick("({} ? {} : {})", "({} ? {} : {})", "select({}, {}, {})")
            return form.format(self.condition(size), *(self.value(wanted, size) for _ in "ab"))
        if roll < 0.24 and self.has_buffers:
            return self.guarded_load(wanted)
        if roll < 0.34 and wanted not in FLOATS:
            return self.divide(wanted, size)
        if roll < 0.4:
            source = self.pick(*self.types)
            return self.convert(self.value(source, size), source, wanted)
        if roll < 0.46 and self.lanes > 1 and not self.is_masked:
            return self.across_lanes(wanted, size)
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

    def update(self, target, kind, accumulates):
        forms = ["{0} = {0} | {1};", "{0} = {1} && {0};", "{0} = {0} ^ {1};"]
        if kind != "bool":
            forms = ["{0} += {1};"] * 3 + ["{0} -= {1};", "{0} = max({0}, {1});"]
            forms += ["{0} = min({1}, {0});"] + ["{0} *= {1};"] * (kind != "index")
            forms += ["{0} = {0} ^ {1};", "{0} = {1} & {0};"] * (kind in INTEGERS)
        if not accumulates:
            forms += ["{0} = {1};"] * len(forms) * 2
        self.emit(self.pick(*forms).format(target, self.value(kind, self.pick(0, 1, 2, 2, 3))))

    def store(self):
        if self.private and self.lanes == 1 and self.chance(0.4):
            name, kind = self.pick(*self.private)
            self.update(f"{name}[floormod({self.value('index', 0)}, 3)]", kind, False)
            return
        buffer = self.pick(*self.written)
        target = self.element(buffer)
        is_vector = any(n.text in target for n in self.names if n.lanes > 1)
        is_vector &= not any(word in target for word in ("reduce", "extract", "@"))
        with self.scope(lanes=self.lanes if is_vector else 1):
            self.update(target, self.elements[buffer], buffer == "S" and self.chance(0.9))

    def assign(self):
        names = [name for name in self.names if name.mutable]
        name = self.pick(*names, *self.totals, None)
        if name:
            with self.scope(lanes=min(name.lanes, self.lanes)):
                self.update(name.text, name.type, name in self.totals)

    def declare(self):
        kind = self.pick(*self.types, "index", "bool")
        name = Name(self.fresh("v"), kind, self.lanes, self.chance(0.4))
        kind += f"x{self.lanes}" * (self.lanes > 1)
        value = self.value(name.type, 2)
        self.emit(f"{'var' if name.mutable else 'let'} {name.text}: {kind} = {value};")
        self.names.append(name)

    def shifted_store(self):
        """A dependence at a distance of either sign, which only a guard keeps in bounds."""
        i, kind = self.counter("n") or "a", self.elements["Y"]
        at = self.pick(f"{i} + d", f"{i} - a", f"{i} * a", f"d - {i}", f"{i} - 5", f"2 * {i} + a")
        places = self.random.sample([at, self.subscript("n", True)], 2)
        with self.block(f"if {at} >= 0 && {at} < n"):
            operator = "^" if kind == "bool" else "+"
            self.emit(f"Y[{places[0]}] = Y[{places[1]}] {operator} {self.leaf(kind)};")

    def branch(self):
        inside = {"jumps": [], "is_masked": True} if self.lanes > 1 else {}
        with self.block(f"if {self.condition(self.pick(0, 1, 2))}", **inside):
            self.statements()
        if self.chance(0.4):
            with self.block("else", **inside):
                self.statements()

    def jump(self):
        if self.jumps:
            with self.scope(lanes=1), self.block(f"if {self.condition(1)}"):
                self.statements(self.pick(0, 0, 1))
                self.emit(self.pick(*self.jumps).format(self.value(self.result, 1)))

    def check(self):
        with self.scope(lanes=1):
            i = self.counter("n") or "a"
            fact = self.pick(f"{i} != 300", f"{i} + d < 340", f"{i} - a > -100", f"{i} != -3")
            self.emit(f'assert {self.condition(1) if self.chance(0.2) else fact}, "no";')

    def allocate(self):
        name, kind = self.fresh("T"), self.pick(*self.types)
        extent = self.pick("3", "3", "3 + floormod(d, 2)")
        self.emit(f"alloc {name}: {kind}[{extent}]{self.pick('', ' in stack')};")
        with self.scope(lanes=1), self.block("for z in 0..3", Name("z", "index")):
            self.emit(f"{name}[z] = {self.value(kind, 1)};")
        self.private.append((name, kind))

    def inner_jumps(self):
        return ["continue;", "continue;", "break;"] + [j for j in self.jumps if "{}" in j]

    def repeat(self):
        counter = Name(self.fresh("w"), "index")
        with self.scope(lanes=1):
            self.emit(f"var {counter.text} = floormod({self.value('index', 1)}, 4);")
            also = f" && {self.condition(1)}" * self.chance(0.3)
        with self.block(f"while {counter.text} > 0{also}", counter, jumps=self.inner_jumps()):
            self.emit(f"{counter.text} -= 1;")
            self.statements()

    def loop(self):
        size = self.pick("n", "n", "m") if self.depth == 1 else self.pick("n", "m", "m", "3")
        size = "m * n" if self.depth == 1 and self.chance(0.1) else size
        counter = Name(self.fresh("i"), "index", below=size)
        head = f"for {counter.text} in {'0..3' if size == '3' else self.range(size)}"
        if self.lanes == 1 and self.chance(0.5 if self.depth == 1 else 0.05):
            head = f"vectorize {head}{f' with(lanes = {self.pick(2, 4, 32)})' * self.chance(0.2)}"
        with self.block(head, counter, jumps=self.inner_jumps()):
            if size == "m" and not self.counter("n") and self.chance(0.8):
                counter = Name(self.fresh("j"), "index", below="n")
                with self.block(f"for {counter.text} in {self.range('n')}", counter):
                    self.statements()
            else:
                self.statements()

    def vector_loop(self):
        lanes = self.pick(2, 4, 8, 16)
        i, lane = self.fresh("i"), Name(self.fresh("l"), "index", lanes, below="n")
        with self.block(f"for {i} in 0..n step {lanes}", lanes=lanes):
            self.emit(f"let {lane.text} = ramp({i}, 1, {lanes});")
            head, inside = f"if {lane.text} < n", {"is_masked": True, "jumps": []}
            if self.chance(0.5):
                head, inside = f"if {i} + {lanes} <= n", {}
            with self.block(head, lane, **inside):
                self.statements()

    def statements(self, count=None):
        makers = [self.declare, self.assign] * 3 + [self.jump, self.check]
        if self.has_buffers:
            makers += [self.store] * 10
        if self.is_brief and self.has_buffers:
            makers, count = [self.store] * 4 + [self.branch] * (self.depth < 3), self.pick(1, 2)
        elif self.depth < 4:
            makers += [self.branch] * 4
            makers += [self.loop, self.repeat, self.allocate] * self.has_buffers
        makers += [self.shifted_store] * (self.has_buffers and self.lanes == 1)
        for _ in range(self.pick(1, 1, 2, 2, 3, 4) if count is None else count):
            self.one_of(*makers)

    def helper(self):
        name, self.result = self.fresh("f"), self.pick(*self.types)
        names = Name("x", self.result), Name("a", "index"), Name("d", "index")
        with self.block(f"func @{name}(x: {self.result}, a: index) -> {self.result}", *names):
            self.emit("let d = a % 3;")
            with self.scope(jumps=["return {};"]):
                for _ in range(self.pick(0, 1, 2, 3)):
                    self.one_of(self.jump, self.jump, self.repeat, self.statements)
                self.emit(f"return {self.value(self.result, 2)};")
        self.helpers.append((name, self.result))

    def main(self):
        self.has_buffers, self.result = True, self.pick(*self.types)
        buffers = [f"{b}: {way} {self.elements[b]}{shape}" for b, (way, shape) in BUFFERS.items()]
        head = f"func @main({', '.join(buffers)}, a: index, d: index) -> {self.result}"
        with self.block(head, *(Name(text, "index") for text in "nmad")):
            self.totals = [Name(total, self.result) for total in ("total", "other")]
            self.jumps = ["return {};"] * self.chance(0.2)
            for total in self.totals:
                self.emit(f"var {total.text} = {self.literal(self.result)};")
            if self.chance(0.1):
                self.emit(f'assert n % {self.pick(2, 4, 8)} == 0, "whole";')
            for _ in range(self.pick(1, 1, 2, 3)):
                self.written = self.random.sample("YYRWWZFS", self.pick(1, 2, 3))
                self.one_of(*[self.loop] * 7, self.vector_loop)
                if self.chance(0.2):
                    self.names.append(self.totals.pop() if self.totals else self.names[0])
            self.emit(f"return total {'^' if self.result == 'bool' else '-'} other;")


def draw(seed):
    return "\n".join(Program(seed).lines) + "\n"
