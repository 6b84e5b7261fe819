"""Draws statements and scalar functions. Each statement is one line."""

import contextlib
import re

from .drawer import INTEGERS
from .expressions import BUFFERS, LIBRARY, Expressions, Name


class Statements(Expressions):
    def __init__(self, random):
        super().__init__(random)
        self.lines, self.jumps, self.totals = [], [], []
        self.result = None  # the type that the function returns

    def emit(self, line):
        self.lines.append("  " * self.depth + line)

    @contextlib.contextmanager
    def block(self, head, *names, **settings):
        self.emit(head + " {")
        with self.scope(*names, depth=self.depth + 1, **settings):
            yield
        self.emit("}")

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
        with self.block(f"if {self.is_inside(at)}"):
            operator = "^" if kind == "bool" else "+"
            self.emit(f"Y[{places[0]}] = Y[{places[1]}] {operator} {self.leaf(kind)};")

    def guarded_store(self):
        """Of a load or a quotient that only a jump, a branch or a range keeps from failing."""
        i, buffer = self.counter("n") or "a", self.pick(*self.written)
        at, kind = self.pick("d", "a", "d - 1", f"{i} + d", f"{i} - 2"), self.elements[buffer]
        unsafe, value = f"{at} < 0 || {at} >= n", self.convert(f"A[{at}]", self.elements["A"], kind)
        if self.chance(0.3):
            unsafe, value = f"{at} == 0", self.convert(f"(60 / ({at}))", "index", kind)
        store = f"{self.element(buffer)} = {value};"
        if self.jumps and self.chance(0.6):
            jump = self.pick(*self.jumps)
            jump = jump.format(self.literal(self.result)) if "{}" in jump else jump
            self.emit(f"if {unsafe} {{ {jump} }}")
            self.emit(store)
        else:
            heads = f"if {unsafe} {{ }} else", f"for once in index({unsafe})..1"
            self.emit(f"{self.pick(*heads)} {{ {store} }}")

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
                jump = self.pick(*self.jumps)
                self.emit(jump.format(self.value(self.result, 1)) if "{}" in jump else jump)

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
        if self.chance(0.2):
            with self.block("if true"):
                self.private.append((name, kind))
                self.statements(1)
            self.emit(f"free {name};")
        else:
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

    def request(self, head, is_constant):
        word = self.pick(*["vectorize"] * 5, "unroll", "parallel" if self.written else "unroll")
        attributes = ["optional = true"] * self.chance(0.8)
        if word == "vectorize" and self.chance(0.2):
            attributes.append(f"lanes = {self.pick(2, 4, 32)}")
        if word == "unroll" and not is_constant:
            attributes.append(f"by = {self.pick(2, 3, 4)}")
        return f"{word} {head}" + f" with({', '.join(attributes)})" * bool(attributes)

    def loop(self):
        size = self.pick("n", "n", "m") if self.depth == 1 else self.pick("n", "m", "m", "3", "3")
        size = "m * n" if self.depth == 1 and self.chance(0.1) else size
        counter = Name(self.fresh("i"), "index", below=size)
        head = f"for {counter.text} in {'0..3' if size == '3' else self.range(size)}"
        if self.lanes == 1 and self.chance(0.5 if self.depth == 1 else 0.1):
            head = self.request(head, is_constant=size == "3")
        with self.block(head, counter, jumps=self.inner_jumps()):
            if size == "m" and not self.counter("n") and self.chance(0.8):
                counter = Name(self.fresh("j"), "index", below="n")
                with self.block(f"for {counter.text} in {self.range('n')}", counter):
                    self.statements()
            else:
                self.statements()

    def vector_loop(self):
        lanes = self.pick(2, 4, 4, 8, 8, 16, 32)
        i, lane = self.fresh("i"), Name(self.fresh("l"), "index", lanes, below="n")
        with self.block(f"for {i} in 0..n step {lanes}", lanes=lanes):
            self.emit(f"let {lane.text} = ramp({i}, 1, {lanes});")
            head, inside = f"if {lane.text} < n", {"is_masked": True, "jumps": []}
            if self.chance(0.5):
                head, inside = f"if {i} + {lanes} <= n", {}
            if self.chance(0.15):
                near_misses = f"{i} + {lanes - 1} <= n", f"{i} < n", f"{i} + {lanes // 2} < n"
                head, inside = f"if {self.pick(*near_misses)}", {}
            with self.block(head, lane, **inside):
                self.statements()

    def atomic_operation(self, kind):
        """Its name, and its operands after the element."""
        names = ["add", "add", "min", "max", "exchange"]
        name = self.pick(*names, *["and", "or", "xor", "cas"] * (kind in INTEGERS))
        return name, f"{self.leaf(kind)}, " * (name == "cas") + self.value(kind, 1)

    def rare_statements(self):
        return []

    def statements(self, count=None):
        makers = [self.declare, self.assign] * 3 + [self.jump, self.check]
        if self.has_buffers:
            makers += [self.store] * 10
        if self.is_brief and self.has_buffers:
            makers, count = [self.store] * 4 + [self.branch] * (self.depth < 3), self.pick(1, 2)
        elif self.depth < 4:
            makers += [self.branch] * 4
            makers += [self.loop, self.repeat, self.allocate] * self.has_buffers
        if self.written and self.lanes == 1:
            makers += [self.shifted_store, self.guarded_store, *self.rare_statements()]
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

    def buffers_of(self, lines):
        """Those that the lines use, with the two that bind the sizes."""
        used = {"A", "M", *re.findall(r"\b[A-Z]\b", "".join(lines))}
        return [buffer for buffer in BUFFERS if buffer in used]

    def declare_buffers(self, buffers):
        return ", ".join(
            f"{name}: {BUFFERS[name][0]} {self.elements[name]}{BUFFERS[name][1]}"
            for name in buffers
        )

    def source(self, library=LIBRARY):
        text = "\n".join(self.lines) + "\n"
        called = [code + "\n" for name, code in library.items() if f"@{name}(" in text]
        return re.sub(r"\bT\b", self.elements["Y"], "".join(called)) + text
