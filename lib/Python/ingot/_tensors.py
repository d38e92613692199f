"""A model's inputs and outputs: what it declares, and the arrays that it is given."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._errors import InvalidArgumentError, UnsupportedError

Arrays: TypeAlias = dict[str, NDArray[Any]]
Feed: TypeAlias = Mapping[str, NDArray[Any] | np.generic]
Shapes: TypeAlias = Mapping[str, Sequence[int]]
# The name of each input's dtype, and its shape.
Types: TypeAlias = dict[str, tuple[str, tuple[int, ...]]]


@dataclass(frozen=True)
class TensorInfo:
    """An input or an output, as the model declares it. What it does not declare is None.

    An open dimension is its name, or None if it has no name.
    """

    name: str
    dtype: np.dtype[Any] | None
    shape: tuple[int | str | None, ...] | None


def info_of(name: str, dtype: str | None, shape: Sequence[int | str] | None) -> TensorInfo:
    return TensorInfo(
        name,
        None if dtype is None else dtype_of(name, dtype),
        None if shape is None else tuple(None if extent == "" else extent for extent in shape),
    )


def dtype_of(tensor: str, name: str) -> np.dtype[Any]:
    try:
        return np.dtype(name)
    except TypeError:
        raise UnsupportedError(
            f"{tensor!r} is {name}, which NumPy knows only after `import ml_dtypes`"
        ) from None


def dense_arrays(feed: Feed) -> Arrays:
    """Makes each value contiguous and native in byte order. Copies only those that are not."""
    try:
        items = feed.items()
    except AttributeError:
        raise InvalidArgumentError(
            f"the inputs must be a dict of arrays by name, not {type(feed).__name__}"
        ) from None
    return {
        name: value
        if type(value) is np.ndarray and value.flags.c_contiguous and value.dtype.isnative
        else _dense(name, value)
        for name, value in items
    }


def _dense(name: str, value: object) -> NDArray[Any]:
    if not isinstance(value, np.ndarray | np.generic):
        raise InvalidArgumentError(
            f"the input {name!r} must be a NumPy array, not {type(value).__name__}"
        )
    if isinstance(value, np.ma.MaskedArray):
        raise InvalidArgumentError(f"the input {name!r} has a mask, which would be lost")
    native = value.dtype if value.dtype.isnative else value.dtype.newbyteorder()
    return np.asarray(value, native, order="C")


def types_of(arrays: Arrays) -> Types:
    return {name: (array.dtype.name, array.shape) for name, array in arrays.items()}


def check_types(inputs: Sequence[TensorInfo], types: Types) -> None:
    """Requires each of `inputs`, with a type that fits."""
    for name in types:
        if not isinstance(name, str):
            raise InvalidArgumentError(f"an input's name must be a str, not {name!r}")
    for info in inputs:
        if info.name not in types:
            raise InvalidArgumentError(f"the input {info.name!r} is missing; given: {list(types)}")
        dtype, shape = types[info.name]
        if info.dtype is not None and dtype != info.dtype.name:
            raise InvalidArgumentError(f"the input {info.name!r} must be {info.dtype}, not {dtype}")
        if not _fits(info, shape):
            raise InvalidArgumentError(
                f"the input {info.name!r} must have the shape {info.shape}, not {shape}"
            )


def _fits(info: TensorInfo, shape: tuple[int, ...]) -> bool:
    return info.shape is None or (
        len(shape) == len(info.shape)
        and all(a == b or not isinstance(a, int) for a, b in zip(info.shape, shape, strict=True))
    )


def check_known(inputs: Sequence[TensorInfo], given: Mapping[str, object]) -> None:
    names = [info.name for info in inputs]
    for name in given:
        if name not in names:
            raise InvalidArgumentError(f"there is no input {name!r}; the model has {names}")


def is_fixed(info: TensorInfo) -> bool:
    return (
        info.dtype is not None
        and info.shape is not None
        and all(isinstance(extent, int) for extent in info.shape)
    )


def resolve_types(inputs: Sequence[TensorInfo], input_shapes: Shapes) -> Types:
    """Every input's type. A named dimension that one shape fixes holds for the other inputs too."""
    check_known(inputs, input_shapes)
    shapes = {name: _shape_of(name, shape) for name, shape in input_shapes.items()}
    named = {
        dimension: extent
        for info in inputs
        for dimension, extent in zip(info.shape or (), shapes.get(info.name, ()), strict=False)
        if isinstance(dimension, str)
    }
    types = {}
    for info in inputs:
        if info.dtype is None:
            raise InvalidArgumentError(f"the model declares no dtype for the input {info.name!r}")
        shape = shapes[info.name] if info.name in shapes else _complete(info, named)
        types[info.name] = (info.dtype.name, shape)
    check_types(inputs, types)
    return types


def _shape_of(name: str, shape: Sequence[int]) -> tuple[int, ...]:
    try:
        extents = tuple(map(operator.index, shape))
        if all(0 <= extent < 2**63 for extent in extents):
            return extents
    except TypeError:
        pass
    raise InvalidArgumentError(f"input_shapes: {shape!r} is no shape for the input {name!r}")


def _complete(info: TensorInfo, named: Mapping[str, int]) -> tuple[int, ...]:
    extents = [named.get(each) if isinstance(each, str) else each for each in info.shape or ()]
    if info.shape is None or None in extents:
        raise InvalidArgumentError(
            f"input_shapes must fix the input {info.name!r}, whose shape is {info.shape}"
        )
    return tuple(extent for extent in extents if extent is not None)
