"""Quantized models, whose every convolution and matmul must run in integers.

The scales are powers of two, so the expected values are exact.
"""

import numpy as np
import torch
from onnx import helper, numpy_helper

f32, i8, u8 = np.float32, np.int8, np.uint8


class Model:
    """An operand of a node is a name, or an array that becomes an initializer."""

    def __init__(self, **inputs):
        self.inputs = {name: np.asarray(x) for name, x in inputs.items()}
        self.nodes, self.constants = [], []

    def name_of(self, operand):
        if isinstance(operand, str):
            return operand
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(operand), name))
        return name

    def add(self, operator, *operands, **attributes):
        result = f"v{len(self.nodes)}"
        names = [self.name_of(operand) for operand in operands]
        self.nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def round_trip(self, x, *parameters):
        parameters = [self.name_of(parameter) for parameter in parameters]
        return self.add("DequantizeLinear", self.add("QuantizeLinear", x, *parameters), *parameters)

    def case(self, name, expected):
        """The output is the last node's."""

        def port(name, x):
            kind = helper.np_dtype_to_tensor_dtype(x.dtype)
            return helper.make_tensor_value_info(name, kind, x.shape)

        inputs = [port(*item) for item in self.inputs.items()]
        output = port(self.nodes[-1].output[0], expected)
        graph = helper.make_graph(self.nodes, "g", inputs, [output], self.constants)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        return name, helper.make_model(graph, opset_imports=opsets), self.inputs, [expected]


def random(rng, kind, *shape):
    return rng.integers(np.iinfo(kind).min, np.iinfo(kind).max, shape, kind, endpoint=True)


def real(x, scale, zero_point):
    return (np.float64(x) - zero_point) * scale


def quantize(x, scale, zero_point):
    limits = np.iinfo(zero_point.dtype)
    steps = np.rint(x / scale) + zero_point
    return steps.clip(limits.min, limits.max).astype(zero_point.dtype)


def round_trip(x, *parameters):
    return real(quantize(x, *parameters), *parameters)


def conv(x, w, **options):
    return torch.conv2d(torch.tensor(x), torch.tensor(w), **options).numpy()


def by_filter(vector):
    return vector.reshape(-1, 1, 1, 1)


def integer_cases(rng):
    x, w, w_zeros = random(rng, i8, 1, 4, 2, 3), random(rng, u8, 4, 2, 2, 2), random(rng, u8, 4)
    m = Model(x=x, zero=i8(-7))
    m.add("ConvInteger", "x", w, "zero", w_zeros, pads=[1, 1, 1, 1], strides=[2, 2], group=2)
    y = conv(real(x, 1, -7), real(w, 1, by_filter(w_zeros)), padding=1, stride=2, groups=2)
    yield m.case("conv_pads_with_a_late_zero_point", np.int32(y))

    a, b = random(rng, i8, 2, 3), random(rng, u8, 2, 3, 2)
    a_zeros, b_zeros = random(rng, i8, 2), random(rng, u8, 2, 1, 2)
    m = Model(a=a, b=b)
    m.add("MatMulInteger", "a", "b", a_zeros, b_zeros)
    y = real(a, 1, a_zeros[:, None]) @ real(b, 1, b_zeros)
    yield m.case("matmul_with_zero_points_by_row_and_column", np.int32(y))

    x, w = f32([[-16, 3.3, 47.75], [0, 20, -1.1]]), random(rng, i8, 3, 2)
    m = Model(x=x)
    m.nodes.append(helper.make_node("DynamicQuantizeLinear", ["x"], ["q", "scale", "zero"]))
    sums = m.add("Cast", m.add("MatMulInteger", "q", w, "zero"), to=1)
    m.add("Mul", sums, "scale")
    yield m.case("dynamic_quantization", f32(round_trip(x, 0.25, u8(64)) @ w))


