from collections.abc import Iterable, Mapping

from . import _native
from ._arguments import StrPath
from ._cache import ShapeCache
from ._errors import Error, InvalidArgumentError
from ._log import forward_warnings
from ._profile import Profile
from ._source import Source
from ._tensors import Feed, dense_arrays, types_of

# Each holds every tensor of a run. Two cover a data set whose last batch is short.
_CACHED_SHAPES = 2


def calibrate(
    model: StrPath,
    feeds: Iterable[Feed],
    *,
    num_threads: int | None = None,
    weights: StrPath | None = None,
    cache_dir: StrPath | None = None,
) -> Profile:
    """Runs the model in fp32 on each feed, and records the ranges that quantizing needs.

    A feed is what `Model.run` takes. The other arguments are those of `compile`.
    """
    if isinstance(feeds, Mapping):
        raise InvalidArgumentError("feeds must be an iterable of dicts, not one dict")
    try:
        source = Source(model, weights=weights, num_threads=num_threads, cache_dir=cache_dir)
        options = source.options
        calibrators = ShapeCache(
            source, lambda instance: _native.Calibrator.compile(instance, options), _CACHED_SHAPES
        )
        ranges = _native.Profile(source.name, source.fingerprint())
        index = None
        for index, feed in enumerate(feeds):
            try:
                arrays = dense_arrays(feed)
                calibrators.get(arrays).observe(types_of(arrays), arrays, ranges, options.threads)
            except Error as error:
                raise type(error)(f"feed {index}: {error}") from None
        if index is None:
            raise InvalidArgumentError("feeds is empty")
        return Profile(ranges)
    finally:
        forward_warnings()
