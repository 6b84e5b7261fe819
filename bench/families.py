"""Families of programs that grow with a count: `families.py NAME COUNT` prints one."""

import sys
from collections.abc import Callable, Iterable, Iterator

Family = Callable[[int], Iterator[str]]
FAMILIES: dict[str, Family] = {}

VECTORS = "X: f32[n], Y: inout f32[n]"
MATRICES = "X: f32[m, n], Y: inout f32[m, n]"


def family(lines: Family) -> Family:
    FAMILIES[lines.__name__] = lines
    return lines


def program(name: str, count: int) -> str:
    return "\n".join(FAMILIES[name](count)) + "\n"


def suffix(name: str) -> str:
    return ".py" if name.startswith("tvm_") else ".tir"


def main(params: str, statements: Iterable[str]) -> Iterator[str]:
    yield f"func @main({params}) {{"
    yield from statements
    yield "}"


def each(count: int, template: str) -> Iterator[str]:
    """The template for each $k from 1, where $j is the one before."""
    for k in range(1, count + 1):
        yield template.replace("$k", str(k)).replace("$j", str(k - 1))


def shifting(count: int, template: str) -> Iterator[str]:
    """As `each`, where $i is a row that every third line takes from the other end."""
    for k, line in enumerate(each(count, template)):
        yield line.replace("$i", "i" if k % 3 else "m - 1 - i")


def once(*statements: str) -> list[str]:
    """In a loop, so that a device has something to run."""
    return ["for i in 0..n {", *statements, "}"]


@family
def lets(count: int) -> Iterator[str]:
    chain = each(count, "let x$k = x$j * 0.5 + X[0];")
    return main(VECTORS, ["let x0 = X[0];", *chain, f"Y[0] = x{count};"])


@family
def index_lets(count: int) -> Iterator[str]:
    chain = each(count, "let x$k = (x$j * 3 + $k) % n; Y[x$k] += X[x$j];")
    return main(VECTORS, ["let x0 = n / 2;", *chain])


@family
def variables(count: int) -> Iterator[str]:
    chain = each(count, "var x$k = x$j; if x$k < X[0] { x$k += 1; }")
    return main(VECTORS, ["var x0 = X[0];", *chain, f"Y[0] = x{count};"])


@family
def stores(count: int) -> Iterator[str]:
    return main(f"a: f32, Y: inout f32[{count + 1}]", each(count, "Y[$k] = Y[$j] * a + $k;"))


@family
def checked_stores(count: int) -> Iterator[str]:
    return main("X: f32[n], Y: inout f32[wide]", each(count, "Y[$k] = X[0] + $k;"))


@family
def asserts(count: int) -> Iterator[str]:
    return main(VECTORS, each(count, 'assert n != 100 + $k, "not $k"; Y[0] += X[0];'))


@family
def ifs(count: int) -> Iterator[str]:
    return main(VECTORS, each(count, "if n > $k { Y[$k] += X[$j]; }"))


@family
def if_elses(count: int) -> Iterator[str]:
    choices = each(count, "if a < b + $k { a += b; } else { b *= a; }")
    return main(VECTORS, ["var a = X[0]; var b = X[1];", *choices, "Y[0] = a + b;"])


@family
def early_returns(count: int) -> Iterator[str]:
    return main(VECTORS, each(count, "if n <= $k { return; } Y[$k] += X[$j];"))


@family
def gathers(count: int) -> Iterator[str]:
    return main(f"I: i32[{count + 1}], {VECTORS}", each(count, "Y[I[$k]] += X[I[$j]];"))


@family
def else_ifs(count: int) -> Iterator[str]:
    """In chains of up to 400, which is near the limit on nesting."""
    arms = list(each(count, "if n == $k { Y[0] += X[$j]; }"))
    return main(VECTORS, (" else ".join(arms[at : at + 400]) for at in range(0, count, 400)))


@family
def allocs(count: int) -> Iterator[str]:
    return main(VECTORS, each(count, "alloc T$k: f32[n + $k]; T$k[n] = X[0]; Y[0] += T$k[n];"))


