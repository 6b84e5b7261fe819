"""Draws a function of loops with anything in them: guards, dependences, gathers, reducers,
vectors, calls, views, atomics and raw memory."""

from .drawer import FLOATS, Program
from .expressions import LIBRARY, Name, bits_of
from .statements import Statements

TAKING_VIEWS = {
    "roll": "func @roll(X: inout T[k] strides[s], x: T) {"
    " var y = x; for i in 0..k { let z = X[i]; X[i] = y; y = z; } }",
    "copy": "func @copy(X: T[j] strides[s], Y: inout T[k]) {"
    " for i in 0..min(j, k) { Y[i] = X[j - 1 - i]; } }",
    "turn": "func @turn(X: inout T[j, k] strides[s, t]) {"
    " for y in 1..j, x in 0..k { X[y - 1, x] = X[y, k - 1 - x]; } }",
    "put": "func @put(X: inout T[], x: T) { X[] = x; }",
    "pairs": "func @pairs(X: inout Tx2[k]) { for i in 0..k { X[i] = shuffle(X[i], 1, 0); } }",
}


class Loops(Statements):
    def __init__(self, random):
        super().__init__(random)
        self.rarities = []
        if self.chance(0.2):
            self.elements |= dict.fromkeys("RWZF", self.elements["Y"])
            self.rarities = [self.pass_view] * 3
        elif self.chance(0.2):
            self.rarities = [self.atomic, self.flat_access]
            self.rarities += [self.raw_access, self.record] * (not self.suits_device)

    def rare_statements(self):
        return self.rarities

    def row(self):
        """A contiguous view of rank 1."""
        i, j = self.subscript("n", False), self.subscript("m", False)
        rows = ["Y", f"Y[{i}..]", f"Y[..{i}]", f"W[{i}..{i} + n]", "W[n..][2..]", f"Z[{j}]"]
        return self.pick(*rows, f"reshape(F, m, n)[{j}]", "reshape(Z, n * m)", f"Z[{j}, ..{i}]")

    def pass_view(self):
        i, j = self.subscript("n", False), self.subscript("m", False)
        x = self.value(self.elements["Y"], 1)
        columns = [f"Z[.., {i}]", f"R[{i}..]", f"reshape(F, n, m)[.., {j}]"]
        line = self.pick(self.row(), *columns, "reshape(W, n + 4, 2)[.., 1]")
        target = self.row()
        if line[0] == target[0] and not self.chance(self.recklessness):
            line, target = f"W[..{i}]", f"W[{i}..]"
        planes = [f"Z[{j}.., ..{i}]", "reshape(Z, n, m)", "reshape(W, 2, n + 4)[.., 1..]"]
        calls = [f"@roll({line}, {x})", f"@copy({line}, {target})", f"@turn({self.pick(*planes)})"]
        rare = [f"@put(Z[{j}, {i}], {x})", "@pairs(reshape(W, n + 4, 2))"]
        self.emit(self.pick(*calls, *calls, *rare) + ";")

    def atomic(self):
        buffer = self.pick(*self.written)
        kind = self.elements[buffer]
        if kind in ("bool", "index") or bits_of(kind) < 32:
            return
        name, operands = self.atomic_operation(kind)
        call = f"atomic_{name}({self.element(buffer)}, {operands})"
        if buffer == "Y" and self.chance(0.5):
            call = f"flat_atomic({name}, Y, {self.counter('n') or 0}, {operands})"
        old = Name(self.fresh("v"), kind)
        with self.block("if n > 0", old):
            self.emit(f"let {old.text} = {call};")
            self.assign()

    def flat_access(self):
        """As lowering writes them."""
        i, kind = self.counter("n") or "0", self.elements["W"]
        lanes = self.pick(1, 4, 8)
        at = f"ramp({i}, 1, {lanes})" if lanes > 1 else i
        mask = f", {at} % 3 != a" * self.chance(0.5)
        self.emit(f"prefetch(C, {self.value('index', 1)});")
        with self.block(f"if {self.pick('true', f'is_aligned(W, {i}, 1)')}"):
            loaded = self.convert(f"flat_load(C, {at}{mask})", self.elements["C"], kind)
            self.emit(f"flat_store(W, {at}, {loaded}{mask});")

    def raw_access(self):
        i, kind = self.counter("n") or "0", self.elements["W"]
        address = self.pick(f"address_of(W[{i}])", f"flat_address(W, {i})")
        further = 4 if kind in ("bool", "i8", "u8") else 8  # W may have only 8 elements
        place = self.pick(address, f"address_add({address}, {further})")
        if kind in FLOATS or self.chance(0.5):
            with self.block(f"if !is_null({place})"):
                self.emit(f"W[{i} + 1] = raw_load({kind}, {place}, 0);")
        else:
            self.emit(f"raw_store({place}, 0, {self.value(kind, 1)});")

    def record(self):
        h, old = self.fresh("h"), Name(self.fresh("v"), "i64")
        if self.chance(0.5):
            self.emit(f"let {h} = device_alloc(1, 0, 16);")
            self.emit(f"raw_store({h}, 1, i64(a));")
            self.emit(f"let {old.text} = raw_load(i64, {h}, 1);")
            self.emit(f"device_free(1, 0, {h});")
            self.emit(f'call_packed(void, "print", {old.text}, A, view(A, n, 1));')
        else:
            self.emit(f"let {h} = stack_alloc(argument, 2);")
            self.emit(f"set_field(arg_int, {h}, 0, {self.value('i64', 1)});")
            self.emit(f'call_packed_raw("print", {h}, 1, address_add({h}, 16));')
            self.emit(f"let {old.text} = get_field(arg_int, {h}, 0);")
        self.names.append(old)

    def body(self):
        self.totals = [Name(total, self.result) for total in ("total", "other")]
        self.jumps = ["return {};"] * self.chance(0.2)
        for total in self.totals:
            self.emit(f"var {total.text} = {self.literal(self.result)};")
        if self.chance(0.05):
            self.emit(f'assert n % {self.pick(2, 4)} == 0, "whole";')
        for _ in range(self.pick(1, 1, 1, 2, 2, 3)):
            self.written = self.random.sample("YYRWWZFS", self.pick(1, 2, 3))
            self.one_of(*[self.loop] * 6, self.vector_loop)
            if self.chance(0.2):
                self.names.append(self.totals.pop() if self.totals else self.names[0])
        self.emit(f"return total {'^' if self.result == 'bool' else '-'} other;")

    def draw(self):
        for _ in range(self.pick(0, 0, 1, 1, 2)):
            self.helper()
        self.has_buffers, self.result = True, self.pick(*self.types)
        start = len(self.lines)
        with self.block("", *(Name(text, "index") for text in "nmad")):
            self.body()
        buffers = self.declare_buffers(self.buffers_of(self.lines[start:]))
        self.lines[start] = f"func @main({buffers}, a: index, d: index) -> {self.result} {{"
        text = self.source(LIBRARY | TAKING_VIEWS).replace("Tx2", self.elements["Y"] + "x2")
        return Program(text, pipelines=["offload"] * self.suits_device)
