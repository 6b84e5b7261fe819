"""A tirc with a planted fault names the pass, says how to reproduce it, and shrinks the file."""
# RUN: rm -rf %t && mkdir %t && ln -s %build/libtirc-llvm.so %build/libtirc-spirv.so %t
# RUN: cd %root && find cmd -name '*.c' | sed 's|^|%build/|; s/c$/o/' > %t/objects
# RUN: %cc -I%root/lib -I%root/include %S/Inputs/faulty_pass.c @%t/objects \
# RUN:     %build/libtirc-compiler.a %build/libtirc-runtime.a -lisl -lffi -lz -lm -o %t/tirc
# RUN: cd %t && %python %s

import os
import shlex
import subprocess
from pathlib import Path

PROGRAM = """\
func @twice(x: i32) -> i32 { return x + x; }
// A comment; with } a bracket.
func @f(A: i32[n], B: i32[n], Y: out i32[n], Z: out f32[n]) {
  for i in 0..n { Z[i] = f32(A[i]) * 0.5; }
  for i in 0..n {
    let t = @twice(A[i]);
    if i % 3 != 1 { Y[i] = max(t - B[i], A[i] * 5) + 7; } else { Y[i] = 2; }
  }
}
"""
SCRIPT = """\
@T.prim_func
def f(A: T.Buffer((8,), "int32"), Y: T.Buffer((8,), "int32")):
    for i in range(8):
        Y[i] = A[i] * 3
    for i in range(8):
        Y[i] = Y[i] - A[i]
"""


def tirc(*words, fault="", status=1, abort=""):
    environment = {**os.environ, "FAULT": fault, "TIRC_ABORT": abort}
    if not fault:
        del environment["FAULT"]
    done = subprocess.run(["./tirc", *words], capture_output=True, text=True, env=environment)
    assert done.returncode == status, done
    return done


def reduce(name, *words, fault=""):
    before = Path(name).read_text()
    tirc("reduce", name, *words, "-o", "small.tir", fault=fault, status=0)
    assert Path(name).read_text() == before
    return Path("small.tir").read_text()


def check_names_the_pass():
    tirc("check", "k.tir", "--on=vm", status=0)
    lines = tirc("check", "k.tir", fault="swap").stderr.splitlines()
    assert "@f differs on vm with" in lines[0] and ": Y[" in lines[0], lines
    assert "the first pass that changes the result is contract" in lines[1], lines
    assert lines[1].endswith(lines[0].split(": ")[-1])
    passes = "--passes=simplify,cse,contract,dce"
    message = tirc("check", "k.tir", "--on=ref", passes, fault="swap").stderr
    assert "is contract: it is number 5," in message, message


def internal_errors_are_explained():
    name = "it's $HOME.tir"
    Path(name).write_text(PROGRAM)
    places = {
        "crash": "in the pass contract",
        "invalid": "after contract",
        "late": "after contract",
    }
    for fault, place in places.items():
        lines = tirc(name, "-o", "k.svm", fault=fault).stderr.splitlines()
        assert f"internal error {place}" in lines[0], lines
        assert shlex.split(lines[-1]) == ["./tirc", name, "-o", "k.svm"]
        assert not Path("k.svm").exists()
    tirc("k.tir", "-o", "k.svm", fault="crash", abort="1", status=-11)
    tirc("k.tir", "-o", "k.svm", fault="invalid", abort="1", status=-6)


def reduce_keeps_the_failure():
    small = reduce("k.tir", "--on=vm", fault="swap")
    assert len(small) < 100 and "twice" not in small and "max" not in small, small
    assert "result is contract" in tirc("check", "small.tir", "--on=vm", fault="swap").stderr
    tirc("check", "small.tir", "--on=vm", status=0)

    Path("k.py").write_text(SCRIPT)
    small = reduce("k.py", "--emit=svm", fault="crash")
    assert small.startswith("func @f") and len(small) < 100, small
    assert "in the pass contract" in tirc("small.tir", "--emit=svm", fault="crash").stderr

    Path("typo.tir").write_text(PROGRAM.replace("* 5", "* five"))
    assert len(reduce("typo.tir", "--emit=tir")) < 60
    assert "'five'" in tirc("small.tir").stderr


def reduce_takes_a_test():
    Path("open.tir").write_text("one\ntwo {\nthree\n")
    Path("has two").write_text('#!/bin/sh\ngrep -q two "$1"\n')
    Path("has two").chmod(0o755)
    assert reduce("open.tir", "--test=./has two") == "two {\n"
    assert "does not give status 0" in tirc("reduce", "k.tir", "--test=./has two").stderr
    assert "passes tirc check" in tirc("reduce", "k.tir", "--on=vm").stderr
    assert "is the input file" in tirc("reduce", "k.tir", "-o", "k.tir", status=2).stderr
    tirc("reduce", "k.tir", "nothing=1", status=2)


Path("k.tir").write_text(PROGRAM)
check_names_the_pass()
internal_errors_are_explained()
reduce_keeps_the_failure()
reduce_takes_a_test()
