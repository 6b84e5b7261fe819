"""The same model under ONNX Runtime, for the tests and the benchmarks to compare with."""

import numpy as np
import onnxruntime as ort
from huggingface_hub import hf_hub_download
from rank import Floats, Integers

MODEL = "Xenova/all-MiniLM-L6-v2"


class OnnxEncoder:
    def __init__(self, threads: int) -> None:
        options = ort.SessionOptions()
        options.intra_op_num_threads = threads
        path = hf_hub_download(MODEL, "onnx/model.onnx")
        self.session = ort.InferenceSession(path, options, ["CPUExecutionProvider"])

    def tokens(self, ids: Integers, mask: Integers) -> Floats:
        """The graph ends before the pooling."""
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        return np.asarray(self.session.run(None, inputs)[0])

    def __call__(self, ids: Integers, mask: Integers) -> Floats:
        sums = (self.tokens(ids, mask) * mask[..., None]).sum(axis=1)
        return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True), np.float32)
