# RUN: %python %s
"""The reference finds a race just where the definition does, in whatever order it runs."""

import itertools
import random
import re

from harness import run, tirc

ACCESSES = {
    "reads": "let x = {}[1, 2];",
    "writes": "{}[1, 2] = 1;",
    "atomically updates": "atomic_add({}[1, 2], 1);",
}
REPORT = re.compile(
    r"data race on (\w)\[1, 2\]: work-item \((\d)\) (.*) it at line (\d+), column \d+, "
    r"and work-item \((\d)\) (.*) it at line (\d+), column \d+"
)
GROUP = 3


def races(steps, buffer):
    """Each pair of (work-item, verb, line) that races. A step is a line of the kernel."""
    found = set()
    for (i, a), (j, b) in itertools.permutations(enumerate(steps), 2):
        if isinstance(a, str) or isinstance(b, str) or a[0] == b[0]:
            continue
        together = a[0] // GROUP == b[0] // GROUP
        apart = "barrier;" in steps[min(i, j) : max(i, j)] if together else buffer == "S"
        if not apart and (a[1] != b[1] or a[1] == "writes"):
            found.add((buffer, str(a[0]), a[1], str(i + 2), str(b[0]), b[1], str(j + 2)))
    return found


def compare(steps, buffer):
    lines = ["kernel @k(G: inout i32[2, 3]) { alloc S: i32[2, 3] in shared;"]
    for step in steps:
        guarded = f"if global_id(0) == {step[0]} {{ {ACCESSES.get(step[1], '').format(buffer)} }}"
        lines.append(step if isinstance(step, str) else guarded)
    lines.append(f"}} func @main(G: inout i32[2, 3]) {{ launch @k(G) global(9) local({GROUP}); }}")
    source, wanted = "\n".join(lines), races(steps, buffer)
    message = run(source, "ref", status=int(bool(wanted)))
    assert not wanted or REPORT.search(message).groups() in wanted, f"{source}\n{message}"
    return bool(wanted)


R, W, A = ACCESSES
for buffer in "GS":
    assert compare([(0, R), (1, R), (1, W)], buffer)
    assert compare([(0, R), (1, R), (2, R), "let y = subgroup_sum(1);", (0, W)], buffer)
    assert compare([(0, A), (1, A), "let y = subgroup_sum(1);", (0, R)], buffer)
    assert compare([(0, W), "alloc T: i32[1] in shared;", (1, R)], buffer)
    assert not compare([(0, R), (1, R), "barrier;", (2, W), (2, A), "barrier;", (0, R)], buffer)
    across_groups = [(0, R), "barrier;", (3, R), (4, R), "barrier;", (3, W)]
    assert compare(across_groups, buffer) == (buffer == "G")

chooser = random.Random(1)
raced = 0
for _ in range(160):
    items = chooser.sample(range(chooser.choice([3, 4, 9])), 3)
    usual = chooser.choice([R, A])
    steps = [
        chooser.choice(["barrier;", "barrier;", f"let y{i} = subgroup_sum(1);"])
        if chooser.random() < 0.35
        else (chooser.choice(items), chooser.choice([usual] * 6 + [R, W, A]))
        for i in range(8)
    ]
    raced += compare(steps, chooser.choice("GS"))
assert 40 < raced < 120, raced

# In two dimensions, with no coroutines, through a callee, a vector and a flat offset.
SOURCE = """func @put(Z: out f32[n]) { STORE }
kernel @k(Y: out f32[n]) { @put(Y); }
func @main(Y: out f32[n]) { launch @k(Y) global(2, 2) offset(5, 0); }"""
for store, element in [
    ("Z[global_id(1)] = 1;", "Z[0]: work-item (5, 0) writes it at line 1, column 28, and "),
    ("Z[ramp(3 * global_id(1), 1, 4)] = 1;", "Z[3]: work-item (5, 0) writes"),
    ("flat_store(Z, 2, 1);", "element 2 of Z: work-item (5, 0) writes"),
]:
    source = SOURCE.replace("STORE", store)
    assert f"data race on {element}" in run(source, "ref", status=1, n=8)
    message = tirc("check", "-", "n=8", source=source, status=1)
    assert f"error: data race on {element}" in message, message
    assert "@main has no defined result with --fp=contract n=8" in message, message
