import operator
from collections.abc import Callable, Sequence

import numpy as np

from . import _native
from ._arguments import StrPath, device_id_of, names_of, require_backend
from ._cache import ShapeCache
from ._errors import InvalidArgumentError
from ._log import forward_warnings
from ._profile import Profile
from ._source import Clipping, Precision, Schema, Source
from ._tensors import (
    Arrays,
    Feed,
    Shapes,
    TensorInfo,
    dense_arrays,
    dtype_of,
    is_fixed,
    resolve_types,
)


class Network:
    """A model's code for one set of shapes."""

    def __init__(self, runner: _native.Runner, threads: int) -> None:
        self._runner = runner
        self._threads = threads
        self._outputs = [
            (name, tuple(shape), dtype_of(name, dtype)) for name, dtype, shape in runner.outputs()
        ]

    def run(self, inputs: Arrays) -> Arrays:
        outputs = {name: np.empty(shape, dtype) for name, shape, dtype in self._outputs}
        self._runner.run(inputs, outputs, self._threads)
        return outputs


class Model:
    """What `compile` and `load_bundle` return. Any number of threads may run it at once."""

    def __init__(
        self,
        inputs: tuple[TensorInfo, ...],
        outputs: tuple[TensorInfo, ...],
        network_for: Callable[[Arrays], Network],
    ) -> None:
        self._inputs = inputs
        self._outputs = outputs
        self._network_for = network_for

    @property
    def inputs(self) -> tuple[TensorInfo, ...]:
        return self._inputs

    @property
    def outputs(self) -> tuple[TensorInfo, ...]:
        return self._outputs

    def run(self, inputs: Feed) -> Arrays:
        """Returns a new array for each output, by name. Compiles first if the shapes are new."""
        try:
            arrays = dense_arrays(inputs)
            return self._network_for(arrays).run(arrays)
        finally:
            forward_warnings()


def compile(
    model: StrPath,
    *,
    input_shapes: Shapes | None = None,
    num_threads: int | None = None,
    weights: StrPath | None = None,
    outputs: Sequence[str] = (),
    precision: Precision = "fp32",
    keep_precision: Sequence[str] = (),
    profile: Profile | StrPath | None = None,
    schema: Schema = "asymmetric",
    clipping: Clipping = "none",
    backend: str = "CPU",
    mcpu: str = "",
    mattr: str = "",
    cache_dir: StrPath | None = None,
    max_cached_shapes: int = 16,
    device_id: int = 0,
    gpu_arch: Sequence[str] = (),
    allow_tf32: bool = False,
) -> Model:
    """Compiles an ONNX file, a saved graph or a built-in network for this machine.

    Args:
        input_shapes: The shapes to compile for now. Open ones otherwise wait for the first run.
        num_threads: How many threads share each run of this model. Default: the usable cores.
        weights: A safetensors file for a built-in network, which is seeded without one.
        outputs: The tensors at which to cut the graph.
        precision: How floating-point tensors are stored. Inputs and outputs keep their types.
        keep_precision: Operator kinds and layer names that are neither converted nor quantized.
        profile: Quantizes to int8, with these ranges.
        schema: Where zero lies among an activation's 256 levels.
        clipping: How much of an activation's range is given up for finer steps.
        backend: "CPU", "CUDA", "OpenCL" or "Interpreter".
        mcpu: An LLVM processor name, such as "x86-64-v3".
        mattr: Features to add or remove, such as "-avx512f".
        cache_dir: A folder that keeps compiled networks from process to process.
        max_cached_shapes: How many of the most recently used shapes stay compiled.
        device_id: Which of the backend's devices runs it.
        gpu_arch: CUDA architectures, such as "sm_90". Default: those of this machine's GPUs.
        allow_tf32: Lets tensor cores multiply float32, with 10 bits of its fraction.
    """
    if operator.index(max_cached_shapes) < 1:
        raise InvalidArgumentError(f"max_cached_shapes must be at least 1, not {max_cached_shapes}")
    require_backend(backend, "CPU", mcpu=mcpu, mattr=mattr)
    require_backend(backend, "CUDA", gpu_arch=gpu_arch, allow_tf32=allow_tf32)
    try:
        source = Source(
            model,
            weights=weights,
            num_threads=num_threads,
            outputs=outputs,
            cache_dir=cache_dir,
            mcpu=mcpu,
            mattr=mattr,
        )
        source.set_precision(precision, keep_precision, profile, schema, clipping)
        options = source.options
        options.set_device(backend, device_id_of(device_id))
        options.set_gpu(names_of("gpu_arch", gpu_arch), allow_tf32)

        def compile_network(instance: _native.Instance) -> Network:
            return Network(_native.Runner.compile(instance, options), options.threads)

        cache = ShapeCache(source, compile_network, max_cached_shapes)
        if input_shapes or all(map(is_fixed, source.inputs)):
            cache.prepare(resolve_types(source.inputs, input_shapes or {}))
        return Model(source.inputs, source.outputs(), cache.get)
    finally:
        forward_warnings()
