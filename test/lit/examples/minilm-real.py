# REQUIRES: hub
# UNSUPPORTED: sanitized
# RUN: tirc %root/examples/minilm/minilm.tir -o %t.so
# RUN: env PYTHONPATH=%root/examples/minilm %python -B %s %t.so
# RUN: %python %root/examples/minilm/rank.py %t.so "How do I make bread?" "The train is late." \
# RUN:   "Knead the dough, then bake it." | FileCheck %s
# CHECK: Knead the dough
# CHECK-NEXT: The train is late
"""With its real weights, the encoder agrees with ONNX Runtime."""

import sys
from pathlib import Path

import numpy as np
from onnx_peer import OnnxEncoder
from rank import Encoder, tokenize

ours, peer = Encoder(Path(sys.argv[1])), OnnxEncoder(threads=1)
ragged = ["A cat sits on the mat.", "", "Compilers turn plain loops into fast code, ¿no?"]
for sentences in ragged, ["Hello"], ["This goes on, and is cut short. " * 40]:
    tokens = tokenize(sentences)
    np.testing.assert_allclose(ours(*tokens), peer(*tokens), rtol=0, atol=1e-4, equal_nan=False)
