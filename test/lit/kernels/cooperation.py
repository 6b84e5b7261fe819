# RUN: %python %s
"""Lowered launches give the reference's results, at each level and after other passes."""

import re
from pathlib import Path

from harness import tirc

SOURCE = Path(__file__).parent / "Inputs" / "cooperation.tir"
OPTIONS = ["-O0", "-O1", "--passes=simplify", "-O3", "--passes=vectorize,predicate,cse"]
SIZES = {
    "tiled": ["m=5", "k=9", "n=7"],
    "jumps": ["g=4", "l=11"],
    "keeps": ["n=5"],
    "teams": ["g=9"],
    "places": ["a=3"],
    "counts": ["n=37"],
    "strides": ["n=203"],
}

assert list(SIZES) == re.findall(r"func @host_(\w+)", SOURCE.read_text())
# A compile takes the whole file, so each case gets one of its own.
sources = SOURCE.read_text().split("\n\n")[1:]
for number, (name, sizes) in enumerate(SIZES.items()):
    source = sources[number]
    for option in ["-O2", *OPTIONS[number % 2 :: 2]]:
        report = tirc("check", "-", "--fp=strict", option, *sizes, source=source)
        assert f"@host_{name} agrees on ref, vm, cpu" in report, report
        assert "0 failed everywhere, 0 set aside" in report, report
    lowered = tirc("-", "--passes=lower-launches", source=source)
    assert not re.search("kernel|launch |barrier|subgroup_|_id\\(", lowered), lowered
    assert "agrees" in tirc("check", "-", "--fp=strict", *sizes, source=lowered)
