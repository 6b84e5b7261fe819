# RUN: %python %s
"""What a device cannot check, the host tests first: with the same error, and only when due."""

import re
import subprocess


def tirc(*arguments, text):
    return subprocess.run(["tirc", *arguments], input=text, capture_output=True, text=True)


def compare(program, passing, failing):
    """With the launch taken out, any error is the host's."""
    moved = tirc("--passes=check-subscripts,offload,host-checks", text=program)
    assert moved.returncode == 0 and not moved.stderr, moved.stderr
    kernels = "".join(re.findall(r"^kernel.*?^}", moved.stdout, re.S | re.M))
    assert kernels and "checked(" not in kernels and "assert" not in kernels, kernels
    host = re.sub(r"launch .*", "", moved.stdout)
    for values in [*passing, *failing]:
        wanted = tirc("run", "-", "--on=ref", *values.split(), text=program)
        alone = tirc("run", "-", "--on=ref", *values.split(), text=host)
        assert wanted.returncode == alone.returncode == (values in failing), (values, alone.stderr)
        if values in failing:
            flags = ["--on=vm", "--passes=check-subscripts,offload,host-checks"]
            got = tirc("run", "-", *flags, *values.split(), text=program)
            errors = [re.search(r".*error: .*", run.stderr)[0] for run in (wanted, got)]
            assert errors[0] == errors[1], errors


compare(
    "func @f(k: index, X: f32[m], Y: out f32[n]) { for i in 0..n { Y[i] = X[i * k + 1]; } }",
    passing=["k=2 m=10 n=5", "k=0 m=2 n=5", "k=9 m=0 n=0", "k=-1 m=2 n=2"],
    failing=["k=2 m=9 n=5", "k=-1 m=9 n=3", "k=0 m=1 n=1", f"k={2**63 - 2} m=4 n=3"],
)
compare(
    """kernel @k(limit: index, X: f32[m], Y: out f32[n]) {
         let i = group_id(0) * local_size(0) + local_id(0);
         if i >= limit { return; }
         Y[i] = sum(j in 0..i step 3: X[j]);
       }
       func @f(limit: index, X: f32[m], Y: out f32[n]) {
         launch @k(limit, X, Y) global(16) local(4);
       }""",
    passing=["limit=7 m=4 n=7", "limit=99 m=13 n=16", "limit=0 m=0 n=0"],
    failing=["limit=8 m=6 n=8", "limit=8 m=9 n=7"],
)
compare(
    """func @f(d: i32, X: i32[n], Y: out i32[n]) {
         for i in 0..n { assert i < 5, "{} is too far", i; Y[i] = i > 2 ? X[i] / d : 0; }
       }""",
    passing=["d=0 n=3", "d=2 n=5"],
    failing=["d=0 n=4", "d=1 n=6"],
)
compare(
    """kernel @k(X: f32[m], Y: out f32[n]) {
         let at = ramp(global_id(0) * 4, 1, 4);
         if at < n { Y[at] = X[at]; }
       }
       func @f(X: f32[m], Y: out f32[n]) { launch @k(X, Y) global((n + 3) / 4); }""",
    passing=["m=6 n=6"],
    failing=["m=6 n=7"],
)
compare(
    """kernel @k(count: i32, X: f32[m], Y: out f32[n]) {
         let i = i32(global_id(0));
         if i < count { Y[i] = X[u8(2 * i + 250)]; }
       }
       func @f(count: i32, X: f32[m], Y: out f32[n]) { launch @k(count, X, Y) global(8); }""",
    passing=["count=8 m=255 n=8", "count=2 m=253 n=2"],
    failing=["count=3 m=254 n=8", "count=5 m=256 n=4"],
)
compare(
    """func @f(low: index, high: index, X: f32[m], Y: out f32[n]) {
         for i in 0..n { if i >= low && i < high { Y[i] = X[i + 1]; } }
       }""",
    passing=[f"low={2**63 - 1} high={-(2**63)} m=3 n=3", f"low=0 high={-(2**63)} m=3 n=3"],
    failing=[f"low={-(2**63)} high={2**63 - 1} m=3 n=3"],
)

warned = tirc(
    "--device=opencl",
    "--emit=tir",
    text="""func @f(At: i32[n], X: i32[m], Y: out i32[n]) {
      for i in 0..n {
        assert At[i] != 3, "three";
        Y[i] = X[At[i]]
          + 5 / At[i];
        if At[i] > 0 { Y[i] += X[i]; }
      }
    }""",
)
found = re.findall(r":(\d+):\d+: warning: th\w+ (\w+)", warned.stderr)
assert found == [("3", "assert"), ("4", "subscript"), ("5", "divisor"), ("6", "subscript")], found
# The condition does not mask the operand of `reduce_sum`.
unmasked = tirc(
    "--device=opencl",
    "--emit=tir",
    text="""kernel @k(X: f32[n], Y: out f32[n]) {
      let at = ramp(global_id(0) * 4, 1, 4);
      if at < n { Y[at] = reduce_sum(X[at]); }
    }
    func @f(X: f32[n], Y: out f32[n]) { launch @k(X, Y) global((n + 3) / 4); }""",
)
assert "dimension 0 of 'X' is not checked" in unmasked.stderr, unmasked.stderr
LONE = """kernel @k(Y: out i32[n]) { Y[3] = 1; }
func @f(Y: out i32[n]) { for i in 0..n { Y[i] = 1; } }"""
alone = tirc("--emit=manifest", "-o", "-", text=LONE)
assert "@k are skipped on a device, since nothing here launches it" in alone.stderr, alone.stderr
# Tiled kernels, whose checks the host makes for the loops as they were written.
compare(
    """func @f(d: i32, A: i32[m, p], B: i32[q, n], C: out i32[m, n]) {
         for i in 0..m, j in 0..n { C[i, j] = sum(k in 0..p: (k > 8 ? B[k, j] / d : 0) * A[i, k]); }
       }""",
    passing=["d=0 m=32 n=32 p=9 q=0", "d=1 m=32 n=32 p=10 q=10"],
    failing=["d=0 m=32 n=32 p=10 q=10", "d=1 m=32 n=32 p=10 q=9"],
)
compare(
    "func @f(X: f32[m, q], Y: out f32[n, m]) { for i in 0..m, j in 0..n { Y[j, i] = X[i, j]; } }",
    passing=["m=32 n=32 q=32"],
    failing=["m=32 n=33 q=32"],
)
