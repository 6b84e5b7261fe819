# RUN: %cuda CUDA_SIM_GRID=9 %ffi-python %s
"""Each strict check fires, and lets its near miss pass."""

import os
import tempfile

import numpy as np
from Inputs.snippets import kernel_text
from libcuda import CudaError, call, load, run, start


def outcome(body, directives="", target="sm_90", block=64, **options):
    """The result's name and what was printed, for a kernel that is given 256 bytes."""
    start()
    with tempfile.TemporaryFile("w+") as printed:
        stderr = os.dup(2)
        os.dup2(printed.fileno(), 2)
        try:
            kernel = load(kernel_text(body, directives, target))
            run(kernel, np.zeros(64, "u4"), block=block, **options)
            result = "SUCCESS"
        except CudaError as error:
            result = str(error)
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
        printed.seek(0)
        call("cuDevicePrimaryCtxRelease_v2", 0)
        return result, printed.read()


def check(code, words, template, wrong, right, **options):
    """The template is a kernel's body with a ?, or a function that gives an outcome."""

    def attempt(text):
        if callable(template):
            return template(text)
        return outcome(template.replace("?", str(text)), **options)

    assert attempt(right) == ("SUCCESS", ""), (template, attempt(right))
    result, printed = attempt(wrong)
    assert result == code and words in printed, (template, result, printed)


for access in ["global.v4.u32 {r0, r1, r2, r3}, [base+?]", "shared.v2.u64 {d0, d1}, [tile+?]"]:
    check("MISALIGNED_ADDRESS", "misaligned", f"ld.{access};", 8, 16)
for words, *case in [
    ("outside every allocation", "st.global.u32 [mine+?], t;", 4, 0),
    ("outside every allocation", "ld.global.u8 r0, [mine+?];", -1, 0),
    ("outside every allocation", "ld.?.u32 r0, [slot];", "global", "shared"),
    ("shared memory", "ld.shared.u32 r0, [tile+?];", 4096, 4092),
    ("shared memory", "ld.shared.u32 r0, [dynamic+?];", 8, 4),
    ("shared memory", "cvta.shared.u64 d0, tile; ld?.u32 r0, [d0];", ".shared", ""),
    ("local memory", "cvta.local.u64 d0, frame; st.u32 [d0+?], t;", 8, 4),
    ("parameters", "ld.param.u32 r0, [argument+?];", 8, 4),
    ("wrong space", "ld.?.u32 r0, [base];", "const", "global"),
    ("wrong space", "st.u32 [?], t;", "table", "mine"),
]:
    check("ILLEGAL_ADDRESS", words, *case, shared=8)

DOWN = "shfl.sync.down.b32 r0, t, 1, 31, -1; setp.lt.u32 p, t, ?;"
for use in [
    "add.u32 r0, r0, 1; @p st.u32 [mine], r0;",
    "selp.u32 r0, r0, 0, p; st.u32 [mine], r0;",
    "setp.eq.u32 q, r0, 3; and.pred q, q, p; @q exit;",
]:
    check("LAUNCH_FAILED", "inactive lane", DOWN + use, 40, 39, block=40)
HALF = "setp.lt.u32 p, t, 16;"
check("ILLEGAL_INSTRUCTION", "not in its mask", HALF + "@p bar.warp.sync ?;", 0xFF, 0xFFFF)
MASKS = HALF + "selp.b32 r1, ?, 0xffff0000, p; shfl.sync.bfly.b32 r0, t, 1, 31, r1;"
check("ILLEGAL_INSTRUCTION", "not that of lane 16", MASKS, -1, 0xFFFF, block=32)
check("LAUNCH_TIMEOUT", "never comes", HALF + "@p bar.warp.sync ?; bar.sync 0;", -1, 0xFFFF)
APART = HALF + "@p bra A; ?.sync 0; exit; A: ?.sync 0;"
check("LAUNCH_TIMEOUT", "other threads wait", APART, "bar", "barrier")
check("LAUNCH_TIMEOUT", "other threads wait", HALF + "selp.u32 r0, ?, 0, p; bar.sync r0;", 1, 0)
check("LAUNCH_FAILED", "thread 63: trapped", "setp.eq.u32 p, t, ?; @p trap;", 63, 64)

WRITE = "st.shared.u32 [slot], t;"
READ = "xor.b32 r0, t, {}; mov.u32 r1, tile; mad.lo.u32 r0, r0, 4, r1; ld.shared.u32 r0, [r0];"
for words, *case in [
    ("wrote", WRITE + "?" + READ.format(1), "", "bar.warp.sync -1;"),
    ("read", WRITE + "?" + READ.format(32), "bar.warp.sync -1;", "bar.sync 0;"),
    ("read", READ.format(1) + "?" + WRITE, "", "bar.sync 0;"),
    ("read", "ld.shared.u32 r0, [tile]; ? setp.eq.u32 p, t, 63; @p st.shared.u8 [tile], 0;",
     "bar.warp.sync -1;", "bar.sync 0;"),
    ("wrote", "st.shared.u32 [tile], ?;", "t", 5),
    ("wrote", "red.shared.add.u32 [tile], 1; ? ld.shared.u32 r0, [tile];", "", "bar.sync 0;"),
]:  # fmt: skip
    check("LAUNCH_FAILED", f"{words} on line", *case)

for words, *case in [
    ("grid", lambda n: outcome("", grid=(1, n)), 10, 9),
    ("grid", lambda n: outcome("", grid=n), 0, 1),
    ("too large", lambda n: outcome("", block=(1, 1, n)), 65, 64),
    ("too many threads", lambda n: outcome("", block=(32, n)), 33, 32),
    ("too many threads", lambda n: outcome("", ".maxntid 8, 8", block=n), 65, 64),
    (".reqntid", lambda shape: outcome("", ".reqntid 8, 8", block=shape), 64, (8, 8)),
    ("shared memory", lambda n: outcome("", shared=n), 45057, 45056),
]:
    check("INVALID_VALUE", words, *case)
for words, *case in [
    ("unknown instruction 'mul.xy.u32'", "mul.?.u32 r0, t, t;", "xy", "lo"),
    ("unknown instruction 'rem.f32'", "rem.? r0, t, t;", "f32", "u32"),
    ("wrong operands", "ld.?.u32 {r0, r1}, [base];", "v4", "v2"),
    ("unknown symbol 'r5'", "mov.u32 r?, 0;", 5, 4),
    ("unknown label 'B'", "bra ?; A:", "B", "A"),
    ("too much shared", ".shared .b8 more[?]; ld.shared.u8 r0, [more];", 45057, 45056),
    ("newer than the device", lambda chip: outcome("", target=chip), "sm_100", "sm_90"),
    ("needs sm_80", lambda chip: outcome("min.NaN.f32 r0, t, t;", target=chip), "sm_75", "sm_80"),
    ("too much parameter", "} .entry other(.param .b8 a[?]) {", 4097, 4096),
]:
    check("INVALID_PTX", words, *case)
