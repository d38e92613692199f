"""ONNX Runtime's static quantizer, at the settings that it runs fastest."""

import logging
from pathlib import Path

import numpy as np
import onnx
from onnxruntime.quantization import QuantFormat, QuantType, quantize_static

from harness.cli import BenchmarkError

FLOAT_OPERATORS = {"Add", "Conv", "Gemm", "GlobalAveragePool", "MatMul", "Relu"}


class _OneSample:
    """A calibration data reader with one set of inputs."""

    def __init__(self, inputs: dict[str, np.ndarray]) -> None:
        self._remaining = iter([inputs])

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._remaining, None)


def quantize(source: Path, target: Path, inputs: dict[str, np.ndarray]) -> None:
    # The quantizer advises a pre-processing step, whose folding the exporter has already done.
    logging.getLogger().setLevel(logging.ERROR)
    quantize_static(
        source,
        target,
        _OneSample(inputs),
        # QDQ is fused into the same operators at load time; this form shows them in the file.
        quant_format=QuantFormat.QOperator,
        activation_type=QuantType.QUInt8,
        weight_type=QuantType.QInt8,
        per_channel=True,
        # Seven-bit weights are as fast, and keep its AVX2 kernels from saturating.
        reduce_range=True,
    )
    left = FLOAT_OPERATORS.intersection(node.op_type for node in onnx.load(target).graph.node)
    if left:
        raise BenchmarkError(f"ONNX Runtime left {', '.join(sorted(left))} in floating point")
