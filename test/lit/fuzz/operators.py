# RUN: rm -rf %t && mkdir %t && env PYTHONPATH=%root/test/fuzz %python %s %build %t
"""The fuzzer's generators write well-typed programs, and every operator of lib/ir/op.h."""

import sys
from collections import Counter
from pathlib import Path

from trial import Trial
from worker import Worker

worker = Worker(*map(Path, sys.argv[1:]))
programs = Counter()
for seed in range(3000):
    answer = worker.ask("operators", "FILE", program=Trial(seed, worker, {}).text)
    assert answer.status == 0, f"seed {seed}: {answer.errors}"
    for line in answer.output.splitlines():
        name, count = line.split()
        programs[name] += count != "0"
assert worker.stop() == 0
assert len(programs) > 100, programs
missing = [name for name, count in programs.items() if count == 0]
assert not missing, f"never drawn: {missing}"
