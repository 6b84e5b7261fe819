"""CUDA's driver and tirc's runtime through ctypes. All work is on the legacy default stream, which
is PyTorch's default too."""

import ctypes
from collections.abc import Callable
from ctypes import byref, c_int32, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from cases import Array, Case

ON_HOST, ON_CUDA = 1, 2
INTEGER, FLOAT, TENSOR = 1, 3, 7


class GpuError(Exception):
    pass


class Error(ctypes.Structure):
    _fields_ = (("line", c_uint32), ("column", c_uint32), ("message", ctypes.c_char * 504))


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("rank", c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(c_int64)),
        ("strides", c_void_p),
        ("byte_offset", c_uint64),
    )


class Value(ctypes.Structure):
    _fields_ = (("tag", c_int32), ("padding", c_int32), ("bits", c_int64))


class Gpu:
    """Device 0, and a host that runs the folder's modules on it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.runtime = ctypes.CDLL(str(folder / "libtirc-runtime.so.0"))
        self.error = Error()
        device = self.make("tirc_device_open", b"cuda", b"0", byref(self.error))
        self.host = self.make("tirc_host_new")
        self.runtime.tirc_host_set_device(self.host, device)
        self.modules: dict[str, c_void_p] = {}
        self.allocations: list[c_uint64] = []

        self.driver = ctypes.CDLL("libcuda.so.1")
        number, context, name = c_int32(), c_void_p(), ctypes.create_string_buffer(256)
        self.cu("DeviceGet", byref(number), 0)
        self.cu("DeviceGetName", name, len(name), number)
        self.cu("DevicePrimaryCtxRetain", byref(context), number)
        self.cu("CtxSetCurrent", context)
        self.name = name.value.decode()
        self.events = c_void_p(), c_void_p()
        for event in self.events:
            self.cu("EventCreate", byref(event), 0)

    def make(self, name: str, *args: Any) -> c_void_p:
        function = getattr(self.runtime, name)
        function.restype = c_void_p
        made = c_void_p(function(*args))
        if not made:
            raise GpuError(self.error.message.decode())
        return made

    def cu(self, name: str, *args: Any) -> None:
        status = getattr(self.driver, "cu" + name)(*args)
        if status:
            raise GpuError(f"cu{name} gave error {status}")

    def is_usable(self) -> bool:
        return not self.driver.cuCtxSynchronize()

    def module(self, name: str) -> c_void_p:
        if name not in self.modules:
            path = bytes(self.folder / f"{name}.svm")
            self.modules[name] = self.make("tirc_module_load_file", path, byref(self.error))
        return self.modules[name]

    def allocate(self, size: int) -> int:
        """Exactly so many bytes, so that a sanitizer sees an access just past them."""
        address = c_uint64()
        self.cu("MemAlloc_v2", byref(address), c_size_t(size))
        self.allocations.append(address)
        return address.value

    def free_all(self) -> None:
        self.cu("CtxSynchronize")
        while self.allocations:
            self.cu("MemFree_v2", self.allocations.pop())

    def upload(self, array: Array, skipped: int) -> int:
        address = self.allocate(skipped + array.nbytes) + skipped
        source = c_void_p(array.ctypes.data)
        self.cu("MemcpyHtoD_v2", c_uint64(address), source, c_size_t(array.nbytes))
        return address

    def copier(self, size: int) -> Callable[[], None]:
        """Random bytes, since zeros take less power and so may move faster."""
        data = np.frombuffer(np.random.default_rng(0).bytes(size), np.uint8)
        ends = c_uint64(self.allocate(size)), c_uint64(self.upload(data, 0))
        return lambda: self.cu("MemcpyDtoDAsync_v2", *ends, c_size_t(size), None)

    def seconds(self, call: Callable[[], object], count: int) -> float:
        """Of one call in a row of them. The one before hides the time that a launch takes."""
        call()
        self.cu("EventRecord", self.events[0], None)
        for _ in range(count):
            call()
        self.cu("EventRecord", self.events[1], None)
        self.cu("EventSynchronize", self.events[1])
        milliseconds = ctypes.c_float()
        self.cu("EventElapsedTime", byref(milliseconds), *self.events)
        return milliseconds.value * 1e-3 / count


class Call:
    """A module's entry with a case's arguments. `place` is "device", "unaligned" or "host"."""

    def __init__(self, gpu: Gpu, module: str, case: Case, place: str = "device") -> None:
        self.gpu, self.place = gpu, place
        self.module = gpu.module(module)
        self.entry = gpu.runtime.tirc_module_entry(self.module)
        self.output = np.empty(case.expected.shape, case.expected.dtype)
        self.output.view(np.uint8).fill(0xFF)
        if case.output in case.inputs:
            self.output[...] = case.inputs[case.output]
        self.tensors: list[Tensor] = []
        arguments = {**case.inputs, case.output: self.output}.values()
        self.values = (Value * len(arguments))(*map(self.pass_value, arguments))

    def pass_value(self, value: Any) -> Value:
        if isinstance(value, np.floating):
            return Value(FLOAT, 0, int(np.float64(value).view(np.int64)))
        if isinstance(value, np.integer):
            return Value(INTEGER, 0, int(value))
        assert value.flags.c_contiguous
        data, device = value.ctypes.data, ON_HOST
        if self.place != "host":
            skipped = value.itemsize if self.place == "unaligned" else 0
            data, device = self.gpu.upload(value, skipped), ON_CUDA
        code, shape = "iuf".index(value.dtype.kind), (c_int64 * value.ndim)(*value.shape)
        self.tensors.append(Tensor(data, device, 0, value.ndim, code, 8 * value.itemsize, 1, shape))
        return Value(TENSOR, 0, ctypes.addressof(self.tensors[-1]))

    def __call__(self) -> None:
        gpu, values = self.gpu, self.values
        if gpu.runtime.tirc_module_call(
            self.module, self.entry, gpu.host, values, len(values), None, byref(gpu.error)
        ):
            raise GpuError(gpu.error.message.decode())

    def result(self) -> Array:
        self()
        if self.place != "host":
            ends = c_void_p(self.output.ctypes.data), c_uint64(self.tensors[-1].data)
            self.gpu.cu("MemcpyDtoH_v2", *ends, c_size_t(self.output.nbytes))
        return self.output
