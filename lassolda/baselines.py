"""The rivals that papers on sparse LDA compare with, tuned and calibrated like ours.

Each takes any number of classes, works on standardised columns, and has the settings
and attributes of `LassoLDA` that do not concern α. Below, D is the diagonal of Σ and
tⱼ = δⱼ/√Dⱼ.
"""

from functools import partial
from typing import Any

import numpy as np

from ._data.sample import Sample
from ._estimators import closed_forms as forms
from ._estimators.tuned import PlainClassifier
from ._estimators.tuning import Directions, Family
from ._penalties.convex import ElasticNet
from ._points import Points
from ._problems.lasso import LassoProblem
from ._types import Array

__all__ = ["FAIR", "Ridge", "Scout", "ShrunkenCentroids", "Thresholded"]


class FAIR(PlainClassifier):
    """Fan and Fan's rule: D⁻¹δ on the m features of largest |t|, with m tuned.

    The last candidate, m = p, is Bickel and Levina's independence rule.

    Parameters
    ----------
    independence : bool
        Keep every feature, which gives that rule.
    {common}

    Examples
    --------
    >>> import lassolda as ll
    >>> X, y = ll.models.tian_feng_1(50).sample(300, random_state=0)
    >>> ll.baselines.FAIR(max_features=2).fit(X, y).support_
    array([0, 1])
    """

    def __init__(
        self,
        independence: bool = False,
        priors: Any = None,
        cv: Any = 5,
        scoring: Any = None,
        one_se: bool = False,
        n_jobs: int | None = None,
        calibrate: bool = True,
        max_features: int | None = None,
    ) -> None:
        super().__init__(priors, cv, scoring, one_se, n_jobs, calibrate, max_features)
        self.independence = independence

    def _is_tuned(self) -> bool:
        return not self.independence

    def _families(self, data: Sample) -> list[Family]:
        return [forms.by_count(forms.independence, self._most(data))]


class ShrunkenCentroids(PlainClassifier):
    """Tibshirani, Hastie, Narasimhan and Chu's rule: tⱼ soft-thresholded, over √Dⱼ.

    The threshold is tuned through the number of features that it leaves.

    Parameters
    ----------
    {common}

    Examples
    --------
    >>> import lassolda as ll
    >>> X, y = ll.models.tian_feng_1(50).sample(300, random_state=0)
    >>> ll.baselines.ShrunkenCentroids().fit(X, y).score(X, y) > 0.85
    True
    """

    def _families(self, data: Sample) -> list[Family]:
        return [forms.by_count(forms.shrunken_centroids, self._most(data))]


class Ridge(PlainClassifier):
    """(Σ + ρI)⁻¹δ, with ρ tuned. On wide data it solves an n × n system.

    It uses every feature, or the `max_features` of largest |t|.

    Parameters
    ----------
    {common}

    Examples
    --------
    >>> import lassolda as ll
    >>> X, y = ll.models.tian_feng_1(50).sample(300, random_state=0)
    >>> len(ll.baselines.Ridge().fit(X, y).support_)
    50
    """

    def _setting(self) -> str:
        return "ridge"

    def _families(self, data: Sample) -> list[Family]:
        return [forms.by_ridge(data, self._most(data))]


class Thresholded(PlainClassifier):
    """Shao, Wang, Deng and Wang's rule: Σ̃⁺δ̃, with δ and Σ hard-thresholded.

    The number of entries left in δ̃ is tuned, and so is the least correlation left in
    Σ̃, which `cv_results_` calls "correlation". On wide data, a candidate that would
    link more than 500 features is not tried.

    Parameters
    ----------
    {common}

    Examples
    --------
    >>> import lassolda as ll
    >>> X, y = ll.models.tian_feng_1(50).sample(300, random_state=0)
    >>> ll.baselines.Thresholded().fit(X, y).score(X, y) > 0.85
    True
    """

    def _families(self, data: Sample) -> list[Family]:
        families = []
        for level in 1.0, 0.85, 0.7, 0.55, 0.4, 0.25, 0.0:
            method = partial(forms.thresholded, level=level)
            counts = forms.feature_counts(self._most(data))
            counts = counts[: len(method(data, counts).values)]
            start = partial(partial, method)
            families.append(Family(start, [counts], {"correlation": level}))
        return families


class Scout(PlainClassifier):
    """Witten and Tibshirani's Scout(2, 1): min βᵀΣ̃β/2 − δᵀβ + α‖β‖₁.

    Σ̃ has the eigenvectors of Σ, and (s + √(s² + 8λ))/2 for each eigenvalue s, zeros
    included. Both λ and α are tuned. The "alpha" of `cv_results_` is that of Lasso-LDA
    under Σ̃, which has the same directions.

    Parameters
    ----------
    {common}

    Examples
    --------
    >>> import lassolda as ll
    >>> X, y = ll.models.tian_feng_1(50).sample(300, random_state=0)
    >>> ll.baselines.Scout().fit(X, y).score(X, y) > 0.85
    True
    """

    def _setting(self) -> str:
        return "alpha"

    def _families(self, data: Sample) -> list[Family]:
        top = LassoProblem(data).alpha_max
        stages = np.array_split(top * np.geomspace(1, 1e-3, 25), 6)
        return [
            Family(partial(_scout, top, level), stages, {"lambda": level})
            for level in (1.0, 3e-2, 1e-3)
        ]


def _scout(top: float, level: float, data: Sample) -> Directions:
    """Σ̃ is √(2λ)·I plus the covariance of other rows, so this is an elastic net."""
    floor, rows = np.sqrt(2 * level), data.weights > 0
    R = forms.within(data, np.arange(data.shape[1]))
    wide = R.shape[1] > len(R)
    values, vectors = np.linalg.eigh(forms.smaller_gram(R))
    # The rise of each eigenvalue above the floor, as a share of that eigenvalue.
    shares = (1 + values / (np.hypot(values, 2 * floor) + 2 * floor)) / 2
    shrink = vectors * np.sqrt(shares) @ vectors.T
    noise = (shrink @ R if wide else R @ shrink) / data.design.root[rows, None]
    codes = data.codes[rows]
    other = Sample(data.offsets[codes] + noise, codes, data.weights[rows])

    def solve(alpha: float) -> Points:
        if alpha >= top:
            return Points.of(np.zeros(data.coef_shape))
        problem = LassoProblem(other, ElasticNet(alpha / (alpha + floor)))
        return Points.of(problem.solve(alpha + floor).coef)

    def directions(alphas: Array) -> Points:
        return Points.join([solve(alpha) for alpha in alphas])

    return directions
