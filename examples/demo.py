"""Compiles a kernel, runs it on data and shows the result. Usage: demo.py BUILD_FOLDER"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

KERNEL = Path(__file__).resolve().parent / "kernels" / "softmax.tir"


def tirc(folder: Path, *arguments: str) -> None:
    print("\n$ tirc", *arguments, flush=True)
    subprocess.run([Path(sys.argv[1]).resolve() / "tirc", *arguments], cwd=folder, check=True)


def demo(folder: Path) -> None:
    shutil.copy(KERNEL, folder)
    print(f"$ cat {KERNEL.name}\n{KERNEL.read_text()}", end="")
    tirc(folder, KERNEL.name, "--remarks", "-o", "softmax.svm")

    x = np.random.default_rng(0).standard_normal((3, 1001), np.float32)
    np.save(folder / "X.npy", x)
    expected = np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)
    np.set_printoptions(precision=6, suppress=True)
    print(f"\nX.npy holds {x.shape[0]} x {x.shape[1]} random numbers.")
    for program, engine in (("softmax.svm", "vm"), (KERNEL.name, "cpu")):
        tirc(folder, "run", program, f"--on={engine}", "X=X.npy", f"--save={engine}")
        y = np.load(folder / engine / "Y.npy")
        np.testing.assert_allclose(y, expected, rtol=1e-5)
        print(f"{y}\nThat is NumPy's result, to within {np.abs(y / expected - 1).max():.0e}.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as name:
        demo(Path(name))
