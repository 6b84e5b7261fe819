# RUN: %python %s
"""Arrays reach a program as NumPy wrote them, and come back as NumPy reads them."""

import tempfile
from pathlib import Path

import numpy as np
from harness import expect, run

TYPES = {"bool": "?", "bf16": "u2", "index": "i8", "f16": "f2", "f32": "f4", "f64": "f8"}
TYPES |= {f"{sign}{8 * size}": f"{sign}{size}" for sign in "iu" for size in (1, 2, 4, 8)}
COPY = """func @copy(X: {0}[a, b, c], Y: out {0}[a, b, c]) {{
  for i in 0..a, j in 0..b, k in 0..c {{ Y[i, j, k] = X[i, j, k]; }}
}}"""
cube = (np.arange(24).reshape(2, 3, 4) * 5) % 23

for name, code in TYPES.items():
    for X in (cube.astype(f"<{code}"), np.asfortranarray(cube.astype(f">{code}"))):
        Y = run(COPY.format(name), "ref", X=X)["Y"]
        assert Y.dtype == np.dtype(code) and (Y == X).all(), (name, X, Y)

with tempfile.TemporaryDirectory() as folder:
    for version in (1, 2, 3):
        path = Path(folder) / "x.npy"
        with path.open("wb") as file:
            np.lib.format.write_array(file, cube.astype("i4"), (version, 0))
        assert (run(COPY.format("i32"), "ref", X=path)["Y"] == cube).all()

expect("func @f(X: f64[], Y: out f64[]) { Y[] = -X[]; }", {"Y": -2.5}, X=np.array(2.5))

# Free strides take the file's own order, and declared ones their own.
LAYOUT = """func @layout(X: inout i32[m, n] strides[{0}, {1}], Strides: out index[2]) {{
  Strides[0] = {0};
  Strides[1] = {1};
  for i in 0..m, j in 0..n {{ X[i, j] += i32(100 * i); }}
}}"""
grid = np.arange(6, dtype=np.int32).reshape(2, 3)
for strides, X, given, wanted in (
    (("s", "t"), grid, {}, [3, 1]),
    (("s", "t"), np.asfortranarray(grid), {}, [1, 2]),
    (("1", "t"), grid, {}, [1, 2]),
    (("s", "2"), grid, {}, [5, 2]),
    (("s", "t"), grid, {"s": -10}, [-10, 11]),
    (("-n", "-1"), np.asfortranarray(grid), {}, [-3, -1]),
):
    expect(LAYOUT.format(*strides), {"X": grid + [[0], [100]], "Strides": wanted}, X=X, **given)

BROADCAST = "func @f(X: i32[m, n] strides[0, 1], Y: out i32[]) { Y[] = X[1, 2]; }"
assert run(BROADCAST, "ref", X=grid[[0, 0]])["Y"] == 2
assert "its strides put unequal elements" in run(BROADCAST, "ref", status=1, X=grid)

# A handle takes a file as a DLTensor.
HANDLE = """func @f(h: handle, Facts: out i64[2]) {
  Facts[0] = i64(get_field(ndim, h, 0));
  Facts[1] = raw_load(i64, get_field(shape, h, 0), 1);
  raw_store(get_field(data, h, 0), 4, i32(-1));
}"""
expect(HANDLE, {"Facts": [2, 3], "h": [[0, 1, 2], [3, -1, 5]]}, h=grid)

# What is wrong, in the words of the argument.
PAIR = "func @pair(X: f32[n], Y: f32[n], Z: out f32[n - 1]) {}"
three = np.zeros(3, np.float32)
for arguments, message in (
    ({"X": np.zeros(3)}, "argument 'X' of @pair: expected elements of f32, got f64"),
    ({"X": three[None]}, "argument 'X' of @pair: expected rank 1, got rank 2"),
    (
        {"X": three, "Y": three[1:]},
        "'Y' of @pair: expected dimension 0 to be n = 3 (from 'X'), got 2",
    ),
    ({"X": three, "n": 4}, "'X' of @pair: expected dimension 0 to be n = 4 (as given), got 3"),
    ({"X": three, "Z": three}, "'Z' of @pair: expected dimension 0 to be n - 1 = 2, got 3"),
    ({"X": three.astype(complex)}, "its element type, '<c16', is not"),
    ({"X": np.zeros(3, "f4,f4")}, "its elements are not plain numbers"),
    ({"n": 0}, "cannot make 'Z': dimension 0, n - 1, would be -1"),
    ({"n": 2**62}, "cannot make 'X': it is too large"),
):
    found = run(PAIR, "vm", status=1, **arguments)
    assert message in found, found
