# RUN: %python %s
"""Whatever tirc does not refuse for a chip, that chip's compiler builds."""

from pathlib import Path

from edges import expressions, program
from intel import CHIPS, build

FEATURES = (Path(__file__).parent / "Inputs" / "features.tir").read_text()

for chip in CHIPS:
    names, info = build(FEATURES, chip, "--disable-pass=fuse")
    assert {"teams", "ids", "memory"} < set(names), names
    # What examples.py takes for a spill: here, @wide's lanes.
    assert "per_thread_memory_buffers" in info, info

build(program(expressions(), 1, as_kernel=True), "pvc")
