"""running and building against Apache TVM, with static shapes and untuned hand schedules"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import cases
import tvm
import tvm_twins
from cases import CUBE, Case
from harness import Context, Row, aligned_copy, in_process, output_of, race, seconds_of

SHAPES: dict[cases.Maker, tuple[int, ...]] = {
    cases.matmul: CUBE,
    cases.conv2d: (1, 56, 56, 64, 64),
    cases.attention: (12, 512, 64, 512),
    **dict.fromkeys([cases.softmax, cases.layernorm, cases.gelu_residual], (512, 768)),
    cases.blur: (1920, 2560),
    cases.transpose: (4096, 4096),
}
BUILDS = 2


def build(case: Case) -> Any:
    target = tvm.target.Target({"kind": "llvm", "mcpu": tvm.target.codegen.llvm_get_system_cpu()})
    lanes = tvm.target.codegen.llvm_get_vector_width(target) // (8 * case.expected.itemsize)
    inputs = [
        tvm.te.placeholder(value.shape, value.dtype.name) if value.ndim > 0 else float(value)
        for value in case.inputs.values()
    ]
    result = getattr(tvm_twins, case.kernel)(*inputs)
    tensors = [value for value in inputs if not isinstance(value, float)]
    return tvm.compile(tvm_twins.scheduled([*tensors, result], lanes), target).jit()["main"]


def rows(context: Context) -> Iterator[Row]:
    for maker, shape in SHAPES.items():
        for case in context.cases([maker], shape):
            values = [*case.inputs.values(), case.expected]
            arrays = [aligned_copy(value) for value in values if value.ndim > 0]
            call = partial(build(case), *map(tvm.runtime.from_dlpack, arrays))
            contenders = {"tirc": context.tirc(case, "cpu"), "TVM": in_process(call, arrays[-1])}
            ours, peer = race(case, contenders)
            yield Row(case.name, ours, peer)
            builds = partial(output_of, *context.compiler(case, ".o")), partial(build, case)
            rounds = [list(map(seconds_of, builds)) for _ in range(BUILDS)]
            ours, peer = map(min, zip(*rounds, strict=True))
            yield Row(f"{case.kernel}, to build", ours, peer)
