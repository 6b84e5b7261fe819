# Variables, aliases and macros' parameters stand for what they do in TVM.
# RUN: %python %s
import subprocess

HEAD = """
STEP, FLAG = 2, True
@T.inline
def total(B):
  s = 0
  for i in range(4): s += i
  B[0] = s
@T.inline
def add(s, x=STEP):
  s += x
@T.inline
def twice(s, x):
  add(s, x)
  add(x=x + s, s=s)
@T.prim_func
def f(k: T.int32, Z: T.Buffer((1,), 'int64')):
"""
INIT = """for i in range(4):
  with T.sblock('b'):
    v = T.axis.reduce(4, i)
    x: T.let = Z[0]
    B = T.sblock_alloc_buffer((2,), 'int64')
    with T.init():
      B[0] = 100
      Z[0] = B[0]
    Z[0] = x + v"""
# A body, and what it leaves in Z when k is 3.
CASES = [
    ("total(Z)", 6),
    ("t = k\ntwice(t, t + 1)\nZ[0] = t", 22),
    ("STEP = 7\nadd(Z[0])", 2),
    ("Z = 5", 5),
    ("t = k\nv = T.meta_var(t)\nv = 9\nZ[0] = t", 9),
    ("t = k\nv = T.meta_var(t * 2)\nt += 1\nZ[0] = v", 8),
    ("x: T.let = k\nif k > 0: x = 9\nZ[0] = x", 3),
    ("x = T.bind(k + 1)\nfor i in range(2): x = x + 1\nZ[0] = x", 4),
    ("x = T.int32()\nT.bind(k + 1, var=x)\nZ[0] = x", 4),
    ("if FLAG: x = k\nelse: x = 1\nZ[0] = x", 3),
    ("Z[0] = 1 if Z.dtype == 'int64' else 2", 1),
    ("Z[0] = T.Shuffle([T.Ramp(T.Cast('uint8', k + 250), 1, 4)], [3])", 256),
    ("Z[0] = T.Cast('float16', k + 1020) * T.bfloat16(1)", 1023),
    ("with T.sblock('b'):\n  v = T.axis.spatial(T.int64(4), k)\n  Z[0] = v * 10**9", 3 * 10**9),
    (INIT, 106),
]

for body, expected in CASES:
    source = HEAD + "  " + body.replace("\n", "\n  ")
    command = ["tirc", "run", "-", "--on=vm", "k=3"]
    printed = subprocess.check_output(command, input=source, text=True)
    assert f"= [{expected}]" in printed, (body, printed)
