"""ESIMD programs that use each operation of a type, and Intel's compiler for GPUs."""

import os
import subprocess
import tempfile
from pathlib import Path

from harness import tirc

CHIPS = ("tgllp", "dg2", "pvc")
EXAMPLES = Path(__file__).resolve().parents[3] / "examples" / "esimd"
FLOATS = ("f16", "bf16", "f32", "f64")


def operations(kind, lanes):
    """Expressions in the vectors a and b, which were loaded from A and B at the offsets i."""
    turned = ", ".join(str((5 * lane + 3) % lanes) for lane in range(lanes))
    found = [
        "a != b ? a : b",
        f"shuffle(a, {turned})",
        f"shuffle(a == b, {turned}) ? a : b",
        f"broadcast(extract(a, global_id(0) + 1), {lanes})",
        f"broadcast(reduce_any(a == b), {lanes}) ? a : b",
        "i % 3 == 0 ? B[i] : a",
    ]
    if kind == "bool":
        return [*found, "a & b", "a ^ !b", "a || B[i]", f"broadcast(reduce_all(a), {lanes})"]
    found += ["a + b", "a * b - a", "min(a, b)", "max(a, -b)", "abs(a)", f"{kind}(a < b)"]
    found += [f"broadcast(reduce_{name}(a), {lanes})" for name in ("sum", "max")]
    if kind not in FLOATS:
        found += ["a / (b | 1)", "floormod(a, b | 1)", "a / 7", "a << b", "a >> b", "~a ^ b"]
        return [*found, f"{kind}(f32(a) * 1.5)"]
    found += ["a / b", "sqrt(abs(a))", "fma(a, b, a)", "copysign(a, b)", "exp(a)", "log(abs(a))"]
    found += [f"{name}(a * 8)" for name in ("floor", "ceil", "round", "trunc", "tanh", "erf")]
    return [*found, *(f"{kind}({whole}(a * 100))" for whole in ("i8", "u32", "i64"))]


def program(kind, lanes, expressions=None):
    """Row r of Y gets expression r. Each work-item starts one element past a whole vector."""
    expressions = expressions or operations(kind, lanes)
    stores = "\n".join(f"  Y[{row}, i] = {text};" for row, text in enumerate(expressions))
    size = f"4 * {lanes + 1}"
    params = f"A: {kind}[{size}], B: {kind}[{size}], Y: out {kind}[{len(expressions)}, {size}]"
    return f"""
esimd kernel @work({params}) {{
  let i = ramp({lanes + 1} * global_id(0), 1, {lanes});
  let a = A[i];
  let b = B[i];
{stores}
}}
func @main({params}) {{ launch @work(A, B, Y) global(4); }}"""


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def build_file(module, chip):
    """The listings of the machine code with what the driver is told, and the unresolved symbols."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        switches = {
            "IGC_ShaderDumpEnable": "1",
            "IGC_DumpToCustomDir": name,
            "IGC_VCSaveStackCallLinkage": "1",
        }
        output_of(
            *("ocloc", "compile", "-file", module, "-spirv_input", "-device", chip),
            *("--format", "zebin", "-output_no_suffix", "-output", "built"),
            cwd=folder,
            env=os.environ | switches,
        )
        symbols = [line.split() for line in output_of("readelf", "-sW", folder / "built").split("\n")]
        missing = {words[7] for words in symbols if len(words) > 7 and words[6] == "UND"}
        listings = "".join(path.read_text() for path in sorted(folder.glob("*.asm")))
        assert listings
        # The driver patches in a symbol of its own.
        return (
            listings + output_of("readelf", "-p", ".ze_info", folder / "built"),
            {symbol for symbol in missing if not symbol.startswith("__INTEL_PATCH")},
        )


def build(source, chip, *options):
    with tempfile.TemporaryDirectory() as name:
        module = Path(name) / "k.spv"
        tirc("-", "-o", module, f"--mcpu={chip}", *options, source=source)
        text, missing = build_file(module, chip)
        assert not missing, f"{missing} on {chip}\n{source}"
        return text
