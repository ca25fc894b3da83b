"""Steps for a Pipeline that prepare a table of features for LDA."""

from copy import copy
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtri
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from ._covariates import effects
from ._data.validation import (
    column_names,
    name_column,
    read_labels,
    read_matrix,
    require_same_order,
)
from ._types import Array


class _Preparation(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Learns from labelled rows, and lets missing features through."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.allow_nan = True
        return tags

    # scikit-learn's own bookkeeping refuses names that repeat, as those of genes do.
    def _remember_columns(self, count: int, names: Array | None) -> None:
        self.n_features_in_, self._names = count, names
        self.__dict__.pop("feature_names_in_", None)
        if self._names is not None and all(isinstance(n, str) for n in self._names):
            self.feature_names_in_ = self._names

    def _read_like_fitted(self, X: Any) -> Any:
        check_is_fitted(self)
        X = _read_table(X)
        if X.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        names = column_names(X)
        if names is not None and self._names is not None:
            for j in np.flatnonzero(names != self._names)[:1]:
                raise ValueError(
                    f"X has {name_column(names, j)} where fit had {self._names[j]!r}. "
                    "Select the same columns, in the same order."
                )
        return X


class AdjustCovariates(_Preparation):
    """Remove the effects of covariates, such as batch or age, and drop their columns.

    The result is X − (Z − z̄)C, where Z holds the covariates and z̄ their training mean.
    C is from regressing each feature on Z beside the class, so a covariate that goes
    with the class does not take the classes' real difference away.

    A missing feature is left out of its regression and stays missing, so impute
    afterwards. A missing number among the covariates counts as their mean. A data
    frame comes back as a data frame.

    Parameters
    ----------
    columns : name, position, or a list of them
        The covariates among the columns of X. One that holds text, or has pandas'
        type "category", gets an effect for each of its levels.
    categorical : name, position, or a list of them
        Covariates whose numbers are labels, such as batches 1, 2 and 3.
    shrink : bool
        Shrink the class's effect in each regression, by empirical Bayes over all the
        features. If False, C is from least squares with X and Z centred within
        classes, as in TULIP. That writes a covariate which goes with the class into
        the features that differ by chance, and a classifier of wide data then predicts
        from it. The two agree where the classes have the same mean covariates.

    Attributes
    ----------
    coef_ : ndarray of shape (d, p)
        C: a row for each numeric covariate and each level, in the order of `columns`.
    mean_ : ndarray of shape (d,)
    levels_ : dict
        By each covariate's position in X, its levels, or None if it is numeric.

    Examples
    --------
    >>> import lassolda as ll
    >>> import pandas as pd
    >>> X = pd.DataFrame({"batch": [*"aabb"], "gene": [1, 3, 11, 13]})
    >>> ll.AdjustCovariates("batch").fit_transform(X, [0, 1, 0, 1])
       gene
    0   6.0
    1   8.0
    2   6.0
    3   8.0
    """

    __module__ = "lassolda"

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self, columns: Any, categorical: Any = (), shrink: bool = True
    ) -> None:
        self.columns, self.categorical, self.shrink = columns, categorical, shrink

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Learn the effects from X of shape (n, covariates + p) and labels y.

        Rows that share a value of `groups`, such as a patient, count once as evidence
        that a feature differs between the classes.
        """
        require_same_order(X, y, "y")
        X = _read_table(X)
        labelled = _positions(X, self.categorical)
        levels = {
            j: _levels(X, j, j in labelled)
            for j in [*_positions(X, self.columns), *labelled]
        }
        if len(levels) == X.shape[1]:
            raise ValueError(f"X has {len(levels)} feature(s), and all are covariates.")
        Z, features = _encoded(X, levels), _read_numbers(X, _others(X, levels))
        _, codes = read_labels(y, features.shape)
        complete = ~np.isnan(Z).any(axis=1)
        if not complete.any():
            raise ValueError("Every row lacks a covariate. Impute or drop that column.")
        rows = Z, features, codes, read_groups(groups, X)
        Z, features, codes, units = (values[complete] for values in rows)
        coef = effects(Z, features, codes, units, self.shrink)
        self._remember_columns(X.shape[1], column_names(X))
        self.levels_, self.mean_, self.coef_ = levels, Z.mean(axis=0), coef
        return self

    def transform(self, X: Any) -> Any:
        """The adjusted features, of shape (n, p)."""
        X = self._read_like_fitted(X)
        others = _others(X, self.levels_)
        shifts = np.nan_to_num(_encoded(X, self.levels_) - self.mean_) @ self.coef_
        return _like(X, _read_numbers(X, others) - shifts, others)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the columns that are not covariates."""
        names = super().get_feature_names_out(input_features)
        return np.delete(names, list(self.levels_))

    def panel(self, features: Any) -> Self:
        """The same adjustment, for a table of the covariates and then these features.

        `features` is a mask or positions among the features that come out, such as a
        classifier's `get_support()`.
        """
        check_is_fitted(self)
        others = np.delete(np.arange(self.n_features_in_), list(self.levels_))
        if not others[features].size:
            raise ValueError("A panel needs a feature, but none is selected.")
        kept = [*self.levels_, *others[features]]
        other = copy(self)
        other.levels_ = dict(enumerate(self.levels_.values()))
        other.coef_ = self.coef_[:, features]
        other._remember_columns(
            len(kept), None if self._names is None else self._names[kept]
        )
        return other


