# RUN: %python %s
"""Cases that other tensor compilers have got wrong, with constants and with run-time values."""

import numpy as np
from harness import ENGINES, expect, tirc

inf, nan = np.inf, np.nan


def both_ways(buffers, body, scalars, wanted, **arrays):
    """`scalars` maps each name to its type and value: a `let` first, and then a parameter."""
    lets = "".join(f"let {name}: {kind} = {value};" for name, (kind, value) in scalars.items())
    expect(f"func @folded({buffers}) {{ {lets} {body} }}", wanted, **arrays)
    parameters = "".join(f"{name}: {kind}, " for name, (kind, _) in scalars.items())
    values = {name: value for name, (_, value) in scalars.items()}
    expect(f"func @late({parameters}{buffers}) {{ {body} }}", wanted, **values, **arrays)


# A guard that turns inside a vector.
both_ways(
    "Y: out f32[8]",
    "vectorize for j in 0..8 { Y[j] = j >= len ? -inf : 1; }",
    {"len": ("index", 5)},
    {"Y": [1] * 5 + [-inf] * 3},
)

# Tails. `tirc run` ends each buffer at a guard page, and nothing else checks native code here.
ADD = """func @add(A: f32[{n}], B: f32[{n}], C: out f32[{n}]) {{
  for i in 0..{n} {{ C[i] = A[i] + B[i]; }}
}}"""
for n in (0, 1, 7, 257):
    A = np.arange(n, dtype=np.float32)
    for extent in (n, "n"):
        expect(ADD.format(n=extent), {"C": A + A * A}, "--unchecked", A=A, B=A * A)

# Nested guards keep what they do not store.
both_ways(
    "Y: inout f16[8]",
    "vectorize for i in 0..8 { if i < end { if i % two == 1 { Y[i] = f16(i); } } }",
    {"end": ("index", 6), "two": ("index", 2)},
    {"Y": [9, 1, 9, 3, 9, 5, 9, 9]},
    Y=np.full(8, 9, np.float16),
)

# An accumulation into memory counts its start once.
both_ways(
    "S: inout f32[1], A: f32[4]",
    "for j in 0..count { S[0] += A[j]; }",
    {"count": ("index", 4)},
    {"S": [20]},
    S=np.float32([10]),
    A=np.float32([1, 2, 3, 4]),
)

# Flooring division, a remainder that wraps, and widening an unsigned byte.
both_ways(
    "Quotients: out i32[3], Rests: out index[4], Wide: out i32[]",
    """Quotients[0] = floordiv(above + 9, 10);
       Quotients[1] = floordiv(zero + 9, 10);
       Quotients[2] = floordiv(below + 9, 10);
       for i in 0..4 { Rests[i] = (scale * i + 255) % 256; }
       Wide[] = i32(byte);""",
    {
        "above": ("i32", 24),
        "zero": ("i32", 0),
        "below": ("i32", -24),
        "scale": ("index", 320),
        "byte": ("u8", 200),
    },
    {"Quotients": [3, 0, -2], "Rests": [255, 63, 127, 191], "Wide": 200},
)

# Infinity, NaN and negative zero.
both_ways(
    "Nans: out f32[4], Truths: out bool[3]",
    """Nans[0] = huge * 0; Nans[1] = huge - huge; Nans[2] = max(1, none); Nans[3] = max(none, 1);
       Truths[0] = bool(none); Truths[1] = bool(minus_zero); Truths[2] = bool(half);""",
    {
        "huge": ("f32", inf),
        "none": ("f32", nan),
        "minus_zero": ("f32", -0.0),
        "half": ("f32", 0.5),
    },
    {"Nans": [nan] * 4, "Truths": [True, False, True]},
)

# bf16 rounds to nearest even, and a NaN's bits must not carry into its sign.
both_ways(
    "Y: out f32[3]",
    """Y[0] = f32(bf16(x)); Y[1] = f32(bf16(-x));
       Y[2] = f32(bf16(reinterpret(f32, bits)));""",
    {"x": ("f32", 259), "bits": ("u32", 0x7FFFFFFF)},
    {"Y": [260, -260, nan]},
)

# A bool is one byte.
both_ways(
    "B: bool[4], Total: out i32[]",
    "Total[] = sum(i in 0..count: i32(B[i]));",
    {"count": ("index", 4)},
    {"Total": 3},
    B=np.array([1, 0, 1, 1], bool),
)

# An offset past 2^31. The buffer's pages stay untouched, but for the few that are printed.
FAR = """func @far(row: index, A: out u8[{rows}, {columns}]) -> u8 {{
  A[{row}, 5] = 77;
  return raw_load(u8, address_of(A[0, 0]), 2621440005);
}}"""
for engine in ENGINES:
    for source, sizes in (
        (FAR.format(rows=40001, columns=65536, row=40000), []),
        (FAR.format(rows="m", columns="n", row="row"), ["m=40001", "n=65536"]),
    ):
        printed = tirc("run", "-", f"--on={engine}", "row=40000", *sizes, source=source)
        assert printed.endswith("result: u8 = 77\n"), printed
