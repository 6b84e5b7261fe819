"""examples/minilm, called from Python, against the same model in ONNX Runtime"""

import sys
from collections.abc import Iterator
from functools import partial

import numpy as np
from cases import ROOT, Array, Case
from harness import Context, Row, output_of, race, ratio_row, seconds_of

EXAMPLE = ROOT / "examples" / "minilm"
SHAPES = [(1, 16, 1), (8, 32, 1), (4, 128, 1), (8, 32, 2), (4, 128, 2)]  # batch, length, threads


def least_of(call: partial[Array], result: Array, runs: int) -> tuple[float, Array]:
    call()
    return min(seconds_of(call) for _ in range(runs)), result


def rows(context: Context) -> Iterator[Row]:
    names = {shape: "batch {}, length {}, threads {}".format(*shape) for shape in SHAPES}
    wanted = [shape for shape in SHAPES if context.wants(names[shape])]
    if not wanted:
        return
    sys.path.append(str(EXAMPLE))
    from onnx_peer import OnnxEncoder
    from rank import Encoder

    output_of(context.build / "tirc", EXAMPLE / "minilm.tir", "-o", context.folder / "minilm.so")
    ours = Encoder(context.folder / "minilm.so")
    for batch, length, threads in wanted:
        ours.module.tirc_set_threads(threads)
        peer = OnnxEncoder(threads)
        ids = np.random.default_rng(1).integers(1000, 30000, (batch, length))
        mask = np.ones_like(ids)
        case = Case({}, "Embeddings", peer(ids, mask), (), name=names[batch, length, threads])
        contenders = {
            "tirc": partial(least_of, partial(ours, ids, mask), ours(ids, mask)),
            "ONNX Runtime": partial(least_of, partial(peer.tokens, ids, mask), case.expected),
        }
        our_time, peer_time = race(case, {**contenders})
        yield ratio_row(case.name, our_time, peer_time, 0.8)
