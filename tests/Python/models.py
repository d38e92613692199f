"""Small ONNX files, written field by field so that the tests need no ONNX package."""

import numpy as np

DATA_TYPES = {
    "float32": 1,
    "uint8": 2,
    "int8": 3,
    "uint16": 4,
    "int16": 5,
    "int32": 6,
    "int64": 7,
    "bool": 9,
    "float16": 10,
    "float64": 11,
    "uint32": 12,
    "uint64": 13,
    "bfloat16": 16,
}


def varint(number):
    rest = number >> 7
    return bytes([number & 127 | 128]) + varint(rest) if rest else bytes([number])


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def fields(number, values):
    return b"".join(field(number, value) for value in values)


def port(name, dtype, shape):
    extents = [b"" if n is None else field(1 if isinstance(n, int) else 2, n) for n in shape]
    return field(1, name) + field(
        2, field(1, field(1, DATA_TYPES[dtype]) + field(2, fields(1, extents)))
    )


def node(operator, inputs, output):
    return fields(1, inputs) + field(2, output) + field(3, output) + field(4, operator)


def initializer(name, array):
    header = fields(1, array.shape) + field(2, DATA_TYPES[array.dtype.name])
    return header + field(8, name) + field(9, array.tobytes())


def write(path, inputs, nodes, outputs, constants=()):
    graph = (
        fields(1, [node(*each) for each in nodes])
        + fields(5, [initializer(*each) for each in constants])
        + fields(11, [port(*each) for each in inputs])
        + fields(12, [port(*each) for each in outputs])
    )
    path.write_bytes(field(1, 8) + field(7, graph) + field(8, field(2, 17)))
    return path


def elementwise(folder, operator, dtype, shape):
    """y = operator(x)."""
    return write(
        folder / "unary.onnx",
        [("x", dtype, shape)],
        [(operator, ["x"], "y")],
        [("y", dtype, shape)],
    )


def reshape(folder):
    return write(
        folder / "reshape.onnx",
        [("x", "float32", [12]), ("shape", "int64", [2])],
        [("Reshape", ["x", "shape"], "y")],
        [("y", "float32", [None, None])],
    )


def random(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


class Dense:
    """y = relu(x @ w), for any number of rows."""

    def __init__(self, folder, width=64):
        self.weights = random(width, width, seed=1) / np.float32(np.sqrt(width))
        self.path = write(
            folder / "dense.onnx",
            [("x", "float32", ["rows", width])],
            [("MatMul", ["x", "w"], "product"), ("Relu", ["product"], "y")],
            [("y", "float32", ["rows", width])],
            [("w", self.weights)],
        )

    def error(self, model, rows=3, seed=0):
        """The relative 2-norm error of a run."""
        x = random(rows, len(self.weights), seed=seed)
        expected = np.maximum(x.astype(np.float64) @ self.weights, 0)
        y = model.run({"x": x})["y"]
        assert (y.dtype, y.shape) == (np.float32, expected.shape)
        return np.linalg.norm(y - expected) / np.linalg.norm(expected)

    def check(self, model, rows=3, seed=0):
        assert self.error(model, rows, seed) < 1e-4
