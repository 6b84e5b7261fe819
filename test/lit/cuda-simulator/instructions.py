# RUN: %cuda %ffi-python %s
"""Single instructions, against results worked out from the ISA and against exact arithmetic."""

import math
from fractions import Fraction

import numpy as np
from Inputs.snippets import kernel_text
from libcuda import load, run, start

start()
random = np.random.default_rng(2)

# Each leaves its result in h0, r0 or d0, by the number of hexadecimal digits expected.
CASES = """
add.sat.s32 r0, 0x7fffffff, 1 -> 7fffffff
sub.sat.s32 r0, -2, 0x7fffffff -> 80000000
add.cc.u32 r1, -1, 1; addc.u32 r0, 5, 6 -> 0000000c
sub.cc.u64 d1, 0, 1; subc.u32 r0, 5, 2 -> 00000002
mul.hi.s32 r0, -2, 3 -> ffffffff
mul.hi.u32 r0, -2, 3 -> 00000002
mul.hi.u64 d0, -1, -1 -> fffffffffffffffe
mul.wide.s16 r0, 0xffff, 2 -> fffffffe
mad.wide.u32 d0, -1, 2, 3 -> 0000000200000001
mul24.lo.s32 r0, 0x01ffffff, 3 -> fffffffd
div.s32 r0, -7, 2 -> fffffffd
rem.s32 r0, -7, 2 -> ffffffff
div.s64 d0, 0x8000000000000000, -1 -> 8000000000000000
min.u16 h0, -1, 1 -> 0001
max.s16 h0, -1, 1 -> 0001
mov.b32 r1, 0x0001ffff; add.s16x2 r0, r1, r1 -> 0002fffe
mov.b32 r1, 0x0001ffff; mov.b32 r2, 0; min.s16x2 r0, r1, r2 -> 0000ffff
abs.s32 r0, -5 -> 00000005
shl.b32 r0, 1, 32 -> 00000000
shr.s32 r0, 0x80000000, 99 -> ffffffff
shr.u16 h0, -1, 4 -> 0fff
shf.l.wrap.b32 r0, 0x12345678, 0x9abcdef0, 36 -> abcdef01
shf.r.clamp.b32 r0, 0x12345678, 0x9abcdef0, 36 -> 9abcdef0
clz.b32 r0, 0x100 -> 00000017
clz.b64 r0, 0 -> 00000040
brev.b32 r0, 6 -> 60000000
bfind.s32 r0, -256 -> 00000007
bfind.shiftamt.u32 r0, 4 -> 0000001d
bfe.s32 r0, 0xa00, 8, 4 -> fffffffa
bfe.s32 r0, 0x80000000, 28, 8 -> fffffff8
bfe.u32 r0, 0x80000000, 28, 8 -> 00000008
bfi.b32 r0, 0xab, -1, 8, 4 -> fffffbff
prmt.b32 r0, 0x03020180, 0x07060504, 0x7180 -> 0701ff80
lop3.b32 r0, 0xf0, 0xcc, 0xaa, 0x1e -> 0000001e
dp4a.u32.s32 r0, 0xff02, 0xff03, 1 -> ffffff08
mov.b32 {h1, h2}, 0x12345678; mov.b64 d0, {h2, h1, h1, h2} -> 1234567856781234
setp.lo.u32 p|q, -1, 1; selp.b16 h0, 1, 2, q -> 0001
setp.eq.u32 q, 1, 1; setp.lt.and.s32 p, -1, 1, !q; selp.b16 h0, 1, 2, p -> 0002
set.ne.u32.f32 r0, 0f7fc00000, 1.0 -> 00000000
set.neu.f32.f32 r0, 0f7fc00000, 1.0 -> 3f800000
mov.b32 r1, 0x3c000000; mov.b32 r2, 0; set.gt.f16x2.f16x2 r0, r1, r2 -> 3c000000
testp.subnormal.f32 p, 0f00000001; selp.b16 h0, 1, 2, p -> 0001
min.f32 r0, 0f7fc00000, 1.0 -> 3f800000
min.NaN.f32 r0, 0f7fc00000, 1.0 -> 7fffffff
min.f32 r0, 0.0, 0f80000000 -> 80000000
max.f64 d0, 0d8000000000000000, 0.0 -> 0000000000000000
copysign.f32 r0, -1.0, 2.0 -> c0000000
add.ftz.f32 r0, 0f00000001, 0f00000001 -> 00000000
add.sat.f32 r0, 0f7fc00000, 1.0 -> 00000000
sub.rm.f32 r0, 1.0, 1.0 -> 80000000
mul.rz.f32 r0, 0f7f000000, 4.0 -> 7f7fffff
fma.rn.f32 r0, 0f3f800800, 0f3f800800, 0f00000001 -> 3f801001
mov.b16 h1, 0x3f88; mov.b16 h2, 1; fma.rn.bf16 h0, h1, h1, h2 -> 3f91
mov.b32 r1, 0x7bff3c00; add.rn.f16x2 r0, r1, r1 -> 7c004000
mov.b32 r1, 0xbf803f80; neg.bf16x2 r0, r1 -> 3f80bf80
cvt.rn.bf16.f32 h0, 259.0 -> 4382
cvt.rn.bf16.f32 h0, 0f7fffffff -> 7fff
cvt.rn.f16.f32 h0, 65520.0 -> 7c00
cvt.rz.f16.f32 h0, 65536.0 -> 7bff
cvt.rn.f16.f64 h0, 0d3ff0020000000001 -> 3c01
cvt.rn.relu.f16x2.f32 r0, 1.0, -1.0 -> 3c000000
mov.b16 h1, 0x8001; cvt.f32.f16 r0, h1 -> b3800000
cvt.rn.f32.u64 r0, 0x8000008000000001 -> 5f000001
cvt.rni.s32.f32 r0, 2.5 -> 00000002
cvt.rmi.f32.f32 r0, -0.5 -> bf800000
cvt.rzi.s32.f32 r0, 0f7fc00000 -> 00000000
cvt.rzi.s32.f64 r0, 0d7ff8000000000000 -> 80000000
cvt.rzi.u64.f32 d0, 0f7fc00000 -> 8000000000000000
cvt.rzi.s64.f32 d0, 0f7f800000 -> 7fffffffffffffff
cvt.rzi.u32.f32 r0, -3.0 -> 00000000
cvt.sat.s8.s32 r0, -300 -> ffffff80
cvt.s32.s8 r0, 200 -> ffffffc8
ld.const.u32 r0, [table+4] -> 00000008
st.local.u8 [frame], 200; ld.s8 r0, [frame] -> ffffffc8
st.shared.u32 [tile], 3; atom.shared.inc.u32 r0, [tile], 3; ld.shared.u32 r0, [tile] -> 00000000
st.u32 [base], 3; atom.cas.b32 r1, [base], 3, 9; atom.exch.b32 r0, [base], 0 -> 00000009
st.u32 [base], 0; red.global.add.f32 [base], 0f00000001; ld.u32 r0, [base] -> 00000000
ld.shared.u32 r0, [tile] -> ffffffff
{ .reg .b32 r0; mov.b32 r0, 1; bra L; L: mov.b32 r1, r0; } { L: } add.u32 r0, r1, r1 -> 00000002
"""
for line in CASES.strip().splitlines():
    code, expected = line.split(" -> ")
    register, bits = {4: "h0", 8: "r0", 16: "d0"}[len(expected)], 4 * len(expected)
    kernel = load(kernel_text(f"{code}; st.global.b{bits} [base], {register};"))
    result = run(kernel, np.zeros(1, f"u{bits // 8}"))[0]
    assert result == int(expected, 16), f"{line}, not {result:x}"

