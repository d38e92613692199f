"""Convolutions, pools, normalizations and Resize, where runtimes have given wrong answers."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

Array = np.ndarray[Any, Any]
Case = tuple[str, onnx.ModelProto, dict[str, Array], list[Array]]


def floats(values: Any) -> Array:
    return np.array(values, np.float32)


def row(*values: float) -> Array:
    """A 1-D image of one channel."""
    return floats([[values]])


def noise(*shape: int) -> Array:
    return floats(np.random.default_rng(shape).integers(-8, 9, shape) / 4)


def graph_case(
    name: str,
    nodes: Sequence[onnx.NodeProto],
    x: Array,
    constants: dict[str, Array],
    expected: Sequence[Array],
    opset: int = 22,
) -> Case:
    def declare(value: str, like: Array) -> onnx.ValueInfoProto:
        kind = helper.np_dtype_to_tensor_dtype(like.dtype)
        return helper.make_tensor_value_info(value, kind, like.shape)

    graph = helper.make_graph(
        nodes,
        "case",
        [declare("x", x)],
        [declare(*output) for output in zip(nodes[-1].output, expected, strict=True)],
        [numpy_helper.from_array(array, key) for key, array in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)
    return name, model, {"x": x}, list(expected)


def node_case(
    name: str,
    operator: str,
    operands: Sequence[Array | None],
    *expected: Array,
    opset: int = 22,
    **attributes: Any,
) -> Case:
    """The first operand is the model's input, and the others are constants."""
    x, *rest = operands
    assert x is not None
    constants = {f"c{i}": array for i, array in enumerate(rest) if array is not None}
    inputs = ["x"] + ["" if array is None else f"c{i}" for i, array in enumerate(rest)]
    node = helper.make_node(operator, inputs, [f"y{i}" for i in range(len(expected))], **attributes)
    return graph_case(name, [node], x, constants, expected, opset)


def full_transposed(x: Array, weights: Array, stride: int, dilation: int = 1) -> Array:
    """An uncropped 1-D transposed convolution of one group."""
    length = (x.shape[2] - 1) * stride + (weights.shape[2] - 1) * dilation + 1
    y = np.zeros((x.shape[0], weights.shape[1], length), np.float32)
    for place, tap in np.ndindex(x.shape[2], weights.shape[2]):
        y[:, :, place * stride + tap * dilation] += x[:, :, place] @ weights[:, :, tap]
    return y


def convolutions() -> Iterator[Case]:
    # The window reaches over 3 elements, so one is padded.
    for auto_pad, y in [("SAME_UPPER", row(31, 53, 5)), ("SAME_LOWER", row(20, 42, 64))]:
        yield node_case(
            f"conv_{auto_pad.lower()}_strided_dilated",
            "Conv",
            [row(1, 2, 3, 4, 5, 6), row(1, 10)],
            y,
            auto_pad=auto_pad,
            strides=[2],
            dilations=[2],
        )

    x, weights = noise(1, 2, 3), noise(2, 2, 3)
    full = full_transposed(x, weights, 2)
    for name, attributes, y in [
        ("same_upper", {"auto_pad": "SAME_UPPER"}, full[..., :6]),
        ("same_lower", {"auto_pad": "SAME_LOWER"}, full[..., 1:]),
        ("output_shape", {"output_shape": [4]}, full[..., 2:6]),
    ]:
        yield node_case(
            f"conv_transpose_{name}", "ConvTranspose", [x, weights], y, strides=[2], **attributes
        )

    bias = noise(4)
    groups = [full_transposed(x[:, [g]], weights[[g]], 3, 2) for g in range(2)]
    y = np.pad(np.concatenate(groups, 1), [(0, 0), (0, 0), (0, 2)])[..., 1:] + bias[:, None]
    yield node_case(
        "conv_transpose_grouped_dilated",
        "ConvTranspose",
        [x, weights, bias],
        y,
        group=2,
        strides=[3],
        dilations=[2],
        pads=[1, 0],
        output_padding=[2],
    )

    scale, shift, mean, variance = floats([[2, -3], [1, 0.5], [0.25, -1], [4, 9]])[..., None]
    statistics = {"s": scale, "b": shift, "m": mean, "v": variance}
    yield graph_case(
        "batch_norm_after_conv_transpose",
        [
            helper.make_node("ConvTranspose", ["x", "w"], ["t"], strides=[2]),
            helper.make_node("BatchNormalization", ["t", *statistics], ["y"]),
        ],
        x,
        {"w": weights} | {key: array.ravel() for key, array in statistics.items()},
        [floats((full - mean) / np.sqrt(variance + 1e-5) * scale + shift)],
    )


