"""The CUDA driver's API through ctypes, for commands that start with %cuda."""

import ctypes

import numpy as np

library = ctypes.CDLL("libcuda.so.1")


class CudaError(Exception):
    pass


def status(name, *arguments):
    """The name of a call's result, without its prefix. Integers are passed in 64 bits."""

    def passed(value):
        if isinstance(value, np.ndarray):
            return ctypes.c_void_p(value.ctypes.data)
        return ctypes.c_uint64(value) if isinstance(value, int) else value

    result = ctypes.c_char_p()
    library.cuGetErrorName(getattr(library, name)(*map(passed, arguments)), ctypes.byref(result))
    return result.value.decode().removeprefix("CUDA_").removeprefix("ERROR_")


def call(name, *arguments):
    result = status(name, *arguments)
    if result != "SUCCESS":
        raise CudaError(result)


def get(name, *arguments):
    """Makes a call whose first parameter receives an integer or a handle, and returns that."""
    result = ctypes.c_uint64()
    call(name, ctypes.byref(result), *arguments)
    return result.value


def start(device=0):
    call("cuInit", 0)
    call("cuCtxSetCurrent", get("cuDevicePrimaryCtxRetain", device))


def upload(array):
    address = get("cuMemAlloc_v2", array.nbytes)
    call("cuMemcpyHtoD_v2", address, array, array.nbytes)
    return address


def download(address, like):
    array = np.empty_like(like)
    call("cuMemcpyDtoH_v2", array, address, array.nbytes)
    return array


def load(ptx, name="k"):
    return get("cuModuleGetFunction", get("cuModuleLoadData", ptx.encode()), name.encode())


def launch(kernel, *arguments, grid=1, block=1, shared=0, stream=0):
    """An argument is a NumPy scalar, or an integer that is an address."""
    values = [np.array(np.uint64(a) if isinstance(a, int) else a) for a in arguments]
    pointers = np.array([value.ctypes.data for value in values], np.uint64)
    shape = [int(n) for sizes in (grid, block) for n in [*np.atleast_1d(sizes), 1, 1][:3]]
    call("cuLaunchKernel", kernel, *shape, shared, stream, pointers, None)


def run(kernel, *arguments, **options):
    """Launches a kernel on copies of the arrays, and returns what became of the first."""
    passed = [upload(a) if isinstance(a, np.ndarray) else a for a in arguments]
    launch(kernel, *passed, **options)
    return download(passed[0], arguments[0])
