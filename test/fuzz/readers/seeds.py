"""Writes FOLDER/READER/, first inputs cut from the examples and tests, and FOLDER/READER.dict.

Usage: seeds.py TIRC FOLDER READER [MOST]
"""

import ast
import hashlib
import io
import itertools
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[3]
LONGEST_TEXT = 3000


def files(*patterns):
    tops = ("docs", "examples", "test/lit")
    return sorted(file for top in tops for name in patterns for file in (ROOT / top).rglob(name))


def texts():
    """Each test file, part of one, example in the docs and string of a Python test."""
    for file in files("*.tir", "*.test", "*.md"):
        yield from re.split(r"^(?:```|//--- |#--- ).*\n", file.read_text(), flags=re.M)
    for file in files("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value


def pieces(text, start):
    """The whole text, and each stretch from one `start` to the next."""
    cuts = re.split(f"^(?={start})", text, flags=re.M)
    for piece in [text, *cuts[1:]] if len(cuts) > 1 else []:
        if len(piece) <= LONGEST_TEXT:
            yield piece.encode(errors="replace")


def tir_seeds(_tirc):
    for text in texts():
        yield from pieces(re.sub(r"\s*//.*", "", text), r"(?:export )?func @")


def printed_by_tvm():
    sys.path += [str(ROOT / "test/lit/tvmscript" / folder) for folder in ("", "Inputs")]
    from against_tvm import FORMS, LEFT_OUT, OPERATORS

    for name, form in zip(OPERATORS, itertools.cycle(FORMS)):
        if (name, form) not in LEFT_OUT:
            yield FORMS[form](name).script()


def tvmscript_seeds(_tirc):
    head = "@T.prim_func\ndef f(A: T.Buffer((8,)), k: T.int32):\n  "
    for text in itertools.chain(texts(), printed_by_tvm()):
        if ".prim_func" not in text and re.search(r"\bT\.\w+\(", text):
            text = head + text.replace("\n", "\n  ")
        yield from pieces(text, r"@T\.prim_func|@I\.ir_module")


def svm_seeds(tirc):
    yield from (file.read_bytes() for file in files("*.svm"))
    for number, text in enumerate(sorted(set(tir_seeds(tirc)))):
        command = [tirc, "--emit=svm", "-o", "-", "-O2" if number % 2 else "-O0"]
        yield subprocess.run(command, input=text, capture_output=True).stdout


def spv_seeds(tirc):
    yield from (file.read_bytes() for file in files("*.spv"))
    commands = [["spirv-as", file] for file in files("*.spvasm")]
    commands += [[tirc, file, "--emit=spirv"] for file in sorted(ROOT.glob("examples/*/*.tir"))]
    for command in commands:
        yield subprocess.run([*command, "-o", "-"], capture_output=True).stdout


def npy_seeds(_tirc):
    for number, dtype in enumerate(["?", "i1", ">u2", "<f2", ">i4", "f4", ">f8", "c8", "i2,f4"]):
        for shape in [(), (0, 3), (2, 3), (1,) * 16]:
            file = io.BytesIO()
            array = np.ones(shape, dtype, order="CF"[number % 2])
            np.lib.format.write_array(file, array, version=(1 + number % 3, 0))
            yield file.getvalue()


# The code whose strings hold each reader's words, and edge values to go with them.
SOURCES = {
    "tir": ["frontend/*.c", "ir/op.h", "ir/builtin.c", "scalar/*.h", "transform/schedule/*.c"],
    "tvmscript": ["frontend/tvmscript/*.c"],
    "npy": ["runtime/npy.c"],
}
EDGES = [str(2**bits - less) for bits in (8, 16, 31, 32, 62, 63, 64) for less in (0, 1)]


def words(reader):
    found = set(EDGES)
    for file in (file for name in SOURCES.get(reader, []) for file in ROOT.glob(f"lib/{name}")):
        for string in re.findall(r'"([^"\\%\n]*)"', file.read_text()):
            found.update(word for word in string.split() if len(word) < 32)
    return sorted(found)


def main():
    tirc, folder, reader, *most = sys.argv[1:]
    corpus = Path(folder, reader)
    corpus.mkdir(parents=True, exist_ok=True)
    seeds = filter(None, globals()[f"{reader}_seeds"](tirc))
    for seed in itertools.islice(seeds, int(most[0]) if most else None):
        (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    corpus.with_suffix(".dict").write_text("".join(f'"{word}"\n' for word in words(reader)))


if __name__ == "__main__":
    main()
