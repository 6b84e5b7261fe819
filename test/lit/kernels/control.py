# RUN: %python %s
"""Random control flow around barriers and sub-group operations agrees with the reference.

`control.py FIRST END` tries other seeds."""

import random
import sys

from harness import tirc

# How widely a value, or the way to a statement, may differ.
GROUP, TEAM, ITEM = range(3)


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.count = 0

    def value(self, names, level):
        a, b = (self.random.choice([n for n, own in names if own <= level]) for _ in "ab")
        return f"(({a} {self.random.choice('+*^')} {b} + {self.random.randrange(9)}) & 63)"

    def block(self, names, level, jumps, depth):
        """`jumps` has the jumps that may stand here, and how widely each may differ."""
        names = list(names)
        count = self.random.randint(2, 4)
        return "{\n" + "\n".join(self.line(names, level, jumps, depth) for _ in range(count)) + "}"

    def line(self, names, level, jumps, depth):
        self.count += 1
        name = f"v{self.count}"
        own = self.random.choice([level, self.random.randint(level, ITEM)])
        value, any_value = self.value(names, own), self.value(names, ITEM)
        kinds = ["let", "var", "assign", "private", "jump", "meet", "meet"]
        kind = self.random.choice(kinds + ["if", "for", "while"] * 2 * (depth > 0))
        targets = [n for n, wide in names if n.startswith("var") and wide >= own]
        allowed = [jump for jump, wide in jumps.items() if wide >= own]
        if kind in ("let", "var"):
            names.append((kind + name, own))
            return f"{kind} {kind}{name} = {value};"
        if kind == "assign" and targets:
            return f"{self.random.choice(targets)} = {value};"
        if kind == "private":
            names.append((f"{name}[1]", ITEM))
            extent = self.random.choice(["2", f"2 + {value}"])
            return f"alloc {name}: index[{extent}]; {name}[1] = {any_value};"
        if kind == "jump" and allowed:
            return f"if {value} % 4 == 0 {{ {self.random.choice(allowed)}; }}"
        if kind == "meet" and level <= TEAM:
            names.append((name, ITEM))
            return self.meeting(name, any_value, level)
        if kind == "if":
            arms = [self.block(names, own, jumps, depth - 1) for _ in "ab"]
            return f"if {value} % 3 > 0 {arms[0]} else {arms[1]}"
        if kind in ("for", "while"):
            inner = {**jumps, "break": own, "continue": own}
            body = self.block([*names, (name, own)], own, inner, depth - 1)
            if kind == "for":
                return f"for {name} in {value} % 2..3 {body}"
            return f"var {name} = {value} % 4; while {name} > 0 {{ {name} -= 1; {body[1:]}"
        return f"Y[global_id(0)] = (Y[global_id(0)] * 5 + {any_value}) & 65535;"

    def meeting(self, name, value, level):
        if level == GROUP and self.random.random() < 0.6:
            result = f"alloc S{name}: index[local_size(0)] in shared; S{name}[l] = {value}; "
            result += f"barrier; let {name} = S{name}[(l + 1) % local_size(0)];"
        else:
            forms = ["subgroup_sum({})", "subgroup_min({})", "subgroup_shuffle({}, l + 1)"]
            result = f"let {name} = {self.random.choice(forms).format(value)};"
        return f"{result} Y[global_id(0)] += {name};"

    def program(self):
        names = [("group_id(0)", GROUP), ("subgroup_id()", TEAM), ("l", ITEM), ("seed", ITEM)]
        body = self.block(names, GROUP, {"return": GROUP}, 3)
        size = self.random.choice([1, 6, 16, 21])
        return f"""
kernel @work(X: u8[n], Y: out index[n]) subgroup(4) {{
  let l = local_id(0);
  let seed = index(X[global_id(0)]);
  {body[1:]}
func @main(X: u8[{4 * size}], Y: out index[{4 * size}]) {{
  launch @work(X, Y) global({4 * size}) local({size});
}}"""


for seed in range(*map(int, sys.argv[1:] or [10])):
    source = Writer(seed).program()
    report = tirc("check", "-", "--fp=strict", f"-O{seed % 4}", source=source)
    assert "0 failed everywhere, 0 set aside" in report, f"{report}\n{source}"
