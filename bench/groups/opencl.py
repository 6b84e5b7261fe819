"""--on=opencl against OpenCL C on the same device, with all its threads and the data resident"""

import os
from collections.abc import Iterator
from dataclasses import replace

from cases import SHAPES, group_sum, launch_chain, saxpy, softmax, transpose
from harness import BENCH, Context, Row, against_best

# The versions in opencl/kernels.cl, besides the one that has the kernel's name.
OTHERS = {"saxpy": ["by_four"], "softmax": ["by_groups"], "transpose": ["by_tiles"]}


def rows(context: Context) -> Iterator[Row]:
    folder = BENCH / "opencl"
    vendors = os.environ.get("OCL_ICD_VENDORS", context.build / "opencl-vendors")
    settings = [f"OCL_ICD_VENDORS={vendors}", f"KERNELS={folder / 'kernels.cl'}"]
    host = None
    for case in context.cases([saxpy, softmax, transpose, launch_chain, group_sum], *SHAPES):
        host = host or context.link(BENCH / "twins" / "host.c", folder / "twins.c", "-lOpenCL")
        names = [case.kernel, *(f"{case.kernel}_{how}" for how in OTHERS.get(case.kernel, []))]
        peers = {n: context.peer(replace(case, kernel=n), "env", *settings, host) for n in names}
        yield against_best(case, context.tirc(case, "opencl"), peers, 0.9)
