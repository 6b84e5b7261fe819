"""Operators for TVM to generate. Each takes the sizes n and m, which are numbers or variables."""

from tvm import te, tirx, topi
from tvm.topi import image, nn


def tensor(*shape, dtype="float32"):
    return te.placeholder(shape, dtype)


def unary(function, dtype="float32"):
    return lambda n, m: function(tensor(n, m, dtype=dtype))


def binary(function, dtype="float32"):
    return lambda n, m: function(tensor(n, m, dtype=dtype), tensor(m, dtype=dtype))


def picture(function):
    return lambda n, m: function(tensor(n, 4, 6, 6))


def each(function):
    return lambda x, *others: te.compute(
        x.shape, lambda i, j: function(x[i, j], *(other[j] for other in others))
    )


def nonzero(function):
    return lambda a, b: function(a, b * 2 + 1)


def in_range(limit, *shape):
    return topi.floor_mod(tensor(*shape, dtype="int64"), tirx.const(limit, "int64"))


WINDOW = (3, 3), (2, 2), (1, 1), (1, 1, 1, 1)
FLOAT_FUNCTIONS = (
    "exp erf tanh sigmoid sin cos tan sinh cosh asinh atan floor ceil trunc round abs sign "
    "negative isnan isinf isfinite fast_exp fast_tanh fast_erf"
)
POSITIVE_FUNCTIONS = "log log2 log10 sqrt rsqrt acosh"
REDUCTIONS = "sum max min prod"

