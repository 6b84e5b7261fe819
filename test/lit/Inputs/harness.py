"""Runs .tir programs on NumPy arrays through the tirc command line."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

ENGINES = ("ref", "vm", "cpu")
KERNELS = Path(__file__).resolve().parents[3] / "examples" / "kernels"


def tirc(*words, source=None, status=0):
    """Returns standard output, or standard error if `status` is not 0."""
    command = ["tirc", *map(str, words)]
    done = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    assert done.returncode == status, f"{command} gave {done.returncode}\n{source}\n{done.stderr}"
    return done.stderr if status else done.stdout


def run(source, engine, *options, status=0, **arguments):
    """Returns the writable buffers by name, or the message if `status` is not 0."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        words = ["run", "-", f"--on={engine}", f"--save={folder / 'out'}", *options]
        for key, value in arguments.items():
            if isinstance(value, np.ndarray):
                np.save(folder / f"{key}.npy", value)
                value = folder / f"{key}.npy"
            words.append(f"{key}={value}")
        text = tirc(*words, source=source, status=status)
        return text if status else {path.stem: np.load(path) for path in folder.glob("out/*")}


def expect(source, wanted, *options, tolerance=0.0, **arguments):
    """Checks the buffers named in `wanted` on every engine. NaN equals NaN."""
    for engine in ENGINES:
        found = run(source, engine, *options, **arguments)
        for name, value in wanted.items():
            where = f"{name} on {engine} {options}\n{source}"
            assert found[name].shape == np.shape(value), f"{found[name].shape}: {where}"
            if tolerance:
                np.testing.assert_allclose(found[name], value, tolerance, tolerance, err_msg=where)
            else:
                np.testing.assert_array_equal(found[name], value, err_msg=where)


def expect_error(source, message, *options, **arguments):
    for engine in ENGINES:
        found = run(source, engine, *options, status=1, **arguments)
        assert message in found, f"on {engine}, expected '{message}' in\n{found}"
