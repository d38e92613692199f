"""Comparing the outputs of two engines."""

from collections.abc import Sequence

import numpy as np


def relative_error(actual: Sequence[float], expected: Sequence[float]) -> float:
    """The relative 2-norm error. NaN counts as infinite, so that it fails every bound."""
    error = np.linalg.norm(np.subtract(actual, expected)) / np.linalg.norm(expected)
    return float(np.nan_to_num(error, nan=np.inf, posinf=np.inf))
