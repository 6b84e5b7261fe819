"""Draws one loop that stores several formulas, so that every value is seen: index arithmetic under
guards and in ranges of either sign, or operations and casts on any types."""

from .drawer import FLOATS, INTEGERS, Program
from .expressions import ORDERINGS, Expressions, Name


class Formulas(Expressions):
    def __init__(self, random):
        super().__init__(random)
        self.suits_device, self.edginess = True, 0.4
        self.modulus = self.pick(2, 3, 4, 4, 8)

    def factor(self):
        k = self.modulus
        return self.pick(k, k, k, k, 2 * k, k - 1, -k, "n", 2)

    def index(self, size):
        """The same few numbers recur, as they do in tiled code, which gives proofs a chance."""
        if size == 0:
            return self.pick(*(name.text for name in self.names), "i", "j", "1", "-2")
        x, y, k = self.index(size - 1), self.index(self.pick(0, size - 1)), self.factor()
        divisor = "(n + 1)" if k == "n" and not self.chance(self.recklessness * 3) else k
        rest = self.pick("j", "j", 1, self.modulus - 1, -1, f"floormod({y}, {divisor})", y)
        dividend = self.pick(x, f"{x} * {divisor} + {rest}")
        divisions = [f"({dividend}) {sign} {divisor}" for sign in "/%"]
        divisions += [f"{name}({dividend}, {divisor})" for name in ("floordiv", "floormod")]
        narrow = self.pick("i8", "u8", "i32", "u32")
        forms = [f"{x} + {y}", f"{x} - {y}", f"{x} * {k}", f"min({x}, {y})", f"max({x}, {y})"]
        forms += [f"abs({x})", f"{x} >> 1", f"{x} & {self.pick(3, 6, -4, y)}", f"-{x}"]
        forms += [f"index({narrow}(index({x})) * 100 + 100)", f"{self.test(size - 1)} ? {x} : {y}"]
        return f"({self.pick(*forms, *divisions, *divisions)})"

    def test(self, size):
        other = self.pick(self.index(0), 0, 0, self.modulus, self.modulus - 1)
        return f"{self.index(size)} {self.pick(*ORDERINGS, *ORDERINGS, '==', '!=')} {other}"

    def indices(self):
        start, step = self.pick(0, 0, -3, "a", "-n", 1), self.pick(1, 1, 1, 2, self.modulus)
        self.names = [Name(text, "index") for text in "adn"]
        lines = [f"for i in {start}..{start} + n step {step}, j in 0..{self.modulus} {{"]
        for row in range(4):
            if self.chance(0.3):
                lines.append(f"let v{row} = {self.index(self.pick(1, 2))};")
                self.names.append(Name(f"v{row}", "index"))
            value = self.pick(self.index(1), self.index(2), f"index({self.test(self.pick(1, 2))})")
            store = f"Y[{row}, j, i - ({start})] = {value};"
            lines.append(f"if {self.test(1)} {{ {store} }}" if self.chance(0.3) else store)
        return f"a: index, d: index, Y: out index[4, {self.modulus}, n]", lines

    def operations(self):
        kinds = [self.pick(*INTEGERS, *FLOATS, *FLOATS, "bool") for _ in "xy"]
        self.types = [*kinds, self.pick(*INTEGERS, *FLOATS, *FLOATS)]
        results = [self.pick(*self.types) for _ in range(3)]
        self.names = [Name(f"X{at}[i]", kind) for at, kind in enumerate([*kinds, *kinds[:1]])]
        parameters = ["a: index", "d: index"]
        parameters += [f"X{at}: {name.type}[n]" for at, name in enumerate(self.names)]
        parameters += [f"Y{at}: out {kind}[n]" for at, kind in enumerate(results)]
        lines = ["for i in 0..n {"]
        for at, kind in enumerate(results):
            lines.append(f"Y{at}[i] = {self.value(kind, self.pick(0, 1, 1, 2, 2))};")
        return ", ".join(parameters), lines

    def casts(self):
        """A faulty cast gets few values wrong, so these are many, from one type to several."""
        source, *results = (self.pick(*INTEGERS, *FLOATS, *FLOATS, "bool") for _ in range(7))
        parameters = [f"X: {source}[n, 8]"]
        parameters += [f"Y{at}: out {kind}[n, 8]" for at, kind in enumerate(results)]
        stores = [f"Y{at}[i, j] = {kind}(X[i, j]);" for at, kind in enumerate(results)]
        return ", ".join(parameters), ["for i in 0..n, j in 0..8 {", *stores]

    def draw(self):
        parameters, lines = self.one_of(*[self.indices, self.operations] * 2, self.casts)
        if self.chance(0.2):
            lines[0] = f"vectorize {lines[0][:-1]}with(optional = true) {{"
        text = "\n".join([f"func @main({parameters}) {{", *lines, "}", "}", ""])
        return Program(text, pipelines=["simplify"], cases=4)
