"""Checks of the arguments that several functions share."""

import operator
import os
from collections.abc import Sequence
from enum import Enum
from typing import TypeAlias, TypeVar

from ._errors import InvalidArgumentError

StrPath: TypeAlias = str | os.PathLike[str]
Choice = TypeVar("Choice", bound=Enum)

_MOST_THREADS = 1024


def path_of(option: str, path: StrPath) -> str:
    text = os.fsdecode(path)
    if not text or "\0" in text:
        raise InvalidArgumentError(f"{option}: {text!r} is not a path")
    return text


def choice_of(option: str, name: str, choices: type[Choice]) -> Choice:
    if name not in choices.__members__:
        names = ", ".join(map(repr, choices.__members__))
        raise InvalidArgumentError(f"{option} must be one of {names}, not {name!r}")
    return choices[name]


def names_of(option: str, names: Sequence[str]) -> list[str]:
    if isinstance(names, str) or not all(isinstance(name, str) for name in names):
        raise InvalidArgumentError(f"{option} must be a list of names, not {names!r}")
    return list(names)


def threads_of(num_threads: int | None) -> int:
    """0 stands for the default."""
    if num_threads is None:
        return 0
    if not 1 <= operator.index(num_threads) <= _MOST_THREADS:
        raise InvalidArgumentError(
            f"num_threads must lie between 1 and {_MOST_THREADS}, not {num_threads}"
        )
    return int(num_threads)


def device_id_of(device_id: int) -> int:
    if not 0 <= operator.index(device_id) < 2**32:
        raise InvalidArgumentError(f"device_id: {device_id} is not a device's number")
    return int(device_id)


def require_backend(backend: str, wanted: str, **options: object) -> None:
    """Refuses the options that are set, unless `backend` is the one that they are for."""
    if backend != wanted and any(options.values()):
        names = " and ".join(options)
        raise InvalidArgumentError(f"{names} are for the {wanted} backend, not for {backend!r}")
