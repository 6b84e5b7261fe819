# RUN: %python %s > %t.tir
# RUN: tirc check %t.tir --on=vm n=3 | grep agrees
"""`specialize` gives `h` another definition than it had while the focus was in its block. With the
old one, the loop over `b` would seem free to go before the loop over `a`."""

print("func @main(X: i32[n], A: inout i32[8, n], B: out i32[8, n], C: out i32[8, n]) {")
print("for z in 0..n { C[0, z] = 0; }")
print("for t in 4..8 {")
print("for a in 0..n { A[t / 2, a] = X[a] + 1; }")
print("let h = t / 2;")
print("for b in 0..n { B[t, b] = A[h, b]; }")
print("for c in 0..n { C[t, c] = X[c]; }")
for k in range(10):
    terms = " + ".join(f"X[f{k}] * {factor}" for factor in range(2, 72))
    print(f"for f{k} in 0..n {{ C[0, f{k}] += {terms}; }}")
print("}\n}")
print("schedule @main { stream(f0); specialize(t); unroll(t); fuse(a, c); }")
