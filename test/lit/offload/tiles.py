# RUN: %python %s 1 24
"""Random products and permutations give the same results in tiles. Takes a seed and a count."""

import random
import subprocess
import sys

INTEGERS = ("i8", "u8", "i16", "i32", "u32", "i64")
FLOATS = ("f16", "bf16", "f32", "f32", "f64")
LATER = "simplify,fuse,remap,host-checks,unroll,simplify,bounds,vectorize{gpu=1},simplify,dce"


class Program:
    def __init__(self, chance):
        self.chance = chance
        self.params = []
        self.sizes = {}

    def buffer(self, name, kind, subscripts, role=""):
        """Declares one with the dimensions in any order, and gives its element."""
        pairs = list(subscripts.items())
        if self.chance.random() < 0.5:
            self.chance.shuffle(pairs)
        shape = ", ".join(size for _, size in pairs)
        if self.chance.random() < 0.15:
            shape += "] strides [" + ", ".join(f"{name}_{d}" for d in range(len(pairs)))
        self.params.append(f"{name}: {role} {kind}[{shape}]")
        return f"{name}[{', '.join(subscript for subscript, _ in pairs)}]"

    def size(self, name, *choices):
        self.sizes[name] = self.chance.choice(choices)
        self.params.append(f"{name}: index")

    def loop(self, name, size):
        return name + self.chance.choice(
            [f" in 0..{size}"] * 6 + [f" in 1..{size}", f" in 0..{size} step 2"]
        )

    def text(self, loops, body):
        self.chance.shuffle(loops)
        return f"func @f({', '.join(self.params)}) {{\n for {', '.join(loops)} {{\n {body}\n }}\n}}"


def factor(program, name, kind, subscripts):
    pick = program.chance.choice
    stored = pick([kind, kind, pick(INTEGERS + FLOATS)])
    is_guarded = pick([False, False, False, True])
    moved = pick(list(subscripts))
    subscripts = {s + " + 1" * (is_guarded and s == moved): n for s, n in subscripts.items()}
    value = f"{kind}({program.buffer(name, stored, subscripts)})"
    if is_guarded:
        value = f"({moved} + 1 < {subscripts[moved + ' + 1']} ? {value} : 1)"
    return pick([value, value, f"(3 * {value})", f"max({value}, 2)", f"({value} + {kind}(k))"])


def product(program):
    pick = program.chance.choice
    kind = pick(pick([INTEGERS, FLOATS]))
    program.size("m", 1, 5, 12, 66, 132)
    program.size("n", 1, 7, 12, 68, 131)
    program.size("p", 0, 1, 8, 19, 20, 36)
    rows, columns, steps, batch = {"i": "m"}, {"j": "n"}, {"k": "p"}, {}
    for name, group in (("g", rows), ("h", columns), ("d", steps), ("e", batch)):
        if program.chance.random() < 0.2:
            program.size(name + "s", 1, 2)
            group.update({name: name + "s", **{key: group.pop(key) for key in list(group)}})
    a = factor(program, "A", kind, {**batch, **rows, **steps})
    b = factor(program, "B", kind, {**batch, **steps, **columns})
    c = program.buffer("C", kind, {**batch, **rows, **columns}, "inout")
    bias = program.buffer("Bias", kind, pick([rows, columns]))
    term = pick([f"{a} * {b}"] * 4 + [f"abs({a} - {b})", f"({b} != 0 ? {a} / {b} : 0)"])
    over = ", ".join(program.loop(*pair) for pair in steps.items())
    body = pick(
        [
            f"{c} = {pick(['sum', 'sum', 'min', 'max'])}({over}: {term});",
            f"let total = sum({over}: {term}); {c} = total > 0 ? total + {bias} : 2 * {c};",
            f"{c} = j <= i ? sum({over}: {term}) : {bias};",
            f"for {over} {{ {c} += {term}; }}",
            f"{c} = {bias}; for {over} {{ {c} -= {term}; }} {c} = max({c}, 1);",
            f"var s = {bias}; for {over} {{ if {a} > 1 {{ s += {term}; }} }}"
            f"if i <= j {{ {c} = s; }}",
        ]
    )
    loops = [program.loop(*pair) for pair in {**batch, **rows, **columns}.items()]
    return program.text(loops, body)


def permutation(program):
    pick = program.chance.choice
    kind = pick(INTEGERS + FLOATS)
    program.size("m", 0, 3, 64, 67, 80, 144)
    program.size("n", 1, 33, 64, 80, 129)
    loops = {"i": "m", "k": "n"}
    for name in ("g", "h")[: pick([0, 0, 1, 2])]:
        program.size(name + "s", 1, 2)
        loops = {name: name + "s", **loops}
    turned = {**{key: size for key, size in loops.items() if key != "i"}, "i": "m"}
    x = factor(program, "X", kind, loops)
    other = factor(program, "W", kind, pick([loops, turned, {"k": "n"}]))
    y = program.buffer("Y", kind, turned, "inout")
    z = program.buffer("Z", kind, loops, "out")
    body = pick(
        [
            f"{y} = {x};",
            f"{y} += {x} * {other};",
            f"{y} = {x} > 1 ? {other} : {x};",
            f"let v = {x}; {y} = v; {z} = v - {other};",
            f"if i < k {{ {y} = {x}; }} else {{ {z} = {other}; }}",
        ]
    )
    return program.text([program.loop(*pair) for pair in loops.items()], body)


def trial(seed, options):
    """Whether it was tiled. Every sum keeps its order, so the results must be equal."""
    chance = random.Random(seed)
    program = Program(chance)
    text = chance.choice([product, product, permutation])(program)
    passes = f"check-subscripts,offload{{tiles={chance.choice(['large', 'small'])}}}"
    passes += chance.choice(["", "," + LATER])
    sizes = [f"{name}={value}" for name, value in program.sizes.items()]
    options = options or [chance.choice(["--on=ref", "--on=vm"])]
    command = ["tirc", "check", "-", "--fp=strict", f"--passes={passes}", *options, *sizes]
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    # A sanitizer warns of the reference's coroutines, in capitals.
    is_clean = done.returncode == 0 and "warning:" not in done.stderr
    assert is_clean, f"{seed}: {command}\n{text}\n{done.stderr}"
    shown = subprocess.run(
        ["tirc", f"--passes={passes}"], input=text, capture_output=True, text=True
    )
    return "in shared" in shown.stdout


first, count = int(sys.argv[1]), int(sys.argv[2])
tiled = sum(trial(seed, sys.argv[3:]) for seed in range(first, first + count))
assert tiled >= count * 2 // 3, tiled
