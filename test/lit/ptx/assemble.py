# REQUIRES: ptxas
# RUN: %python %s %t
"""ptxas takes the examples with next to no local memory, and all else that tirc can write."""

import re
import subprocess
import sys
from pathlib import Path

from harness import KERNELS, tirc

HERE = Path(__file__).parent


def assemble(ptx, chip, level):
    """Gives ptxas's report."""
    assert ".extern .func" not in ptx
    path = Path(sys.argv[1] + ".ptx")
    path.write_text(ptx)
    command = ["ptxas", "-v", level, f"-arch={chip}", path, "-o", sys.argv[1] + ".cubin"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0 and "warning" not in done.stderr, done.stderr
    return done.stderr


files = sorted(KERNELS.glob("*.tir"))
examples = tirc("--emit=ptx", source="\n".join(path.read_text() for path in files))
for chip in ("sm_80", "sm_90"):
    report = assemble(examples, chip, "-O3")
    assert report.count("Compiling entry function") >= len(files) >= 14, report
    frames = re.findall(r"properties for (\w+)\s+(\d+) bytes stack frame", report)
    assert len(frames) >= len(files), report
    for name, size in frames:
        # A few words are a small price for a second work-group of these on each multiprocessor.
        allowed = 64 if name.startswith(("conv2d", "attention")) else 0
        # A row's work-group of 1,024 leaves each member 64 registers, which is tight on sm_80.
        if chip == "sm_80" and re.fullmatch(r"(softmax|layernorm)_kernel(_long)?", name):
            allowed = 8
        assert int(size) <= allowed, report

for chip, path in (
    ("sm_75", HERE.parent / "spirv" / "Inputs" / "features.tir"),
    ("sm_86", HERE / "Inputs" / "subgroups.tir"),
    ("sm_89", HERE / "module.tir"),
    ("sm_90", HERE / "meaning.tir"),
):
    assemble(tirc(path, "--emit=ptx", f"--mcpu={chip}"), chip, "-O0")
