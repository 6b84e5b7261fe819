# Past each limit in docs/limits.md comes an error with status 1, and within them programs work,
# with 2 GiB of addresses and a small stack. A sanitizer needs more of both.
# UNSUPPORTED: sanitized
# RUN: rm -rf %t && mkdir %t && cd %t
# RUN: %cc -I%root/include %S/Inputs/host.c %build/public/libtirc-{compiler,runtime}.so.0 \
# RUN:   -Wl,-rpath,%build/public -pthread -o host
# RUN: ulimit -t 60 && ulimit -v 2097152 && ulimit -s 256 && %python %s
import re
import subprocess
from pathlib import Path

from harness import ENGINES, KERNELS, tirc

HUGE = 2**62


def func(body, params="X: inout i32[n], a: i32"):
    return f"func @f({params}) {{\n{body}\n}}\n"


def each(count, text, gap="\n"):
    return gap.join(text.format(i=i, before=i - 1) for i in range(1, count + 1))


def refused(message, *words, source=None):
    first = tirc(*words, source=source, status=1).split("error: ", 1)
    assert message in first[1] and "internal error" not in first[1], first
    return first[0]


def loops(count):
    return each(count, "for i{i} in 0..n {{") + f"X[i1] += X[i{count}];" + "}" * count


PYTHON = "@T.prim_func\ndef f(A: T.Buffer((8,), 'int32')):\n  "
DOUBLING = each(30, "func @g{i}() {{ @g{before}(); @g{before}(); }}")
PROGRAMS = [
    (func("X[0] = " + "(" * 100000 + "a;"), "nests more than 500"),
    (func("X[0] = a" + " + a" * 501 + ";"), "nests more than 500"),
    (func(loops(501)), "nests more than 500"),
    (func("", "X: i32[" + "1, " * 17 + "]"), "16"),
    (func("alloc T: i32[" + "1, " * 17 + "];"), "16"),
    (func("let v = broadcast(a, 512);"), "256"),
    (func("vectorize for i in 0..n with(lanes = 512) { X[i] = 1; }"), "256"),
    (func(f"for i in 0..n with({each(257, 'a{i} = 1', ', ')}) {{}}"), "at most 256 attributes"),
    (each(20000, "func @f{i}() {{ @g{i}(); let a = b; }}", " "), "unknown function"),
    (each(20000, "func @f{i}() {{}} schedule @g{i} {{}}"), "no function"),
    (func("", each(257, "p{i}: i32", ", ")), "at most 256 parameters"),
    (func(f"unroll for i in 0..{HUGE} {{ X[i] = 1; }}"), "limit of 100000"),
    (func(loops(30).replace("for", "unroll for").replace("..n", "..2")), "limit of 100000"),
    (
        func(loops(25))
        + f"schedule @f {{ {' '.join(f'exempt(i{i}, i{i}, 1);' for i in range(25, 0, -1))} }}",
        "adds more than 250000",
    ),
    (
        "func @g0() { barrier; }" + DOUBLING + "kernel @k() { @g30(); }"
        "func @f() { launch @k() global(4); }",
        "more than 250000",
    ),
    ("v0 = 1\n" + each(60, "v{i} = v{before}, v{before}") + f"\n{PYTHON}A[0] = v60", "too large"),
    (PYTHON + "for " + each(3000, "i{i}", ",") + f" in T.grid({'2,' * 3000}): A[0] = 1", "nests"),
]
for source, message in PROGRAMS:
    place = refused(message, "-o", "k.svm", source=source)
    assert re.search(r":\d+:\d+: $", place), (place, message)
assert not Path("k.svm").exists()

SIZED = "X: inout i32[n], a: index"
RECURSIVE = "func @g(a: index) -> index { return a == 0 ? 0 : @g(a - 1) ^ a; }"
AT_RUN_TIME = [
    (func("alloc T: i32[a, a]; T[index(X[0]), 1] = 1; X[1] = T[1, 1];", SIZED), "overflows"),
    (func("alloc T: u8[a]; T[index(X[0])] = 1; X[1] = i32(T[1]);", SIZED), "out of memory"),
    (func("", SIZED + ", Y: i32[a, a]"), "too large"),
    (func("", SIZED + ", Y: i32[4 * a]"), "overflow"),
    (func("", SIZED + ", Y: i32[3] strides [a]"), "too large"),
    (func("", SIZED + ", Y: i32[a / 1000000000]"), "out of memory"),
    (RECURSIVE + func("X[0] = i32(@g(a));", SIZED), "deep"),
]
for source, message in AT_RUN_TIME:
    for engine in ENGINES:
        refused(message, "run", "-", f"--on={engine}", "n=2", f"a={HUGE}", source=source)
LAUNCH = "kernel @k() {} func @f(a: index) { launch @k() global(a, a); }"
refused("overflow", "run", "-", "--on=ref", f"a={HUGE}", source=LAUNCH)

SAXPY = KERNELS / "saxpy.tir"
header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({HUGE}, {HUGE})}}".encode()
Path("huge.npy").write_bytes(b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header)
refused("overflows", "run", SAXPY, "--on=vm", "X=huge.npy")
refused("the limit is 64 MiB", "run", SAXPY, "--on=vm", "X=/dev/zero")
refused("the limit is 64 MiB", "/dev/zero", "--emit=manifest")
refused("the limit is 64 MiB", SAXPY, "--schedule=/dev/zero")
refused("not a regular file", source='include "/dev/zero";')
with open("long.tir", "wb") as file:
    file.truncate(65 << 20)
refused("larger than 64 MiB", source='include "long.tir";')

# The deepest program, through the command and on a host's small thread.
DEEPEST = "func @f(a: i32) -> i32 { var x = a;" + "while x < 7 {" * 495 + "x += 1;" + "}" * 495
DEEPEST += "return x; }"
for engine in ENGINES:
    assert "= 7" in tirc("run", "-", f"--on={engine}", "a=5", source=DEEPEST)
assert subprocess.run("./host", input=DEEPEST, capture_output=True, text=True).stdout == "7\n"

# Workers leave room for what the program allocates after they start.
THREADED = """func @f(X: out i32[n], a: index) {
  parallel for i in 0..n { alloc T: i32[n]; for j in 0..n { T[j] = i32(i * j); } X[i] = T[i]; }
  alloc U: i32[a];
  U[index(X[1])] = 9;
  X[0] = U[index(X[1]) % 2];
}"""
assert "[9, 1, 4," in tirc("run", "-", "--threads=1024", "n=4096", f"a={2**28}", source=THREADED)
