"""What users stored with a release still opens, and gives the reference's results.

Inputs has a folder for each release, whose files must never change. NAME.svm is NAME.tir compiled
by that release, NAME.DEVICE.svm the same for a device, and NAME.schedule a script that it printed.
"""
# RUN: %python %s %root host
# RUN: %if opencl %{ %opencl %python %s %root opencl %}
# RUN: %cuda %python %s %root cuda

import re
import subprocess
import sys
from pathlib import Path

root, device = Path(sys.argv[1]), sys.argv[2]
releases = Path(__file__).parent / "Inputs"


def check(*words):
    subprocess.run(["tirc", "check", *words], check=True)


def source_of(file):
    return file.with_name(file.name.split(".")[0] + ".tir")


def device_of(file):
    return file.suffixes[0][1:] if len(file.suffixes) > 1 else "host"


stored = [file for file in sorted(releases.glob("*/*.svm")) if device_of(file) == device]
assert stored
for file in stored:
    check(file, f"--source={source_of(file)}")
    subprocess.run(["tirc", file, "--emit=svm-asm"], check=True, stdout=subprocess.DEVNULL)

if device == "host":
    for file in stored:
        check(source_of(file))
    for script in sorted(releases.glob("*/*.schedule")):
        check(source_of(script), f"--schedule={script}")

    # A new version of the format needs files of its own here.
    newest = re.search(r"SVM_VERSION = (\d+)", (root / "lib/runtime/vm/format.h").read_text())
    versions = {int.from_bytes(file.read_bytes()[8:12], "little") for file in stored}
    assert versions == set(range(1, int(newest[1]) + 1)), versions
