"""Derives the constants of the expand-math pass, and prints lib/transform/math_tables.h."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import Decimal, getcontext
from typing import Any

import numpy as np
from mpmath import mp

Real = Any  # mpmath has no type annotations
GRID_POINTS = 300

# For f32, then for f64.
TERMS = (
    {"exp": 5, "expm1": 5, "log": 3, "erf": 10, "sin": 3, "cos": 3},
    {"exp": 11, "expm1": 10, "log": 7, "fine_log": 7, "erf": 28, "sin": 6, "cos": 6},
)
ERF_END = (4, 6)  # from here on, erf rounds to 1

mp.dps = getcontext().prec = 80


@dataclass(frozen=True)
class Fit:
    """A polynomial P on [low, high]. At t, `sample` gives the ideal P(t), and how much an error in
    it moves the final result, relative to that result."""

    name: str
    formula: str
    low: Real
    high: Real
    sample: Callable[[Real], tuple[Real, Real]]


def rounded(value: Real, bits: int) -> Real:
    with mp.workprec(bits):
        return +value


def decimals(values: Iterable[Real]) -> Any:
    """An array of Decimal, whose arithmetic is many times as fast as mpmath's."""
    return np.array([Decimal(str(value)) for value in values])


def solve(rows: Any) -> Any:
    """Gauss-Jordan elimination; the last column is the right side."""
    for i in range(len(rows)):
        pivot = rows[i] / rows[i, i]
        rows = rows - np.outer(rows[:, i], pivot)
        rows[i] = pivot
    return rows[:, -1]


def alternating_peaks(errors: list[Real], count: int) -> list[int]:
    """The positions of the greatest error in each run of one sign, cut down to `count`."""
    peaks = [0]
    for i, error in enumerate(errors):
        if (error > 0) != (errors[peaks[-1]] > 0):
            peaks.append(i)
        elif abs(error) > abs(errors[peaks[-1]]):
            peaks[-1] = i
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks


def minimax(fit: Fit, terms: int) -> tuple[list[Real], Real]:
    """Remez's exchange on a grid: the coefficients, lowest first, and their weighted error."""
    angles = [mp.pi * (i + 0.5) / GRID_POINTS for i in range(GRID_POINTS)]
    grid = [fit.low + (fit.high - fit.low) * (1 - mp.cos(angle)) / 2 for angle in angles]
    ideal, weight = map(decimals, zip(*map(fit.sample, grid), strict=True))
    powers = decimals(grid)[:, None] ** np.arange(terms, dtype=object)
    signs = decimals((-1) ** turn for turn in range(terms + 1))
    peaks = [i * (GRID_POINTS - 1) // terms for i in range(terms + 1)]
    while True:
        system = np.column_stack([powers[peaks], signs / weight[peaks], ideal[peaks]])
        coefficients = solve(system)[:-1]
        errors = (powers @ coefficients - ideal) * weight
        previous, peaks = peaks, alternating_peaks(errors, terms + 1)
        if peaks == previous:
            return [mp.mpf(str(c)) for c in coefficients], float(max(abs(errors)))


def exp_sample(r: Real) -> tuple[Real, Real]:
    return mp.expm1(r) / r, abs(r) / mp.exp(r)


def expm1_sample(r: Real) -> tuple[Real, Real]:
    return (mp.expm1(r) - r) / r**2, r**2 / abs(mp.expm1(r))


def log_sample(z: Real) -> tuple[Real, Real]:
    ratio = 2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z)
    return (ratio - 2) / z, z / ratio


def fine_log_sample(z: Real) -> tuple[Real, Real]:
    ideal, weight = log_sample(z)
    return (ideal - mp.mpf(2) / 3) / z, weight * z


def erf_sample(z: Real) -> tuple[Real, Real]:
    erf = mp.erf(mp.sqrt(z))
    ratio = erf / mp.sqrt((1 - erf**2) * z)
    return ratio - 1, (1 - erf**2) / ratio