OPERATORS = {
    **{name: unary(getattr(topi, name)) for name in FLOAT_FUNCTIONS.split()},
    **{
        name: unary(lambda x, name=name: getattr(topi, name)(x * x + 1.0))
        for name in POSITIVE_FUNCTIONS.split()
    },
    **{
        name: unary(lambda x, name=name: getattr(topi, name)(x, axis=1))
        for name in REDUCTIONS.split()
    },
    "argmax": unary(lambda x: topi.cast(topi.argmax(x, 1), "int32")),
    "argmin": unary(lambda x: topi.cast(topi.argmin(x, 0), "int32")),
    "any": unary(lambda x: topi.any(x, axis=1), "bool"),
    "all": unary(lambda x: topi.all(x, axis=0), "bool"),
    "add": binary(topi.add, "float16"),
    "multiply": binary(topi.multiply, "int8"),
    "divide": binary(topi.divide, "float64"),
    "maximum": binary(topi.maximum, "uint8"),
    "power": binary(lambda a, b: topi.power(topi.abs(a), b)),
    "less": binary(topi.less),
    "logical_xor": binary(topi.logical_xor, "bool"),
    "bitwise_and": binary(lambda a, b: topi.bitwise_and(topi.bitwise_not(a), b), "int16"),
    "right_shift": binary(lambda a, b: topi.right_shift(a, topi.bitwise_and(b, 3)), "int32"),
    "floor_divide": binary(nonzero(topi.floor_divide), "int32"),
    "floor_mod": binary(nonzero(topi.floor_mod), "int64"),
    "truncating_divide": binary(nonzero(topi.divide), "int32"),
    "truncating_mod": binary(nonzero(topi.mod), "int32"),
    "float_floor_mod": binary(topi.floor_mod),
    "round_halves": unary(lambda x: topi.round(topi.cast(x, "float32") * 0.5), "int32"),
    "popcount": unary(each(tirx.popcount), "uint32"),
    "atan2": binary(each(tirx.atan2)),
    "cast": unary(lambda x: topi.cast(x * 9.0, "int32")),
    "reinterpret": unary(lambda x: topi.reinterpret(x, "uint32")),
    "clip": unary(lambda x: topi.clip(x, -0.5, 0.5)),
    "where": binary(lambda a, b: topi.where(topi.greater(a, b), a, b)),
    "transpose": unary(topi.transpose),
    "reshape": lambda n, m: topi.reshape(tensor(n, m), (m, n)),
    "flip": unary(lambda x: topi.flip(x, 1)),
    "concatenate": lambda n, m: topi.concatenate([tensor(n, m), tensor(n, 3)], 1),
    "stack": lambda n, m: topi.stack([tensor(n, m), tensor(n, m)], 1),
    "tile": unary(lambda x: topi.tile(x, (2, 3))),
    "repeat": unary(lambda x: topi.repeat(x, 3, 1)),
    "strided_slice": picture(lambda x: topi.strided_slice(x, [1, 0], [4, 5], [2, 3], [1, 2])),
    "take": lambda n, m: topi.take(tensor(9, m), tensor(n, dtype="int64"), 0, mode="wrap"),
    "gather": lambda n, m: topi.gather(tensor(n, 9), 1, in_range(9, n, m)),
    "scatter_elements": lambda n, m: topi.scatter_elements(
        tensor(n, 9), in_range(9, n, m), tensor(n, m), 1, "add"
    ),
    "one_hot": lambda n, m: topi.one_hot(
        tensor(n, dtype="int32"), tirx.const(1.0), tirx.const(0.0), 5, -1, "float32"
    ),
    "trilu": unary(lambda x: topi.trilu(x, tirx.const(1, "int64"), True)),
    "cumsum": unary(lambda x: topi.cumsum(x, 1)),
    "searchsorted": lambda n, m: topi.searchsorted(topi.cumsum(topi.abs(tensor(m))), tensor(n)),
    "matmul": lambda n, m: topi.matmul(tensor(n, m), tensor(m, 20)),
    "dense": lambda n, m: nn.dense(tensor(n, m), tensor(20, m), tensor(20)),
    "dense_int8": lambda n, m: nn.dense(
        tensor(n, m, dtype="int8"), tensor(6, m, dtype="int8"), out_dtype="int32"
    ),
    "batch_matmul": lambda n, m: nn.batch_matmul(tensor(2, n, m), tensor(2, 5, m)),
    "einsum": lambda n, m: topi.einsum("ij,kj->ki", tensor(n, 6), tensor(3, 6)),
    "relu": unary(nn.relu),
    "leaky_relu": unary(lambda x: nn.leaky_relu(x, 0.1)),
    "softmax": unary(nn.softmax),
    "log_softmax": unary(nn.log_softmax),
    "layer_norm": lambda n, m: nn.layer_norm(tensor(n, m), tensor(m), tensor(m), [1]),
    "rms_norm": lambda n, m: nn.rms_norm(tensor(n, m), tensor(m), [1]),
    "group_norm": picture(lambda x: nn.group_norm(x, tensor(4), tensor(4), 2, 1, [2, 3])),
    "lrn": picture(lambda x: nn.lrn(x, 3)),
    "pad": unary(lambda x: nn.pad(x, (1, 2), (0, 3), 1.5)),
    "mirror_pad": picture(lambda x: nn.mirror_pad(x, (0, 0, 1, 2), (0, 0, 2, 1))),
    "dilate": unary(lambda x: nn.dilate(x, (1, 2))),
    "conv1d": lambda n, m: nn.conv1d(tensor(n, 3, 9), tensor(4, 3, 3), 2, 1),
    "conv2d_nchw": picture(lambda x: nn.conv2d_nchw(x, tensor(5, 4, 3, 3), 1, 1, 1)),
    "conv2d_nhwc": picture(lambda x: nn.conv2d_nhwc(x, tensor(3, 3, 6, 8), 2, 1, 1)),
    "depthwise_conv2d": picture(lambda x: nn.depthwise_conv2d_nchw(x, tensor(4, 2, 3, 3), 1, 1, 1)),
    "conv2d_transpose": picture(
        lambda x: nn.conv2d_transpose_nchw(x, tensor(4, 2, 3, 3), (2, 2), 1, "float32", (0, 0))
    ),
    "max_pool2d": picture(lambda x: nn.pool2d(x, *WINDOW, "max")),
    "avg_pool2d": picture(lambda x: nn.pool2d(x, *WINDOW, "avg", count_include_pad=False)),
    "adaptive_pool": picture(lambda x: nn.adaptive_pool(x, (4, 4), "avg")),
    "depth_to_space": picture(lambda x: nn.depth_to_space(x, 2)),
    "upsampling": picture(lambda x: nn.upsampling(x, 2, 2)),
    "resize2d": picture(lambda x: image.resize2d(x, (0, 0, 0, 0), (4, 9))),
}
