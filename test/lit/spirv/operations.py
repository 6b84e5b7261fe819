# REQUIRES: opencl
# RUN: %opencl %python %s %t opencl
"""Every operation and cast, on edge values, gives the reference's bits on a device."""

import sys
from pathlib import Path

import numpy as np
from edges import count_faults, differences, expressions, program, run, save_inputs

LIBRARY = ("exp", "log", "tanh", "erf", "sin", "cos", "pow")


def differ(expected, got, text):
    """The math functions are the device's own."""
    wrong = differences(expected, got, text)
    if text.startswith(LIBRARY):
        with np.errstate(invalid="ignore", over="ignore"):
            wrong &= ~(abs(got - expected) <= 6 * np.spacing(abs(expected)))
    return wrong


folder = Path(sys.argv[1])
inputs, arguments = save_inputs(folder)
rows = expressions()
for lanes in (1, 2):
    (folder / f"{lanes}.tir").write_text(program(rows, lanes, as_kernel=True))
expected = run(folder, folder / "1.tir", arguments, ["--on=ref"])
wrong = 0
for lanes in (1, 2):
    got = run(folder, folder / f"{lanes}.tir", arguments, [f"--on={sys.argv[2]}"])
    wrong += count_faults(f"x{lanes}", rows, inputs, expected, got, differ)
sys.exit(wrong != 0)
