# RUN: %python %s
"""Launches, their checks, the index builtins, and parts, against NumPy on every engine."""

import numpy as np
from harness import expect, expect_error, run

BUILTINS = ["global_id", "local_id", "group_id"]
BUILTINS += ["global_size", "local_size", "num_groups", "global_offset"]


def answers(size, local, offset):
    """For each work-item in row-major order, each builtin, and each dimension from -1 to 3."""
    rows = []
    for place in np.ndindex(*size):
        place = np.array(place)
        table = [place + offset, place % local, place // local, size, local]
        table += [np.array(size) // local, offset]
        past = [0, 0, 0, 1, 1, 1, 0]
        rows.append([[p, *row, *[p] * (4 - len(size))] for p, row in zip(past, table, strict=True)])
    return np.array(rows, np.int64).reshape(-1, 7, 5)


def grid(size, local, offset, unknown=""):
    lists = [", ".join(f"{x}{unknown}" for x in values) for values in (size, local, offset)]
    return "global({}) local({}) offset({})".format(*lists)


def recorder(computes):
    """A callee that stores the builtins' answers, for computed dimensions or for constant ones."""
    store = "".join(f"Y[at, {i}, D + 1] = {name}(D);" for i, name in enumerate(BUILTINS))
    body = "".join(store.replace("D", str(d)) for d in range(-1, 4))
    if computes:
        body = f"for D in -1 + n - count..4 {{ {store} }}"
    return f"""
    func @position(d: index) -> index {{ return global_id(d) - global_offset(d); }}
    func @record(count: index, Y: out index[n, 7, 5]) {{
      let at = (@position(0) * global_size(1) + @position(1)) * global_size(2) + @position(2);
      {body}
    }}"""


def test_builtins():
    ranges = [
        ((6,), (3,), (-2,)),
        ((4, 6), (2, 3), (10, 0)),
        ((2, 3, 4), (1, 3, 2), (1, 2, 3)),
        ((3, 0), (1, 2), (0, 0)),
    ]
    for number, shape in enumerate(ranges):
        wanted = answers(*shape)
        source = f"""{recorder(number % 2)}
        kernel @k(c: index, Y: out index[n, 7, 5]) {{ @record(c, Y); }}
        func @main(zero: index, Y: out index[n, 7, 5]) {{
          launch @k(n, Y) {grid(*shape, " + zero")};
        }}"""
        expect(source, {"Y": wanted}, n=len(wanted), zero=0)


def test_parts():
    whole = ((4, 8), (2, 2), (5, -1))
    parts = [
        ("items", ((3, 6), (3, 1), (0, 7))),
        ("items", ((30,), (5,), (1,))),
        ("items", ((2, 3, 5), (1, 1, 1), (0, 0, 0))),
        ("items", ((0,), (1,), (0,))),
        ("groups", ((2, 12), (1, 4), (0, 3))),
        ("groups", ((28,), (4,), (0,))),
        ("groups", ((2, 2, 6), (2, 1, 2), (1, 1, 1))),
    ]
    wanted = {f"Y{i}": answers(*own) for i, (_, own) in enumerate(parts)}
    params = ", ".join(f"{name}: out index[{len(y)}, 7, 5]" for name, y in wanted.items())
    body = "".join(
        f"part {grid(*own)} in {mapping} of {grid(*whole)} "
        f"{{ @record({np.prod(own[0])}, Y{i}); return; }}\n"
        for i, (mapping, own) in enumerate(parts)
    )
    source = f"""{recorder(True)}
    kernel @k({params}) {{ {body} }}
    func @main({params}) {{ launch @k({", ".join(wanted)}) {grid(*whole)}; }}"""
    expect(source, wanted)


def test_which_work_item_runs_a_part():
    source = """
    kernel @k(A: out index[2, 3], B: out index[5], C: out index[12]) {
      let me = 10 * global_id(0) + global_id(1);
      part global(2, 3) in items of global(4, 4) local(2, 2) { A[global_id(0), global_id(1)] = me; }
      part global(5) in items of global(4, 4) local(2, 2) { B[global_id(0)] = me; }
      part global(12) local(4) in groups of global(4, 4) local(2, 2) {
        alloc S: index[4] in shared;
        S[local_id(0)] = me;
        barrier;
        C[global_id(0)] = S[3 - local_id(0)];
      }
    }
    func @main(A: out index[2, 3], B: out index[5], C: out index[12]) {
      launch @k(A, B, C) global(4, 4) local(2, 2);
    }"""
    groups = [11, 10, 1, 0, 13, 12, 3, 2, 31, 30, 21, 20]
    expect(source, {"A": [[0, 1, 2], [10, 11, 12]], "B": [0, 1, 2, 3, 10], "C": groups})


def test_a_part_in_the_wrong_launch():
    for own, launch, message in [
        (2, "global(6) local(2)", "launch with global(4), but the launch has global(6)"),
        (2, "global(4, 1) local(2, 1)", "launch with global(4), but the launch has global(4, 1)"),
        (2, "global(4)", "launch with local(2), but the launch has local(1)"),
        (2, "global(4) local(2) offset(1)", "launch with offset(0), but the launch has offset(1)"),
        (4, "global(4) local(2)", "local(4) and local(2) do not hold equally many work-items"),
    ]:
        source = f"""
        kernel @k() {{ part global(4) local({own}) in groups of global(4) local(2) {{ }} }}
        func @main() {{ launch @k() {launch}; }}"""
        assert message in run(source, "ref", status=1)


def test_order_return_and_private_memory():
    source = """
    extern pure func @cbrtf(x: f32) -> f32;
    kernel @shift(X: f32[n], Y: inout f32[n]) {
      let i = global_id(0);
      if i % 3 == 2 { return; }
      alloc P: f32[i + 1] in private;
      for j in 0..i + 1 { P[j] = X[j]; }
      Y[i] = sum(j in 0..i + 1: P[j]) + round(@cbrtf(f32(i * i * i)));
    }
    func @main(X: inout f32[n], Y: inout f32[n]) {
      for turn in 0..2 {
        launch @shift(X, Y) global(n);
        launch @shift(Y, X) global(n);
      }
    }"""
    x, y = np.arange(7, dtype=np.float32), np.ones(7, np.float32)
    a, b, i = x, y, np.arange(7)
    for _ in range(4):
        a, b = np.where(i % 3 == 2, b, np.cumsum(a) + i), a
    expect(source, {"X": a, "Y": b}, X=x, Y=y)


def test_errors():
    source = """
    kernel @k(X: f32[n], Y: out f32[n]) { Y[global_id(0)] = X[global_id(0)]; }
    func @main(g: index, l: index, X: f32[m], Y: out f32[4]) {
      launch @k(X, Y) global(g) local(l);
    }"""
    for g, local, m, message in [
        (-1, 1, 4, "a global size cannot be negative, but is -1"),
        (0, 0, 4, "a local size must be 1 or more, but is 0"),
        (4, 3, 4, "the local size 3 does not divide the global size 4"),
        (0, 1, 3, "'Y' of @k"),
        (5, 1, 4, "dimension 0 of '"),
    ]:
        expect_error(source, message, g=g, l=local, m=m)
    assert "overflow" in run(
        "kernel @k() {} func @main(n: index) { launch @k() global(n, n); }",
        "ref",
        status=1,
        n=2**40,
    )


def test_the_entry_is_one_that_the_host_can_call():
    source = """
    kernel @k(Y: out index[3]) { Y[@me()] = @me(); }
    func @main(Y: out index[3]) { launch @k(Y) global(3); }
    func @me() -> index { return global_id(0); }"""
    expect(source, {"Y": [0, 1, 2]})
    expect_error(source, "@me uses what only a kernel has", "--entry=me")


for name, test in list(globals().items()):
    if name.startswith("test_"):
        test()
