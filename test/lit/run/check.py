# RUN: %python %s %t
"""`tirc check` accepts what the language allows, and no more. Bytecode that was compiled from
another program stands in for a faulty back end."""

import sys
from pathlib import Path

from harness import KERNELS, tirc

SOURCE, BYTECODE = Path(sys.argv[1] + ".tir"), Path(sys.argv[1] + ".svm")


def check(header, original, changed, complaint=None, *options):
    SOURCE.write_text(f"func @f{header} {{ {original} }}")
    tirc("-O0", "-o", BYTECODE, source=f"func @f{header} {{ {changed} }}")
    printed = tirc("check", BYTECODE, f"--source={SOURCE}", *options, status=1 if complaint else 0)
    assert (complaint or "@f agrees on vm") in printed, (original, changed, printed)


# A fault of the program is the same everywhere, but is shown.
SOURCE.write_text("func @f(X: f32[m], Y: out f32[n]) { for i in 0..m { Y[i] = X[i]; } }")
shown = tirc("check", SOURCE, "--on=vm").partition("first failure:")[2]
assert "is out of bounds for dimension 0 of 'Y'" in shown, shown

DOT = "(X: f32[n], Y: f32[n]) -> f32"
forward = "return sum(i in 0..n: X[i] * Y[i]);"
fused = "var s: f32 = 0; for i in 0..n { s = fma(X[n - 1 - i], Y[n - 1 - i], s); } return s;"
check(DOT, forward, fused)
check(DOT, "var s: f32 = 0; for i in 0..n { s += X[i] * Y[i]; } return s;", fused)
check(DOT, forward, fused, "the result is", "--fp=strict")
check(DOT, forward, "return sum(i in 0..min(n, 330): X[i] * Y[i]);", "n=331: the result is")

MAP = "(X: f32[m, n], Y: out f32[m, n])"
loop = "for i in 0..m, j in 0..n {{ Y[i, j] = {}; }}".format
check(MAP, loop("exp(X[i, j])"), loop("exp(X[i, j]) * 1.0000002"))
check(MAP, loop("exp(X[i, j])"), loop("exp(X[i, j]) * 1.000002"), "but the reference gives")
check(MAP, loop("X[i, j]"), loop("X[i, j] * 1.0000001"), "Y[0, 0] is")
check(MAP, loop("-X[i, j]"), loop("0 - X[i, j]"), "is 0.0, but the reference gives -0.0")
check(MAP, loop("max(X[i, j], 1)"), loop("X[i, j] > 1 ? X[i, j] : 1"), "the reference gives nan")
check(MAP, loop("X[i, j]"), loop("j == 300 ? 0 : X[i, j]"), "Y[0, 300] is 0.0")
check(MAP, loop("X[i, j]"), "let x = X[0, 0]; " + loop("X[i, j] "), "the reference returns, but")

# Fusing changes some of these integers, which are then undecided. The rest must be equal.
ORBIT = "(X: f32[n], Y: out i32[n])"
orbit = """for i in 0..n {{
  var z = X[i] / 4;
  var steps: i32 = 0;
  while steps < 200 && z < 1.7 {{ z = {}; steps += 1; }}
  Y[i] = steps + {};
}}""".format
check(ORBIT, orbit("z * z - 1.9", 0), orbit("fma(z, z, -1.9)", 0))
check(ORBIT, orbit("z * z - 1.9", 0), orbit("fma(z, z, -1.9)", 0), "Y[", "--fp=strict")
check(ORBIT, orbit("z * z - 1.9", 0), orbit("z * z - 1.9", 1), "Y[")

# So is what depends on a shape or a view that fusing changes.
LENGTH = "func @length(T: f32[k]) -> index { return k;"
for use in ("alloc T: f32[{}]; let k = @length(T);", "let k = @length(X[..{}]);"):
    body = (use + " Y[0] = k; Y[1] = 7; return 1; }} {}").format
    SHAPED = "(a: f32, b: f32, X: f32[2], Y: out index[2]) -> i32"
    plain, joined = (body(f"{x} == 0 ? 1 : 2", LENGTH) for x in ("a * b - 1", "fma(a, b, -1)"))
    given = ("--entry=f", "a=0.1", "b=10")
    check(SHAPED, plain, joined, None, *given)
    check(SHAPED, plain, joined.replace("= 7", "= 8"), "Y[1] is 8", *given)
    check(SHAPED, plain, joined, "Y[0] is 2", "--fp=strict", *given)

# A product that underflows is inexact, though its error is too small for a double.
TINY = "(a: f64, b: f64, c: f64) -> f64"
tiny = ("a=1e-200", "b=-1e-200", "c=0")
check(TINY, "return a * b + c;", "return fma(a, b, c);", None, *tiny)
check(TINY, "return a * b + c;", "return fma(a, b, c);", "is -0.0", "--fp=strict", *tiny)

# An accumulation counts as a reducer, which starts from 0.
ZEROS = "(z: f32) -> f32"
added = "var s = z; for i in 0..3 { s += z; } return s;"
reduced = "return z + sum(i in 0..3: z);"
check(ZEROS, added, reduced, None, "z=-0.0")
check(ZEROS, added, reduced, "is 0.0, but the reference gives -0.0", "--fp=strict", "z=-0.0")

# An error may go only with a value that nothing uses.
PICK = "(X: i32[n], Y: out i32[])"
check(PICK, "let idle = X[5]; Y[] = 1;", "Y[] = 1;")
check(PICK, "Y[] = X[5];", "Y[] = n > 5 ? X[5] : 1;", "it returns, but the reference fails")
check(PICK, 'assert n > 5, "short"; Y[] = 1;', "Y[] = 1;", "short")

# A write between the elements, and one past the end.
STRIDED = "(Y: out i8[n] strides[s])"
stray = "if n > 1 && s == 2 { raw_store(address_of(Y[0]), 1, i8(1)); }"
check(STRIDED, "", stray, "not the program's to write", "--allow-raw")
stray = "if n > 0 { raw_store(address_of(Y[n - 1]), 1, i8(0)); }"
check("(Y: out i8[n])", "", stray, "the program crashed on vm with", "--allow-raw")

# Nothing compared is not a pass.
for body, reason in (
    ("Y[n] = 1;", "out of bounds"),
    ("Y[0] = 4611686018427387904 * (n + 2);", "overflowed"),
    ("alloc T: index[n]; for i in 0..n { Y[i] = T[i]; }", "no result that the language defines"),
):
    printed = tirc("check", "-", source=f"func @f(Y: out index[n]) {{ {body} }}", status=1)
    assert "@f was not checked" in printed and reason in printed, printed
assert "not checked" in tirc("check", KERNELS / "blur.tir", "h=1", status=1)

assert "agrees on ref, vm, cpu with --fp=strict" in tirc("check", KERNELS / "spmv.tir")
