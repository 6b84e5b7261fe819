# Plain numbers, casts and names have the types that they have in TVM.
# RUN: %python %s
import subprocess

import numpy as np

PARAMS = "b: T.int8, u: T.uint8, h: T.float16, d: T.float64, k: T.int64, q: T.uint64"
ARGUMENTS = ["b=100", "u=200", "h=1.5", "d=1", "k=-7", "q=0xffffffffffffffff"]
CONSTANTS = """
TENTH = min(0.1, 0.2, 3)
MASK = (1 << 64) - 1
SIZES = 3, 4
if MASK > SIZES[0]: other = 1
table[MASK], shape.TENTH = 1, 2
"""
# Statements, if any, then an expression; and its value.
CASES = [
    ("b + 100", 200),
    ("100 - u", -100),
    ("T.max(u, 1) + 200", 400),
    ("(u if k < 0 else 1) * 2", 400),
    ("1 << u % 16", 256),
    ("T.ceildiv(u, 255)", 1),
    ("T.ceildiv(u, u)", 0),
    ("u << 4", 128),
    ("h * 0.1", np.float32(1.5) * np.float32(0.1)),
    ("h * 683", 1024),
    ("T.float16(0.1) == 0.1", 1),
    ("T.fmod(h, 0.1)", np.fmod(np.float16(1.5), np.float16(0.1))),
    ("d * TENTH", 0.1),
    ("d * abs(-0.1)", 0.1),
    ("d * float('1e-300')", 1e-300),
    ("d * 10**30", 1e30),
    ("d * 2**-1", 0.5),
    ("k + int(3e9)", 2999999993),
    ("(k + 2**62) % 1000", (2**62 - 7) % 1000),
    ("(q & MASK) % 1000", (2**64 - 1) % 1000),
    ("(1 << 64) >> 60", 16),
    ("-7 // 2 * 10 + -7 % 2 + 5 // -1 + (6 ^ 3 | 8) + ~5", -37),
    ("2**60 + 1 > 2**60", 1),
    ("SIZES[0] and (0 or 5)", 5),
    ("T.max(k, -9223372036854775808)", -7),
    ("x = k * 2654435761\nT.Cast('int64', T.Cast('int32', x))", -1401181143),
    ("y = k * -2654435761 + 2**31\nT.Cast('int32', y) < 0", 1),
    ("z = u\nz += 100\nz", 44),
    ("s = 0\nfor j in T.serial(stop=5, start=2): s += j\ns", 9),
]

lines = []
for position, (text, _) in enumerate(CASES):
    *statements, value = text.split("\n")
    lines += [*statements, f"Y[{position}] = T.Cast('float64', {value})"]
head = f"@T.prim_func\ndef f({PARAMS}, Y: T.Buffer(({len(CASES)},), 'float64')):"
source = CONSTANTS + "\n  ".join([head, *lines])
for engine in ("ref", "vm"):
    command = ["tirc", "run", "-", f"--on={engine}", *ARGUMENTS]
    printed = subprocess.check_output(command, input=source, text=True)
    values = printed.split("= [")[1].strip("]\n").split(",")
    for (text, expected), found in zip(CASES, values, strict=True):
        assert float(found) == float(expected), (engine, text, found, expected)
