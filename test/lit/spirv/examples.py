# RUN: %python %s
"""Every example builds for each chip, with nothing spilled from its registers."""

from harness import KERNELS
from intel import CHIPS, build

FILES = sorted(KERNELS.glob("*.tir"))
SOURCE = "\n".join(path.read_text() for path in FILES)

for chip in CHIPS:
    names, info = build(SOURCE, chip)
    assert len(names) >= len(FILES) >= 14, names
    assert "simd_size" in info and "per_thread_memory_buffers" not in info, info
