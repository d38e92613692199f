"""How each peer runs a model fastest. Each imports its own package, and no other's."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from harness.cells import MOBILE_MODELS, Cell
from harness.seeded_models import SeededModel

Run = Callable[[], Any]  # One inference, which returns the output as an array.

PACKAGES = {
    "ONNX Runtime": "onnxruntime",
    "OpenVINO": "openvino",
    "PyTorch": "torch",
    "ncnn": "ncnn",
}


def entrants(cell: Cell) -> list[str]:
    names = list(PACKAGES)
    if cell.precision == "bf16":
        names.remove("ONNX Runtime")
    if cell.model not in MOBILE_MODELS:
        names.remove("ncnn")
    return names


def _read_inputs(model: SeededModel) -> dict[str, Any]:
    return {name: np.load(path) for name, path in model.inputs.items()}


def _load_onnx_runtime(model: SeededModel, precision: str, threads: int) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model.onnx(precision), options, ["CPUExecutionProvider"])
    inputs = _read_inputs(model)
    return lambda: session.run(None, inputs)[0]


def import_openvino() -> Any:
    # With this package at hand, OpenVINO reports every import over the network.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    return openvino


def compile_with_openvino(model: SeededModel, precision: str, settings: dict[str, Any]) -> Any:
    if precision != "int8":
        # Left alone, it computes in bf16 wherever the processor can.
        settings = settings | {"INFERENCE_PRECISION_HINT": "f32" if precision == "fp32" else "bf16"}
    return import_openvino().Core().compile_model(model.onnx(precision), "CPU", settings)


def _load_openvino(model: SeededModel, precision: str, threads: int) -> Run:
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads}
    request = compile_with_openvino(model, precision, settings).create_infer_request()
    inputs = _read_inputs(model)
    return lambda: request.infer(inputs, share_inputs=True, share_outputs=True)[0]


def _load_pytorch(model: SeededModel, precision: str, threads: int) -> Run:
    import torch
    from torch.jit._freeze import freeze
    from torch.jit._serialization import load

    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    torch.backends.quantized.engine = "x86"
    # It packs the weights once, and fuses what follows a convolution.
    torch.jit.enable_onednn_fusion(precision != "int8")

    layout = {
        "dtype": torch.bfloat16 if precision == "bf16" else torch.float32,
        "memory_format": torch.channels_last,
    }
    network = freeze(load(model.torchscript(precision)).to(**layout))
    tensors = map(torch.from_numpy, _read_inputs(model).values())
    inputs = [tensor.to(**layout) if tensor.dim() == 4 else tensor for tensor in tensors]
    return lambda: network(*inputs).float().numpy()


def _load_ncnn(model: SeededModel, precision: str, threads: int) -> Run:
    import ncnn

    network = ncnn.Net()
    network.opt.num_threads = threads
    # By default it uses 16 bits where the processor has them.
    network.opt.use_fp16_packed = network.opt.use_fp16_storage = False
    network.opt.use_fp16_arithmetic = network.opt.use_bf16_storage = False
    # Pools, as in its own benchmark.
    pools = ncnn.UnlockedPoolAllocator(), ncnn.PoolAllocator()
    if network.load_param(str(model.ncnn_graph)) or network.load_model(str(model.ncnn_weights)):
        raise OSError(f"cannot read {model.ncnn_graph} or its weights")
    (image,) = _read_inputs(model)["input"]  # It has no batch dimension.

    def run() -> Any:
        with network.create_extractor() as extractor:
            extractor.set_blob_allocator(pools[0])
            extractor.set_workspace_allocator(pools[1])
            extractor.input("in0", ncnn.Mat(image))
            _, output = extractor.extract("out0")
            return np.array(output).reshape(1, -1)

    return run


LOADERS: dict[str, Callable[[SeededModel, str, int], Run]] = {
    "ONNX Runtime": _load_onnx_runtime,
    "OpenVINO": _load_openvino,
    "PyTorch": _load_pytorch,
    "ncnn": _load_ncnn,
}
