# RUN: %python %s
"""Shared memory, barriers, sub-groups and atomics, against NumPy on every engine."""

import numpy as np
from harness import expect, expect_error, run

RANDOM = np.random.default_rng(3)


def test_transpose_through_shared_memory():
    source = """
    kernel @k(X: i32[m, n], Y: out i32[n, m]) {
      let rows = local_size(0);
      let columns = local_size(1);
      alloc Tile: i32[rows, columns] in shared;
      Tile[local_id(0), local_id(1)] = X[global_id(0), global_id(1)];
      barrier;
      let at = local_id(0) * columns + local_id(1);
      Y[group_id(1) * columns + at / rows, group_id(0) * rows + at % rows] =
          Tile[at % rows, at / rows];
    }
    func @main(X: i32[m, n], Y: out i32[n, m]) { launch @k(X, Y) global(m, n) local(4, 6); }"""
    x = RANDOM.integers(-99, 99, (8, 18), np.int32)
    expect(source, {"Y": x.T}, X=x)


def test_barriers_in_callees_loops_and_branches():
    source = """
    func @from_left(x: i32, distance: index) -> i32 {
      alloc S: i32[local_size(0)] in shared;
      S[local_id(0)] = x;
      barrier;
      return local_id(0) >= distance ? S[local_id(0) - distance] : 0;
    }
    kernel @scan(X: inout i32[n]) {
      if group_id(0) == 1 { return; }
      alloc Mine: i32[1];
      Mine[0] = X[global_id(0)];
      var distance = 1;
      while distance < local_size(0) {
        Mine[0] += @from_left(Mine[0], distance);
        distance *= 2;
      }
      X[global_id(0)] = Mine[0];
      if group_id(0) == 2 {
        barrier;
        let mirrored = X[global_id(0) + local_size(0) - 1 - 2 * local_id(0)];
        barrier;
        X[global_id(0)] = mirrored;
      }
    }
    func @main(size: index, X: inout i32[n]) { launch @scan(X) global(n) local(size); }"""
    for size in (1, 37):
        x = RANDOM.integers(-99, 99, (4, size), np.int32)
        wanted = np.cumsum(x, axis=1)
        wanted[1], wanted[2] = x[1], wanted[2, ::-1].copy()
        expect(source, {"X": wanted.ravel()}, X=x.ravel(), size=size)


def test_subgroups():
    for clause, width in [("", 16), ("subgroup(4)", 4), ("subgroup(1)", 1), ("subgroup(64)", 64)]:
        source = f"""
        func @total(x: i32) -> i32 {{ return subgroup_sum(x); }}
        kernel @k(X: i32[m, 7], Y: out i32[m, 7, 12]) {clause} {{
          let i = global_id(0);
          let j = global_id(1);
          let x = X[i, j];
          Y[i, j, 0] = i32(subgroup_size());
          Y[i, j, 1] = i32(num_subgroups());
          Y[i, j, 2] = i32(subgroup_id());
          Y[i, j, 3] = i32(subgroup_local_id());
          Y[i, j, 4] = subgroup_shuffle(x, subgroup_local_id() - 3);
          Y[i, j, 5] = @total(x);
          Y[i, j, 6] = subgroup_prod(x | 1);
          Y[i, j, 7] = i32(subgroup_min(f32(x)));
          Y[i, j, 8] = subgroup_max(x);
          Y[i, j, 9] = i32(subgroup_any(x > 7));
          Y[i, j, 10] = i32(subgroup_all(x > -8));
          if subgroup_id() % 2 == 1 {{ Y[i, j, 11] = subgroup_shuffle(x, 0); }}
        }}
        func @main(X: i32[m, 7], Y: out i32[m, 7, 12]) {{
          launch @k(X, Y) global(m, 7) local(3, 7);
        }}"""
        x = RANDOM.integers(-9, 10, (6, 7), np.int32)
        rows = []
        for group in x.reshape(2, 21):
            teams = np.split(group, range(width, 21, width))
            for number, team in enumerate(teams):
                reduced = [team.sum(), np.prod(team | 1, dtype=np.int32), team.min(), team.max()]
                reduced += [(team > 7).any(), (team > -8).all(), team[0] * (number % 2)]
                rows += [
                    [width, len(teams), number, lane, team[(lane - 3) % len(team)], *reduced]
                    for lane in range(len(team))
                ]
        expect(source, {"Y": np.reshape(rows, (6, 7, 12))}, X=x)


