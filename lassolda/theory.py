"""The conditions of the papers' theorems, as numbers.

Theorem numbers are those of Li and Jia (2017). G is the Gram matrix of Lasso-LDA:
XᵀX/n for a `Sample`, and Σ + qδδᵀ for `Moments` or a `Gaussian`.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ._data.base import Data
from ._data.conditioning.population import Conditional, PopulationSelection
from ._data.gaussian import Gaussian, least_squares_target
from ._data.read import read_data
from ._data.sample import Sample
from ._data.validation import read_coef, read_count, read_number
from ._limits import limits
from ._types import Array

__all__ = [
    "EigenvalueBounds",
    "alpha",
    "gains",
    "greedy_margin",
    "irrepresentable",
    "restricted_eigenvalue_bounds",
    "score",
]

# A feature that keeps less than this share of its variance depends on those chosen.
_DEPENDENT = 1e-12


def alpha(n: int, p: int, C: float) -> float:
    """Theorem 2.4's penalty level C·√(log p / n).

    The proof's constant is too large to use, so C is yours to choose. Lemma 2.5
    applies to a sample once α is at least twice its `score`.

    Examples
    --------
    >>> import lassolda as ll
    >>> round(ll.theory.alpha(n=100, p=1000, C=2), 3)
    0.526
    """
    rate = math.sqrt(math.log(read_count(p, "p")) / read_count(n, "n"))
    return float(read_number(C, "C")) * rate


def score(data: Sample, model: Gaussian) -> float:
    """‖Xᵀ(ỹ − Xβ̃)/n‖∞, which Theorem 2.6 bounds by a multiple of √(log p / n).

    Parameters
    ----------
    data : Sample
        Drawn from `model`. As in the paper, β̃ takes its class proportions.
    model : Gaussian

    Examples
    --------
    >>> import lassolda as ll
    >>> model = ll.Gaussian(ll.AR(3, 0.5), beta=[1, 0, 0])
    >>> ll.theory.score(ll.Sample(*model.sample(10_000, 0)), model) < 0.05
    True
    """
    data.require_two_classes("theory.score")
    data.require_unchanged()
    if data.shape[1] != model.p:
        raise ValueError(
            f"The sample has {data.shape[1]} features and the model {model.p}. Draw "
            "the sample from the model."
        )
    target = least_squares_target(model.delta, model.beta, data.proportions)
    fitted = _gram_times(data, target * data.scale)
    return float(np.abs(data.correlations[:, 0] - fitted).max())


def irrepresentable(data: Data | Gaussian, beta: Any = None) -> float:
    """The irrepresentable value ‖G[Sᶜ, S] G[S, S]⁻¹ sign(β_S)‖∞.

    Above 1, Lasso-LDA cannot recover the signs of β as α → 0.

    Parameters
    ----------
    data : Sample, Moments or Gaussian
    beta : array of shape (p,)
        Its support is S. For a `Gaussian` the default is β*.

    Examples
    --------
    >>> import lassolda as ll
    >>> model = ll.Gaussian(ll.AR(3, 0.5), beta=[1, 0, 0])
    >>> ll.theory.irrepresentable(model) < 1
    True
    """
    beta, support = _read_support(data, beta)
    columns = _gram_columns(read_data(data), support)
    deviations = np.sqrt(columns[support].diagonal())
    with np.errstate(invalid="ignore"):
        correlation = columns[support] / np.outer(deviations, deviations)
    if not deviations.all() or np.linalg.eigvalsh(correlation)[0] < _DEPENDENT:
        raise ValueError(
            "The features in the support of beta are linearly dependent. Drop some."
        )
    weights = np.linalg.solve(correlation, np.sign(beta[support]) / deviations)
    leak = np.delete(columns @ (weights / deviations), support)
    return float(np.abs(leak).max(initial=0))


@dataclass(frozen=True, eq=False)
class EigenvalueBounds:
    """Bounds on a restricted eigenvalue: lower ≤ γ ≤ upper.

    Attributes
    ----------
    lower : float
        A bound on the least eigenvalue of G, which is 0 for a sample with p ≥ n.
    upper : float
        uᵀGu at the `witness`.
    witness : ndarray of shape (p,)
        A unit vector in the cone.

    Examples
    --------
    >>> import lassolda as ll
    >>> model = ll.Gaussian(ll.AR(3, 0.5), beta=[1, 0, 0])
    >>> ll.theory.restricted_eigenvalue_bounds(model).witness.shape
    (3,)
    """

    lower: float
    upper: float
    witness: Array = field(repr=False)


def restricted_eigenvalue_bounds(
    data: Data | Gaussian, beta: Any = None, cone: float = 3
) -> EigenvalueBounds:
    """Bounds on γ = min uᵀGu / ‖u‖² over ‖u[Sᶜ]‖₁ ≤ cone·‖u[S]‖₁ (Definition 2.3).

    The problem is not convex, so the upper bound comes from a local descent.

    Parameters
    ----------
    data : Sample, Moments or Gaussian
    beta : array of shape (p,)
        Its support is S. For a `Gaussian` the default is β*.
    cone : float

    Examples
    --------
    >>> import lassolda as ll
    >>> model = ll.Gaussian(ll.AR(3, 0.5), beta=[1, 0, 0])
    >>> bounds = ll.theory.restricted_eigenvalue_bounds(model)
    >>> bool(0 < bounds.lower <= bounds.upper)
    True
    """
    cone = float(read_number(cone, "cone"))
    beta, support = _read_support(data, beta)
    moments = read_data(data)
    columns = _gram_columns(moments, support)
    u = np.zeros(len(beta))
    u[support] = np.linalg.eigh(columns[support])[1][:, 0]
    image = _gram_times(moments, u)
    step = 1 / (np.abs(columns).max() or 1)
    for _ in range(500):
        trial = _into_cone(u - step * (image - (u @ image) * u), support, cone)
        trial_image = _gram_times(moments, trial)
        if trial @ trial_image < u @ image:
            u, image, step = trial, trial_image, 1.5 * step
        else:
            step /= 2
    upper = max(float(u @ image), 0.0)
    return EigenvalueBounds(min(_eigenvalue_floor(data), upper), upper, u)


def gains(
    data: Data | Gaussian, chosen: Sequence[int | str] = (), exact: bool = False
) -> Array:
    """The gain θ = Δ²(S ∪ c) − Δ²(S) of every feature c, given the chosen set S.

    Parameters
    ----------
    data : Sample, Moments or Gaussian
    chosen : sequence of int or of str
        Columns or their names.
    exact : bool
        Return Fractions.

    Returns
    -------
    ndarray of shape (p,)
        0 on S, and NaN for a feature that depends linearly on S within classes.

    Examples
    --------
    >>> import lassolda as ll
    >>> data = ll.Moments([[2, 1], [1, 2]], delta=[1, 0])
    >>> ll.theory.gains(data, chosen=[0], exact=True).tolist()
    [Fraction(0, 1), Fraction(1, 6)]
    """
    data = read_data(data)
    columns = data.read_features(chosen, "chosen")
    with data.checked_once():
        selection = PopulationSelection(data, exact)
        floor = selection.moments.variances * (0 if exact else _DEPENDENT)
        for c in columns:
            if selection.moments.variances[c] <= floor[c]:
                raise ValueError(
                    f"Feature {c} depends on those chosen before it. Drop it."
                )
            selection.include([c])
    result, _ = selection.gains_of(slice(None))
    dependent = selection.moments.variances <= floor
    dependent[columns] = False
    result[dependent] = np.nan
    return result


def greedy_margin(model: Gaussian) -> float:
    """How far the greedy search is from a false step, in Yang, Lin and Li's sense.

    With M the support of β*, it is the least over proper subsets S of M of
    max θ(S, c ∈ M) − max θ(S, c ∉ M). If it is positive, the population's search
    takes M and nothing else. LimitError if there are too many subsets.

    Examples
    --------
    >>> import lassolda as ll
    >>> model = ll.Gaussian(ll.AR(3, 0.5), beta=[1, 0, 0])
    >>> round(ll.theory.greedy_margin(model), 9)
    0.75
    """
    _, support = _read_support(model, None)
    limits.check(
        "subset_gains",
        2.0 ** min(len(support), 1000) * max(model.p, 1000),
        f"The greedy margin, over all 2^{len(support)} subsets of the support,",
        "Take a sparser β*, or follow one path with greedy_search(model)",
    )

    columns = model.covariance.columns(support).T

    def leads(state: Conditional, taken: list[int], first: int) -> Iterator[float]:
        variances = state.variances.copy()
        variances[taken] = np.inf
        theta = state.differences[0] ** 2 / variances
        best_true = theta[support].max()
        theta[support] = 0
        yield best_true - theta.max()
        if len(taken) < len(support) - 1:
            for k, c in enumerate(support[first:], first):
                yield from leads(state.given(c, columns[k]), [*taken, c], k + 1)

    return float(min(leads(Conditional.start(model.moments, exact=False), [], 0)))


def _gram_times(data: Data, v: Array) -> Array:
    return data.design.tdot(data.design.dot(v))


def _gram_columns(data: Data, support: Array) -> Array:
    """G[:, S]."""
    data.require_unchanged()
    work = f"A support of {len(support)} features"
    entries = max(data.shape) * len(support)
    limits.check("dense_entries", entries, work, "Take a sparser beta")
    return data.design.tdot(data.design.columns(support))


def _eigenvalue_floor(data: Data | Gaussian) -> float:
    if isinstance(data, Gaussian):
        return float(data.covariance.eigenvalue_floor())
    n, p = data.shape
    if p >= n:
        return 0.0
    values = np.linalg.svdvals(data.design.columns(np.arange(p)))
    return float(max(values[-1] - n * np.finfo(float).eps * values[0], 0) ** 2)


def _read_support(data: Data | Gaussian, beta: Any) -> tuple[Array, Array]:
    if beta is None:
        if not isinstance(data, Gaussian):
            raise TypeError(
                "Only a Gaussian knows its true support. Pass one, or beta."
            )
        beta = data.beta
    beta = read_coef(beta, read_data(data).shape[1:])
    if not beta.any():
        raise ValueError(
            "beta is zero, so it has no support. Give it a non-zero entry."
        )
    return beta, np.flatnonzero(beta)


def _into_cone(u: Array, support: Array, cone: float) -> Array:
    """Soft-threshold u off the support until it is in the cone, and normalise it."""
    radius = cone * np.abs(u[support]).sum() * (1 - 1e-12)  # inside despite rounding
    sizes = np.sort(np.abs(np.delete(u, support)))[::-1]
    threshold = ((sizes.cumsum() - radius) / np.arange(1, len(sizes) + 1)).max(
        initial=0
    )
    shrunk = np.sign(u) * np.maximum(np.abs(u) - threshold, 0)
    shrunk[support] = u[support]
    return shrunk / np.linalg.norm(shrunk)
