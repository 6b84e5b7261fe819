"""Expanded math is within 4 ulp of long double's, and has C's special values.

RUN: %python %s %t

A second argument is how many random points each range gets, for a denser sweep. A third is
a device to try instead of the host.
"""

import platform
import subprocess
import sys
from pathlib import Path

import numpy as np

WIDE = np.longdouble
folder = Path(sys.argv[1])
count = int(sys.argv[2]) if len(sys.argv) > 2 else 2000
random = np.random.default_rng(7)
np.seterr(all="ignore")

# Plain x86-64 has no fused multiply-add.
ENGINES = [["--on=vm"], ["--on=cpu"], ["--on=cpu", "--fp=fast"], ["--on=cpu", "--fp=strict"]]
if platform.machine() == "x86_64":
    ENGINES.append(["--on=cpu", "--mcpu=x86-64"])
# A loop of vectors would stay on the host.
STEP, AT = "4", "ramp(i, 1, 4)"
if len(sys.argv) > 3:
    ENGINES = [[f"--on={sys.argv[3]}", f"--fp={mode}"] for mode in ("contract", "strict", "fast")]
    STEP, AT = '1 with(bind = "global_id(0)")', "i"


def erf(x):
    """By a series whose terms all have one sign."""
    x = np.clip(x, -6.5, 6.5)
    term = total = x
    for n in range(1, 140):
        term = term * (2 * x * x) / (2 * n + 1)
        total = total + term
    return total * np.exp(-x * x) * 2 / np.sqrt(np.arccos(WIDE(-1)))


def neighbours(x):
    return np.concatenate([x, np.nextafter(x, np.inf), np.nextafter(x, -np.inf)])


def edges(dtype):
    info = np.finfo(dtype)
    ends = np.array([info.smallest_subnormal, info.smallest_normal, info.max], WIDE)
    plain = [0, 0.5, 1, 2, 3, 4, 6, 20, 2**20, 2.0**info.nmant + 1, 2.0 ** (info.nmant + 1) - 1]
    x = np.concatenate([ends, abs(np.log(ends)), -np.log(ends[:1] / 2), plain, [np.inf, np.nan]])
    return neighbours(np.concatenate([x, -x]).astype(dtype))


def any_bits(dtype):
    x = np.frombuffer(random.bytes(count * np.dtype(dtype).itemsize), dtype)
    return np.where(np.isnan(x), dtype(np.nan), x)


def unary_inputs(dtype):
    """In order of size, so that a huge lane does not send its neighbours' sin and cos to libm."""
    spans = [random.uniform(-end, end, count) for end in (0.01, 0.5, 1, 2, 7, 110, 750, 2**20)]
    spans.append(random.uniform(0.6, 1.5, count))
    turns = np.concatenate([np.arange(1, count), random.integers(1, 667000, count), [204551]])
    zeros = neighbours((turns * np.arccos(WIDE(0))).astype(dtype))
    x = np.concatenate([*spans, zeros, any_bits(dtype), edges(dtype)]).astype(dtype)
    return (x[np.argsort(abs(x))],)


def pow_inputs(dtype):
    """Exponents are chosen so that the results cover the type's whole range."""
    reach = -1.02 * np.log(float(np.finfo(dtype).smallest_subnormal))
    near_one = 1 + random.uniform(-1, 1, count) * 2.0 ** -random.integers(1, 50, count)
    x = np.concatenate([random.uniform(0.5, 2, 3 * count), near_one, abs(any_bits(dtype))])
    x = x.astype(dtype)
    y = random.uniform(-reach, reach, len(x)) / np.log(x)
    edge_x, edge_y = np.meshgrid(edges(dtype), edges(dtype))
    return (
        np.concatenate([x, -x, any_bits(dtype), edge_x.ravel()]).astype(dtype),
        np.concatenate([y, np.round(y), any_bits(dtype), edge_y.ravel()]).astype(dtype),
    )


def half_values(kind, bits):
    """A bf16 is held as the f32 of its value."""
    bits = bits.view(np.uint16)
    x = bits.view(np.float16) if kind == "f16" else (bits.astype(np.uint32) << 16).view(np.float32)
    return np.where(np.isnan(x), x.dtype.type(np.nan), x)