@family
def reducers(count: int) -> Iterator[str]:
    sums = each(count, "Y[$j] = sum(i in 0..n: X[i] * $k);")
    return main(f"X: f32[n], Y: out f32[{count}]", sums)


@family
def nested_loops(count: int) -> Iterator[str]:
    """In nests of up to 400, too."""
    depths = (min(400, count - at) for at in range(0, count, 400))
    nests = ((" ".join(each(depth, "for i$k in 0..n {")), depth) for depth in depths)
    return main(VECTORS, (f"{heads} Y[i{depth}] += X[i1]; {'}' * depth}" for heads, depth in nests))


@family
def loop_of_lets(count: int) -> Iterator[str]:
    chain = each(count, "let x$k = x$j * 0.5 + X[i];")
    return main(VECTORS, once("let x0 = Y[i];", *chain, f"Y[i] = x{count};"))


@family
def loop_of_updates(count: int) -> Iterator[str]:
    return main(VECTORS, once(*each(count, "Y[i] = Y[i] * X[i] + $k;")))


@family
def loop_of_stores(count: int) -> Iterator[str]:
    params = f"X: f32[n], Y: out f32[{count}, n]"
    return main(params, once(*each(count, "Y[$j, i] = X[i] + $k;")))


@family
def loop_of_sums(count: int) -> Iterator[str]:
    body = [*each(count, "var s$k: f32 = 0;"), *once(*each(count, "s$k += X[i] * $k;"))]
    return main(f"X: f32[n], Y: out f32[{count}]", [*body, *each(count, "Y[$j] = s$k;")])


@family
def loop_of_loops(count: int) -> Iterator[str]:
    inner = each(count, "for j in 0..n { Y[i, j] = Y[i, j] * X[i, n - 1 - j] + $k; }")
    return main(MATRICES, ["for i in 0..m {", *inner, "}"])


@family
def loop_of_reducers(count: int) -> Iterator[str]:
    sums = each(count, "Y[$j, i] = sum(j in 0..n: X[i, j] * $k);")
    return main(f"X: f32[m, n], Y: out f32[{count}, m]", ["for i in 0..m {", *sums, "}"])


@family
def loop_of_ifs(count: int) -> Iterator[str]:
    return main(VECTORS, once(*each(count, "if X[i] > $k { Y[i] += $k; }")))


@family
def loop_of_whiles(count: int) -> Iterator[str]:
    climbs = each(count, "while x < $k { x += 1; }")
    return main(VECTORS, once("var x = X[i];", *climbs, "Y[i] = x;"))


@family
def loop_of_calls(count: int) -> Iterator[str]:
    yield from each(count, "func @f$k(x: f32) -> f32 { return x * x + $k; }")
    yield from main(VECTORS, once(*each(count, "Y[i] = @f$k(Y[i]) * X[i];")))


@family
def loop_of_divisions(count: int) -> Iterator[str]:
    rounds = each(count, "h = (h ^ (h >> 7)) * $k + X[i] / (h | 1);")
    return main("X: u32[n], Y: inout u32[n]", once("var h = Y[i];", *rounds, "Y[i] = h;"))


@family
def loop_of_gathers(count: int) -> Iterator[str]:
    return main(f"I: i32[{count}, n], {VECTORS}", once(*each(count, "Y[i] += X[I[$j, i]];")))


@family
def loop_of_clamps(count: int) -> Iterator[str]:
    chain = each(count, "let x$k = min(max(x$j + 1, 0), n - 1); Y[i] += X[x$k];")
    return main(VECTORS, once("let x0 = i;", *chain))


@family
def captured_lets(count: int) -> Iterator[str]:
    uses = once(*each(count, "Y[i] = Y[i] * x$k + 1;"))
    return main(VECTORS, [*each(count, "let x$k = X[0] * $k;"), *uses])


NEST = "for i in 0..m, j in 0..n { Y[i, j] = Y[i, j] * X[$i, j] + $k; }"


@family
def if_of_nests(count: int) -> Iterator[str]:
    return main(MATRICES, ["if m > 1 {", *shifting(count, NEST), "}"])


