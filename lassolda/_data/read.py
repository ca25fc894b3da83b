"""Reads the `data` that problems and searches take."""

from typing import Any

from .base import Data
from .gaussian import Gaussian


def read_data(data: Any) -> Data:
    """A Sample or Moments as it is, and a Gaussian as its Moments."""
    if isinstance(data, Gaussian):
        return data.moments
    if not isinstance(data, Data):
        raise TypeError(
            f"data must be a Sample, Moments or a Gaussian, but is a "
            f"{type(data).__name__}. Pass lassolda.Sample(X, y)."
        )
    return data
