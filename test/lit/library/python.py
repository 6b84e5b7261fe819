"""A library, called through the real TVM-FFI."""
# RUN: rm -rf %t && mkdir %t && cd %t && %ffi-python %s %S/Inputs/kernels.tir

import ctypes
import os
import platform
import random
import subprocess
import sys
import traceback
from pathlib import Path

import numpy as np

source = Path(sys.argv[1])


def build(name, text, *flags):
    subprocess.run(["tirc", "-o", name, *flags], input=text, text=True, check=True)
    return os.path.abspath(name)


def raises(kind, words, function, *args):
    try:
        function(*args)
    except Exception as error:
        assert type(error) is kind and words in str(error), repr(error)
        return error
    raise SystemExit(f"expected {kind.__name__}: {words}")


# It loads before TVM-FFI does, and still raises exceptions afterwards.
subprocess.run(["tirc", source, "-o", "k.so"], check=True)
ctypes.CDLL("./k.so")
import tvm_ffi  # noqa: E402

k = tvm_ffi.load_module("./k.so")
rng = np.random.default_rng(1)
A, B = rng.random((5, 7), "f4"), rng.random((7, 3), "f4")
C = np.zeros((5, 3), "f4")
assert k.matmul(A, B, C) is None
np.testing.assert_allclose(C, A @ B, rtol=1e-5)
k.matmul(A[:0], B, C[:0])

X = np.arange(6, dtype="i4")
raises(TypeError, "@matmul: expected 3 arguments, got 2", k.matmul, A, B)
raises(TypeError, "'B' of @matmul: expected elements of f32", k.matmul, A, B.astype("f8"), C)
raises(TypeError, "'A' of @matmul: expected a tensor of f32, got ffi.Array", k.matmul, [1], B, C)
raises(TypeError, "'at' of @lookup: expected index, got a float", k.lookup, X, 1.5)
raises(ValueError, "'A' of @matmul: expected rank 2", k.matmul, A[0], B, C)
raises(ValueError, "'B' of @matmul: expected dimension 0 to be p = 7", k.matmul, A, B[1:], C)
raises(ValueError, "'A' of @matmul: expected stride", k.matmul, np.asfortranarray(A), B, C)
raises(ValueError, "'Y' of @saxpy: it overlaps 'X'", k.saxpy, 1, A[0, :4], A[0, 3:])
raises(AssertionError, "kernels.tir:18:3: -1 is negative", k.divide, -1, 1)
raises(RuntimeError, "kernels.tir:19:12: division by zero", k.divide, 1, 0)
raises(MemoryError, "out of memory: 'T'", k.hoard, 2**62, 0)
error = raises(IndexError, "kernels.tir:15:10: subscript 6 is out of bounds", k.lookup, X, 6)
assert traceback.extract_tb(error.__traceback__)[-1].line == "return X[at];"

frozen = np.frombuffer(X.tobytes(), "i4")
assert k.lookup(tvm_ffi.from_dlpack(frozen.__dlpack__(max_version=(1, 0))), 4) == 4

# An included file keeps its own lines.
tail = f'include "{source}";\nfunc @tail(X: i32[n], at: index) -> i32 {{ return X[at]; }}'
tail = tvm_ffi.load_module(build("tail.so", tail, "-O0"))
raises(IndexError, "<stdin>:2:", tail.tail, X, 6)
raises(IndexError, "kernels.tir:15:10: subscript 6", tail.lookup, X, 6)

# Scalars of each type, at the ends of their ranges and just beyond.
INTEGERS = [f"{sign}{bits}" for sign in "iu" for bits in (8, 16, 32, 64)]
echoes = "".join(
    f"func @{name}_echo(x: {name}) -> {name} {{ return x; }}\n"
    for name in [*INTEGERS, "f16", "bf16", "f32", "f64", "bool", "handle"]
)
other = """
extern func @strlen(text: handle) -> i64;
extern func @gettid() -> i32;
func @_library_ctx() {}
func @length(text: handle) -> i64 { return @strlen(text); }
func @ask(x: i32, X: i32[n]) -> i32 { return call_packed(i32, "answer", x, X); }
func @who(T: out i32[n]) { for i in 0..n with(threads = 1) { T[i] = @gettid(); } }
"""
s = tvm_ffi.load_module(build("s.so", echoes + other, "--threads=3"))
for name in INTEGERS:
    limits = np.iinfo(f"{name[0]}{int(name[1:]) // 8}")
    echo = s[f"{name}_echo"]
    for value in (limits.min, limits.max, np.int8(5), True):
        assert echo(value) == value
    for value in (limits.min - 1, limits.max + 1):
        raises(ValueError, f"argument 'x' of @{name}_echo: expected {name}", echo, value)
