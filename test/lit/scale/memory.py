# RUN: %python -B %s %S/../../../bench %t
"""Four times the program takes at most 5.5 times the memory. That is counted exactly, and work
that grows too fast mostly leaves copies and maps behind it."""

import importlib
import re
import subprocess
import sys

sys.path.insert(0, sys.argv[1])
families = importlib.import_module("families")


def kib_taken(family: str, count: int, options: list[str]) -> int:
    command = ["tirc", "--time-passes", *options, "-o", sys.argv[2]]
    text = families.program(family, count)
    log = subprocess.run(command, input=text, text=True, capture_output=True, check=True).stderr
    return int(re.findall(r"(\d+) KiB of memory", log)[-1])


for family, count, options in [
    ("nest_chain", 50, ["--emit=svm"]),
    ("tvm_block_chain", 50, ["--emit=svm"]),
    ("schedule_steps", 50, ["--passes=schedule"]),
    ("kernels", 50, ["--emit=svm"]),
    ("nest_chain", 200, ["--device=opencl", "--passes=offload"]),
    ("loop_of_updates", 200, ["--emit=svm"]),
]:
    small, large = (kib_taken(family, size, options) for size in (count, 4 * count))
    assert 2 * small < large < 5.5 * small, (family, options, small, large)