def inputs(kind):
    """For one operand and for two. One half takes every value that it has."""
    if kind in ("f32", "f64"):
        dtype = np.float32 if kind == "f32" else np.float64
        return unary_inputs(dtype), pow_inputs(dtype)
    every = half_values(kind, np.arange(1 << 16, dtype=np.uint16))
    modest = every[(abs(every) > 1 / 16) & (abs(every) < 16)]
    return (every,), (every, random.choice(modest, len(every)))


def errors_in_ulp(got, exact):
    """Infinite where a NaN or a sign is wrong. Infinity counts as the power of two past the end."""
    info = np.finfo(got.dtype)
    past = WIDE(2) ** info.maxexp
    got, exact = np.clip(got.astype(WIDE), -past, past), np.clip(exact, -past, past)
    size = np.clip(abs(exact), info.smallest_normal, info.max)
    error = abs(got - exact) / np.ldexp(WIDE(1), np.frexp(size)[1] - 1 - info.nmant)
    error[np.isnan(error) | (np.signbit(got) != np.signbit(exact))] = np.inf
    error[np.isnan(got) & np.isnan(exact)] = 0
    return error


def formulas(kind):
    """Each formula's text, operands, and exact result."""
    unary, (x, y) = inputs(kind)
    functions = {"exp": np.exp, "log": np.log, "tanh": np.tanh, "erf": erf}
    for name, function in {**functions, "sin": np.sin, "cos": np.cos, "sqrt": np.sqrt}.items():
        yield f"{name}(x)", unary, function(unary[0].astype(WIDE))
    for exponent in (0.5, 2, 4, -2):
        exponents = np.full(len(unary[0]), exponent, WIDE)
        yield f"pow(x, {exponent})", unary, np.power(unary[0].astype(WIDE), exponents)
    yield "pow(x, y)", (x, y), np.power(x.astype(WIDE), y.astype(WIDE))


def write_program(kind, table):
    parameters, loops, arguments = [], [], []
    for k, (text, operands, _) in enumerate(table):
        lets = ""
        for name, values in zip("xy", operands, strict=False):
            stored = (values.view(np.uint32) >> 16).astype(np.uint16) if kind == "bf16" else values
            np.save(folder / f"{name}{k}.npy", np.pad(stored, (0, -len(values) % 4)))
            arguments.append(f"{name}{k}={folder}/{name}{k}.npy")
            parameters.append(f"{name}{k}: {kind}[n{k}]")
            lets += f"let {name} = {name}{k}[{AT}]; "
        parameters.append(f"r{k}: out {kind}[n{k}]")
        loops.append(f"for i in 0..n{k} step {STEP} {{ {lets} r{k}[{AT}] = {text}; }}\n")
    (folder / "math.tir").write_text(f"func @f({', '.join(parameters)}) {{\n{''.join(loops)}}}")
    return [folder / "math.tir", *arguments]


def check(kind, engine, text, operands, exact, got):
    got = half_values(kind, got) if kind == "bf16" else got
    error = errors_in_ulp(got, exact) / (1 << 16 if kind == "bf16" else 1)
    # Zeros, infinities and ones have exact results, when the type has them.
    special = np.any([np.isin(abs(x), (0, 1, np.inf)) for x in operands], axis=0)
    error[special & np.isin(abs(exact), (0, 1, np.inf)) & (got != exact)] = np.inf
    if text[:3] in ("tan", "erf", "sin", "cos"):
        error[abs(got) > 1] = np.inf
    worst = np.argmax(error)
    at = ", ".join(repr(float(x[worst])) for x in operands)
    print(f"{kind} {text} {' '.join(engine)}: {error[worst]:.2f} ulp at {at}")
    return error[worst] <= (4 if kind in ("f32", "f64") else 0.51)


folder.mkdir(parents=True, exist_ok=True)
passed = True
for kind in "f32", "f64", "f16", "bf16":
    table = list(formulas(kind))
    program = write_program(kind, table)
    for engine in ENGINES if kind in ("f32", "f64") or len(sys.argv) > 2 else ENGINES[1:2]:
        subprocess.run(["tirc", "run", *program, *engine, f"--save={folder}"], check=True)
        for k, (text, operands, exact) in enumerate(table):
            got = np.load(folder / f"r{k}.npy")[: len(exact)]
            passed &= check(kind, engine, text, operands, exact, got)
sys.exit(0 if passed else 1)
