"""Follows docs/tutorial.md: saves its files, runs its commands, and compares what they print."""
# RUN: rm -rf %t && mkdir %t && cd %t && %python %s %root/docs/tutorial.md
# UNSUPPORTED: sanitized, coverage

import os
import re
import subprocess
import sys
from pathlib import Path

page = Path(sys.argv[1]).read_text()
os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"

for name, text in re.findall(r"Save this as `(.*?)`:\n\n```\w*\n(.*?)```", page, re.DOTALL):
    Path(name).write_text(text)

transcript = "".join(re.findall(r"```console\n(.*?)```", page, re.DOTALL))
steps = [step.split("\n", 1) for step in re.split(r"^\$ ", transcript, flags=re.MULTILINE)[1:]]
assert len(steps) == page.count("\n$ ") > 0
for command, shown in steps:
    done = subprocess.run(
        command, shell=True, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    pattern = ".*".join(map(re.escape, shown.split("...")))
    assert re.fullmatch(pattern, done.stdout, re.DOTALL), f"$ {command}\n{done.stdout}"
    assert done.returncode == ("error:" in shown), command
