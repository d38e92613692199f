from collections.abc import Sequence
from typing import Literal

from . import _native
from ._arguments import (
    StrPath,
    choice_of,
    device_id_of,
    names_of,
    path_of,
    require_backend,
    threads_of,
)
from ._errors import InvalidArgumentError
from ._log import forward_warnings
from ._model import Model, Network
from ._profile import Profile
from ._source import Clipping, Precision, Schema, Source
from ._tensors import (
    Arrays,
    Feed,
    Shapes,
    check_known,
    check_types,
    dense_arrays,
    info_of,
    resolve_types,
    types_of,
)


def write_bundle(
    model: StrPath,
    folder: StrPath,
    *,
    input_shapes: Shapes | None = None,
    inputs: Feed | None = None,
    name: str = "",
    entry_name: str = "",
    api: Literal["static", "dynamic"] = "static",
    shared: bool = False,
    main: bool = False,
    weights_text: bool = False,
    target: str = "",
    mcpu: str = "",
    mattr: str = "",
    float_abi: str = "",
    mabi: str = "",
    pic: bool | None = None,
    num_threads: int | None = None,
    weights: StrPath | None = None,
    outputs: Sequence[str] = (),
    precision: Precision = "fp32",
    keep_precision: Sequence[str] = (),
    profile: Profile | StrPath | None = None,
    schema: Schema = "asymmetric",
    clipping: Clipping = "none",
    backend: str = "CPU",
    gpu_arch: Sequence[str] = (),
    allow_tf32: bool = False,
) -> None:
    """Writes what model-compiler does: an object, a header and weights for a C program.

    Args:
        inputs: Instead of `input_shapes`, a feed that fixes the shapes, and values that decide one.
        name: Of the files and the macros. Default: the model's.
        entry_name: Of the function. Default: `name`.
        api: Whether a program learns sizes and offsets from macros or from a structure.
        shared: Also writes the library and the manifest that `load_bundle` needs.
        main: Also writes a main.c that checks the bundle on `inputs`.
        weights_text: Also writes the weights as a C initializer.
        target: A triple, such as "aarch64-linux-gnu". Default: this machine.
        mcpu: A processor, or several between commas to choose from at run time.
        float_abi: "soft" or "hard", for 32-bit Arm.
        mabi: The calling convention, such as "aapcs".
        pic: Whether the code is position-independent. Default: where there is an operating system.
        num_threads: For compiling. A bundle's caller chooses the threads that run it.
        backend: "CUDA" or "OpenCL" writes a GPU bundle instead, which `load_bundle` takes as it is.

    The other arguments are those of `compile`.
    """
    if inputs is not None and input_shapes is not None:
        raise InvalidArgumentError("give either inputs or input_shapes")
    if main and inputs is None:
        raise InvalidArgumentError("main needs inputs to check the bundle on")
    require_backend(backend, "CPU", mcpu=mcpu, mattr=mattr)
    require_backend(backend, "CUDA", gpu_arch=gpu_arch, allow_tf32=allow_tf32)
    bundle = _native.BundleOptions()
    bundle.backend, bundle.name, bundle.entry_name = backend, name, entry_name
    bundle.api = choice_of("api", api, _native.BundleApi)
    bundle.shared, bundle.weights_text, bundle.pic = shared, weights_text, pic
    bundle.target, bundle.float_abi, bundle.mabi = target, float_abi, mabi
    try:
        source = Source(
            model, weights=weights, num_threads=num_threads, outputs=outputs, mcpu=mcpu, mattr=mattr
        )
        source.set_precision(precision, keep_precision, profile, schema, clipping)
        source.options.set_gpu(names_of("gpu_arch", gpu_arch), allow_tf32)
        if inputs is None:
            arrays, types = {}, resolve_types(source.inputs, input_shapes or {})
        else:
            arrays = dense_arrays(inputs)
            types = types_of(arrays)
        _native.write_bundle(
            source.instantiate(types, arrays),
            path_of("folder", folder),
            bundle,
            types,
            arrays if main else None,
            source.options,
        )
    finally:
        forward_warnings()


def load_bundle(
    folder: StrPath, *, name: str = "", num_threads: int | None = None, device_id: int = 0
) -> Model:
    """Loads a shared bundle, whose shapes are fixed. `name` chooses among several in the folder.

    A GPU bundle runs on that device of its backend which `device_id` names.
    A bundle is a program: load only those that you would run.
    """
    threads = threads_of(num_threads)
    try:
        runner = _native.Runner.load(
            path_of("folder", folder), name, device_id_of(device_id), threads
        )
    finally:
        forward_warnings()
    network = Network(runner, threads)
    inputs = tuple(info_of(*port) for port in runner.inputs())
    expected = {info.name: (info.dtype, info.shape) for info in inputs}

    def network_for(arrays: Arrays) -> Network:
        if {key: (array.dtype, array.shape) for key, array in arrays.items()} != expected:
            check_known(inputs, arrays)
            check_types(inputs, types_of(arrays))
        return network

    return Model(inputs, tuple(info_of(*port) for port in runner.outputs()), network_for)