def qlinear_cases(rng):
    x, w = random(rng, u8, 1, 2, 2, 2), random(rng, i8, 2, 2, 2, 2)
    scales, bias = f32([0.5, 0.25]), np.int32([900, -700])
    m = Model(x=x)
    operands = ["x", f32(0.5), u8(120), w, scales, i8([0, 0]), f32(16), u8(101), bias]
    m.add("QLinearConv", *operands, pads=[1, 1, 1, 1])
    y = conv(real(x, 0.5, 120), real(w, by_filter(scales), 0), padding=1)
    y += (bias * scales * 0.5)[:, None, None]
    yield m.case("qlinear_conv", quantize(y, 16, u8(101)))

    # The products are 0.5, 1.5 and 300 steps: ties go to even before the zero point is added.
    m = Model(a=i8([1, 3]))
    b = i8([[1, 0, 0], [0, 1, 100]])
    m.add("QLinearMatMul", "a", f32(1), i8(0), b, f32([1, 1, 2]), i8([0, 0, 0]), f32(2), i8(1))
    yield m.case("qlinear_matmul_rounds_and_saturates", i8([1, 3, 127]))

    x, w, bias = random(rng, u8, 1, 3, 2, 2), random(rng, i8, 2, 3), np.int32([50, -90])
    m = Model(x=x)
    narrow, wide = (f32(1), u8(128)), (f32(2), u8(100))
    ort = {"domain": "com.microsoft"}
    doubled = m.add("QLinearAdd", "x", *narrow, "x", *narrow, *wide, **ort)
    means = m.add("Flatten", m.add("QLinearGlobalAveragePool", doubled, *wide, *narrow, **ort))
    m.add("QGemm", means, *narrow, w, scales, i8([0, 0]), bias, transB=1, **ort)
    y = round_trip(round_trip(2 * real(x, *narrow), *wide).mean((2, 3)), *narrow)
    yield m.case("onnx_runtime_operators", f32((y @ w.T + bias) * scales))


def qdq_cases(rng):
    scales, bias = f32([1 / 64, 1 / 128]), np.int32([90, -70])
    for zero_point in [u8(131), i8(3)]:
        x, w = f32(rng.normal(0, 9, (1, 2, 3, 3))), random(rng, i8, 2, 2, 2, 2)
        step = (f32(0.5), zero_point)
        m = Model(x=x)
        weights = m.add("DequantizeLinear", w, scales, i8([0, 0]), axis=0)
        biases = m.add("DequantizeLinear", bias, scales / 2, axis=0)
        value, y = "x", x
        for _ in range(2):
            value = m.add("Conv", m.round_trip(value, *step), weights, biases)
            y = conv(round_trip(y, *step), real(w, by_filter(scales), 0))
            y += (bias * scales / 2)[:, None, None]
        yield m.case(f"qdq_convs_of_{zero_point.dtype}", f32(y))

    x, w = f32(rng.normal(0, 9, (2, 3))), random(rng, u8, 2, 3)
    m = Model(x=x)
    weights = m.add("DequantizeLinear", w, scales, u8([120, 135]), axis=0)
    m.add("Gemm", m.round_trip("x", *step), weights, transB=1)
    y = round_trip(x, *step) @ real(w.T, scales, u8([120, 135]))
    yield m.case("qdq_gemm_with_asymmetric_weights", f32(y))

    x = f32(rng.normal(0, 9, (2, 2, 3)))
    m = Model(x=x)
    rounded = m.round_trip("x", *step)
    m.add("MatMul", rounded, m.add("Transpose", rounded, perm=[0, 2, 1]))
    y = round_trip(x, *step)
    yield m.case("qdq_matmul_of_two_activations", f32(y @ y.transpose(0, 2, 1)))


def block_cases():
    x = f32([[1, 2, 3, 4, 5e6]])
    m = Model(x=x)
    parameters = [f32([[0.5, 2, 4]]), np.int16([[0, 10, -10]])]
    m.add("QuantizeLinear", "x", *parameters, axis=-1, block_size=2)
    yield m.case("last_block_is_short", np.int16([[2, 4, 12, 12, 32767]]))


def cases():
    rng = np.random.default_rng(0)
    yield from integer_cases(rng)
    yield from qlinear_cases(rng)
    yield from qdq_cases(rng)
    yield from block_cases()