for name in ("f16", "f32", "f64"):
    rounded = np.dtype(f"f{int(name[1:]) // 8}").type
    for value in (0.1, -2049, True, np.float32(1.5), -np.inf):
        assert s[f"{name}_echo"](value) == rounded(value)
assert s.bf16_echo(259) == 260 and s.f64_echo(-(10**30)) == -1e30
assert s.handle_echo(ctypes.c_void_p(64)).value == 64
assert s.bool_echo(True) is True and s.bool_echo(0) is False
raises(TypeError, "expected bool", s.bool_echo, 0.5)
assert [s.length(text) for text in ("", "short", "a longer text", b"bytes")] == [0, 5, 13, 5]

raises(RuntimeError, "no global function 'answer'", s.ask, 1, X)
tvm_ffi.register_global_func("answer", lambda x, X: {5: int(np.from_dlpack(X).sum())}[x])
assert s.ask(5, X) == 15
raises(KeyError, "1", s.ask, 1, X)


def threads_started(call):
    """In a child, whose pool starts empty."""
    if (child := os.fork()) == 0:
        call()
        os._exit(len(os.listdir("/proc/self/task")) - 1)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


T = np.zeros(64, "i4")
s.who(T)
assert T.all() and threads_started(lambda: s.who(T)) == 2
s.tirc_set_threads(5)
assert threads_started(lambda: s.who(T)) == 4
raises(ValueError, "tirc_set_threads takes a count", s.tirc_set_threads, -1)
os.environ["TIRC_NUM_THREADS"] = "4"
t = tvm_ffi.load_module(build("t.so", other, "--threads=2"))
assert threads_started(lambda: t.who(T)) == 3

# The compiled test of the arguments must agree with the general one, which a bool forces.
SHAPES = """
func @strided(way: index, X: i32[m, n] strides[a, b], Y: out i32[m, n] strides[c, d]) -> index {
  for i in 0..m, j in 0..n { Y[i, j] = X[i, j] + 1; }
  return m * 1000 + n * 100 + a + b * 2 + c * 3 + d * 5;
}
func @compact(way: index, X: i32[m, n], Y: out i32[m, (n + way) / 2]) -> index {
  for i in 0..m, j in 0..(n + way) / 2 { Y[i, j] = X[i, j] + 1; }
  return m * 10 + n;
}
func @rest(k: index, X: i32[floormod(k, 4)]) {}
func @steps(k: index, X: i32[floordiv(k, 4) + 2]) {}
"""
shapes = tvm_ffi.load_module(build("shapes.so", SHAPES, "-O1"))
shapes.rest(7, X[:3])
shapes.steps(-1, X[:1])
raises(ValueError, "to be floormod(k, 4) = 3, got 1", shapes.rest, 7, X[:1])
raises(ValueError, "+ 2 = 1, got 2", shapes.steps, -1, X[:2])


def outcome(function, way, layouts):
    memory = np.arange(200, dtype="i4")
    views = [np.ndarray(shape, "i4", memory, start, steps) for shape, start, steps in layouts]
    try:
        return function(way, *views), memory.tolist()
    except ValueError as error:
        return str(error), None


def random_layout(shape):
    steps = (4 * shape[1], 4) if dice.random() < 0.5 else [4 * dice.randint(-2, 7) for _ in shape]
    return shape, dice.choice([160, 164, 168, 200, 400, 402]), steps


dice = random.Random(1)
accepted = 0
for _ in range(2000):
    m, n = dice.randint(0, 3), dice.randint(0, 3)
    function, width = dice.choice([(shapes.strided, n), (shapes.compact, (n + 1) // 2)])
    layouts = [random_layout((m, n)), random_layout((m, width + (dice.random() < 0.1)))]
    quick = outcome(function, 1, layouts)
    assert quick == outcome(function, True, layouts), layouts
    accepted += quick[1] is not None
assert 500 < accepted < 1500

# No CPU has both XOP and AVX-512, and none that runs these tests has the first.
if platform.machine() == "x86_64":
    text = source.read_text().partition("func @matmul")[0]
    flags = Path("/proc/cpuinfo").read_text().split()
    best = "x86-64-v4" if "avx512vl" in flags else "x86-64-v3" if "avx2" in flags else "x86-64"
    many = tvm_ffi.load_module(build("many.so", text, "--mcpu=x86-64,bdver4,x86-64-v4,x86-64-v3"))
    assert many.tirc_cpu() == best
    Y = np.ones(100, "f4")
    many.saxpy(2, np.arange(100, dtype="f4"), Y)
    assert Y.tolist() == list(range(1, 200, 2))
    none = tvm_ffi.load_module(build("none.so", text, "--mcpu=bdver4"))
    raises(RuntimeError, "the version for bdver4 needs", none.saxpy, 2, Y.copy(), Y)
