# RUN: %python %s
"""What a pass adds neither overflows nor loads early, where the program itself is right."""

import re
import subprocess

GREATEST = 2**63 - 1


def outcome(program, values, *flags):
    command = ["tirc", "run", "-", *flags, *values.split()]
    run = subprocess.run(command, input=program, capture_output=True, text=True)
    error = re.search(r"error: (.*)", run.stderr)
    return error[1] if error else run.stdout


def agree(program, values, wanted, levels=("-O0", "-O2")):
    for flags in [["--on=ref"], ["--on=cpu"], *(["--on=vm", level] for level in levels)]:
        got = outcome(program, values, *flags)
        assert re.search(wanted, got), (program, flags, got)


STEPS = """func @f(a: index, b: index, c: index) -> i32 {
  var s: i32 = 0;
  for i in a..b step c { s += i32(i >> 58) * i32(i >> 58); }
  return s;
}"""
for a, b, c in [(-5 * 10**18, 5 * 10**18, 10**17), (0, GREATEST, 2**57), (0, 2**60, 2**53)]:
    total = sum((i >> 58) ** 2 for i in range(a, b, c))
    agree(STEPS, f"a={a} b={b} c={c}", f"= {total}$")

agree(
    """func @f(n: index) -> i32 {
         var s: i32 = 0;
         unroll for i in 0..n step 4000000000000000000 with(by = 4) { s += 1; }
         return s;
       }""",
    f"n={GREATEST}",
    "= 3$",
)

# Each lane has a counter, and with a `break` the loop becomes a `while`.
for jump in ["", "if j > 2 * i { break; }"]:
    agree(
        """func @f(c: index, Y: out i32[n]) {
             vectorize for i in 0..n with(lanes = 4) {
               var s: i32 = 0;
               for j in i..2 * i + 3 step c { s += 1; JUMP }
               Y[i] = s;
             }
           }""".replace("JUMP", jump),
        f"c={GREATEST} n=4",
        r"\[1, 1, 1, 1\]",
    )

# The lanes share a counter.
agree(
    """func @f(end: index, Y: out i32[4]) {
         vectorize for i in 0..4 { for j in i + 2..end step 4 { Y[i] += 1; } }
       }""",
    f"end={-GREATEST}",
    r"\[0, 0, 0, 0\]",
)

# Only idle lanes overflow.
agree(
    """func @f(none: index, Y: out index[4]) {
         vectorize for i in 0..4 {
           let v = i % 2 == 0 ? none : i;
           if v != none { Y[i] = v + 1; }
         }
       }""",
    f"none={GREATEST}",
    r"\[0, 2, 0, 4\]",
)

# Seven of these strides wrap to 1.
agree(
    """func @f(s: index, X: f32[m], Y: out f32[8]) {
         vectorize for i in 0..8 with(lanes = 8) { assert X[0] < 5, "large"; Y[i] = X[i * s]; }
       }""",
    f"s={pow(7, -1, 2**64)} m=4",
    "subscript 7905747460161236407 is out of bounds",
    levels=["-O2"],
)

# The `alloc` or the check proves that X[k] is inside, so the check of Y must stay behind it.
for first, error in [("alloc T: f32[k];", "is negative"), ('checked(i * i, k, "k");', "for k")]:
    agree(
        """func @f(k: index, X: index[m], Y: inout f32[n]) {
             for i in 0..n { FIRST if k < m { Y[X[k]] += 1; } }
           }""".replace("FIRST", first),
        "k=-100000000000 m=4 n=4",
        error,
    )

agree("func @f(k: index) -> bf16 { return bf16(k); }", f"k={-GREATEST}", r"-9\.22e\+18")

# The work-items' private buffers share one.
agree(
    """kernel @k(a: index, Y: out f32[n]) {
         alloc P: f32[a + local_id(0), a + 1];
         P[100000, 5] = 1;
         barrier;
         Y[global_id(0)] = P[100000, 5];
       }
       func @f(a: index, Y: out f32[n]) { launch @k(a, Y) global(n) local(2); }""",
    f"a={2**32 - 1} n=2",
    "the size of 'P' overflows",
)

# A range that covers both launches has 2 ** 64 work-items.
agree(
    """kernel @k(X: out u8[m, n]) { X[global_id(0), global_id(1)] = 1; }
       func @f(X: out u8[m, n], Y: out u8[p, q]) {
         launch @k(X) global(m, n);
         launch @k(Y) global(p, q);
       }""",
    f"m={2**32} n=0 p=0 q={2**32}",
    r"Y: .* = \[\]",
)

# A shape's divisions are not written out once for each use of their operands.
NESTED = "floordiv(" * 20 + "n" + ", 3)" * 20
agree(
    f"func @f(n: index) -> i32 {{ alloc T: i32[{NESTED}]; T[1] = 7; return T[1]; }}",
    f"n={2 * 3**20}",
    "= 7$",
)
