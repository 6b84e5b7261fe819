"""Every operation and cast, on edge values, gives the reference's bits: scalar and in vectors."""

# RUN: %python %s %t

import platform
import sys
from pathlib import Path

from edges import count_faults, expressions, program, run, save_inputs

folder = Path(sys.argv[1])
inputs, arguments = save_inputs(folder)
rows = expressions()
for lanes in (1, 4):
    (folder / f"{lanes}.tir").write_text(program(rows, lanes))
expected = run(folder, folder / "1.tir", arguments, ["--on=ref"])
baseline = "--mcpu=x86-64" if platform.machine() == "x86_64" else "--mcpu=generic"
wrong = 0
for lanes, options in ((1, []), (4, []), (4, [baseline, "-O0"])):
    got = run(folder, folder / f"{lanes}.tir", arguments, ["--on=cpu", *options])
    wrong += count_faults(f"x{lanes} {options}", rows, inputs, expected, got)
sys.exit(wrong != 0)