class RankNormalizer(_Preparation):
    """Map each feature to normal scores: Mai and Zou's semiparametric LDA.

    A value x becomes Φ⁻¹(F(x)). F is its column's empirical distribution in the m
    rows of the largest class, with ties counted half, clipped to [1/m², 1 − 1/m²].
    No increasing transformation of a column, such as a logarithm, changes the result.

    A missing value stays missing. A data frame comes back as a data frame.

    Attributes
    ----------
    reference_class_ : label
        The largest class; of several, the last.
    reference_ : ndarray of shape (p, m)
        Its sorted values of each feature.

    Examples
    --------
    >>> import lassolda as ll
    >>> X, y = [[1], [10], [100], [1000], [50], [1e9]], [0, 0, 0, 0, 1, 1]
    >>> ll.RankNormalizer().fit_transform(X, y).round(2).ravel()
    array([-1.15, -0.32,  0.32,  1.15,  0.  ,  1.53])
    """

    __module__ = "lassolda"

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the distributions from X of shape (n, p) and labels y."""
        require_same_order(X, y, "y")
        X = _read_table(X)
        features = _read_numbers(X)
        classes, codes = read_labels(y, features.shape)
        largest = np.argsort(np.bincount(codes), kind="stable")[-1]
        reference = np.sort(np.ascontiguousarray(features[codes == largest].T))
        for j in np.flatnonzero(np.isnan(reference[:, 0]))[:1]:  # NaN sorts last
            raise ValueError(
                f"X has no value in {name_column(column_names(X), j)} for the largest "
                f"class, {classes.tolist()[largest]!r}. Impute or drop the column."
            )
        self._remember_columns(X.shape[1], column_names(X))
        self.reference_class_, self.reference_ = classes[largest], reference
        return self

    def transform(self, X: Any) -> Any:
        """The normal scores, of shape (n, p)."""
        X = self._read_like_fitted(X)
        features = _read_numbers(X)
        ranks = [
            (known.searchsorted(new, "left") + known.searchsorted(new, "right")) / 2
            for known, new in zip(self.reference_, features.T, strict=True)
        ]
        m = np.isfinite(self.reference_).sum(axis=1)
        tail = 1 / np.maximum(m, 2) ** 2
        scores = ndtri(np.clip(np.transpose(ranks) / m, tail, 1 - tail))
        return _like(X, np.where(np.isnan(features), np.nan, scores))


def read_groups(groups: Any, X: Any) -> Array:
    """The group of each row of X, numbered from 0. By default each is its own."""
    n = X.shape[0]
    if groups is None:
        return np.arange(n)
    require_same_order(X, groups, "groups")
    if np.shape(groups) != (n,):
        raise ValueError(
            f"groups has shape {np.shape(groups)}, but needs shape ({n},)."
        )
    units, _ = pd.factorize(np.asarray(groups, dtype=object))
    for row in np.flatnonzero(units < 0)[:1]:
        raise ValueError(f"groups is missing in row {row}. Give that row a group.")
    return units


def _read_table(X: Any) -> Any:
    """A data frame as it is, and anything else as an array whose entries keep type."""
    if sparse.issparse(X):
        raise TypeError("X is sparse, but the result is dense. Pass X.toarray().")
    if column_names(X) is not None:
        return X
    if np.ma.is_masked(X):
        X = np.where(X.mask, np.nan, X.data)
    X = X if isinstance(X, np.ndarray) else np.asarray(X, dtype=object)
    return check_array(X, dtype=None, ensure_all_finite=False)


def _columns(X: Any, which: Any) -> Any:
    return getattr(X, "iloc", X)[:, which]


def _read_numbers(X: Any, which: Any = slice(None)) -> Array:
    """Columns in float64, with NaN for what is missing."""
    names, values = column_names(X), np.asarray(_columns(X, which))
    labels = (np.arange(X.shape[1]) if names is None else names)[which]
    if values.dtype == object:
        values = np.where(pd.isna(values), np.nan, values)
    _, floats = read_matrix(pd.DataFrame(values, columns=labels, copy=False))
    for label in labels[np.isinf(floats).any(axis=0)][:1].tolist():
        raise ValueError(f"X holds infinity in the column {label!r}. Replace it.")
    return floats


def _others(X: Any, covariates: Any) -> list[int]:
    return [j for j in range(X.shape[1]) if j not in covariates]


def _like(X: Any, values: Array, which: Any = slice(None)) -> Any:
    """The values in a data frame if X is one, so that later steps see the names."""
    names = column_names(X)
    if names is None:
        return values
    if isinstance(X, pd.DataFrame):
        return pd.DataFrame(values, X.index, X.columns[which], copy=False)
    return type(X)(values, schema=list(names[which]), orient="row")


def _positions(X: Any, columns: Any) -> list[int]:
    """Where the columns are: by name if X has that name, and otherwise by position."""
    names, p = column_names(X), X.shape[1]
    listed, positions = [] if names is None else list(names), []
    for column in [columns] if np.ndim(columns) == 0 else columns:
        whole = isinstance(column, Integral) and not isinstance(column, bool)
        if listed.count(column) == 1:
            positions.append(listed.index(column))
        elif whole and -p <= column < p:
            positions.append(int(column) % p)
        else:
            raise ValueError(
                f"X has {listed.count(column)} columns named {column!r}. Give the "
                f"name of one column, or a position among its {p} feature(s)."
            )
    return positions


def _levels(X: Any, j: int, labelled: bool) -> list[Any] | None:
    """A covariate's distinct values, or None if it is numeric."""
    column = _columns(X, j)
    values, where = np.asarray(column, dtype=object), name_column(column_names(X), j)
    if not labelled and str(column.dtype) != "category":
        if not any(isinstance(value, str) for value in values):
            return None
        # One "n/a" among ages turns them all to text, and each age into a level.
        if pd.notna(pd.to_numeric(values, errors="coerce")).any():
            raise ValueError(
                f"The covariate in {where} holds numbers as text, or beside text. "
                "Convert it to numbers, or name it in categorical=."
            )
    return sorted(set(values[pd.notna(values)]), key=str)


def _encoded(X: Any, levels: dict[int, Any]) -> Array:
    """Z: each numeric covariate, and an indicator of each level of the others."""
    blocks = [np.empty((X.shape[0], 0))]
    for j, known in levels.items():
        if known is None:
            blocks.append(_read_numbers(X, [j]))
            continue
        values = np.asarray(_columns(X, j), dtype=object)
        codes = pd.Index(known, dtype=object).get_indexer(values)
        for row in np.flatnonzero(codes < 0)[:1]:
            raise ValueError(
                f"The covariate in {name_column(column_names(X), j)} is "
                f"{values[row]!r} in row {row}, which is not a level whose effect is "
                "known. Fill in missing levels, and fit on rows of every level."
            )
        blocks.append(codes[:, None] == np.arange(len(known)))
    return np.hstack(blocks)
