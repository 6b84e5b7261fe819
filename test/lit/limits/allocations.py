# Each allocation fails in turn: the command gives its usual output, or else a message, status 1
# and no file. Of the thousands that LLVM, isl and SPIRV-Tools make, only a number are tried.
# UNSUPPORTED: sanitized, coverage
# RUN: rm -rf %t && mkdir %t && cd %t && %cc -shared -fPIC %S/Inputs/starve.c -o starve.so
# RUN: %cc -I%root/include %S/Inputs/host.c %build/public/libtirc-{compiler,runtime}.so.0 \
# RUN:   -Wl,-rpath,%build/public -pthread -o host
# RUN: %python %s 24
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from harness import KERNELS

HERE = Path.cwd()
PROGRAM = b"""
func @depth(n: i32) -> i32 { return n == 0 ? 0 : @depth(n - 1) + 1; }
func @f(n: i32) -> i32 {
  alloc T: i32[index(n)];
  device_free(1, 0, device_alloc(1, 0, 64));
  for i in 0..n { T[i] = i32(i); }
  return sum(i in 0..n: T[i]) + @depth(n);
}"""
MIXED = Path(__file__).parent.parent / "split/Inputs/dpcpp_invoke_one.spv"
FEW_ALLOCATIONS = [
    ["tirc", "-o", "k.svm"],
    ["tirc", "fmt"],
    ["tirc", "run", "-", "n=5", "--on=ref"],
    ["tirc", "run", "-", "n=500", "--on=vm"],
    ["tirc", "run", KERNELS / "group_sum.tir", "m=2", "n=9", "--on=ref", "--save=."],
    [HERE / "host"],
]
MANY_ALLOCATIONS = [
    ["tirc", KERNELS / "spmv.tir", "-o", "k.svm"],
    ["tirc", KERNELS / "saxpy.tir", "-o", "k.spv"],
    ["tirc", MIXED, "--split-esimd", "-o", "k.spv"],
    ["tirc", "run", "-", "n=5", "--on=cpu", "-O0"],
]


def attempt(command, **variables):
    """Gives the finished process, and all that it wrote."""
    folder = HERE / "work"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    variables = {**os.environ, "LD_PRELOAD": str(HERE / "starve.so"), **variables}
    done = subprocess.run(command, input=PROGRAM, capture_output=True, cwd=folder, env=variables)
    return done, {file.name: file.read_bytes() for file in folder.iterdir()}


def starve(command, most):
    """Gives the number of runs that went wrong."""
    usual, files = attempt(command, FAIL_AT="0")
    assert usual.returncode == 0, usual
    count = int(usual.stderr.split()[-2])
    refused = wrong = 0
    for number in range(1, count + 1, -(-count // most)):
        for rest in ({}, {"FAIL_REST": "1"}):
            done, left = attempt(command, FAIL_AT=str(number), **rest)
            message = done.stderr.decode()
            gives_cause = re.search(r"error: \S", message) and "internal" not in message
            if done.returncode == 1 and gives_cause:
                refused += 1
                is_right = not left
            elif done.returncode == 127:  # the dynamic loader gave up, at a start or at the exit
                is_right = "memory" in message and left in ({}, files)
            else:
                is_right = (done.returncode, done.stdout, left) == (0, usual.stdout, files)
            if not is_right:
                wrong += 1
                print(f"allocation {number} {rest}: {done}, leaving {list(left)}")
    print(f"{command}: {count} allocations, {refused} refusals, {wrong} wrong")
    assert refused > 0
    return wrong


faults = sum(starve(command, 100) for command in FEW_ALLOCATIONS)
faults += sum(starve(command, int(sys.argv[1])) for command in MANY_ALLOCATIONS)
sys.exit(faults > 0)