@family
def while_of_nests(count: int) -> Iterator[str]:
    return main(MATRICES, ["while Y[0, 0] < 1 {", *shifting(count, NEST), "}"])


@family
def loop_of_guarded_nests(count: int) -> Iterator[str]:
    group = f"if t > $k {{ {' '.join(shifting(8, NEST))} }}"
    return main(MATRICES, ["for t in 0..n {", *each(count, group), "}"])


@family
def independent_loops(count: int) -> Iterator[str]:
    params = f"X: f32[n], Y: out f32[{count}, n]"
    return main(params, each(count, "for i in 0..n { Y[$j, i] = X[i] + $k; }"))


@family
def in_place_loops(count: int) -> Iterator[str]:
    return main(VECTORS, each(count, "for i in 0..n { Y[i] = Y[i] * X[i] + $k; }"))


@family
def nest_chain(count: int) -> Iterator[str]:
    link = (
        "alloc T$k: f32[m, n]; for i in 0..m, j in 0..n { T$k[i, j] = T$j[$i, j] * 2 + Y[i, j]; }"
    )
    last = f"for i in 0..m, j in 0..n {{ Y[i, j] = T{count}[i, j]; }}"
    return main("T0: f32[m, n], Y: inout f32[m, n]", [*shifting(count, link), last])


@family
def stencil_chain(count: int) -> Iterator[str]:
    link = "alloc T$k: f32[n]; for i in 0..n { T$k[i] = T$j[max(i - 1, 0)] + T$j[i]; }"
    last = f"for i in 0..n {{ Y[i] = T{count}[i]; }}"
    return main("T0: f32[n], Y: out f32[n]", [*each(count, link), last])


@family
def lasting_temporaries(count: int) -> Iterator[str]:
    writers = each(count, "alloc T$k: f32[n]; for i in 0..n { T$k[i] = exp(X[i] + $k); }")
    return main(VECTORS, [*writers, *each(count, "for i in 0..n { Y[i] += T$k[n - 1 - i]; }")])


@family
def row_norms(count: int) -> Iterator[str]:
    link = (
        "alloc S$k: f32[m]; for i in 0..m { S$k[i] = sum(j in 0..n: T$j[i, j]); }\n"
        "alloc T$k: f32[m, n]; for i in 0..m, j in 0..n { T$k[i, j] = T$j[i, j] / S$k[i]; }"
    )
    last = f"for i in 0..m, j in 0..n {{ Y[i, j] = T{count}[i, j]; }}"
    return main("T0: f32[m, n], Y: out f32[m, n]", [*each(count, link), last])


@family
def matmuls(count: int) -> Iterator[str]:
    link = (
        "alloc T$k: f32[m, n];\n"
        "for i in 0..m, j in 0..n { T$k[i, j] = sum(k in 0..n: T$j[i, k] * W[$j, k, j]); }"
    )
    last = f"for i in 0..m, j in 0..n {{ Y[i, j] = T{count}[i, j]; }}"
    params = f"T0: f32[m, n], W: f32[{count}, n, n], Y: out f32[m, n]"
    return main(params, [*each(count, link), last])


UPDATE = f"func @f$k({VECTORS}) {{ for i in 0..n {{ Y[i] = Y[i] * X[i] + $k; }} }}"


@family
def functions(count: int) -> Iterator[str]:
    return each(count, UPDATE)


@family
def call_chain(count: int) -> Iterator[str]:
    yield f"func @f0({VECTORS}) {{ for i in 0..n {{ Y[i] += X[i]; }} }}"
    yield from each(count, f"func @f$k({VECTORS}) {{ @f$j(X, Y); Y[0] += $k; }}")


@family
def caller_of_all(count: int) -> Iterator[str]:
    yield from each(count, UPDATE)
    yield from main(VECTORS, each(count, "@f$k(X, Y);"))


@family
def calls_with_views(count: int) -> Iterator[str]:
    yield from each(1, UPDATE)
    yield from main(f"X: f32[{count}, n], Y: inout f32[n]", each(count, "@f1(X[$j], Y);"))


