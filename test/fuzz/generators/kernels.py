"""Draws a kernel whose work-items cooperate: through barriers, shared memory, sub-groups and
atomics. Each writes only its own elements otherwise, so none races. Some are ESIMD kernels."""

import math

from .drawer import Program
from .expressions import LIBRARY, Name
from .statements import Statements

SHAPES = [[1], [2], [4], [5], [8], [16], [20], [32], [2, 2], [3, 4], [4, 8], [2, 1, 4], [2, 3, 2]]
IDS = ["global_id", "local_id", "group_id", "global_size", "local_size", "num_groups"]
SUBGROUP_IDS = ["subgroup_id()", "subgroup_local_id()", "subgroup_size()", "num_subgroups()"]


def position(rank, place, extent):
    text = f"{place}(0)"
    for d in range(1, rank):
        text = f"({text}) * {extent}({d}) + {place}({d})"
    return text


class Kernels(Statements):
    def __init__(self, random):
        super().__init__(random)
        self.suits_device, self.recklessness, self.readable = True, 0, "ABCM"
        self.local = self.pick(*SHAPES)
        self.members = math.prod(self.local)
        self.subgroup = self.pick(None, None, 2, 4, 8, 16)
        self.is_esimd = self.chance(0.15)
        self.has_subgroups = not self.is_esimd and self.chance(0.5)
        self.kind = self.pick(*(kind for kind in self.types if kind != "index"), "i32")
        self.counted = self.pick("i32", "u32", "i64", "u64", "f32", "f64")
        self.atomic_name = None
        self.x = Name("x", self.kind, mutable=True)
        self.is_together = True  # the whole work-group is here, not only a sub-group
        self.invoked = []
        self.real = self.pick("f32", "f32", "f64", "f64", "f16", "bf16")
        self.reals = self.pick(1, 4, 8, 32, 64)  # that an ESIMD work-item rounds at once

    def store(self):
        if self.private and self.chance(0.5):
            name, kind = self.pick(*self.private)
            self.update(f"{name}[floormod({self.value('index', 0)}, 3)]", kind, False)
        elif self.chance(0.8):
            self.update(self.pick("x", "x", "Own[own]"), self.kind, False)
        else:
            self.atomic()

    def atomic(self):
        """All are of one kind, or else the order of the work-items would decide the result."""
        name, operands = self.atomic_operation(self.counted)
        if name in ("cas", "exchange") or self.chance(0.2):
            self.emit(f"Old[own] = atomic_{name}(Mine[own], {operands});")
        else:
            self.atomic_name = self.atomic_name or name
            at = f"floormod({self.value('index', 1)}, 4)"
            self.emit(f"atomic_{self.atomic_name}(Bins[{at}], {operands});")

    def alone(self):
        """What a work-item does by itself, in a scope that lets it take its own way."""
        with self.block("if n > 0 && m > 0", has_buffers=True):
            i, j = self.fresh("i"), self.fresh("j")
            self.emit(f"let {i} = own % n;")
            self.emit(f"let {j} = group % m;")
            self.names += [Name(i, "index", below="n"), Name(j, "index", below="m")]
            self.statements(self.pick(1, 1, 2))

    def ask(self):
        d = self.pick(0, 0, 1, 2, 3, "a")
        asked = self.pick(*(f"{name}({d})" for name in [*IDS, "global_offset"]))
        if self.has_subgroups and self.chance(0.5):
            asked = self.pick(*SUBGROUP_IDS)
        self.names.append(Name(self.fresh("v"), "index"))
        self.emit(f"let {self.names[-1].text} = {asked};")
        self.mix(self.convert(self.names[-1].text, "index", self.kind))

    def mix(self, value):
        self.emit(f"x = x ^ {value};" if self.kind == "bool" else f"x = {value} + x * 3;")

    def shared(self):
        name = self.fresh("Shared")
        extent = self.pick(self.members, self.members, "members", f"{self.members} + abs(a)")
        if self.is_esimd and self.chance(0.95):  # a device refuses the others
            extent = self.members
        self.emit(f"alloc {name}: {self.kind}[{extent}] in shared;")
        self.emit(f"{name}[member] = {self.value(self.kind, 1)};")
        self.emit("barrier;")
        return name

    def exchange(self):
        name = self.shared()
        others = "members - 1 - member", "0", "member / 2", "floormod(member + a, members)"
        self.mix(f"{name}[{self.pick(*others)}]")
        if self.chance(0.3):
            self.emit("barrier;")
            self.emit(f"{name}[members - 1 - member] = x;")
            self.emit("barrier;")
            self.mix(f"{name}[member]")

    def tree(self):
        name, reach = self.shared(), self.fresh("reach")
        operator = "^" if self.kind == "bool" else "+"
        self.emit(f"var {reach} = 1;")
        with self.block(f"while {reach} < members"):
            with self.block(f"if member % (2 * {reach}) == 0 && member + {reach} < members"):
                self.emit(f"{name}[member] = {name}[member] {operator} {name}[member + {reach}];")
            self.emit("barrier;")
            self.emit(f"{reach} *= 2;")
        self.mix(f"{name}[0]")

    def collective(self):
        value = self.value(self.kind, 1)
        if self.chance(0.4):
            lane = self.pick("0", "a", "subgroup_local_id() + 1", "subgroup_local_id() ^ 1", "own")
            self.mix(f"subgroup_shuffle({value}, {lane})")
        elif self.chance(0.3):
            vote = f"subgroup_{self.combiner('bool')}({self.condition(1)})"
            self.mix(self.convert(vote, "bool", self.kind))
        else:
            self.mix(f"subgroup_{self.combiner(self.kind)}({value})")

    def invoke(self):
        lanes, name = self.subgroup or 16, self.fresh("simd")
        order = ", ".join(str(self.random.randrange(lanes)) for _ in range(lanes))
        vector = f"{self.kind}x{lanes}"
        self.invoked.append(
            f"esimd func @{name}(v: {vector}, k: index) -> {vector} "
            f"{{ return ramp(0, 1, {lanes}) < k ? v : shuffle(v, {order}); }}\n"
        )
        self.mix(f"invoke_simd(@{name}, x, a)")

    def rounding(self):
        """What `lower-esimd` writes out. A buffer of its own keeps the sign of a zero, and NaN."""
        element = f"Reals[own, {f'ramp(0, 1, {self.reals})' if self.reals > 1 else 0}]"
        whole = self.pick(2**23, 2**52) if self.real in ("f32", "f64") else 128
        value = element
        for _ in range(self.pick(1, 1, 2)):
            value = self.pick("{}", "{}", "{} / 2", "-{}", f"{{}} / 4 + {whole}").format(value)
            name = self.pick("round", "round", "floor", "ceil", "trunc", "copysign")
            sign = self.pick(element, self.convert("a", "index", self.real), "-0.0")
            value = f"{name}({value}{f', {sign}' * (name == 'copysign')})"
        store = f"{element} = {value};"
        self.emit(self.pick(store, store, f"if {element} < 100 {{ {store} }}"))

    def uniform_branch(self):
        """On what is the same in the work-group, or only in the sub-group."""
        is_split = self.has_subgroups and self.chance(0.5)
        value = "subgroup_id()" if is_split else self.pick("group", "a", "group + d")
        test = self.pick(f"{value} % 2 == 0", f"{value} > 0", f"{value} < d")
        for head in [f"if {test}", "else"][: self.pick(1, 2)]:
            with self.block(head, is_together=self.is_together and not is_split):
                self.steps(self.pick(1, 2))

    def uniform_loop(self):
        is_split = self.has_subgroups and self.chance(0.3)
        end = "subgroup_id() % 3" if is_split else self.pick("2", "min(d, 3)", "group % 3")
        k = Name(self.fresh("k"), "index")
        with self.block(f"for {k.text} in 0..{end}", k, is_together=self.is_together > is_split):
            self.steps(self.pick(1, 2))
            if self.chance(0.3):
                self.emit(f"if {k.text} + group == d {{ {self.pick('break', 'continue')}; }}")
                self.steps(1)

    def nearly_uniform(self):
        """A count that only the way through the code makes differ between the work-items."""
        count, k = self.fresh("count"), self.fresh("k")
        test = self.pick(f"member == {k}", f"own % 3 < {k}", f"group == {k}")
        jump = f"if {test} {{ {self.pick('break', 'continue')}; }}"
        body = self.pick(f"{jump} {count} += 1;", f"if {test} {{ {count} += 1; }}")
        head = self.pick(f"for {k} in 0..3 {{", f"var {k} = 0; while {k} < 3 {{ {k} += 1;")
        self.emit(f"var {count} = a;")
        self.emit(f"{head} {body} }}")
        if self.is_together:
            self.emit("barrier;")
        self.mix(self.convert(count, "index", self.kind))

    def steps(self, count):
        makers = [self.alone, self.alone, self.ask, self.declare, self.atomic, self.nearly_uniform]
        makers += [self.exchange, self.exchange, self.tree] * self.is_together
        makers += [self.collective] * 3 * self.has_subgroups + [self.rounding] * self.is_esimd
        if self.has_subgroups and self.members % (self.subgroup or 16) == 0:
            makers += [self.invoke] * self.chance(0.3)
        makers += [self.uniform_branch, self.uniform_loop] * (self.depth < 3)
        for _ in range(count):
            self.one_of(*makers)

    def body(self):
        rank = len(self.local)
        self.emit(f"let member = {position(rank, 'local_id', 'local_size')};")
        self.emit(f"let group = {position(rank, 'group_id', 'num_groups')};")
        self.emit(f"let members = {' * '.join(f'local_size({d})' for d in range(rank))};")
        self.emit("let own = group * members + member;")
        self.emit("var x = Own[own];")
        self.names += [Name("member", "index"), Name("own", "index"), self.x]
        if self.chance(0.1):
            self.emit("if group == a { return; }")
        self.steps(self.pick(1, 2, 2, 3, 4))
        if self.is_esimd:
            self.rounding()
        self.emit("Own[own] = x;")

    def draw(self):
        if self.chance(0.3):
            self.helper()
        start = len(self.lines)
        with self.block("", *(Name(text, "index") for text in "nmad")):
            self.body()
        counts = self.shuffled(["g", self.pick(1, 2), 1][: len(self.local)])
        sizes = ", ".join(f"{c} * {k}" for c, k in zip(counts, self.local, strict=True))
        grid = f"global({sizes}) local({', '.join(map(str, self.local))})"
        if self.chance(0.3):
            grid += f" offset({', '.join(self.pick('0', '3', 'd') for _ in counts)})"
        if self.chance(0.05):
            self.lines.insert(start + 1, f"part {grid} in groups of {grid} {{")
            self.lines.append("}")
        buffers = self.buffers_of(self.lines[start:])
        items = f"g * {self.members * (1 + (2 in counts))}"
        parameters = (
            f"g: index, a: index, d: index, {self.declare_buffers(buffers)}, "
            f"Own: inout {self.kind}[{items}], Bins: inout {self.counted}[4], "
            f"Mine: inout {self.counted}[{items}], Old: out {self.counted}[{items}]"
        )
        parameters += f", Reals: inout {self.real}[{items}, {self.reals}]" * self.is_esimd
        clause = f" subgroup({self.subgroup})" * bool(self.has_subgroups and self.subgroup)
        self.lines[start] = f"{'esimd ' * self.is_esimd}kernel @work({parameters}){clause} {{"
        buffers += ["Own", "Bins", "Mine", "Old", *["Reals"] * self.is_esimd]
        launch = f"launch @work(g, a, d, {', '.join(buffers)}) {grid};"
        self.lines += [f"func @main({parameters}) {{", *[launch] * self.pick(1, 1, 1, 2), "}"]
        sizes = [f"g={self.pick(0, 1, 1, 2, 2, 2, 3, 3)}", f"n={self.pick(1, 3, 7)}", "m=2"]
        text = "".join(self.invoked) + self.source(LIBRARY)
        return Program(text, sizes, ["lower-launches", "fuse,remap"], cases=2)
