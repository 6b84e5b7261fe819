"""operators against the fastest of ONNX Runtime's ways to run each"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import onnxruntime as ort
from cases import SHAPES, Array, Case, attention, conv2d, gelu_residual, layernorm, softmax
from harness import Contender, Context, Row, against_best, aligned_copy, in_process
from onnx import TensorProto, helper, numpy_helper

RESNET_18 = [(1, size, size, 3584 // size, 3584 // size) for size in (56, 28, 14, 7)]
Ways = dict[str, Contender]


def node(operator: str, inputs: str, output: str, **attributes: Any) -> Any:
    domain, _, name = operator.rpartition(".")
    return helper.make_node(name, inputs.split(), [output], domain=domain, **attributes)


def model_of(
    nodes: list[Any], inputs: dict[str, Array], weights: dict[str, Array], result: Array
) -> Any:
    def declared(arrays: dict[str, Array]) -> list[Any]:
        return [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, array.shape)
            for name, array in arrays.items()
        ]

    constants = [numpy_helper.from_array(array, name) for name, array in weights.items()]
    graph = helper.make_graph(nodes, "kernel", declared(inputs), declared({"Y": result}), constants)
    versions = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=versions, ir_version=10)


def session(
    case: Case,
    nodes: list[Any],
    inputs: dict[str, Array],
    weights: dict[str, Array],
    axes: tuple[int, ...] | None = None,
) -> Contender:
    """Runs a graph whose result is Y: the case's, with its axes in the order given."""
    axes = axes or tuple(range(case.expected.ndim))
    result = aligned_copy(case.expected.transpose(axes))
    options = ort.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    model = model_of(nodes, inputs, weights, result).SerializeToString()
    runner = ort.InferenceSession(model, options, ["CPUExecutionProvider"])
    binding = runner.io_binding()
    for name, array in inputs.items():
        binding.bind_cpu_input(name, aligned_copy(array))
    binding.bind_ortvalue_output("Y", ort.OrtValue.ortvalue_from_numpy(result))
    restored = result.transpose([axes.index(axis) for axis in range(result.ndim)])
    return in_process(partial(runner.run_with_iobinding, binding), restored)


def pick(case: Case, names: str) -> dict[str, Array]:
    return {name: case.inputs[name] for name in names.split()}


def conv2d_ways(case: Case) -> Ways:
    first = (0, 3, 1, 2)
    weights = {"W": case.inputs["W"].transpose(3, 2, 0, 1), **pick(case, "Bias")}
    convolve = node("Conv", "Planes W Bias", "Sums", pads=[1] * 4)
    last = [
        node("Transpose", "X", "Planes", perm=first),
        convolve,
        node("Relu", "Sums", "Active"),
        node("Transpose", "Active", "Y", perm=(0, 2, 3, 1)),
    ]
    planes = {"Planes": case.inputs["X"].transpose(first)}
    return {
        "channels last": session(case, last, pick(case, "X"), weights),
        "channels first": session(
            case, [convolve, node("Relu", "Sums", "Y")], planes, weights, first
        ),
    }


def attention_ways(case: Case) -> Ways:
    scale = case.inputs["Q"].shape[-1] ** -0.5
    fused = [node("com.microsoft.MultiHeadAttention", "Q K V", "Y", num_heads=1)]
    apart = [
        node("com.microsoft.FusedMatMul", "Q K", "Scores", transB=1, alpha=scale),
        node("Softmax", "Scores", "P"),
        node("MatMul", "P V", "Y"),
    ]
    return {
        "MultiHeadAttention": session(case, fused, case.inputs, {}),
        "FusedMatMul, Softmax, MatMul": session(case, apart, case.inputs, {}),
    }


def softmax_ways(case: Case) -> Ways:
    return {"Softmax": session(case, [node("Softmax", "X", "Y")], case.inputs, {})}


def layernorm_ways(case: Case) -> Ways:
    nodes = [node("LayerNormalization", "X Gain Bias", "Y", epsilon=float(case.inputs["eps"]))]
    return {"LayerNormalization": session(case, nodes, pick(case, "X"), pick(case, "Gain Bias"))}


def gelu_residual_ways(case: Case) -> Ways:
    nodes = [node("com.microsoft.BiasGelu", "X Bias", "Active"), node("Add", "Active Skip", "Y")]
    return {"BiasGelu, Add": session(case, nodes, pick(case, "X Skip"), pick(case, "Bias"))}


def rows(context: Context) -> Iterator[Row]:
    matrices = [(512, 768), SHAPES[1]]
    for maker, ways, shapes, least in (
        (conv2d, conv2d_ways, RESNET_18, 0.8),
        (attention, attention_ways, [(12, 512, 64, 512)], 0.8),
        (softmax, softmax_ways, matrices, 1.2),
        (layernorm, layernorm_ways, matrices, 1.2),
        (gelu_residual, gelu_residual_ways, matrices, 1.2),
    ):
        for case in context.cases([maker], *shapes):
            yield against_best(case, context.tirc(case, "cpu"), ways(case), least)
