"""scikit-learn's handwritten digits of 8x8 pixels, and an untrained network for them."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from PIL import Image
from sklearn.datasets import load_digits

HELD_OUT_EVERY = 5
DARKEST = 16


def write_images(train: Path, held_out: Path) -> None:
    """Writes PNG files, in a folder for each digit."""
    digits = load_digits()
    for index, (pixels, digit) in enumerate(zip(digits.images, digits.target, strict=True)):
        folder = (held_out if index % HELD_OUT_EVERY == 0 else train) / str(digit)
        folder.mkdir(parents=True, exist_ok=True)
        grey = np.round(pixels * 255 / DARKEST).astype(np.uint8)
        Image.fromarray(grey).save(folder / f"{index}.png")


def write_network(path: Path, seed: int) -> None:
    """Two convolutions, each with BatchNorm and ReLU, then a max pool and a linear layer."""
    random = np.random.default_rng(seed)
    nodes: list[onnx.NodeProto] = []
    initializers: list[onnx.TensorProto] = []

    def layer(operator: str, inputs: list[str], **attributes: object) -> str:
        name = f"{operator}{len(nodes)}"
        nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def parameter(values: np.ndarray) -> str:
        name = f"parameter{len(initializers)}"
        initializers.append(numpy_helper.from_array(values.astype(np.float32), name))
        return name

    def weights(*shape: int) -> str:
        return parameter(random.normal(0, np.prod(shape[1:]) ** -0.5, shape))

    x = "images"
    for inputs, outputs in [(1, 16), (16, 32)]:
        x = layer("Conv", [x, weights(outputs, inputs, 3, 3)], pads=[1, 1, 1, 1])
        vectors = [parameter(np.full(outputs, start)) for start in (1, 0, 0, 1)]
        x = layer("Relu", [layer("BatchNormalization", [x, *vectors])])
    x = layer("Flatten", [layer("MaxPool", [x], kernel_shape=[2, 2], strides=[2, 2])])
    x = layer("Gemm", [x, weights(10, 32 * 4 * 4), parameter(np.zeros(10))], transB=1)

    images = helper.make_tensor_value_info("images", onnx.TensorProto.FLOAT, ["batch", 1, 8, 8])
    logits = helper.make_tensor_value_info(x, onnx.TensorProto.FLOAT, ["batch", 10])
    graph = helper.make_graph(nodes, "digits", [images], [logits], initializers)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)
