# RUN: %cuda CUDA_SIM_MEMORY=4096 %ffi-python %s contexts memory modules streams events threads
# RUN: %cuda CUDA_SIM_FAIL_LAUNCH=2 CUDA_SIM_FAULT_LAUNCH=3 %ffi-python %s injected
# RUN: %cuda CUDA_VISIBLE_DEVICES= %ffi-python %s no_device
"""The driver's calls fail, and wait, where the documents say that they do."""

import ctypes
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from Inputs.snippets import kernel_text
from libcuda import call, download, get, launch, load, run, start, status, upload

INCREMENT = kernel_text("red.global.add.u32 [mine], 1;")
ZERO = np.zeros(1, "u4")
UNUSED = np.zeros(1, "u8")


def no_device():
    assert status("cuInit", 0) == "NO_DEVICE"


def contexts():
    assert status("cuDeviceGetCount", UNUSED) == "NOT_INITIALIZED"
    call("cuInit", 0)
    assert status("cuDeviceGet", UNUSED, 2) == "INVALID_DEVICE"
    assert status("cuMemAlloc_v2", UNUSED, 4) == "INVALID_CONTEXT"
    start()
    first = upload(ZERO)
    other = get("cuDevicePrimaryCtxRetain", 1)
    kernel = load(INCREMENT)
    call("cuCtxPushCurrent_v2", other)
    assert status("cuFuncGetAttribute", UNUSED, 0, kernel) == "INVALID_HANDLE"
    assert get("cuPointerGetAttribute", 9, upload(ZERO)) == get("cuCtxGetDevice") == 1
    launch(load(INCREMENT.replace("sm_90", "sm_80")), first)
    assert status("cuCtxSynchronize") == status("cuMemAlloc_v2", UNUSED, 4) == "ILLEGAL_ADDRESS"
    assert get("cuCtxPopCurrent_v2") == other
    call("cuMemFree_v2", first)


def memory():
    address = get("cuMemAlloc_v2", 4000)
    assert status("cuMemAlloc_v2", UNUSED, 97) == "OUT_OF_MEMORY"
    call("cuMemsetD16_v2", address, 0x1234, 3)
    assert download(address, np.zeros(4, "u2")).tolist() == [0x1234] * 3 + [0xFFFF]
    assert status("cuMemcpyDtoH_v2", UNUSED, address + 3999, 2) == "INVALID_VALUE"
    rows = np.arange(6, dtype="u2").reshape(2, 3)
    copy = np.array([0, 0, 1, rows.ctypes.data, 0, 0, 6, 2, 0, 2, 0, address, 0, 4, 2, 2], "u8")
    call("cuMemcpy2DAsync_v2", copy, 0)
    assert download(address, np.zeros(4, "u2")).tolist() == [0x1234, 0, 0x1234, 3]
    try:
        os.write(os.pipe()[1], (ctypes.c_char * 4).from_address(address))
    except OSError:
        call("cuMemFree_v2", address)
    else:
        raise AssertionError("the host can read a device's address")
    assert status("cuMemFree_v2", address) == "INVALID_VALUE"


def modules():
    log = np.zeros(100, "u1")
    options = np.array([5, 6], "i4"), np.array([log.ctypes.data, len(log)], "u8")
    assert status("cuModuleLoadDataEx", UNUSED, b"\n.vision", 2, *options) == "INVALID_PTX"
    assert log[: options[1][1]].tobytes() == b"line 2: expected '.version', found '.vision'"
    kernel, address = load(INCREMENT), np.array([upload(ZERO)], "u8")
    for size, expected in [(4, "INVALID_VALUE"), (8, "SUCCESS")]:
        size = np.array([size], "u8")
        extra = np.array([1, address.ctypes.data, 2, size.ctypes.data, 0], "u8")
        assert status("cuLaunchKernel", kernel, *[1] * 6, 0, 0, None, extra) == expected
    assert download(int(address[0]), ZERO) == 1
    call("cuFuncSetAttribute", kernel, 8, 100000)
    assert run(kernel, ZERO, shared=100000) == 1


def read_on(stream, address):
    result = np.full(1, 99, "u4")
    call("cuMemcpyDtoHAsync_v2", result, address, 4, stream)
    assert result == 99
    call("cuStreamSynchronize", stream)
    return result[0]


def streams():
    kernel = load(INCREMENT)
    blocking, second, apart = (get("cuStreamCreate", flags) for flags in (0, 0, 1))
    for writer, reader, ordered in [
        (0, blocking, True),
        (blocking, 0, True),
        (apart, apart, True),
        (blocking, second, False),
        (0, apart, False),
        (apart, 0, False),
    ]:
        address = upload(ZERO)
        call("cuCtxSynchronize")
        launch(kernel, address, stream=writer)
        assert read_on(reader, address) == ordered
    assert read_on(apart, upload(ZERO)) == 0xFFFFFFFF

    pool = get("cuMemPoolCreate", np.array([1, 0, 1] + [0] * 19, "i4"))
    address = get("cuMemAllocFromPoolAsync", 4, pool, apart)
    call("cuMemPoolDestroy", pool)
    call("cuMemsetD32Async", address, 7, 1, apart)
    launch(kernel, address, stream=apart)
    assert read_on(apart, address) == 8
    launch(kernel, address, stream=apart)
    call("cuMemFreeAsync", address, apart)
    assert [status("cuStreamQuery", apart) for _ in range(2)] == ["NOT_READY", "SUCCESS"]
    launch(kernel, get("cuMemAllocAsync", 4, apart))
    assert status("cuStreamSynchronize", 0) == "ILLEGAL_ADDRESS"
    call("cuDevicePrimaryCtxRelease_v2", 0)
    start()


def events():
    kernel, address = load(INCREMENT), upload(ZERO)
    call("cuCtxSynchronize")
    writer, reader = (get("cuStreamCreate", 1) for _ in range(2))
    marks = [get("cuEventCreate", 0) for _ in range(2)]
    for mark in marks:
        call("cuEventRecord", mark, writer)
        launch(kernel, address, stream=writer)
    elapsed = np.zeros(1, "f4")
    assert status("cuEventElapsedTime", elapsed, *marks) == "NOT_READY"
    call("cuStreamWaitEvent", reader, marks[1], 0)
    assert read_on(reader, address) == 1
    call("cuEventElapsedTime", elapsed, *marks)
    assert elapsed > 0


def threads():
    kernel, address = load(INCREMENT), upload(ZERO)

    def work(_):
        start()
        launch(kernel, address, grid=5)
        call("cuCtxSynchronize")

    with ThreadPoolExecutor(4) as pool:
        assert pool.submit(status, "cuCtxSynchronize").result() == "INVALID_CONTEXT"
        list(pool.map(work, range(40)))
    assert download(address, ZERO) == 200


def injected():
    start()
    kernel = load(kernel_text("").replace(".param .u64 argument", "").replace("ld.param", "//"))
    results = [status("cuLaunchKernel", kernel, *[1] * 6, 0, 0, None, None) for _ in range(3)]
    assert results == ["SUCCESS", "LAUNCH_OUT_OF_RESOURCES", "SUCCESS"]
    assert status("cuCtxSynchronize") == "LAUNCH_FAILED"


for name in sys.argv[1:]:
    globals()[name]()
