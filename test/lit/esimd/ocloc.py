# RUN: %python %s
"""ESIMD code builds for Intel's GPUs, into block messages and calls, with nothing unresolved."""

import json
import re
import tempfile
from pathlib import Path

from esimd import EXAMPLES, INPUTS, build, build_file, program
from harness import tirc
from intel import CHIPS

SAXPY = (EXAMPLES / "saxpy.tir").read_text()
INVOKE = (EXAMPLES / "invoke_simd.tir").read_text()


def count_blocks(text, way):
    """Those of 128 bytes."""
    return len(re.findall(rf"a64 \w+ oword block {way} x8", text))


def check_calls(text, lanes, count):
    """Both compilers must put the arguments in as many registers, and a vector result too."""
    calls = set(re.findall(r"fcall \(M1, (\d+)\) \w+ (\d+) \d+", text))
    sizes = set(re.findall(r"^\.kernel_attr ArgSize=(\d+)", text, re.MULTILINE))
    assert len(calls) == count and all(call[0] == str(lanes) for call in calls), calls
    assert {call[1] for call in calls} <= sizes, (calls, sizes)
    assert re.search(r"^\S*\s+calla? ", text, re.MULTILINE)


for chip in CHIPS:
    text = build(SAXPY, chip)
    assert ".text.saxpy_blocks" in text and re.search(r"simd_size: +1\\n", text)
    assert count_blocks(text, "read") >= 2 and count_blocks(text, "write") >= 1
    assert "spill size" not in text
    check_calls(build(INVOKE, chip), 16, 1)

check_calls(build((INPUTS / "arguments.tir").read_text(), "dg2", "-O0"), 16, 3)
for lanes, chip in (8, "tgllp"), (32, "pvc"):
    source = f"""
esimd func @f(x: f32x{lanes}, k: f32) -> f32x{lanes} {{ return x * k; }}
kernel @k(X: inout f32[64]) subgroup({lanes}) {{
  X[global_id(0)] = invoke_simd(@f, X[global_id(0)], 2);
}}"""
    check_calls(build(source, chip), lanes, 1)

text = build((INPUTS / "teamwork.tir").read_text(), "dg2", "-O0")
for wanted in r"slm_size: +1024", "barrier_count: +1", "atomic int32", "atomic int64", "%slm":
    assert re.search(wanted, text), wanted

# Longer vectors are several blocks, and a loop is vectorized to fill one.
text = build(program("f32", 128, ["a + b"]), "pvc")
assert (count_blocks(text, "read"), count_blocks(text, "write")) == (8, 4)
text = build("esimd kernel @k(Y: inout i32[n]) { for i in 0..n { Y[i] += 1; } }", "dg2")
assert count_blocks(text, "read") > 0 and count_blocks(text, "write") > 0

for kind, lanes, chip in ("f32", 32, "dg2"), ("f64", 4, "pvc"), ("i8", 32, "tgllp"):
    build(program(kind, lanes), chip)
build(program("bool", 8), "dg2")
build(program("f16", 2, ["tanh(a) + erf(b) + sin(a)"]), "tgllp", "--fp=strict", "-O0")

# Entry points in both halves, a helper in both, and a callee that only another module invokes.
BOTH = f"""{SAXPY}{INVOKE}
func @twice(x: f32) -> f32 {{ return 2 * x; }}
esimd func @offered(x: f32x16, k: f32) -> f32x16 {{ return x * @twice(k); }}
kernel @plain(X: inout f32[1]) {{ X[0] = @twice(X[0]); }}"""
with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    tirc("-", "--split-esimd", "-O0", "-o", folder / "k.spv", source=BOTH)
    text, missing = build_file(folder / "k.esimd.spv", "dg2")
    assert not missing and ".text.saxpy_blocks" in text and "scan_runs" not in text
    assert count_blocks(text, "read") >= 2
    assert re.search(r"FUNC .* scan16\n", text) and re.search(r"FUNC .* offered\n", text)
    text, missing = build_file(folder / "k.spmd.spv", "dg2")
    assert missing == {"scan16"} and ".text.scan_runs" in text and ".text.plain" in text
    assert json.loads((folder / "k.json").read_text())["kind"] == "both"