def pools() -> Iterator[Case]:
    # The last window holds the 6, one pad, and one place that only ceil_mode adds.
    for counted, y in [(0, row(1.5, 3, 5, 6)), (1, row(1, 3, 5, 3))]:
        yield node_case(
            f"average_pool_ceil_count_include_pad_{counted}",
            "AveragePool",
            [row(1, 2, 3, 4, 5, 6)],
            y,
            kernel_shape=[3],
            strides=[2],
            pads=[1, 1],
            ceil_mode=1,
            count_include_pad=counted,
        )
    yield node_case(
        "max_pool_ceil_drops_window_in_padding",
        "MaxPool",
        [row(-1, -2, -3)],
        row(-1, -2),
        kernel_shape=[2],
        strides=[2],
        pads=[1, 1],
        ceil_mode=1,
    )
    yield node_case(
        "max_pool_indices_of_ties",
        "MaxPool",
        [floats([[[[0, 7], [7, 0]], [[1, 2], [3, 3]]]])],
        floats([[[[7]], [[3]]]]),
        np.array([[[[2]], [[5]]]], np.int64),
        kernel_shape=[2, 2],
        storage_order=1,
    )
    yield graph_case(
        "zero_pad_before_max_pool",
        [
            helper.make_node("Pad", ["x", "pads"], ["t"]),
            helper.make_node("MaxPool", ["t"], ["y"], kernel_shape=[2]),
        ],
        row(-1, -2),
        {"pads": np.array([0, 0, 1, 0, 0, 1], np.int64)},
        [row(0, -1, 0)],
    )
    large = np.full((1, 1, 4), 60000, np.float16)
    yield node_case("average_pool_f16", "AveragePool", [large], large[..., :1], kernel_shape=[4])


def normalizations() -> Iterator[Case]:
    x = noise(2, 2, 3)
    for opset, axes in [(11, (1, 2)), (13, (1,))]:
        y = np.exp(x) / np.exp(x).sum(axes, keepdims=True)
        yield node_case(f"softmax_opset_{opset}", "Softmax", [x], y, opset=opset, axis=1)

    signs = np.array([[1, -1, 1, -1]], np.float16)
    yield node_case("layer_norm_f16", "LayerNormalization", [signs * 1000, signs[0] ** 2], signs)

    x = floats([[[1], [3], [20], [10]]])
    for opset, scale, y in [(18, [2, 3], [-2, 2, 3, -3]), (21, [2, 3, 4, 5], [-2, 3, 4, -5])]:
        yield node_case(
            f"group_norm_opset_{opset}",
            "GroupNormalization",
            [x, floats(scale), floats(scale) * 0],
            floats(y).reshape(x.shape),
            opset=opset,
            num_groups=2,
            epsilon=0.0,
        )


def resizes() -> Iterator[Case]:
    # Linear interpolation of a ramp gives back the positions that it reads.
    ramp = floats(range(5))
    place = np.arange(3)
    half_pixel = (place + 0.5) * 5 / 3 - 0.5
    three = [ramp, None, None, np.array([3], np.int64)]
    for coordinates, operands, positions in [
        ("half_pixel", three, half_pixel),
        ("half_pixel_symmetric", [ramp, None, floats([0.5])], [1, 3]),
        ("pytorch_half_pixel", [ramp, None, None, np.array([1], np.int64)], [0]),
        ("align_corners", three, [0, 2, 4]),
        ("asymmetric", three, place * 5 / 3),
        ("tf_crop_and_resize", [ramp, floats([0.125, 1.25]), *three[2:]], [0.5, 2.75, 0]),
    ]:
        yield node_case(
            f"resize_{coordinates}",
            "Resize",
            operands,
            floats(positions),
            mode="linear",
            coordinate_transformation_mode=coordinates,
        )

    # The positions are 0, 1.25, 2.5 and 3.75.
    for rounding, picked in [
        ("round_prefer_floor", [0, 1, 2, 4]),
        ("round_prefer_ceil", [0, 1, 3, 4]),
        ("floor", [0, 1, 2, 3]),
        ("ceil", [0, 2, 3, 4]),
    ]:
        yield node_case(
            f"resize_{rounding}",
            "Resize",
            [ramp, None, None, np.array([4], np.int64)],
            floats(picked),
            coordinate_transformation_mode="asymmetric",
            nearest_mode=rounding,
        )
    yield node_case(
        "resize_opset_10",
        "Resize",
        [floats([0, 1]), floats([2])],
        floats([0, 0.5, 1, 1]),
        opset=10,
        mode="linear",
    )


def cases() -> Iterator[Case]:
    yield from convolutions()
    yield from pools()
    yield from normalizations()
    yield from resizes()
