# RUN: %python %s
"""Modules from DPC++, and ones that Intel's compiler takes, in either byte order."""

import json
from array import array
from pathlib import Path

from halves import ESIMD, Split, build_with_ocloc, function
from harness import KERNELS, tirc

INPUTS = Path(__file__).parent / "Inputs"

# The kind, and how many functions each half defines.
SAMPLES = {
    "dpcpp_callee_only.spv": ("esimd", [1]),
    "dpcpp_caller_only.spv": ("both", [2, 1]),
    "dpcpp_entries_in_both.spv": ("both", [2, 2]),
    "dpcpp_esimd_only.spv": ("esimd", [2]),
    "dpcpp_invoke_one.spv": ("both", [2, 2]),
    "dpcpp_spmd_only.spv": ("spmd", [2]),
    "esimd_genx.spvasm": ("esimd", [1]),
    "esimd_vadd.spvasm": ("esimd", [1]),
    "mixed_invoke_simd.spvasm": ("both", [1, 1]),
    "vadd_local.spvasm": ("spmd", [1]),
}

for name, (kind, counts) in SAMPLES.items():
    path = INPUTS / name
    split = Split(path.read_bytes() if path.suffix == ".spv" else path.read_text(), "1.2")
    assert split.manifest["kind"] == kind, name
    assert [len(half.bodies) for half in split.halves.values()] == counts, name
    assert json.loads(tirc("--emit=manifest", split.source.path)) == split.manifest
    assert not split.spmd or "VectorCompute" not in split.spmd.text

    words = array("I", split.source.path.read_bytes())
    if kind != "both" and path.suffix == ".spv":
        assert split.halves[kind].path.read_bytes() == words.tobytes(), name
    words.byteswap()
    swapped = split.source.path.with_name("swapped.spv")
    swapped.write_bytes(words.tobytes())
    tirc("--split-esimd", swapped, "-o", swapped)
    for kind, half in split.halves.items():
        assert swapped.with_suffix(f".{kind}.spv").read_bytes() == half.path.read_bytes(), name
    assert tirc("--emit=spirv-asm", swapped) == tirc("--emit=spirv-asm", split.source.path)

mixed = (INPUTS / "mixed_invoke_simd.spvasm").read_text()
split = Split(mixed, "1.2").expect(callee="spmd* esimd", fp="spmd", main="spmd")
defined, undefined = build_with_ocloc(split.spmd.path)
assert "vadd" in defined and undefined == {"add16"}
assert not build_with_ocloc(split.esimd.path)[1]

# tirc's own output, split from the source or from the module.
example = KERNELS.parent / "esimd" / "invoke_simd.tir"
folder = split.folder
own = Path(folder.name) / "own.spv"
tirc(example, "-o", own)
split = Split(own.read_bytes())
tirc("--split-esimd", example, "-o", own)
for kind, half in split.halves.items():
    assert own.with_suffix(f".{kind}.spv").read_bytes() == half.path.read_bytes()
manifest = json.loads(own.with_suffix(".json").read_text())
assert manifest == json.loads(tirc("--emit=manifest", example))
assert manifest.items() > split.manifest.items() and manifest["esimd"]["exports"] == ["scan16"]
defined, undefined = build_with_ocloc(split.spmd.path)
assert "scan_runs" in defined and undefined == {"scan16"}
assert not build_with_ocloc(split.esimd.path)[1]

# ocloc aborts on this module, whose ESIMD kernel calls an undecorated helper, but not on its half.
kernel = (INPUTS / "esimd_vadd.spvasm").read_text()
kernel = kernel.replace(
    "OpStore %pc %sum Aligned 16", "%done = OpFunctionCall %void %put %pc %pa %pb"
)
kernel += function(
    "put",
    "%value = OpLoad %vec %from Aligned 16; OpStore %to %value Aligned 16",
    "%void DontInline %fn_t",
    ";".join(f"%{name} = OpFunctionParameter %p_g" for name in ("to", "from", "unused")),
).replace(";", "\n")
split = Split(kernel, "1.2").expect(put="esimd")
assert f"OpDecorate %put {ESIMD}" in split.esimd.text
defined, undefined = build_with_ocloc(split.esimd.path)
assert "vadd" in defined and not undefined
