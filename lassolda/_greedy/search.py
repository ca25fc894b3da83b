"""The greedy search of Yang, Lin and Li: its stopping rules and its result."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.base import Data
from .._data.conditioning.selection import Selection, rounded
from .._data.gaussian import Gaussian
from .._data.read import read_data
from .._data.sample import Sample
from .._data.validation import read_count, read_number
from .._display import Displayed, coef_cells, coef_header, feature_label, short_table
from .._types import Array, Number

_STOPS = {
    "tau": "every gain left is below tau",
    "max_features": "max_features is reached",
    "separated": "the classes are perfectly separated",
    "rank": "any further feature would separate the classes",
    "exhausted": "no feature left has a positive gain",
}


@dataclass(frozen=True, repr=False, eq=False)
class Search(Displayed):
    """The features that a greedy search took, and the direction that they give.

    Attributes
    ----------
    order : ndarray of int, of shape (steps,)
    gains : ndarray of shape (steps,)
        The rise in Δ² at each step: Fractions after an exact search, and ``inf``
        for a feature that separates classes.
    coef : ndarray of shape (p,), or (p, K − 1) for K > 2 classes
        Σ_SS⁻¹δ_S on the chosen set S. After a separation, or for K > 2, the
        least-squares fit of `Sample.Y` on S.
    stop_reason : {"tau", "max_features", "separated", "rank", "exhausted"}
    prefix_coefs : ndarray of shape (steps, steps, K − 1)
        Entry k is the direction after k + 1 steps, on the columns `order`.
    exact_coef : ndarray of Fraction, of shape (p,), or None
        After an exact search on two classes; `coef` is then its correct rounding.
        With more classes Y is irrational, and so is the fit.
    feature_names : ndarray of shape (p,) or None
    classes : ndarray of shape (K,)

    Examples
    --------
    >>> import lassolda as ll
    >>> data = ll.Moments([[1, 0], [0, 1]], delta=[2, 1])
    >>> search = ll.greedy_search(data)
    >>> search.order, search.gains
    (array([0, 1]), array([4., 1.]))
    """

    __module__ = "lassolda"

    order: Array
    gains: Array
    coef: Array
    stop_reason: str
    prefix_coefs: Array
    exact_coef: Array | None = None
    feature_names: Array | None = None
    classes: Array | None = None

    @property
    def support(self) -> Array:
        """The chosen columns, sorted."""
        return np.sort(self.order)

    def _headline(self) -> str:
        return (
            f"Greedy search: {len(self.order)} of {len(self.coef)} features, "
            f"Δ² = {rounded(self.gains).sum():.6g}. Stopped by {self.stop_reason!r}: "
            f"{_STOPS[self.stop_reason]}"
        )

    def _table(self) -> list[Any]:
        rows = (
            [
                str(step + 1),
                feature_label(self.feature_names, j),
                f"{gain:.6g}",
                *coef_cells(self.coef[j]),
            ]
            for step, (j, gain) in enumerate(
                zip(self.order, rounded(self.gains), strict=True)
            )
        )
        header = ["step", "feature", "gain", *coef_header(self.coef, self.classes)]
        return short_table(header, rows, len(self.order))


def greedy_search(
    data: Data | Gaussian,
    tau: Number = 0,
    max_features: int | None = None,
    exact: bool = False,
) -> Search:
    """Add, one at a time, the feature that most raises Δ² = δ_Sᵀ Σ_SS⁻¹ δ_S.

    Given the chosen set S, the gain of feature c is

        θ = (δ_c − Σ_cS Σ_SS⁻¹ δ_S)² / (σ_cc − Σ_cS Σ_SS⁻¹ Σ_Sc).

    Ties go to the lowest column, and a gain of 0 or 0/0 is never taken. A positive
    number over 0 is an infinite gain: the feature separates the classes.

    With K > 2 classes the numerator is Σₖ πₖrₖ² / ((1 − Σπₖ²)/2), where rₖ is the
    same conditional difference between class k's mean and the overall mean. Once
    some classes are separated, each is compared with those it is still mixed with.

    Parameters
    ----------
    data : Sample, Moments or Gaussian
        On a sample, a step costs one product of X with a vector.
    tau : number
        Stop when every gain is strictly below it. The first feature is taken anyway.
    max_features : int, optional
    exact : bool
        Decide everything in rational arithmetic on the input as given. Otherwise,
        quantities within rounding error of each other, or of zero, count as equal,
        and a gain has a relative error of about 10⁻¹⁶·√Δ² on columns that are not
        nearly dependent. That matters only in the last steps before full rank.

    Returns
    -------
    Search

    Examples
    --------
    >>> import lassolda as ll
    >>> search = ll.greedy_search(ll.Moments([[2, 1], [1, 2]], [1, 0]), exact=True)
    >>> search.order.tolist(), search.gains.tolist()
    ([0, 1], [Fraction(1, 2), Fraction(1, 6)])
    """
    tau = read_number(tau, "tau")
    if isinstance(tau, np.generic):  # NumPy's scalars round a Fraction to compare
        tau = tau.item()
    if max_features is not None:
        max_features = read_count(max_features, "max_features", low=0)
    data = read_data(data)
    data.require_unchanged()
    steps = data.shape[1] if max_features is None else max_features
    selection = data.selection(exact, 0 if tau > 0 else steps)
    stop_reason = _select(data, selection, tau, max_features)
    prefixes = selection.prefix_coefs()
    coef, exact_coef = selection.direction(prefixes)
    return Search(
        np.array(selection.order, dtype=int),
        np.array(selection.gains, dtype=object if exact else float),
        coef,
        stop_reason,
        rounded(prefixes),
        exact_coef,
        data.feature_names,
        data.classes,
    )


def _select(
    data: Data, selection: Selection, tau: Number, max_features: int | None
) -> str:
    """Take features until a stopping rule holds, and name the rule."""
    while not selection.separated:
        taken = len(selection.order)
        if taken == max_features:
            return "max_features"
        if taken and _lacks_rows(data, taken):
            return "rank"
        step = selection.best()
        if step is None:
            return "exhausted"
        if taken and step.gain * (1 + step.doubt) < tau:
            return "tau"
        selection.take(step)
    return "separated"


def _lacks_rows(data: Data, taken: int) -> bool:
    """Whether a sample has too few rows for another feature to have a finite gain."""
    return isinstance(data, Sample) and data.distinct_rows <= taken + len(data.classes)