lanes = np.arange(32)
for code, expected in [
    ("shfl.sync.down.b32 r0, t, 3, 31, -1", np.where(lanes < 29, lanes + 3, lanes)),
    ("shfl.sync.up.b32 r0, t, 2, 0x1800, -1", np.where(lanes % 8 >= 2, lanes - 2, lanes)),
    ("shfl.sync.bfly.b32 r0, t, 5, 31, -1", lanes ^ 5),
    ("shfl.sync.idx.b32 r0, t, 19, 0x101f, -1", lanes // 16 * 16 + 3),
    ("shfl.sync.up.b32 r1|p, t, 1, 0, -1; selp.u32 r0, 1, 0, p", lanes > 0),
    ("setp.lt.u32 p, t, 5; vote.sync.ballot.b32 r0, !p, -1", 0xFFFFFFE0),
    ("setp.lt.u32 p, t, 5; vote.sync.all.pred q, p, -1; selp.u32 r0, 1, 0, q", 0),
    ("setp.lt.u32 p, t, 5; vote.sync.any.pred q, p, -1; selp.u32 r0, 1, 0, q", 1),
    ("setp.lt.u32 p, t, 4; mov.b32 r0, 0; @p activemask.b32 r0", (lanes < 4) * 15),
    (
        "setp.lt.u32 p, t, 4; selp.b32 r1, 15, -16, p; redux.sync.add.s32 r0, t, r1",
        np.where(lanes < 4, 6, 490),
    ),
    ("setp.lt.u32 p, t, 4; @p bra A; B: activemask.b32 r0; bra C; A: bra B; C: fence.sc.cta", -1),
]:
    kernel = load(kernel_text(f"{code}; st.global.u32 [mine], r0;"))
    assert (run(kernel, np.zeros(32, "u4"), block=32) == expected % np.int64(2**32)).all(), code


def apply(instruction, rows):
    """What an instruction gives for the operands in each row."""
    size, count = rows.itemsize, rows.shape[1]
    names = [{2: "h", 4: "r", 8: "d"}[size] + str(i) for i in range(count)]
    body = f"mad.wide.u32 mine, t, {size * count}, base;"
    body += "".join(f"ld.b{8 * size} {n}, [mine+{i * size}];" for i, n in enumerate(names))
    body += f"{instruction} {names[0]}, {', '.join(names)}; st.b{8 * size} [mine], {names[0]};"
    return run(load(kernel_text(body)), rows, block=len(rows))[:, 0]


def is_rounded(result, exact, mode):
    down, up = (Fraction(float(np.nextafter(result, result - s * math.inf))) for s in (1, -1))
    value = Fraction(float(result))
    if mode == "rn":
        return (down + value) / 2 <= exact <= (value + up) / 2
    rounds_down = mode == "rm" or (mode == "rz" and exact > 0)
    return value <= exact < up if rounds_down else down < exact <= value


for kind, modes in [("f2", "rn"), ("f4", "rn rz rm rp"), ("f8", "rn rz rm rp")]:
    rows = (random.normal(size=(100, 3)) * 2.0 ** random.integers(-12, 6, (100, 3))).astype(kind)
    for name, count, exact in [
        ("add", 2, lambda a, b: a + b),
        ("mul", 2, lambda a, b: a * b),
        ("fma", 3, lambda a, b, c: a * b + c),
        ("div", 2, lambda a, b: a / b),
    ][: 3 if kind == "f2" else 4]:
        for mode in modes.split():
            results = apply(f"{name}.{mode}.f{8 * rows.itemsize}", rows[:, :count].copy())
            for result, row in zip(results, rows[:, :count].tolist(), strict=True):
                assert is_rounded(result, exact(*map(Fraction, row)), mode), (name, mode, row)

# An approximation stays within the ISA's relative error, and is not always correctly rounded.
x = random.uniform(2, 4, (1000, 1)).astype("f4")
for name, exact, bound in [
    ("ex2", np.exp2, 2**-22),
    ("lg2", np.log2, 2**-22),
    ("rcp", np.reciprocal, 2**-23),
    ("sqrt", np.sqrt, 2**-23),
    ("rsqrt", lambda v: v**-0.5, 2**-22.9),
    ("tanh", np.tanh, 2**-11),
]:
    results, expected = apply(f"{name}.approx.f32", x), exact(x[:, 0].astype("f8"))
    assert np.abs(results / expected - 1).max() <= bound, name
    assert (results != expected.astype("f4")).any(), name
