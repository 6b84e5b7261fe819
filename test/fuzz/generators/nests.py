"""Draws loop nests of the kinds that schedules and the optimizer meet, and near misses of them."""

import re

from .drawer import Drawer, Program

# A program has those that it uses. T is their element.
BUFFERS = {
    "A": "T[m, p]",
    "B": "T[p, n]",
    "At": "T[p, m]",
    "Bt": "T[n, p]",
    "X": "T[m, n]",
    "W": "T[3, 3]",
    "C": "inout T[m, n]",
    "D": "inout T[m + 2, n + 2]",
    "E": "inout T[n, m]",
    "V": "inout T[n]",
    "U": "inout T[m]",
    "S": "inout T[2]",
}


class Nests(Drawer):
    def near(self, name, offsets=(0, 1, 1, 2)):
        offset = self.pick(*offsets)
        return f"{name} + {offset}" if offset else name

    def place(self, scope):
        """A writable element, for whichever of i, j and k are in scope."""
        places = ["S[0]", "S[1]"] if len(scope) < 2 or self.chance(0.2) else []
        if "i" in scope:
            places += ["U[i]", f"D[{self.near('i')}, 0]"]
        if "j" in scope:
            places += ["V[j]", f"D[0, {self.near('j')}]"]
        if "i" in scope and "j" in scope:
            places += ["C[i, j]", "C[i, j]", "E[j, i]", "C[m - 1 - i, j]", "C[i, j / 2]"]
            places += [f"D[{self.near('i')}, {self.near('j')}]" for _ in range(4)]
        return self.pick(*(places + [name for name in scope if name.startswith("s")] or ["S[0]"]))

    def operand(self, scope):
        if self.chance(0.3):
            return self.place(scope)
        inputs = {"ik": "A[i, k]", "jk": "B[k, j]", "ij": "X[i, j]", "ki": "At[k, i]"}
        found = [load for needs, load in inputs.items() if all(name in scope for name in needs)]
        found = found * 3 + [f"T({name})" if len(name) == 1 else name for name in scope]
        if self.chance(0.02) and "j" in scope:
            return "V[j + 1]"  # fails in the last iteration, under any schedule
        return self.pick(*found, "W[1, 2]")

    def value(self, scope):
        if "k" not in scope and self.chance(0.2):
            reducer = self.pick("sum", "sum", "max", "min")
            return f"{reducer}(k in 0..p: {self.value([*scope, 'k'])})"
        a, b = self.operand(scope), self.operand(scope)
        return self.pick(a, f"{a} + {b}", f"{a} * {b}", f"{a} - {b}", f"max({a}, {b})")

    def condition(self, scope):
        name = self.pick(*([name for name in scope if len(name) == 1] or ["n"]))
        return self.pick(
            f"{name} % 2 == 0", f"{name} > 1", f"{name} < 3", f"{self.operand(scope)} > 0"
        )

    def range(self, name, scope):
        end = {"i": "m", "j": "n", "k": "p"}[name]
        odd = [f"1..{end}", f"0..{end} step 2", f"0..min({end}, 5)", f"0..{end} - 1"]
        odd += [f"0..min({outer} + 1, {end})" for outer in scope if len(outer) == 1]
        return f"{name} in {self.pick(*odd) if self.chance(0.25) else f'0..{end}'}"

    def statement(self, scope):
        target = self.place(scope)
        value = self.value(scope)
        line = self.pick(
            *[f"{target} = {value};", f"{target} += {value};"] * 2
            + [f"{target} = max({target}, {value});", f"{target} -= {value};"]
        )
        if self.chance(0.03) and scope:
            return [f"if {self.condition(scope)} {{ {self.pick('continue', 'break')}; }}", line]
        return [f"if {self.condition(scope)} {{ {line} }}" if self.chance(0.15) else line]

    def loop(self, scope):
        name = self.pick(*[name for name in "iijjk" if name not in scope])
        lines = [f"for {self.range(name, scope)} {{"]
        scope = [*scope, name]
        results = []
        if self.chance(0.2):
            local = self.fresh(self.pick(*"st"))
            lines.append(f"{'var' if local[0] == 's' else 'let'} {local}: T = {self.value(scope)};")
            results = [f"{self.place(scope)} += {local};"]
            scope = [*scope, local]
        depth = sum(len(name) == 1 for name in scope)
        for _ in range(self.pick(1, 1, 1, 2, 2, 3)):
            nests = self.chance([0, 0.8, 0.3, 0][depth])
            lines += self.loop(scope) if nests else self.statement(scope)
        return [*lines, *results, "}"]

    def nests(self):
        return [line for _ in range(self.pick(1, 1, 2)) for line in self.loop([])]

    def reductions(self):
        term = self.pick("A[i, k]", "A[i, k] * At[k, i]", "T(k) - A[i, k]")
        place = self.pick("s", "s", "S[0]", "U[i]")
        update = self.pick(f"{place} += {term};", f"{place} = min({term}, {place});")
        if self.chance(0.3):
            update = f"if {self.condition(['i', 'k'])} {{ {update} }}"
        if self.chance(0.3):
            update += f" for {self.range('j', [])} {{ {self.place(['i', 'j'])} += B[k, j]; }}"
        ranges = [self.range("i", []), self.range("k", [])]
        self.random.shuffle(ranges)
        return ["var s: T = 1;", f"for {', '.join(ranges)} {{", update, "}", "S[1] = s;"]

    def product(self):
        """The ranges of a contraction's reduction, and its term."""
        if self.chance(0.25):
            inside = "i + y >= 1 && i + y <= m && j + x >= 1 && j + x <= n"
            padded = f"({inside} ? X[i + y - 1, j + x - 1] : 0) * W[y, x]"
            return "y in 0..3, x in 0..3", self.pick(padded, "D[i + y, j + x] * W[y, x]")
        a = self.pick(*["A[i, k]"] * 3 + ["At[k, i]", "(A[i, k] + 1)", "(k > i ? A[i, k] : 0)"])
        b = self.pick(*["B[k, j]"] * 4 + ["Bt[j, k]", "B[k, n - 1 - j]", "D[i, j]", "C[0, j]"])
        return self.range("k", []), self.pick(*[f"{a} * {b}", f"{b} * {a}"] * 2 + [f"{a} + {b}"])

    def contraction(self):
        reduced, term = self.product()
        target = self.pick(*["C[i, j]"] * 4 + ["E[j, i]", "D[i + 1, j + 1]", "V[j]"])
        spatial = [self.range("i", []), self.range("j", [])]
        self.random.shuffle(spatial)
        ending = self.pick("", "", f" + {self.operand(['i', 'j'])}", " * 2 + X[i, j]")
        form = self.random.randrange(4)
        if form == 0:
            ranges = [*spatial, reduced]
            self.random.shuffle(ranges)
            update = f"{target} += {term};"
            if self.chance(0.2):
                update = f"if {self.condition(['i', 'j'])} {{ {update} }}"
            return [f"for {', '.join(ranges)} {{", update, "}"]
        if form == 1:
            body = [f"{target} = 0;", f"for {reduced} {{ {target} += {term}; }}"]
            body += [f"{target} = {target}{ending};"] if ending else []
        elif form == 2:
            body = ["var s: T = X[i, j];", f"for {reduced} {{ s += {term}; }}"]
            body.append(f"{target} = max(s{ending}, 0);")
        else:
            body = [f"{target} = {self.pick(*['sum'] * 4 + ['max'])}({reduced}: {term}){ending};"]
        return [f"for {', '.join(spatial)} {{", *body, "}"]

    def pipeline(self):
        lines = []
        source, margin = "D", [2, 2]
        for is_last in [False] * self.pick(1, 1, 2, 3) + [True]:
            reach = [self.pick(*range(room + 1)) for room in margin]
            margin = [room - used for room, used in zip(margin, reach, strict=True)]
            rows, columns = ("m", "n") if is_last else (f"m + {margin[0]}", f"n + {margin[1]}")
            taps = [
                f"{source}[{self.near('i', range(reach[0] + 1))}, "
                f"{self.near('j', range(reach[1] + 1))}]"
                for _ in range(self.pick(1, 2, 3))
            ]
            if self.chance(0.15):
                taps.append(f"{source}[max(i - 1, 0), {self.pick('j', '0', 'j / 2')}]")
            target = self.pick(*["C"] * 5 + ["D"]) if is_last else self.fresh("P")
            lines += [] if is_last else [f"alloc {target}: T[{rows}, {columns}];"]
            ranges = [f"i in 0..{rows}", f"j in 0..{columns}"][:: self.pick(*[1] * 5 + [-1])]
            value = self.pick(" + ", " * 3 - ").join(taps)
            lines += [f"for {', '.join(ranges)} {{", f"{target}[i, j] = {value};"]
            if self.chance(0.1):
                lines.append(f"{self.pick(f'{target}[i, j]', 'D[i, j]', 'S[0]')} += 1;")
            lines.append("}")
            source = target
        return lines

    def blocks(self):
        ranges = [self.range(name, []) for name in "ijk"]
        axis = "k"
        if self.chance(0.25):
            ranges[2:] = ["ko in 0..(p + 2) / 3", "ki in 0..3"]
            axis = "ko * 3 + ki in 0..p"
        elif self.chance(0.3):
            axis = self.pick("k in 0..p", "p - 1 - k in 0..p")
        self.random.shuffle(ranges)
        guard = "ko * 3 + ki < p" if "ko" in axis else self.pick("", "", "", "j > 1", "k != 1")
        block = [
            "block update {",
            f"spatial vi = i, vj = {self.pick(*['j'] * 4 + ['j / 2 in 0..n'])};",
            f"reduce vk = {axis};",
            self.pick("", "reads A[vi, vk], B[0..p, vj], X; writes C[vi, vj];"),
            f"init {{ C[vi, vj] = {self.pick('0', 'X[vi, vj]', 'A[vi, vk]')}; }}",
            "C[vi, vj] += A[vi, vk] * B[vk, vj];",
            "}",
        ]
        block = [f"if {guard} {{", *block, "}"] if guard else block
        after = (
            "for i in 0..m, j in 0..n { block last { spatial a = i, b = j; E[b, a] = C[a, b]; } }"
        )
        return [f"for {', '.join(ranges)} {{", *block, "}", after if self.chance(0.4) else ""]

    def draw(self):
        kinds = [self.nests, self.contraction, self.pipeline] * 2
        body = "\n".join(filter(None, self.one_of(*kinds, self.reductions, self.blocks)))
        used = {"A", "B", *re.findall(r"\w+", body)}
        parameters = ", ".join(f"{name}: {BUFFERS[name]}" for name in BUFFERS if name in used)
        element = self.pick("i32", "i32", "i32", "f32", "f32", "i16", "u8", "i64", "f64")
        text = re.sub(r"\bT\b", element, f"func @main({parameters}) {{\n{body}\n}}\n")
        return Program(text, pipelines=["fuse-loops,autoschedule", "offload"])
