"""--split-esimd on 50 MB against a bare spvBinaryParse and the same writing, as processes"""

import json
import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import BENCH, Context, Row, output_of, ratio_row

from groups.compile import Command, least_seconds, peak_mib

MODULE_BYTES = 50_000_000
VOID, FLOAT, SIGNATURE, ONE, FIRST_FUNCTION = 1, 2, 3, 4, 5


def instruction(opcode: int, *operands: int | str) -> bytes:
    words = b"".join(
        struct.pack("I", each)
        if isinstance(each, int)
        else each.encode().ljust(len(each) // 4 * 4 + 4, b"\0")
        for each in operands
    )
    return struct.pack("HH", opcode, 1 + len(words) // 4) + words


def function(first: int, sums: int, callees: list[int]) -> bytes:
    """A chain of OpFAdd, then calls. Its ids count up from `first`."""
    results = np.arange(first + 2, first + 2 + sums)
    chain = np.tile(np.array([5 << 16 | 129, FLOAT, 0, ONE, ONE], np.uint32), (sums, 1))
    chain[:, 2], chain[1:, 3] = results, results[:-1]
    code = (
        instruction(54, VOID, first, 0, SIGNATURE) + instruction(248, first + 1) + chain.tobytes()
    )
    for position, callee in enumerate(callees):
        code += instruction(57, VOID, first + 2 + sums + position, callee)
    return code + instruction(253) + instruction(56)


def generate(path: Path, sums: int) -> int:
    """Writes triples of a helper, an ESIMD callee that calls it, and an SPMD kernel that calls
    both. Returns how many."""
    stride = sums + 4
    triples = MODULE_BYTES // (3 * (20 * sums + 52) + 68)
    entries, names, marks, code = [], [], [], []
    for triple in range(triples):
        helper, callee, kernel = (FIRST_FUNCTION + (3 * triple + i) * stride for i in range(3))
        entries.append(instruction(15, 6, kernel, f"k{triple:06}"))
        names.append(instruction(5, callee, f"callee{triple:06}"))
        marks += [instruction(71, callee, 5626), instruction(71, callee, 5627)]
        code += [function(helper, sums, []), function(callee, sums, [helper])]
        code.append(function(kernel, sums, [helper, callee]))
    start = [struct.pack("5I", 0x07230203, 0x10200, 0, FIRST_FUNCTION + 3 * triples * stride, 0)]
    start += [instruction(17, capability) for capability in (4, 6, 5617)]
    start += [instruction(10, "SPV_INTEL_vector_compute"), instruction(14, 2, 2)]
    types = [instruction(19, VOID), instruction(22, FLOAT, 32), instruction(33, SIGNATURE, VOID)]
    types.append(instruction(43, FLOAT, ONE, 0x3F800000))
    path.write_bytes(b"".join(start + entries + names + marks + types + code))
    return triples


def rows(context: Context) -> Iterator[Row]:
    module, parser = context.folder / "k.spv", context.folder / "parse"
    halves = [module.with_suffix(f".{half}.spv") for half in ("spmd", "esimd")]
    for sums in (500, 10):
        name = f"{sums} sums a function"
        if not context.wants(name):
            continue
        triples = generate(module, sums)
        output_of(
            "cc", "-O2", BENCH / "parse_spirv.c", "-lSPIRV-Tools", "-lstdc++", "-lm", "-o", parser
        )
        ours: Command = [context.build / "tirc", "--split-esimd", module, "-o", module]
        peak, size = peak_mib(ours), module.stat().st_size / 2**20
        manifest = json.loads(module.with_suffix(".json").read_text())
        linked = manifest["esimd"]["exports"]
        if len(linked) != triples or manifest["spmd"]["imports"] != linked:
            raise SystemExit(f"{name}: the halves do not link each callee")
        peer: Command = [parser, module]
        for half in halves:
            output_of(parser, half)
            if half.stat().st_size < 2 * triples * 20 * sums:
                raise SystemExit(f"{name}: {half.name} lacks functions")
            peer += [half.with_suffix(".peer"), str(half.stat().st_size)]
        our_time, peer_time = least_seconds(ours, peer)
        yield ratio_row(name, our_time, peer_time, 0.5)
        yield Row("  peak memory, and its size", peak, size, ">= 0.25x", peak <= 4 * size, "MiB")