def test_atomics_of_each_type():
    floats = {"add": np.add, "min": np.minimum, "max": np.maximum}
    integers = floats | {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
    for kind, dtype in [("i32", "i4"), ("u32", "u4"), ("i64", "i8"), ("f32", "f4"), ("f64", "f8")]:
        atomics = floats if kind[0] == "f" else integers
        updates = "".join(f"atomic_{name}(Y[{k}, i % 5], X[i]);" for k, name in enumerate(atomics))
        params = f"X: {kind}[n], Y: inout {kind}[m, 5]"
        source = f"""
        kernel @k({params}) {{ let i = global_id(0); {updates} }}
        func @main({params}) {{ launch @k(X, Y) global(n); }}"""
        x = RANDOM.integers(-999, 999, 20).astype(dtype)
        y = RANDOM.integers(-999, 999, (len(atomics), 5)).astype(dtype)
        wanted = y.copy()
        for row, function in zip(wanted, atomics.values(), strict=True):
            function.at(row, np.arange(20) % 5, x)
        expect(source, {"Y": wanted}, X=x, Y=y)


def test_old_values():
    source = """
    kernel @k(Count: out i32[2], Taken: out i32[n]) {
      alloc Local: i32[] in shared;
      if local_id(0) == 0 { Local[] = 0; }
      barrier;
      let ticket = atomic_add(Local[], 1);
      Taken[group_id(0) * 4 + index(ticket)] = ticket;
      if atomic_cas(Count[0], 0, 7) == 0 { atomic_add(Count[1], 1); }
    }
    func @main(Count: out i32[2], Taken: out i32[n], H: inout i64[2, 2], Old: out i64[6]) {
      launch @k(Count, Taken) global(n) local(4);
      Old[0] = atomic_exchange(H[0, 1], 9);
      Old[1] = atomic_cas(H[0, 1], 8, 1);
      Old[2] = atomic_cas(H[0, 1], 9, 5);
      Old[3] = flat_atomic(add, H, 2, 10);
      Old[4] = flat_atomic(cas, H, 3, 4, -1);
      Old[5] = atomic_min(H[1, 0], -2);
    }"""
    wanted = {"Count": [7, 1], "Taken": [0, 1, 2, 3] * 3}
    wanted |= {"H": [[1, 5], [-2, -1]], "Old": [2, 9, 9, 3, 4, 13]}
    expect(source, wanted, n=12, H=np.array([[1, 2], [3, 4]], np.int64))


def test_an_error_while_others_wait():
    source = """
    kernel @k(Y: out i32[8]) {
      alloc S: i32[8] in shared;
      alloc P: i32[8];
      barrier;
      assert global_id(0) != 5, "stopped in {}", global_id(0);
      barrier;
      Y[global_id(0)] = 1;
    }
    func @main(Y: out i32[8]) { launch @k(Y) global(8) local(8); }"""
    expect_error(source, "stopped in 5")


def test_the_limits_of_the_reference():
    source = """
    kernel @k(Y: out index[]) { WAIT atomic_add(Y[], local_id(0)); }
    func @main(n: index, Y: out index[]) { launch @k(Y) global(n) local(n); }"""
    assert run(source.replace("WAIT", ""), "ref", n=100000)["Y"] == 99999 * 50000
    message = run(source.replace("WAIT", "barrier;"), "ref", status=1, n=2**40)
    assert f"work-items that wait for each other, but this work-group has {2**40}" in message

    # Each coroutine's stack holds the deepest calls, each under a deep tree.
    source = "func @f0(x: i32) -> i32 { barrier; return x; }"
    for i in range(1, 32):
        source += f"func @f{i}(x: i32) -> i32 {{ return @f{i - 1}(x){' + 1' * 450}; }}\n"
    source += """kernel @k(Y: out i32[2]) { Y[local_id(0)] = @f31(i32(local_id(0))); }
    func @main(Y: out i32[2]) { launch @k(Y) global(2) local(2); }"""
    assert list(run(source, "ref")["Y"]) == [31 * 450, 31 * 450 + 1]


for name, test in list(globals().items()):
    if name.startswith("test_"):
        test()
