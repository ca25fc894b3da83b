"""The form in which solvers hand coefficients to certificates."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ._results import Path, support_of
from ._types import Array


class Points(NamedTuple):
    """m coefficient matrices of shape (p, d), stored on the rows that any one uses.

    Attributes
    ----------
    features : ndarray of int, of shape (s,)
    values : ndarray of shape (m, s, d)
    """

    features: Array
    values: Array

    @classmethod
    def of(cls, coef: Array) -> "Points":
        """One point, from dense coefficients of shape (p,) or (p, d)."""
        features = support_of(coef)
        return cls(features, coef.reshape(len(coef), -1)[None, features])

    @classmethod
    def join(cls, parts: Sequence["Points"]) -> "Points":
        """The points of all parts in order, on sorted features that are in use."""
        parts = [part.trimmed() for part in parts]
        features = np.unique(np.concatenate([part.features for part in parts]))
        return cls(features, np.concatenate([part.on(features) for part in parts]))

    @classmethod
    def along(cls, path: Path) -> "Points":
        """A path's coefficients, on the features that it uses."""
        coefs, width = path.coefs, math.prod(path.coef_shape[1:])
        features, places = np.unique(coefs.indices // width, return_inverse=True)
        values = np.zeros((len(path), len(features), width))
        rows = np.repeat(np.arange(len(path)), np.diff(coefs.indptr))
        values[rows, places, coefs.indices % width] = coefs.data
        return cls(features, values)

    @property
    def sizes(self) -> Array:
        """The number of features in each point."""
        return self.values.any(axis=2).sum(axis=1)

    def trimmed(self) -> "Points":
        """The same points without the features that none of them uses."""
        used = np.flatnonzero(self.values.any(axis=(0, 2)))
        return Points(self.features[used], self.values[:, used])

    def pick(self, which: Any) -> "Points":
        """The points at a slice or a list of indices."""
        return Points(self.features, self.values[which])

    def on(self, features: Array) -> Array:
        """The values on a sorted superset of the features."""
        values = np.zeros((len(self.values), len(features), self.values.shape[2]))
        values[:, np.searchsorted(features, self.features)] = self.values
        return values

    def projected(self, columns: Array) -> Array:
        """columns·B for each point, from shape (n, s) to (m, n, d)."""
        m, s, d = self.values.shape
        flat = self.values.transpose(0, 2, 1).reshape(m * d, s)
        return (flat @ columns.T).reshape(m, d, -1).transpose(0, 2, 1)

    def dense(self, index: int, p: int) -> Array:
        """One point, of shape (p, d)."""
        coef = np.zeros((p, self.values.shape[2]))
        coef[self.features] = self.values[index]
        return coef

    def to_csr(self, p: int) -> Any:
        """A sparse array of shape (m, p·d), given sorted features."""
        m, _, d = self.values.shape
        used = self.values.reshape(m, -1) != 0
        columns = (self.features[:, None] * d + np.arange(d)).ravel()
        starts = np.append(0, used.sum(axis=1).cumsum())
        entries = self.values.reshape(m, -1)[used], columns[used.nonzero()[1]], starts
        return sparse.csr_array(entries, shape=(m, p * d))


class Run(NamedTuple):
    """Points at consecutive alphas, with their dual points if the solver has them.

    `witnesses` holds whatever else a certificate needs for each point.
    """

    points: Points
    duals: Points | None = None
    witnesses: Sequence[Any] = ()

    @classmethod
    def join(cls, runs: Sequence["Run"]) -> "Run":
        """The runs, which all have dual points, end to end."""
        return cls(*map(Points.join, zip(*(run[:2] for run in runs), strict=True)))

    def pick(self, which: Any) -> "Run":
        """The points and dual points at a slice or a list of indices."""
        duals = None if self.duals is None else self.duals.pick(which)
        return Run(self.points.pick(which), duals)
