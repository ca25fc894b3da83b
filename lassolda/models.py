"""The Gaussian models of the published simulations, by name.

Each takes the number of features and returns a `Gaussian` with equal priors.
1₁₀ is ten ones, then zeros.
"""

from collections.abc import Sequence

import numpy as np

from ._data.covariances import AR, Brownian, Equicorrelated
from ._data.gaussian import Gaussian
from ._data.validation import read_count
from ._types import Array

__all__ = [
    "cai_liu_1",
    "cai_liu_3",
    "fan_feng_tong",
    "tian_feng_1",
    "yang_lin_li_1",
    "yang_lin_li_2",
    "yang_lin_li_3",
]


def yang_lin_li_1(p: int = 500) -> Gaussian:
    """Yang, Lin and Li's scenario 1: AR(0.8), δ = 1₁₀.

    Examples
    --------
    >>> import lassolda as ll
    >>> round(ll.models.yang_lin_li_1().bayes_error, 4)
    0.1656
    """
    return Gaussian(AR(p, 0.8), delta=_padded([1] * 10, p))


def yang_lin_li_2(p: int = 500) -> Gaussian:
    """Yang, Lin and Li's scenario 2: AR(0.8), β* = 0.25·1₁₀.

    Examples
    --------
    >>> import lassolda as ll
    >>> round(ll.models.yang_lin_li_2().bayes_error, 4)
    0.1785
    """
    return Gaussian(AR(p, 0.8), beta=_padded([0.25] * 10, p))


def yang_lin_li_3(p: int = 10_000) -> Gaussian:
    """Yang, Lin and Li's scenario 3: Brownian, δ = 1₁₀.

    Examples
    --------
    >>> import lassolda as ll
    >>> round(ll.models.yang_lin_li_3().bayes_error, 4)
    0.0445
    """
    return Gaussian(Brownian(p), delta=_padded([1] * 10, p))


def cai_liu_1(p: int = 100) -> Gaussian:
    """Cai and Liu's model 1: Equicorrelated(0.5), δ = 1₁₀. Its β* is dense.

    Examples
    --------
    >>> import lassolda as ll
    >>> round(ll.models.cai_liu_1().bayes_error, 4)
    0.0169
    """
    return fan_feng_tong(p, 0.5)


def cai_liu_3(p: int = 100) -> Gaussian:
    """Cai and Liu's model 3, which is `yang_lin_li_1`: AR(0.8), δ = 1₁₀.

    Examples
    --------
    >>> import lassolda as ll
    >>> round(ll.models.cai_liu_3().bayes_error, 4)
    0.1656
    """
    return yang_lin_li_1(p)


def tian_feng_1(p: int = 400) -> Gaussian:
    """Tian and Feng's model 1: AR(0.5), β* = 0.556·(3, 1.5, 0, 0, 2, 0, …).

    Examples
    --------
    >>> import lassolda as ll
    >>> round(ll.models.tian_feng_1().bayes_error, 4)
    0.1
    """
    return Gaussian(AR(p, 0.5), beta=0.556 * _padded([3, 1.5, 0, 0, 2], p))


def fan_feng_tong(p: int = 1000, r: float = 0.5) -> Gaussian:
    """Fan, Feng and Tong's table 1: Equicorrelated(r), δ = 1₁₀.

    Examples
    --------
    >>> import lassolda as ll
    >>> round(ll.models.fan_feng_tong().bayes_error, 4)
    0.013
    """
    return Gaussian(Equicorrelated(p, r), delta=_padded([1] * 10, p))


def _padded(signal: Sequence[float], p: int) -> Array:
    return np.pad(signal, (0, read_count(p, "p", len(signal)) - len(signal)))
