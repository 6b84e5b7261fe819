"""Tests the fuzzer: plants faults in a copy of the compiler, one at a time, and says how many
programs it takes to find each."""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
NEEDED = ["Makefile", "cmd", "include", "lib", "packaging", "test/cuda", "test/fuzz", "test/unit"]
SLOW_ENGINES = ["avx2", "host", "opencl", "cuda"]


@dataclass
class Mistake:
    what: str
    file: str
    right: str
    wrong: str


MISTAKES = {
    "simplify": Mistake(
        "takes (d * q + r) / d for q though q may be negative",
        "lib/transform/simplify.c",
        "if (truncates && !is_exact &&",
        "if (truncates && is_remainder && !is_exact &&",
    ),
    "ranges": Mistake(
        "takes a remainder of a negative number to be 0 or more",
        "lib/analysis/atom.c",
        "(atom->op != OP_DIV && atom->op != OP_MOD)",
        "(atom->op != OP_DIV)",
    ),
    "cse": Mistake(
        "reuses a value from before a loop, though the end of its body changes it",
        "lib/transform/cse.c",
        "    pass_effects(numberer, statement);\n",
        "",
    ),
    "hoist": Mistake(
        "moves a load out of a loop, past a jump that guards it",
        "lib/transform/hoist.c",
        "!node_has(statement, EFFECTS_JUMP | EFFECTS_CALL)",
        "!node_has(statement, EFFECTS_CALL)",
    ),
    "bounds": Mistake(
        "proves only a vector's first lane to be in bounds",
        "lib/transform/bounds.c",
        "(last == first || prove_inside(facts, last, extent))",
        "last",
    ),
    "dependence": Mistake(
        "is off by one in the test at run time that rules out a dependence",
        "lib/analysis/dependence.c",
        "ir_binary(ir, OP_LT, ir_binary(ir, OP_MAX, first, last)",
        "ir_binary(ir, OP_LE, ir_binary(ir, OP_MAX, first, last)",
    ),
    "vectorize": Mistake(
        "decides a guard by its last lane, though it may fall",
        "lib/transform/vectorize/guard.c",
        "return logic_and(ir, first, last);",
        "return last;",
    ),
    "fuse": Mistake(
        "counts the barrier before a part as one after it",
        "lib/transform/fuse/legality.c",
        "for (size_t i = earlier + 1; i <= later; i++)",
        "for (size_t i = earlier; i <= later; i++)",
    ),
    "lower-launches": Mistake(
        "takes a loop to be uniform, though some work-items leave it early",
        "lib/transform/launch/uniform.c",
        "(statement->op != OP_IF && some_jump_alone(",
        "(statement->op == OP_WHILE && some_jump_alone(",
    ),
    "widen-halves": Mistake(
        "rounds twice on the way from a 32-bit integer to bf16",
        "lib/transform/widen_halves.c",
        "kind_bits(from) <= 16",
        "kind_bits(from) <= 32",
    ),
}


def build(tree):
    subprocess.run(
        ["make", "-s", "-C", tree, "BUILD=build", "all", "build/fuzz-worker"], check=True
    )


def first_fault(build_folder, seed, count, faults):
    """Its seed, or None."""
    command = [sys.executable, ROOT / "test/fuzz/fuzz.py", build_folder, f"--faults={faults}"]
    command += [f"--seed={seed}", f"--count={count}", "--stop", "--without", *SLOW_ENGINES]
    report = subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout
    assert re.search(r"^\d+ programs from seed", report, re.M), report
    found = re.search(r"^seed (\d+)", report, re.M)
    return int(found[1]) if found else None


def try_mistake(tree, mistake, arguments):
    """Gives the number of programs that it took, or None."""
    path = tree / mistake.file
    source = path.read_text()
    assert source.count(mistake.right) == 1, f"{mistake.file} has changed"
    path.write_text(source.replace(mistake.right, mistake.wrong))
    build(tree)
    path.write_text(source)
    start, end = arguments.seed, arguments.seed + arguments.count
    while (seed := first_fault(tree / "build", start, end - start, tree / "faults")) is not None:
        if first_fault(tree / "sound", seed, 1, tree / "faults") is None:
            return seed - arguments.seed + 1
        print(f"seed {seed} fails with nothing planted, and does not count", flush=True)
        start = seed + 1
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(MISTAKES), help=", ".join(MISTAKES))
    parser.add_argument("--seed", type=int, default=0, help="of the first program")
    parser.add_argument("--count", type=int, default=10000, help="of programs, at most, for each")
    arguments = parser.parse_args()
    found = 0
    with tempfile.TemporaryDirectory() as folder:
        tree = Path(folder)
        subprocess.run(["cp", "-a", "--parents", *NEEDED, tree], cwd=ROOT, check=True)
        if (ROOT / "build").is_dir():
            leftovers = shutil.ignore_patterns("lit", "peers", "faults")
            shutil.copytree(ROOT / "build", tree / "build", ignore=leftovers)
        build(tree)
        shutil.copytree(tree / "build", tree / "sound", ignore=shutil.ignore_patterns("*.[oa]"))
        for name in arguments.names:
            programs = try_mistake(tree, MISTAKES[name], arguments)
            found += programs is not None
            result = f"found by program {programs}" if programs else "missed"
            print(f"{name} {MISTAKES[name].what}: {result}", flush=True)
    print(f"found {found} of {len(arguments.names)}, in up to {arguments.count} programs each")
    return found < len(arguments.names)


if __name__ == "__main__":
    sys.exit(main())