def sin_sample(z: Real) -> tuple[Real, Real]:
    ratio = mp.sinc(mp.sqrt(z))
    return (ratio - 1) / z, z / ratio


def cos_sample(z: Real) -> tuple[Real, Real]:
    cos = mp.cos(mp.sqrt(z))
    return (cos - 1) / z, z / cos


def fits(double: bool) -> list[Fit]:
    # A little wider than the reduction's range, because it rounds its quotient inexactly.
    r = mp.ln2 / 2 * 1.001
    s = (mp.sqrt(2) - 1) / (mp.sqrt(2) + 1) * 1.001
    angle = mp.pi / 4 * 1.001
    erf_end = ERF_END[double]
    wanted = [
        Fit("exp", "exp(r) = 1 + r P(r)", -r, r, exp_sample),
        Fit("expm1", "exp(r) - 1 = r + r^2 P(r)", -r, r, expm1_sample),
        Fit("log", "2 atanh(s) = 2 s + s^3 P(s^2)", 0, s**2, log_sample),
        Fit("fine_log", "2 atanh(s) = 2 s + 2/3 s^3 + s^5 P(s^2)", 0, s**2, fine_log_sample),
        Fit("erf", "erf(x) = u / sqrt(1 + u^2), u = x + x P(x^2)", 0, erf_end**2, erf_sample),
        Fit("sin", "sin(r) = r (1 + r^2 P(r^2))", 0, angle**2, sin_sample),
        Fit("cos", "cos(r) = 1 + r^2 P(r^2)", 0, angle**2, cos_sample),
    ]
    return [fit for fit in wanted if fit.name in TERMS[double]]


def split(value: Real, part_bits: int, parts: int, last_bits: int) -> list[Real]:
    """Positive parts that add up to `value`. All but the last are short, so that their products
    with a small integer are exact."""
    if parts == 1:
        return [rounded(value, last_bits)]
    mantissa, exponent = mp.frexp(value)
    part = mp.ldexp(mp.floor(mp.ldexp(mantissa, part_bits)), exponent - part_bits)
    return [part, *split(value - part, part_bits, parts - 1, last_bits)]


def series(name: str, comment: str, values: list[Real]) -> str:
    literals = [re.sub(r"\.?0*p", "p", float(value).hex()) for value in values]
    rows = [", ".join(literals[i : i + 3]) for i in range(0, len(literals), 3)]
    body = ",\n        ".join(rows)
    return f"    /* {comment} */\n    .{name} = {{{len(values)}, {{\n        {body}}}}},\n"


def table(double: bool) -> str:
    bits = 53 if double else 24
    text = f"static const MathTable {'f64' if double else 'f32'}_table = {{\n"
    text += f"    .erf_end = {ERF_END[double]},\n"
    text += series("ln2", "log(2), in parts", split(mp.ln2, bits - 11, 2, bits))
    text += series("half_pi", "pi / 2, in f64 parts", split(mp.pi / 2, 33, 4 if double else 2, 53))
    for fit in fits(double):
        coefficients, error = minimax(fit, TERMS[double][fit.name])
        comment = f"{fit.formula}; relative error 2^{float(mp.log(error, 2)):.1f}"
        text += series(fit.name, comment, [rounded(c, bits) for c in coefficients])
    return text + "};\n"


HEADER = """\
/* The constants of expand-math. tools/fit_polynomials.py writes this file. */
#ifndef TIRC_TRANSFORM_MATH_TABLES_H
#define TIRC_TRANSFORM_MATH_TABLES_H

/* A polynomial's coefficients, lowest first, or the parts of a constant, greatest first. */
typedef struct Series {
    unsigned count;
    double terms[32];
} Series;

typedef struct MathTable {
    double erf_end;
    Series ln2, half_pi, exp, expm1, log, fine_log, erf, sin, cos;
} MathTable;

// clang-format off
"""

if __name__ == "__main__":
    print(f"{HEADER}{table(False)}\n{table(True)}// clang-format on\n\n#endif")
