"""Checks that each layer includes only what it may. Usage: check_layers.py [ROOT]"""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

BASE = ("lib/support/", "lib/scalar/")
IR = (*BASE, "lib/ir/", "include/tirc/")
RUNTIME_HEADERS = tuple(
    f"lib/runtime/{name}.h" for name in ("signature", "host", "value", "memory", "error")
)
BACK_END = (*IR, "lib/backend/describe.h", "lib/runtime/")

# What the files under a path may include besides each other. The first match counts.
LAYERS: dict[str, tuple[str, ...]] = {
    "include/tirc/": (),
    "lib/support/": (),
    "lib/scalar/": (),
    "lib/runtime/": (*BASE, "include/tirc/"),
    "lib/ir/": IR,
    "lib/frontend/": IR,
    "lib/analysis/": IR,
    "lib/transform/": (*IR, "lib/analysis/"),
    "lib/reference/": (*IR, *RUNTIME_HEADERS),
    "lib/backend/describe.": BACK_END,
    "lib/backend/header.": BACK_END,
    "lib/backend/stackvm/": BACK_END,
    "lib/backend/llvm/": (*BACK_END, "llvm-c/"),
    "lib/backend/spirv/": (*BACK_END, "spirv-tools/"),
    "lib/compiler/": ("lib/", "include/tirc/"),
    "cmd/": ("",),
}

# Libraries from outside that are kept to the layers that list them.
CONFINED = ("llvm-c/", "spirv-tools/")
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def resolve(root: Path, source: Path, name: str) -> str | None:
    """The included file's path from the root, or None for one that any layer may use."""
    for folder in (source.parent, root / "lib", root / "include"):
        if (folder / name).is_file():
            return os.path.relpath(folder / name, root)
    return name if name.startswith(CONFINED) else None


def faults_in(root: Path, source: Path) -> Iterator[str]:
    path = str(source.relative_to(root))
    layer = next((layer for layer in LAYERS if path.startswith(layer)), None)
    if layer is None:
        yield f"{path}: error: this file is in no layer"
        return
    for number, line in enumerate(source.read_text().splitlines(), 1):
        match = INCLUDE.match(line)
        included = resolve(root, source, match[1]) if match else None
        if included and not included.startswith((layer, *LAYERS[layer])):
            yield f"{path}:{number}: error: {layer.rstrip('/.')} may not include {included}"


def main() -> int:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent
    sources = [file for top in ("cmd", "include", "lib") for file in (root / top).rglob("*.[ch]")]
    faults = [fault for source in sorted(sources) for fault in faults_in(root, source)]
    if not sources:
        faults.append(f"{root}: error: no sources here")
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
