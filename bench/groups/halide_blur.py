"""blur against Halide, with the fastest of a search over its schedules"""

from collections.abc import Iterator
from functools import partial
from itertools import product

import halide as hl
from cases import Array, blur
from harness import Contender, Context, Row, against_best, aligned_copy, in_process

FINALISTS = 3


def scheduled(image: Array, result: Array, style: str, registers: int, height: int) -> Contender:
    target = hl.get_host_target().with_feature(hl.TargetFeature.NoAsserts)
    lanes = registers * target.natural_vector_size(hl.UInt(16))
    source = hl.ImageParam(hl.UInt(16), 2)
    x, y, inner_x, inner_y = (hl.Var() for _ in range(4))
    rows, blurred = hl.Func(), hl.Func()
    rows[x, y] = (source[x, y] + source[x + 1, y] + source[x + 2, y]) / 3
    blurred[x, y] = (rows[x, y] + rows[x, y + 1] + rows[x, y + 2]) / 3
    if style == "inline":  # neighbouring rows share their sums in registers
        blurred.tile(x, y, inner_x, inner_y, lanes, height).vectorize(inner_x).unroll(inner_y)
    elif style == "tiles":
        blurred.tile(x, y, inner_x, inner_y, 256, height).vectorize(inner_x, lanes)
        rows.compute_at(blurred, x).vectorize(x, lanes)
    else:
        blurred.split(y, y, inner_y, height).vectorize(x, lanes)
        level = inner_y if style == "sliding rows" else x
        rows.store_at(blurred, y).compute_at(blurred, level).vectorize(x, lanes)
    call = blurred.compile_to_callable([source], target)
    return in_process(partial(call, hl.Buffer(image), hl.Buffer(result)), result)


def rows(context: Context) -> Iterator[Row]:
    for case in context.cases([blur], (1920, 2560)):
        image, result = aligned_copy(case.inputs["Image"]), aligned_copy(case.expected)
        choices = [
            *product(["inline"], (1, 2), (1, 2, 3, 4, 8)),
            *product(["tiles"], (1, 2), (8, 32)),
            *product(["sliding rows", "sliding vectors"], (1, 2, 4), (32, 137)),
        ]
        tried = {
            "{}, {} registers wide, {} high".format(*choice): scheduled(image, result, *choice)
            for choice in choices
        }
        fastest = sorted(tried, key=lambda name: tried[name](20)[0])[:FINALISTS]
        peers = {name: tried[name] for name in fastest}
        yield against_best(case, context.tirc(case, "cpu"), peers, 1)
