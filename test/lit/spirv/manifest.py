# REQUIRES: opencl
# RUN: %opencl %python %s %t.spv
"""A host that knows only OpenCL and the manifest gets the reference's results."""

import ctypes
import json
import re
import sys
from ctypes import byref, c_size_t, c_uint64, c_void_p
from pathlib import Path

import numpy as np
from harness import KERNELS, run, tirc

CL = ctypes.CDLL("libOpenCL.so.1")
DTYPES = {"f32": np.float32, "index": np.int64}
BUILTINS = {"min": min, "max": max, "sqrt": np.sqrt, "f32": np.float32}


def call(name, *args):
    assert getattr(CL, f"cl{name}")(*args) == 0, name


def create(name, *args):
    function = getattr(CL, f"clCreate{name}")
    function.restype = c_void_p
    made = function(*args, None)
    assert made, name
    return c_void_p(made)


def evaluate(text, names):
    """Enough of the language for these programs, whose integers are not negative."""
    text = text if "f32" in text else text.replace("/", "//")
    text = re.sub("!(?!=)", " not ", text).replace("&&", "and").replace("||", "or")
    return eval(re.sub(r"\bglobal\b", "names['global']", text), {**BUILTINS, "names": names}, names)


class Host:
    def __init__(self, source):
        self.manifest = json.loads(tirc("-", "--emit=manifest", source=source))
        tirc("-", "-o", sys.argv[1], source=source)
        code = Path(sys.argv[1]).read_bytes()
        platform, device = c_void_p(), c_void_p()
        call("GetPlatformIDs", 1, byref(platform), None)
        call("GetDeviceIDs", platform, c_uint64(0xFFFFFFFF), 1, byref(device), None)
        self.context = create("Context", None, 1, byref(device), None, None)
        self.queue = create("CommandQueueWithProperties", self.context, device, None)
        self.program = create("ProgramWithIL", self.context, code, c_size_t(len(code)))
        options = self.manifest["build_options"].encode()
        call("BuildProgram", self.program, 0, None, options, None, None)

    def buffer(self, array):
        copy_from_host = c_uint64(32)
        data = c_void_p(array.ctypes.data)
        return create("Buffer", self.context, copy_from_host, c_size_t(array.nbytes), data)

    def launch(self, step, names):
        (entry,) = (each for each in self.manifest["kernels"] if each["name"] == step["launch"])
        kernel = create("Kernel", self.program, entry["name"].encode())
        for i, (form, text) in enumerate(zip(entry["arguments"], step["arguments"], strict=True)):
            value = evaluate(text, names)
            if form["kind"] == "shared":
                call("SetKernelArg", kernel, i, c_size_t(value), None)
                continue
            data = bytes(value if form["kind"] == "buffer" else DTYPES[form["type"]](value).data)
            call("SetKernelArg", kernel, i, c_size_t(len(data)), data)
        rank = entry["rank"]
        keys = ("global_work_offset", "global_work_size", "local_work_size")
        rows = [step[k] and (c_size_t * rank)(*(evaluate(x, names) for x in step[k])) for k in keys]
        call("EnqueueNDRangeKernel", self.queue, kernel, rank, *rows, 0, None, None)

    def take(self, steps, names):
        for step in steps:
            if "set" in step:
                names[step["set"]] = evaluate(step["value"], names)
            elif "assert" in step:
                assert evaluate(step["assert"], names), step["message"]
            elif "alloc" in step:
                shape = [evaluate(extent, names) for extent in step["shape"]]
                names[step["alloc"]] = self.buffer(np.empty(shape, DTYPES[step["type"]]))
            elif "if" in step:
                self.take(step["steps" if evaluate(step["if"], names) else "else"], names)
            elif "for" in step:
                for value in range(*(evaluate(x, names) for x in step["range"])):
                    self.take(step["steps"], {**names, step["for"]: value})
            elif "code" in step:
                assert not re.search(r"\] [-+*]?= |@", step["code"]), "only checks are left out"
            else:
                self.launch(step, names)


def compare(source, **names):
    host = Host(source)
    function = host.manifest["functions"][-1]
    arrays = {}
    for parameter in function["parameters"]:
        if "shape" in parameter:
            shape = [evaluate(extent, names) for extent in parameter["shape"]]
            arrays[parameter["name"]] = np.random.default_rng(len(arrays)).random(shape, np.float32)
    wanted = run(source, "ref", **names, **arrays)
    names |= {name: host.buffer(array) for name, array in arrays.items()}
    host.take(function["steps"], names)
    assert wanted
    for name, array in wanted.items():
        found = np.empty_like(array)
        place = c_size_t(0), c_size_t(found.nbytes), c_void_p(found.ctypes.data)
        call("EnqueueReadBuffer", host.queue, names[name], 1, *place, 0, None, None)
        np.testing.assert_allclose(found, array, 1e-4, 1e-5)


compare((KERNELS / "attention.tir").read_text(), h=2, s=5, t=19, d=7)
compare(
    """kernel @flip(X: f32[m, n] strides[s, 1], Y: out f32[m, n]) {
      alloc Row: f32[local_size(1)] in shared;
      alloc Own: f32[n];
      Row[local_id(1)] = X[global_id(0), global_id(1)];
      barrier;
      for j in 0..n { Own[j] = Row[n - 1 - j]; }
      Y[global_id(0), global_id(1)] = Own[global_id(1)];
    }
    func @main(X: f32[m, n], Y: out f32[m, n]) { launch @flip(X, Y) global(m, n) local(1, n); }""",
    m=3,
    n=11,
)
