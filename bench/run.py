"""Times tirc against its peers, and checks every result that it times.

Each file in bench/groups is a group, with a `rows(context)` and a docstring that heads its table.
"""

import argparse
import importlib
import json
import platform
import tempfile
from importlib.metadata import version
from pathlib import Path

from harness import BENCH, CLANG, Context, Row, output_of

PACKAGES = ["numpy", "onnxruntime", "halide", "apache-tvm"]


def print_setting() -> None:
    fields = json.loads(output_of("env", "LC_ALL=C", "lscpu", "--json"))["lscpu"]
    cpu = {field["field"].rstrip(":"): field["data"] for field in fields}
    flags = {"avx2", "fma", "avx512f", "asimd", "sve"} & set(cpu.get("Flags", "").split())
    shown = ["CPU family", "Model", "CPU(s)", "L1d cache", "L2 cache", "L3 cache"]
    print(f"{cpu.get('Model name')}, {platform.machine()} with {', '.join(sorted(flags))}")
    print("; ".join(f"{name} {cpu[name]}" for name in shown if name in cpu))
    clang = output_of(CLANG[0], "-dumpversion").strip()
    lua = output_of("lua5.4", "-v").split()[1]
    packages = [f"{name} {version(name)}" for name in PACKAGES]
    print(", ".join([f"clang {clang}", f"Lua {lua}", *packages]))
    print("Times are minima, on one thread unless a row says otherwise.")
    print("A ratio above 1 means that tirc is ahead.")


def amount(value: float, unit: str) -> str:
    if unit != "s":
        return f"{value:.1f} {unit}"
    return f"{value * 1e6:.1f} us" if value < 1e-3 else f"{value * 1e3:.2f} ms"


def print_line(*cells: str) -> None:
    print("{:<42}{:>12}{:>12}{:>9}  {:<10}{:<8}{}".format(*cells).rstrip(), flush=True)


def print_row(row: Row) -> None:
    ours, peer = amount(row.ours, row.unit), amount(row.peer, row.unit)
    verdict = "" if not row.target else "met" if row.met else "MISSED"
    print_line(row.name, ours, peer, f"{row.peer / row.ours:.2f}x", row.target, verdict, row.note)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder that holds tirc")
    parser.add_argument("filter", nargs="?", default="", help="a regular expression for GROUP/ROW")
    options = parser.parse_args()
    print_setting()
    rows: list[Row] = []
    for path in sorted((BENCH / "groups").glob("[!_]*.py")):
        group = importlib.import_module(f"groups.{path.stem}")
        with tempfile.TemporaryDirectory() as folder:
            context = Context(options.build.resolve(), Path(folder), path.stem, options.filter)
            for position, row in enumerate(group.rows(context)):
                if position == 0:
                    print(f"\n{path.stem}: {group.__doc__}")
                    print_line("", "tirc", "peer", "ratio", "target", "", "")
                print_row(row)
                rows.append(row)
    if not rows:
        parser.error(f"no benchmark matches '{options.filter}'")
    met = [row.met for row in rows if row.target]
    print(f"\n{sum(met)} of {len(met)} targets met")


if __name__ == "__main__":
    main()
