"""gpu_prepare.py BUILD FOLDER [OPTION...]: fills a folder with all that gpu.py needs of tirc.

The options go to each compile. The folder runs on a machine that has no tirc, LLVM or network.
"""

import shutil
import subprocess
import sys
from pathlib import Path

BENCH = Path(__file__).resolve().parent


def main(build: Path, folder: Path, options: list[str]) -> None:
    def compile_to(name: str, source: Path, *more: str) -> None:
        output = folder / f"{name}.svm"
        command = [str(build / "tirc"), str(source), "--device=cuda", "-o", str(output)]
        subprocess.run([*command, *options, *more], check=True)

    folder.mkdir(parents=True, exist_ok=True)
    kernels = BENCH.parent / "examples" / "kernels"
    for source in sorted(kernels.glob("*.tir")):
        compile_to(source.stem, source)
    compile_to("launch_chain_unfused", kernels / "launch_chain.tir", "--disable-pass=fuse")
    shutil.copy(build / "public" / "libtirc-runtime.so.0", folder)
    for script in ("gpu.py", "gpu_calls.py", "gpu_peers.py", "cases.py"):
        shutil.copy(BENCH / script, folder)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        raise SystemExit(__doc__)
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]), sys.argv[3:])
