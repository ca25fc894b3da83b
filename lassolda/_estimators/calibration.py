"""What held-out rows say of a direction: how well it separates, and how sure to be.

Each fit has up to K − 1 discriminant coordinates. Scale one, z, to unit variance on
the training rows, and let t be the training mean of a row's class, scaled likewise.
Held-out rows follow z = g·t + noise of variance w. On the training rows g² + w = 1,
which is the plug-in rule; on new rows g is less and w is more.

No fit's coordinates need match another's, and there are only two numbers for each, so
folds can be pooled for any number of classes.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import betaincc, log_ndtr

from .._data.rule import Rule
from .._data.sample import Sample
from .._types import Array

# A prior worth this many rows of pure noise. A few dozen rows that happen to hold no
# outlier would otherwise pass for proof that there are none.
_NOISE_ROWS = 5


class Sums(NamedTuple):
    """Weighted sums of 1, z², zt and t² over held-out rows, each of shape (..., d)."""

    mass: Array
    zz: Array
    zt: Array
    tt: Array

    @classmethod
    def of(
        cls, z: Array, codes: Array, weights: Array, centroids: Array, shares: Array
    ) -> "Sums":
        """From coordinates (m, n, d), and training centroids (m, K, d) and shares."""
        between = shares @ centroids**2
        exists = between > 0
        by_class = (codes == np.arange(len(shares))[:, None]) * weights
        spread = np.where(exists, between, np.inf)
        return cls(
            weights.sum() * exists,
            weights @ z**2 * exists / (1 + between),
            (by_class @ z * centroids).sum(axis=1) / np.sqrt(spread * (1 + between)),
            by_class.sum(axis=1) @ centroids**2 / spread,
        )


def unexplained(by_fold: Array, masses: Array) -> Array:
    """1 − R² of the labels in each fold, from sums of shape (folds, 4, m, d).

    All folds share one slope, which is not negative. So the weighted mean of these
    is one less the squared held-out correlation, averaged over the coordinates.
    """
    pooled, folds = Sums(*by_fold.sum(axis=0)), Sums(*by_fold.swapaxes(0, 1))
    slope = _ratio(np.maximum(pooled.zt, 0), pooled.zz)
    explained = 2 * slope * folds.zt - slope**2 * folds.zz
    share = _ratio(explained.sum(axis=0), pooled.tt)
    # Linearised, so that a fold's mix of classes does not pass for a difference in fit.
    excess = (explained - share * folds.tt) * _ratio(pooled.mass, pooled.tt)
    return 1 - (share * folds.mass + excess).mean(axis=2) / masses[:, None]


def evidence(loss: Array, count: float, width: int) -> Array:
    """The log-likelihood ratio against pure noise: (n/2)·log(1 + qΔ²) for K = 2."""
    return -count * width / 2 * np.log(np.maximum(loss, 1e-10))


def is_signal(data: Sample, count: float, evidences: Array) -> bool:
    """Whether the labels can be told from noise, by some candidate or by one column.

    Noise passes the first test about one time in seven. The second, an F test at 5%
    over all the columns, finds a lone feature that the smaller folds may miss.
    """
    width, varies = len(data.classes) - 1, data.deviations > 0
    between = data.proportions @ data.offsets[:, varies] ** 2
    largest = min((between / data.deviations[varies] ** 2).max(initial=0), 1)
    chance = betaincc(width / 2, max(count - width - 1, 1) / 2, largest)
    return bool(
        evidences.max() >= 1.5 + width / 2 or chance * max(varies.sum(), 1) < 0.05
    )


def held_out_model(
    sums: Sums, count: float, centroids: Array, shares: Array
) -> tuple[Array, Array]:
    """The centroids (..., K, d) and variances (..., 1, d) to expect of new rows.

    `sums` has weights that total 1, and stands for `count` rows.
    """
    mass, zz, zt, tt = (count * part for part in sums)
    mass, zz, tt = mass + _NOISE_ROWS, zz + _NOISE_ROWS, tt + _NOISE_ROWS
    variance = (zz - zt**2 / tt) / mass
    error = np.sqrt(variance / tt)
    # A score that barely stands out was probably lucky, so shrink it as Stein would.
    score = zt / tt / error
    score -= np.maximum(score, 0) / np.maximum(score**2, 1)
    # The mean of g given that it is positive, so that weak signals keep their ranking.
    hazard = np.exp(-(score**2) / 2 - log_ndtr(score)) / np.sqrt(2 * np.pi)
    slope = error * (score + hazard)
    between = shares @ centroids**2
    shrinkage = np.minimum(slope * np.sqrt(_ratio(1 + between, between)), 1)
    return centroids * shrinkage[..., None, :], (variance * (1 + between))[..., None, :]


def calibrated(rule: Rule, sums: Sums, count: float, shares: Array) -> Rule:
    """The rule with held-out centroids and variances, given its training shares."""
    centroids, (variances,) = held_out_model(sums, count, rule.centroids, shares)
    return replace(rule, centroids=centroids, variances=variances)


def _ratio(top: Array, bottom: Array) -> Array:
    return top / np.where(bottom > 0, bottom, np.inf)
