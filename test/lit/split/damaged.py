# RUN: %python %s 150
"""A cut module is refused. A corrupted one is refused, or gives halves with no dangling id.
Usage: damaged.py COUNT"""

import json
import random
import subprocess
import sys
import tempfile
from array import array
from pathlib import Path

from halves import Module, assemble, function, ids_in, module, refusal

INPUTS = Path(__file__).parent / "Inputs"
MIXED = assemble((INPUTS / "mixed_invoke_simd.spvasm").read_text())[0]
SAMPLES = [MIXED, *(path.read_bytes() for path in sorted(INPUTS.glob("*.spv")))]


def starts(words):
    at = 5
    while at < len(words):
        yield at
        at += words[at] >> 16


def changed(data, at, word):
    words = array("I", data)
    words[at] = word
    return words.tobytes()


for length in [0, 3, 4, 19, 22, len(MIXED) - 1, *(4 * at for at in starts(array("I", MIXED)))]:
    assert "cut short" in refusal(MIXED[:length]), length
exports = ";".join(f'OpDecorate %{name} LinkageAttributes "{name}" Export' for name in "fg")
assert "cut short" in refusal(assemble(module(exports, function("f") + function("g")))[0][:-36])
assert "defines no functions" in refusal(module("", ""))
assert "defined more than once" in refusal(MIXED + array("I", [0x20014, 1]).tobytes())
assert "not below its bound" in refusal(changed(MIXED, 3, 9))
assert "not a SPIR-V module" in refusal(changed(MIXED, 0, 1))
assert "has no length" in refusal(changed(MIXED, 5, 17))
for at, word in [(5, 0x2FFF0), (6, 9999)]:
    message = refusal(changed(MIXED, at, word))
    assert "at word 5" in message and "newer than the SPIRV-Tools" in message, message

draw = random.Random(1)
statuses = set()
for trial in range(int(sys.argv[1])):
    words = array("I", draw.choice(SAMPLES))
    heads = list(starts(words))
    for _ in range(draw.randint(1, 3)):
        at, head = draw.randrange(1, len(words)), draw.choice(heads)
        kind = draw.randrange(3)
        if kind == 0:
            words[at] ^= 1 << draw.randrange(32)
        elif kind == 1:
            words[at] = draw.randrange(70)
        else:
            words[head] = words[head] & 0xFFFF0000 | words[draw.choice(heads)] & 0xFFFF
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "k.spv"
        path.write_bytes(words.tobytes())
        done = subprocess.run(["tirc", "--split-esimd", path, "-o", path], capture_output=True)
        statuses.add(done.returncode)
        if trial % 4 == 0:
            listing = subprocess.run(["tirc", "--emit=spirv-asm", path], capture_output=True)
            assert listing.returncode in (0, done.returncode), (trial, listing)
        if done.returncode != 0:
            assert done.returncode == 1 and b"error: " in done.stderr, (trial, done)
            assert list(Path(folder).iterdir()) == [path]
            continue
        json.loads(path.with_suffix(".json").read_bytes().decode())
        for half in (Module(at, {}) for at in Path(folder).glob("k.*.spv")):
            assert all(set(ids_in(line)) <= set(half.defined) for line in half.lines), trial
assert statuses == {0, 1}
