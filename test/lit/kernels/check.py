# RUN: %python %s %t
"""`tirc check` leaves the order of work-items free, and nothing else. Bytecode that was compiled
from another program stands in for a back end that takes another order, or for a faulty one."""

import re
import sys
from pathlib import Path

from harness import tirc

SOURCE, BYTECODE = Path(sys.argv[1] + ".tir"), Path(sys.argv[1] + ".svm")


def program(body, kind="i32", grid="global(n)"):
    params = f"X: {kind}[n], C: inout {kind}[2], Y: out {kind}[n]"
    return f"""kernel @k({params}) {{ let i = global_id(0); {body} }}
    func @main({params}) {{ launch @k(X, C, Y) {grid}; }}"""


def counts(summary):
    return {name: int(count) for count, name in re.findall(r"(\d+) (\w+)", summary)[:6]}


def against(source, other, status=0):
    SOURCE.write_text(source)
    tirc("-", "--fp=strict", "-o", BYTECODE, source=other)
    said = tirc("check", BYTECODE, f"--source={SOURCE}", "--fp=strict", "n=48", status=status)
    return said if status else counts(said)


def backwards(body, kind="i32"):
    """The same work-items in the opposite order, with no launch."""
    return f"""func @main(X: {kind}[n], C: inout {kind}[2], Y: out {kind}[n]) {{
      for k in 0..n {{ let i = n - 1 - k; {body} }}
    }}"""


def test_the_order_of_atomics():
    for body, kind, undecided, approximate in [
        ("atomic_add(C[0], X[i]); atomic_max(C[1], X[i]);", "i32", 0, 0),
        ("atomic_exchange(C[0], 1); atomic_exchange(Y[i], X[i]);", "i32", 0, 0),
        ("atomic_min(C[0], X[i]);", "f32", 0, 0),
        ("atomic_add(C[0], X[i]);", "f32", 0, 1),
        ("atomic_exchange(C[0], X[i]);", "i32", 1, 0),
        ("if i == 0 { C[1] = 0; } atomic_cas(C[0], X[i], 1);", "i32", 1, 0),
        ("atomic_add(C[0], X[i]); atomic_xor(C[0], 5);", "i32", 1, 0),
        ("Y[i] = atomic_add(C[0], 1);", "i32", 48, 0),
        ("Y[floormod(atomic_add(C[0], 1), 48)] = X[i];", "i32", 48, 0),
    ]:
        found = against(program(body, kind), backwards(body, kind))
        assert (found["undecided"], found["within"]) == (undecided, approximate), (body, found)


def test_an_atomic_sum_that_leaves_the_reference():
    body, tail = "atomic_add(C[0], X[i]);", 'call_packed(void, "print", C); }'
    source, other = program(body, "f32")[:-1] + tail, backwards(body, "f32")[:-1] + tail
    assert "gave no result that the language defines" in against(source, other, status=1)


def test_faults_are_still_found():
    for body, kind in [
        ("atomic_add(C[0], ONE);", "i32"),
        ("Y[floormod(atomic_add(C[0], ONE), 48)] = 1;", "i32"),
        ("atomic_add(C[0], ONE * X[i]);", "f32"),
    ]:
        wrong = backwards(body.replace("ONE", f"{kind}(i != 7)"), kind)
        assert "C[0] is" in against(program(body.replace("ONE", "1"), kind), wrong, status=1)
    body = "atomic_add(C[0], 1);"
    failing = backwards(body + 'assert i > 0, "no";')
    assert "but it fails" in against(program(body), failing, status=1)


def test_the_order_of_subgroup_reducers():
    for reducer in ("sum", "prod"):
        source = program(f"Y[i] = subgroup_{reducer}(X[i]);", "f32", "global(n) local(16)")
        other = f"Y[i] = {reducer}(j in 0..COUNT: X[i / 16 * 16 + 15 - j]);"
        assert against(source, backwards(other.replace("COUNT", "16"), "f32"))["within"] == 48
        assert "Y[0] is" in against(source, backwards(other.replace("COUNT", "15"), "f32"), 1)


def test_uninitialised_shared_memory():
    body = "alloc S: i32[2] in shared; if local_id(0) == 0 { S[0] = 3; } barrier; Y[i] = S[i % 2];"
    source = program(body, grid="global(n) local(4)")
    assert against(source, backwards("Y[i] = i % 2 == 0 ? 3 : 77;"))["undecided"] == 24


def test_sizes_that_suit_the_local_sizes():
    for launches in [
        ["global(m, n) local(7, 11)"],
        ["global(m * n) local(100)"],
        ["global(max(n - 2, 0)) local(48)"],
        ["global(n / 4) local(25)"],
        ["global(n) local(23)", "global(m) local(3)", "global(n) local(6)"],
    ]:
        source = f"""kernel @k(Y: inout i32[]) {{ atomic_add(Y[], 1); }}
        func @main(X: i8[m, n], Y: inout i32[]) {{
          {"".join(f"launch @k(Y) {grid};" for grid in launches)}
        }}"""
        found = counts(tirc("check", "-", source=source))
        assert found["returned"] >= 14 and found["failed"] > 0, (launches, found)


for name, test in list(globals().items()):
    if name.startswith("test_"):
        test()
