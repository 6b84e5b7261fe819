"""The kernels in Apache TVM's tensor expressions, for static shapes, and their schedules."""

from collections.abc import Callable
from typing import Any

from tvm import s_tir, te, topi


def product(shape: tuple[Any, ...], depth: Any, term: Callable[..., Any]) -> Any:
    k = te.reduce_axis((0, depth))
    return te.compute(shape, lambda *at: te.sum(term(*at, k), axis=k), "product")


def per_row(reducer: Callable[..., Any], x: Any) -> Any:
    j = te.reduce_axis((0, x.shape[-1]))
    return te.compute(x.shape[:-1], lambda *at: reducer(x[(*at, j)], axis=j), "per_row")


def matmul(a: Any, b: Any) -> Any:
    return product((a.shape[0], b.shape[1]), b.shape[0], lambda i, j, k: a[i, k] * b[k, j])


def conv2d(x: Any, w: Any, bias: Any) -> Any:
    padded = topi.nn.pad(x, (0, 1, 1, 0), name="kept")
    dy, dx, c = (te.reduce_axis((0, extent)) for extent in w.shape[:3])
    sums = te.compute(
        (*x.shape[:3], w.shape[3]),
        lambda n, i, j, o: te.sum(padded[n, i + dy, j + dx, c] * w[dy, dx, c, o], axis=[dy, dx, c]),
        "product",
    )
    return te.compute(sums.shape, lambda n, i, j, o: te.max(sums[n, i, j, o] + bias[o], 0.0))


def softmax(x: Any) -> Any:
    top = per_row(te.max, x)
    powers = topi.fast_exp(te.compute(x.shape, lambda *at: x[at] - top[at[:-1]]))
    total = per_row(te.sum, kept := te.compute(x.shape, lambda *at: powers[at], "kept"))
    return te.compute(x.shape, lambda *at: kept[at] * (1 / total[at[:-1]]))


def attention(q: Any, k: Any, v: Any) -> Any:
    (heads, s, d), t = q.shape, k.shape[1]
    keys = te.compute((heads, d, t), lambda h, c, j: k[h, j, c] * int(d) ** -0.5, "kept")
    shares = softmax(product((heads, s, t), d, lambda h, i, j, c: q[h, i, c] * keys[h, c, j]))
    kept = te.compute(shares.shape, lambda *at: shares[at], "kept")
    return product(q.shape, t, lambda h, i, c, j: kept[h, i, j] * v[h, j, c])


def layernorm(x: Any, gain: Any, bias: Any, eps: float) -> Any:
    n, total = float(int(x.shape[1])), per_row(te.sum, x)
    centred = te.compute(x.shape, lambda i, j: x[i, j] - total[i] / n)
    squares = per_row(te.sum, centred * centred)
    scale = te.compute(x.shape[:1], lambda i: 1 / te.sqrt(squares[i] / n + eps), "kept")
    return te.compute(x.shape, lambda i, j: centred[i, j] * scale[i] * gain[j] + bias[j])


def gelu_residual(x: Any, bias: Any, skip: Any) -> Any:
    biased = x + bias
    return 0.5 * biased * (1 + topi.fast_erf(biased * 0.70710678)) + skip


def blur(image: Any) -> Any:
    (h, w), three = image.shape, te.const(3, "uint16")
    rows = te.compute(
        (h, w - 2), lambda y, x: (image[y, x] + image[y, x + 1] + image[y, x + 2]) // three
    )
    return te.compute(
        (h - 2, w - 2), lambda y, x: (rows[y, x] + rows[y + 1, x] + rows[y + 2, x]) // three
    )


def transpose(x: Any) -> Any:
    return te.compute(x.shape[::-1], lambda j, i: x[i, j], "transposed")


def tile_product(schedule: Any, block: Any, lanes: int) -> None:
    """A packed panel of the right operand, and four rows of two registers each of sums."""
    spatial = len(schedule.get(block).writes[0].region)
    sums = schedule.cache_write(block, 0, "local")
    loops = schedule.get_loops(block)
    *outer, i, j = loops[:spatial]
    rows, row = schedule.split(i, [None, 4])
    panels, column = schedule.split(j, [None, 2 * lanes])
    schedule.reorder(*outer[:1], panels, *outer[1:], rows, *loops[spatial:], row, column)
    schedule.reverse_compute_at(sums, rows)
    panel = schedule.cache_read(block, 1, "local")
    schedule.compute_at(panel, panels)
    for each in (block, sums, panel):
        schedule.vectorize(schedule.get_loops(each)[-1])
    schedule.unroll(row)
    schedule.decompose_reduction(block, loops[spatial])


def widen_reduction(schedule: Any, block: Any, lanes: int) -> None:
    steps, lane = schedule.split(schedule.get_loops(block)[-1], [None, 4 * lanes])
    partial = schedule.rfactor(lane, -1)
    *_, steps, lane = schedule.get_loops(partial)
    schedule.vectorize(lane)
    schedule.decompose_reduction(partial, steps)


def vectorize_last(schedule: Any, block: Any, lanes: int) -> None:
    loop = schedule.get_loops(block)[-1]
    extent = int(schedule.get(loop).extent)
    if extent % lanes:  # TVM would leave every vector scalar for the sake of the last one
        loop, _ = schedule.loop_partition(loop, [extent - extent % lanes, None])
    schedule.vectorize(schedule.split(loop, [None, lanes])[1])


def scheduled(tensors: list[Any], lanes: int) -> Any:
    """Inlines all but the reductions and the blocks called `kept`, then tiles and vectorizes."""
    schedule = s_tir.Schedule(te.create_prim_func(tensors))
    blocks = list(schedule.get_child_blocks(schedule.get_sblock("root")))
    for block in blocks:
        name = schedule.get(block).name_hint
        if name.startswith("product"):
            tile_product(schedule, block, lanes)
        elif name.startswith("per_row"):
            widen_reduction(schedule, block, lanes)
        elif name.startswith("transposed"):
            (rows, row), (columns, column) = (
                schedule.split(loop, [None, 16]) for loop in schedule.get_loops(block)
            )
            schedule.reorder(rows, columns, row, column)
            schedule.vectorize(column)
        elif name.startswith("kept") or block is blocks[-1]:
            vectorize_last(schedule, block, lanes)
        else:
            schedule.compute_inline(block)
    return schedule.mod
