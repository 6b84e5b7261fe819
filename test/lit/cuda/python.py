"""A library takes tensors in the simulated device's memory, through the real TVM-FFI."""
# RUN: rm -rf %t && mkdir %t && cd %t
# RUN: tirc %S/Inputs/tensors.tir --device=cuda -o gpu.so
# RUN: tirc %kernels/saxpy.tir -o cpu.so
# RUN: %cuda %ffi-python %s
# RUN: %cuda CUDA_VISIBLE_DEVICES= %ffi-python %s hidden

import ctypes
import sys
from ctypes import c_int32, c_void_p

import libcuda
import numpy as np
import tvm_ffi

CUDA, CUDA_HOST, ROCM_HOST, CUDA_MANAGED = 2, 3, 11, 13
NON_BLOCKING = 1
gpu, cpu = tvm_ffi.load_module("./gpu.so"), tvm_ffi.load_module("./cpu.so")
x, y = np.arange(70, dtype="i4") ** 2, np.arange(70, dtype="i4")


def raises(kind, words, function, *args):
    try:
        function(*args)
    except kind as error:
        assert words in str(error), repr(error)
    else:
        raise SystemExit(f"expected {kind.__name__}: {words}")


if sys.argv[1:] == ["hidden"]:
    raises(RuntimeError, "there is no CUDA device", gpu.add, x, y)
    sys.exit()


class Head(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("type", c_int32), ("id", c_int32))


get_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def said_to_be_in(memory, array):
    capsule = array.__dlpack__()
    Head.from_address(get_pointer(capsule, b"dltensor")).type = memory
    return tvm_ffi.from_dlpack(capsule)


class OnDevice:
    """A copy of an array."""

    def __init__(self, array, number=0):
        libcuda.start(number)
        self.array, self.number, self.address = array.copy(), number, libcuda.upload(array)
        libcuda.call("cuCtxSynchronize")

    def tensor(self, view=lambda array: array, number=None):
        """NumPy's capsule for that view, turned to the device's copy."""
        capsule = view(self.array).__dlpack__()
        head = Head.from_address(get_pointer(capsule, b"dltensor"))
        head.data += self.address - self.array.ctypes.data
        head.type, head.id = CUDA, self.number if number is None else number
        return tvm_ffi.from_dlpack(capsule)

    def fetch(self):
        """It does not wait for a non-blocking stream."""
        libcuda.start(self.number)
        return libcuda.download(self.address, self.array)


# Host tensors are copied, and the call waits.
result = y.copy()
gpu.add(x, result)
assert (result == x + y).all()

# So are pinned and managed ones, which a module for the CPU takes too.
for memory in (CUDA_HOST, ROCM_HOST, CUDA_MANAGED):
    result, halves = y.copy(), y.astype("f4")
    gpu.add(said_to_be_in(memory, x), said_to_be_in(memory, result))
    cpu.saxpy(0.5, x.astype("f4"), said_to_be_in(memory, halves))
    assert (result == x + y).all() and (halves == x / 2 + y).all()

# A call goes to its tensors' device, whichever is current, and to the stream that is set for it.
for number in (0, 1):
    X, Y = OnDevice(x, number), OnDevice(y, number)
    stream = libcuda.get("cuStreamCreate", NON_BLOCKING)
    libcuda.start(1 - number)
    with tvm_ffi.use_raw_stream(tvm_ffi.device("cuda", number), stream):
        gpu.flip_twice(X.tensor(), Y.tensor())
        gpu.add(X.tensor(lambda a: a[1:-2]), Y.tensor(lambda a: a[3:]))
        assert (Y.fetch() == y).all() and libcuda.status("cuStreamQuery", stream) == "NOT_READY"
        wanted = x + 2
        wanted[3:] += x[1:-2]
        assert (Y.fetch() == wanted).all()

        # What the host needs, it waits for.
        gpu.flip_twice(X.tensor(), Y.tensor())
        assert gpu.total(Y.tensor()) == (x + 2).sum()


def columns(array):
    return array.reshape(7, 10)[1::2, ::-3].T


# With no stream set, it is the default one.
X, Y, wanted = OnDevice(x), OnDevice(y), y.copy()
gpu.axpy(5, X.tensor(columns), Y.tensor(columns))
gpu.scan(Y.tensor(columns))
columns(wanted)[...] = (columns(y) + 5 * columns(x)).cumsum(1)
assert (Y.fetch() == wanted).all()


# A Python function gets the host's copy.
@tvm_ffi.register_global_func("visit")
def visit(seen, changed):
    assert (np.from_dlpack(seen) == x).all() and (np.from_dlpack(changed) == x[::-1] + 1).all()


gpu.shown(X.tensor(), Y.tensor())
assert (Y.fetch() == x + x[::-1] + 1).all()

far = OnDevice(y, 1).tensor()
raises(
    ValueError,
    "'Y' of @add: it is on cuda:1, and the call runs on cuda:0",
    gpu.add,
    X.tensor(),
    far,
)
raises(RuntimeError, "no CUDA device has the number or the name '7'", gpu.total, X.tensor(number=7))
raises(AssertionError, "not positive", gpu.positive, OnDevice(-9 - x).tensor(), Y.tensor())
floats = OnDevice(x.astype("f4")).tensor()
raises(ValueError, "compile with --device=cuda", cpu.saxpy, 2.0, floats, x.astype("f4"))
