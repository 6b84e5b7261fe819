"""PyTorch's versions of the kernels, on CUDA. Each call gives its result as a tensor."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from cases import Case

Peers = dict[str, Callable[[], Any]]


def softmax(x: Any) -> Any:
    return torch.softmax(x, -1)


def layernorm(x: Any, gain: Any, bias: Any, eps: float) -> Any:
    return torch.nn.functional.layer_norm(x, gain.shape, gain, bias, eps)


def arguments(case: Case) -> list[Any]:
    return [
        torch.from_numpy(value).cuda() if isinstance(value, np.ndarray) else float(value)
        for value in case.inputs.values()
    ]


def framework(case: Case) -> Peers:
    """Compiled for these very shapes, with and without a search for the best tiling."""
    function: Callable[..., Any] = softmax if case.kernel == "softmax" else layernorm
    torch.compiler.reset()
    compiled = partial(torch.compile, function, dynamic=False, fullgraph=True)
    versions = {
        "PyTorch": function,
        "torch.compile": compiled(),
        "torch.compile, tuned": compiled(mode="max-autotune-no-cudagraphs"),
    }
    given = arguments(case)
    return {name: partial(version, *given) for name, version in versions.items()}


def cublas(case: Case) -> Peers:
    """With TF32 its results would be too rough to pass the check."""
    torch.set_float32_matmul_precision("highest")
    product = torch.empty(case.expected.shape, dtype=torch.float32, device="cuda")
    return {"cuBLAS": partial(torch.mm, *arguments(case), out=product)}
