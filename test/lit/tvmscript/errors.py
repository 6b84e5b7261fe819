# Whatever is wrong or unsupported is an error that names it, at its line.
# RUN: %python %s
import subprocess

HEAD = "@T.prim_func\ndef f(A: T.Buffer((8,)), k: T.int32):\n"
# A body, the line of its error counted from 1, and part of the message.
CASES = [
    ("A[0] = T.tvm_warp_shuffle(1)", 1, "T.tvm_warp_shuffle is not supported"),
    ("pass\nT.call_packed('sort', A.data)", 2, "T.call_packed is not supported"),
    ("B = T.alloc_buffer((4,), 'float8_e4m3fn')", 1, "the dtype 'float8_e4m3fn' is not"),
    ("A[0] = kk", 1, "unknown name 'kk'"),
    ("A[0, 1] = 1", 1, "'A' has 1 dimension, not 2"),
    ("A[0.5] = 1", 1, "expected an integer, not f32"),
    ("A[0] = k / 2", 1, "'/' is ambiguous"),
    ("A[0] = 1 // 0", 1, "divides by zero"),
    ("A[0] = 1 << 127", 1, "overflows 128 bits"),
    ("A[0] = 1 >> -1", 1, "a negative count"),
    ("A[0] = int(float('inf'))", 1, "no integer"),
    ("A[0] = T.exp(1, 2)", 1, "'exp' takes 1 argument, not 2"),
    ("A[0] = A", 1, "expected a number, not a buffer"),
    ("A[0:k] = 1", 1, "a slice needs a constant length"),
    ("x = T.Broadcast(1.0, 3)", 1, "3 lanes"),
    ("A[0:3] = A[0:3] + T.Broadcast(1.0, 4)", 1, "3 lanes are mixed"),
    ("A[0:4] = T.Broadcast(1.0, 3)", 1, "3 lanes are mixed"),
    ("n = T.int32()\nA[n] = 1", 1, "'n' has no value"),
    ("for i, j in T.grid(2): pass", 1, "2 names for 1 loop"),
    ("for i in [1, 2]: pass", 1, "a loop over this is not supported"),
    ("v = T.axis.spatial(8, k)", 1, "must stand directly in a block"),
    ("B = T.decl_buffer((8,), 'int8', data=A.data)", 1, "a view of f32 elements as i8"),
    ("B = A.view('float32x2')", 1, "another element size"),
    ("B = T.decl_buffer((4,), 'float32', A.data, None, None, 8)", 1, "byte_offset"),
    ("break", 1, "outside any loop"),
    ("if k > 0: return 1", 0, "can end without returning"),
    ("f(A, k)", 1, "a recursive call"),
    ("print(k)", 1, "the function 'print' is unknown"),
    ("try:\n  pass", 1, "'try' is not supported"),
    ("x = [i for i in range(2)]", 1, "a comprehension"),
    ("A[0] = (1 +\n2", 1, "this '(' is never closed"),
    ("A[0] = 'x", 1, "this string has no end"),
    ("if k:\n    pass\n  pass", 3, "indentation"),
    ("A[0] = " + "-" * 9000 + "1", 1, "nests"),
    ("A[0] = k" + " + k" * 9000, 1, "nests"),
    ("t = T.launch_thread('threadIdx.x', 8)\nT.tvm_storage_sync('shared')", 2, "tvm_storage_sync"),
    ("t = T.launch_thread('threadIdx.x', 8)\nS = T.alloc_shared((8,))\nS[t] = 1", 3, "shared"),
]
FILES = [
    ("N = 4\nif big:\n  N = 8\n" + HEAD + "  A[N] = 1", 6, "'N' is not known without running"),
    *(
        (f"N = 4\n{line}\n{HEAD}  A[N] = 1", 5, "'N' is not known without running")
        for line in (
            *("if big: N = 8", "M = 1; (M, N) = 8, 8", "N: Final[int] = 8", "N[0] += 1"),
            *("N.append(1)", "from sizes import N", "for (M, N) in x: pass", "with x as N: pass"),
        )
    ),
    ("N = 4\ndef g():\n  global N\n  N = 8\n" + HEAD + "  A[N] = 1", 7, "'N' is not known"),
    ("N = 4\ndef g():\n @T.prim_func\n def f(): return N\nN = 8", 4, "'N' is not known"),
    ("def g():\n @T.prim_func\n def f(k: T.int32): return kk", 3, "unknown name 'kk'"),
    (HEAD + "  pass\n" + HEAD + "  pass", 5, "'f' is already defined, on line 2"),
    ("@T.macro\ndef m():\n  m()\n" + HEAD + "  m()", 3, "nests too deeply"),
    *((HEAD + "  " + body.replace("\n", "\n  "), line + 2, what) for body, line, what in CASES),
]

for text, line, what in FILES:
    run = subprocess.run(["tirc"], input=text, capture_output=True, text=True)
    first = run.stderr.split("\n")[0]
    assert run.returncode == 1 and f":{line}:" in first and what in first, (text[:200], first)