KERNEL = "kernel @k$k(X: f32[n], Y: out f32[n]) { Y[global_id(0)] = X[global_id(0)] * 0.5 + $k; }"


@family
def kernels(count: int) -> Iterator[str]:
    yield from each(count, KERNEL)
    yield from each(count, f"func @f$k({VECTORS}) {{ launch @k$k(X, Y) global(n); }}")


@family
def launch_chain(count: int) -> Iterator[str]:
    yield from each(count, KERNEL)
    links = each(count, "alloc T$k: f32[n]; launch @k$k(T$j, T$k) global(n);")
    yield from main("T0: f32[n], Y: out f32[n]", [*links, f"launch @k1(T{count}, Y) global(n);"])


@family
def unfusable_launches(count: int) -> Iterator[str]:
    yield "kernel @flip(X: f32[n], Y: out f32[n]) { Y[global_id(0)] = X[n - 1 - global_id(0)]; }"
    there_and_back = "launch @flip(X, Y) global(n); launch @flip(Y, X) global(n);"
    yield from main("X: inout f32[n], Y: out f32[n]", each(count, there_and_back))


@family
def barriers(count: int) -> Iterator[str]:
    yield "kernel @turn(Y: inout f32[n, 8]) { alloc S: f32[8] in shared;"
    yield "let g = group_id(0); let l = local_id(0);"
    yield from each(count, "S[l] = Y[g, l] + $k; barrier; Y[g, l] = S[7 - l]; barrier;")
    yield "}"
    yield from main("Y: inout f32[n, 8]", ["launch @turn(Y) global(n * 8) local(8);"])


def scheduled(count: int, opening: str, closing: str) -> Iterator[str]:
    nests = each(count, "for i$k in 0..m, j$k in 0..n { Y[i$k, j$k] += X[i$k, j$k] * $k; }")
    yield from main(MATRICES, [opening, *nests, closing])
    yield "schedule @main {"
    yield from each(count, "o$k, l$k = split(j$k, 16); reorder(o$k, i$k); vectorize(l$k);")
    yield "}"


@family
def schedule_steps(count: int) -> Iterator[str]:
    return scheduled(count, "", "")


@family
def loop_of_schedule_steps(count: int) -> Iterator[str]:
    return scheduled(count, "for t in 0..n {", "}")


def prim_func(name: str, statements: Iterable[str]) -> Iterator[str]:
    yield "@T.prim_func"
    yield f"def {name}(x: T.handle, y: T.handle):"
    yield "    m, n = T.int64(), T.int64()"
    yield "    T0 = T.match_buffer(x, (m, n))"
    yield "    Y = T.match_buffer(y, (m, n))"
    for statement in statements:
        yield from (f"    {line}" for line in statement.split("\n"))


def block(name: str, store: str) -> str:
    return (
        f'for i, j in T.grid(m, n):\n    with T.sblock("{name}"):\n'
        f'        vi, vj = T.axis.remap("SS", [i, j])\n        {store}'
    )


@family
def tvm_lets(count: int) -> Iterator[str]:
    chain = each(count, "x$k = x$j * T.float32(0.5) + T0[0, 0]")
    return prim_func("main", ["x0 = T0[0, 0]", *chain, f"Y[0, 0] = x{count}"])


@family
def tvm_block_chain(count: int) -> Iterator[str]:
    buffers = each(count, "T$k = T.alloc_buffer((m, n))")
    links = shifting(count, block("b$k", "T$k[vi, vj] = T$j[$i, vj] + T0[vi, vj]"))
    links = (link.replace("[i, vj]", "[vi, vj]").replace("- i,", "- vi,") for link in links)
    return prim_func("main", [*buffers, *links, block("last", f"Y[vi, vj] = T{count}[vi, vj]")])


@family
def tvm_functions(count: int) -> Iterator[str]:
    for k in range(count):
        yield from prim_func(f"f{k}", [block("b", f"Y[vi, vj] = T0[vi, vj] + T.float32({k})")])


if __name__ == "__main__":
    sys.stdout.write(program(sys.argv[1], int(sys.argv[2])))
