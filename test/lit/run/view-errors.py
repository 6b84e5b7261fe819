# RUN: %python %s %t
"""A view is checked as any argument is, by every engine and at its own line."""

import subprocess
import sys
from pathlib import Path

PROGRAM = """\
func @fill(Y: out i32[n]) { for i in 0..n { Y[i] = 1; } }
func @four(Y: out i32[4]) { Y[0] = 1; }
func @copy(X: i32[n], Y: out i32[n]) { for i in 0..n { Y[i] = X[i]; } }
func @poke(at: index, Y: out i32[n]) { Y[at] = 1; }
kernel @mark(Y: out i32[n]) { Y[global_id(0)] = 1; }
func @main(case: index, k: index, Y: out i32[3, 4]) {
  if case == 0 { @fill(Y[k]); }
  if case == 1 { @fill(Y[0, 2..k]); }
  if case == 2 { @four(Y[0, k..]); }
  if case == 3 { @fill(Y[.., k]); }
  if case == 4 { @copy(Y[0, ..2], Y[0, k..k + 2]); }
  if case == 5 { @poke(k, Y[1, 1..3]); }
  if case == 6 { @fill(reshape(Y, k)); }
  if case == 7 { @fill(reshape(Y[.., ..k], 3 * k)); }
  if case == 8 { @fill(reshape(Y, k, 4)[0]); }
  if case == 9 { launch @mark(Y[k]) global(0); }
}
"""
# The case, a `k` that passes, one that fails, and the error's line and words.
CASES = [
    (0, 2, 3, 7, "subscript 3 is not within 0..3, dimension 0 of 'Y'"),
    (0, 0, -1, 7, "subscript -1 is not within"),
    (1, 4, 5, 8, "the range 2..5 is not within 0..4, dimension 1 of 'Y'"),
    (1, 2, 1, 8, "the range 2..1 is not within"),
    (2, 0, 1, 9, "argument 'Y' of @four: expected dimension 0 to be 4"),
    (3, None, 0, 10, "argument 'Y' of @fill: expected stride 0 to be 1"),
    (4, 2, 1, 11, "overlap"),
    (5, 1, 2, 4, "dimension 0 of 'Y'"),
    (5, 0, -1, 4, "dimension 0 of 'Y'"),
    (6, 12, 11, 13, "cannot reshape 12 elements of 'Y'"),
    (6, None, -12, 13, "a dimension of -12"),
    (7, 4, 2, 14, "not contiguous"),
    (8, 3, 2**62 + 3, 15, "cannot reshape 12 elements"),
    (9, 2, 3, 16, "subscript 3 is not within"),
]
source = Path(sys.argv[1] + ".tir")
source.write_text(PROGRAM)
for engine in (["--on=ref"], ["--on=vm", "-O0"], ["--on=vm"], ["--on=cpu", "-O1"]):
    for case, good, bad, line, words in CASES:
        command = ["tirc", "run", str(source), *engine, f"case={case}"]
        if good is not None and "--on=cpu" not in engine:
            subprocess.run([*command, f"k={good}"], check=True, stdout=subprocess.DEVNULL)
        done = subprocess.run([*command, f"k={bad}"], capture_output=True, text=True)
        assert done.returncode == 1, (engine, case, done)
        assert f".tir:{line}:" in done.stderr and words in done.stderr, (engine, case, done.stderr)
