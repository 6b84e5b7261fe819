"""A program of every operation and cast, and edge values to try it on."""

import subprocess

import numpy as np

INTEGERS = {f"{s}{bits}": f"{s}{bits // 8}" for s in "iu" for bits in (8, 16, 32, 64)}
FLOATS = {"f32": "f4", "f64": "f8"}
DTYPES = {**INTEGERS, **FLOATS, "f16": "f2", "bool": "?"}
COUNT = 1024

COMMON = ["a + b", "a - b", "a * b", "-a", "abs(a)", "min(a, b)", "max(a, b)", "max(2, b)"]
ON_INTEGERS = ["a / nonzero", "a % nonzero", "a / 3", "a << b", "a >> b", "~a ^ b", "a & b | 1"]
ON_FLOATS = ["a / b", "a % b", "fma(a, b, a)", "a * b + a", "copysign(a, b)", "pow(a, b)"] + [
    f"{name}(a)"
    for name in [
        "sqrt",
        "floor",
        "ceil",
        "round",
        "trunc",
        "exp",
        "log",
        "tanh",
        "erf",
        "sin",
        "cos",
    ]
]
COMPARISONS = [f"a {op} b" for op in ("==", "!=", "<", "<=", ">", ">=")]


def edge_values(kind):
    if kind == "bool":
        return np.array([0, 1, 2, 128], "u1").view("?")
    if kind in INTEGERS:
        limits = np.iinfo(DTYPES[kind])
        values = [0, 1, 2, 3, 7, 8, 33, 64, 100, -1, -2, -7, limits.min, limits.min + 1, limits.max]
        values += [2**63 + 2**39 + 1, 2**55 + 2**31 + 1, 2**31 + 129]  # spoilt by rounding twice
        return np.array([value % 2**64 for value in values], "u8").astype(DTYPES[kind])
    values = [
        0,
        -0.0,
        0.5,
        -0.9,
        1.5,
        2.5,
        -7,
        127.5,
        -129,
        255.9,
        256,
        32768,
        -32769,
        65519,
        65520,
    ]
    values += [2049, 2051, 3e-8, 2.9e-8, 6.1e-5, 1e-40, 2**31 - 128, 2**31, -(2**31), 2**32]
    with np.errstate(over="ignore"):
        values += [2**63, -(2**63), 2**64, np.inf, -np.inf, np.nan]
        return np.array(values, "f8").astype(DTYPES[kind])


def expressions():
    """For each kind of result, the kind of the operands and the text of each expression."""
    rows = {kind: [] for kind in DTYPES}
    for kind in [*INTEGERS, *FLOATS]:
        own = COMMON + (ON_INTEGERS if kind in INTEGERS else ON_FLOATS)
        rows[kind] += [(kind, text) for text in own]
        rows["bool"] += [(kind, text) for text in COMPARISONS]
    rows["bool"] += [("bool", text) for text in ("a == b", "a ^ b", "!a | b")]
    for to in DTYPES:
        for kind in DTYPES:
            if kind != to and ("f16" not in (kind, to) or "f32" in (kind, to)):
                rows[to].append((kind, f"{to}(a)"))
    return rows


def program(rows, lanes, as_kernel=False):
    at = "i" if lanes == 1 else f"ramp(i, 1, {lanes})"
    params, body = [], []
    for kind, results in rows.items():
        params += [f"{name}_{kind}: {kind}[{COUNT}]" for name in "AB"]
        params.append(f"Y_{kind}: out {kind}[{len(results)}, {COUNT}]")
        loop = f"for i in 0..{COUNT} step {lanes} with(serial = true) {{"
        body.append(f"if true {{ let i = global_id(0) * {lanes};" if as_kernel else loop)
        body.append(f"let a = A_{kind}[{at}]; let b = B_{kind}[{at}];")
        if kind in INTEGERS:
            body.append("let nonzero = select(b == 0, 1, b);")
        for to, others in rows.items():
            body += [f"Y_{to}[{n}, {at}] = {e};" for n, (of, e) in enumerate(others) if of == kind]
        body.append("}")
    text = "@all({}) {{\n{}\n}}\n".format(", ".join(params), "\n".join(body))
    if not as_kernel:
        return f"func {text}"
    names = ", ".join(param.split(":")[0] for param in params)
    launch = f"launch @all({names}) global({COUNT // lanes});"
    return f"kernel {text}func @main({', '.join(params)}) {{ {launch} }}"


def run(folder, source, arguments, options):
    command = ["tirc", "run", source, "--fp=strict", "--unchecked", f"--save={folder}"]
    subprocess.run(command + arguments + options, check=True)
    return {kind: np.load(folder / f"Y_{kind}.npy") for kind in DTYPES}


def differences(expected, got, text):
    if expected.dtype.kind != "f":
        return expected.view(f"u{expected.itemsize}") != got.view(f"u{got.itemsize}")
    same = expected == got
    if not text.startswith(("min", "max")):  # either zero may win those
        same &= np.signbit(expected) == np.signbit(got)
    return ~(same | (np.isnan(expected) & np.isnan(got)))


def save_inputs(folder):
    """Gives the arrays by name, and the arguments that pass them."""
    folder.mkdir(exist_ok=True)
    inputs = {}
    for kind in DTYPES:
        values = edge_values(kind)
        inputs[f"A_{kind}"] = np.resize(np.repeat(values, len(values)), COUNT)
        inputs[f"B_{kind}"] = np.resize(values, COUNT)
    for name, array in inputs.items():
        np.save(folder / name, array)
    return inputs, [f"{name}={folder / name}.npy" for name in inputs]


def count_faults(label, rows, inputs, expected, got, differ=differences):
    """Prints the first difference of each expression."""
    wrong = 0
    for to, results in rows.items():
        for n, (kind, text) in enumerate(results):
            for i in np.flatnonzero(differ(expected[to][n], got[to][n], text))[:1]:
                a, b = inputs[f"A_{kind}"][i], inputs[f"B_{kind}"][i]
                print(f"{kind} {label}: {text} for a = {a}, b = {b}:", end=" ")
                print(f"expected {expected[to][n, i]}, got {got[to][n, i]}")
                wrong += 1
    return wrong
