# RUN: %cuda CUDA_SIM_PROFILE=1 %ffi-python %s 2>&1 | FileCheck %s
"""The profile of a kernel whose costs are known."""

import numpy as np
from Inputs.snippets import kernel_text
from libcuda import load, run, start

BODY = """
    mad.wide.u32 d0, t, 16, base;
    ld.global.v4.u32 {r0, r1, r2, r3}, [d0];
    st.global.u32 [d0], r0;
    mad.lo.u32 r1, t, 12, slot;
    st.shared.v4.u32 [r1], {t, t, t, t};
    bar.sync 0;
    ld.shared.u32 r0, [r1];
    ld.shared.u32 r0, [tile];
    ex2.approx.f32 r0, r0;
"""
start()
run(load(kernel_text(BODY)), np.zeros(256, "u4"), block=64)

# CHECK: launch k: grid=1,1,1 block=64,1,1 shared_bytes=4096 stream=0
# CHECK-NEXT: total=30 integer=8 float=0 special=2 convert=0 move=6 global=4 shared=6 local=0
# CHECK-SAME: barrier=2 control=2
# CHECK-NEXT: global loads: requests=2 sectors=32 bytes_used=1024 coalescing=100% bytes_in_b128=1024
# CHECK-NEXT: global stores: requests=2 sectors=32 bytes_used=256 coalescing=25% bytes_in_b32=256
# CHECK-NEXT: shared loads: requests=4 bank_conflicts=6 bytes_in_b32=512
# CHECK-NEXT: shared stores: requests=2 bank_conflicts=0 bytes_in_b128=1024
# CHECK-NEXT: totals: launches=1 bytes_to_device=1024 bytes_to_host=1024
# CHECK-NEXT: never released: allocations=1 modules=1 streams=0 events=0 contexts=1
