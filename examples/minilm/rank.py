"""Ranks sentences by their likeness to a query, with all-MiniLM-L6-v2 as compiled by tirc."""

import argparse
from pathlib import Path

import numpy as np
import tvm_ffi
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tokenizers import Padding, Tokenizer, Truncation

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
LAYERS = 6
LONGEST = 256  # tokens, as in sentence-transformers

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]


def load_weights() -> list[Floats]:
    """In the order of @encode's parameters."""
    named = load_file(hf_hub_download(MODEL, "model.safetensors"))
    layers = [f"encoder.layer.{i}" for i in range(LAYERS)]

    def norm(name: str) -> Floats:
        return np.stack([named[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias")])

    def linear(*names: str) -> list[Floats]:
        return [
            np.array(
                [np.hstack([named[f"{at}.{name}.{part}"].T for name in names]) for at in layers]
            )
            for part in ("weight", "bias")
        ]

    tables = ("word", "position", "token_type")
    return [
        *(named[f"embeddings.{table}_embeddings.weight"] for table in tables),
        norm("embeddings"),
        *linear("attention.self.query", "attention.self.key", "attention.self.value"),
        *linear("attention.output.dense"),
        np.stack([norm(f"{at}.attention.output") for at in layers]),
        *linear("intermediate.dense"),
        *linear("output.dense"),
        np.stack([norm(f"{at}.output") for at in layers]),
    ]


def tokenize(sentences: list[str]) -> tuple[Integers, Integers]:
    """The ids, padded to the longest sentence, and the mask."""
    tokenizer = Tokenizer.from_pretrained(MODEL)
    tokenizer.padding = Padding()
    tokenizer.truncation = Truncation(max_length=LONGEST)
    rows = tokenizer.compile().encode_batch(sentences)
    return np.array([row.ids for row in rows]), np.array([row.attention_mask for row in rows])


class Encoder:
    def __init__(self, library: Path) -> None:
        self.module = tvm_ffi.load_module(library.resolve())
        self.weights = load_weights()

    def __call__(self, ids: Integers, mask: Integers) -> Floats:
        embeddings = np.empty((len(ids), self.weights[0].shape[1]), np.float32)
        self.module.encode(ids, mask, *self.weights, embeddings)
        return embeddings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="from `tirc minilm.tir -o minilm.so`")
    parser.add_argument("query")
    parser.add_argument("sentences", nargs="+")
    options = parser.parse_args()
    embeddings = Encoder(options.library)(*tokenize([options.query, *options.sentences]))
    scores = embeddings[1:] @ embeddings[0]
    for score, sentence in sorted(zip(scores, options.sentences, strict=True), reverse=True):
        print(f"{score:6.3f}  {sentence}")


if __name__ == "__main__":
    main()
