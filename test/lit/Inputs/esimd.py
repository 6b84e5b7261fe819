"""ESIMD programs that use each operation of a type, and what Intel's compiler makes of them."""

import os
import re
import tempfile
from pathlib import Path

from harness import tirc
from intel import output_of

EXAMPLES = Path(__file__).resolve().parents[3] / "examples" / "esimd"
INPUTS = Path(__file__).resolve().parents[1] / "esimd" / "Inputs"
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


def build_file(module, chip):
    """Gives the listings of the code, with .ze_info, and the symbols that are unresolved."""
    with tempfile.TemporaryDirectory() as folder:
        switches = {
            "IGC_ShaderDumpEnable": "1",
            "IGC_DumpToCustomDir": folder,
            "IGC_VCSaveStackCallLinkage": "1",
        }
        words = f"-spirv_input -device {chip} --format zebin -output k -output_no_suffix".split()
        environment = os.environ | switches
        output_of("ocloc", "compile", "-file", module, *words, cwd=folder, env=environment)
        info = output_of("readelf", "-W", "-S", "-s", "-p", ".ze_info", "k", cwd=folder)
        dumps = [*Path(folder).glob("*.asm"), *Path(folder).glob("*.visaasm")]
        listings = "".join(path.read_text() for path in sorted(dumps))
    assert "instCount" in listings
    # The driver patches in a symbol of its own.
    return listings + info, set(re.findall(r" UND +(?!__INTEL_PATCH)(\S+)$", info, re.MULTILINE))


def build(source, chip, *options):
    with tempfile.TemporaryDirectory() as folder:
        module = Path(folder) / "k.spv"
        tirc("-", "-o", module, f"--mcpu={chip}", *options, source=source)
        text, missing = build_file(module, chip)
    assert not missing, f"{missing} on {chip}\n{source}"
    return text
