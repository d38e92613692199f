from . import _native
from ._arguments import StrPath, path_of


class Profile:
    """The ranges that a model's tensors took on sample data. `calibrate` makes one."""

    def __init__(self, ranges: _native.Profile) -> None:
        self._ranges = ranges

    @staticmethod
    def load(path: StrPath) -> "Profile":
        """Reads what `save`, or a tool's -dump-profile, wrote."""
        return Profile(_native.Profile.load(path_of("path", path)))

    def save(self, path: StrPath) -> None:
        """Writes the file that the tools' -load-profile reads."""
        self._ranges.save(path_of("path", path))
