"""What has been compiled for the most recently used shapes."""

import itertools
import os
import threading
import weakref
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from . import _native
from ._source import Source
from ._tensors import Arrays, Types, types_of

Compiled = TypeVar("Compiled")

_clock = itertools.count()


@dataclass(eq=False, slots=True)
class _Entry(Generic[Compiled]):
    key: Hashable
    # The bytes of the inputs whose values are built in.
    values: dict[str, bytes]
    compiled: Compiled
    last_used: int


class ShapeCache(Generic[Compiled]):
    """A hit takes no lock, and so never waits for a compilation."""

    def __init__(
        self, source: Source, compile: Callable[[_native.Instance], Compiled], capacity: int
    ) -> None:
        self._source = source
        self._compile = compile
        self._capacity = capacity
        self._compiling = threading.Lock()
        # Replaced, and never changed.
        self._entries: dict[Hashable, list[_Entry[Compiled]]] = {}
        _caches.add(self)

    def prepare(self, types: Types) -> None:
        """Compiles ahead of the first use, unless that needs the inputs' values."""
        instance = self._source.instantiate(types, {})
        if not instance.deciding_inputs:
            key = frozenset((name, np.dtype(type[0]), type[1]) for name, type in types.items())
            self._add(key, {}, instance)

    def get(self, arrays: Arrays) -> Compiled:
        key = frozenset([(name, array.dtype, array.shape) for name, array in arrays.items()])
        entry = self._find(key, arrays)
        if entry is None:
            with self._compiling:
                entry = self._find(key, arrays) or self._add_for(key, arrays)
        entry.last_used = next(_clock)
        return entry.compiled

    def _find(self, key: Hashable, arrays: Arrays) -> _Entry[Compiled] | None:
        for entry in self._entries.get(key, ()):
            for name, value in entry.values.items():
                if arrays[name].tobytes() != value:
                    break
            else:
                return entry
        return None

    def _add_for(self, key: Hashable, arrays: Arrays) -> _Entry[Compiled]:
        instance = self._source.instantiate(types_of(arrays), arrays)
        values = {name: arrays[name].tobytes() for name in instance.deciding_inputs}
        return self._add(key, values, instance)

    def _add(
        self, key: Hashable, values: dict[str, bytes], instance: _native.Instance
    ) -> _Entry[Compiled]:
        added = _Entry(key, values, self._compile(instance), next(_clock))
        older = itertools.chain.from_iterable(self._entries.values())
        kept = sorted(older, key=lambda entry: -entry.last_used)[: self._capacity - 1]
        entries: dict[Hashable, list[_Entry[Compiled]]] = {}
        for entry in (added, *kept):
            entries.setdefault(entry.key, []).append(entry)
        # A thread that is running an evicted network keeps it alive.
        self._entries = entries
        return added


_caches: weakref.WeakSet[ShapeCache[Any]] = weakref.WeakSet()


def _forget_parents_threads() -> None:
    for cache in _caches:
        cache._compiling = threading.Lock()


os.register_at_fork(after_in_child=_forget_parents_threads)
