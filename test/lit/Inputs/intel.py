"""Builds SPIR-V for Intel's GPUs with ocloc, whose "Build succeeded" proves little by itself."""

import re
import subprocess
import tempfile
from pathlib import Path

CHIPS = ("tgllp", "dg2", "pvc")


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, f"{command} gave {done.returncode}\n{done.stdout}{done.stderr}"
    return done.stdout


def build(source, chip, *options):
    """Checks for each kernel's code and for unresolved symbols. Gives the names and .ze_info."""
    with tempfile.TemporaryDirectory() as folder:
        module = Path(folder) / "k.spv"
        output_of("tirc", "-", "-o", module, f"--mcpu={chip}", *options, input=source)
        output_of("spirv-val", "--target-env", "spv1.4", module)
        names = re.findall(r'OpEntryPoint Kernel \S+ "(\w+)"', output_of("spirv-dis", module))
        words = f"compile -file k.spv -spirv_input -device {chip} --format zebin -output k"
        output_of("ocloc", *words.split(), "-output_no_suffix", cwd=folder)
        listing = output_of("readelf", "-W", "-S", "-s", "-p", ".ze_info", "k", cwd=folder)
    assert set(re.findall(r"\] \.text\.(\w+)", listing)) >= set(names), listing
    assert not re.findall(r" UND +\S+$", listing, re.MULTILINE), listing
    return names, listing
