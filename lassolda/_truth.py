"""How good a fitted classifier truly is, on a population that can be sampled."""

from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from typing import Any

import numpy as np
from scipy.integrate import quad
from scipy.special import expit, ndtr
from sklearn.base import OneToOneFeatureMixin

from ._data.gaussian import Gaussian
from ._data.linear import NotLinearError, linear_form
from ._errors import LimitError
from ._results import support_of
from ._types import Array

_BATCH_ENTRIES = 10**7  # 80 MB


def draw(model: Any, n: int, seed: np.random.SeedSequence) -> tuple[Any, Any]:
    """n rows. Other people's models get an int, which every library takes as a seed."""
    drawn = model.sample(
        n, seed if _is_gaussian(model) else int(seed.generate_state(1)[0])
    )
    if not isinstance(drawn, tuple | list) or [*map(np.ndim, drawn)] != [2, 1]:
        raise TypeError(
            f"{type(model).__name__}.sample(n, random_state) must return X of shape "
            "(n, p) and y of shape (n,)."
        )
    return drawn[0], drawn[1]


def fresh_rows(
    model: Any, n: int, p: int, seed: np.random.SeedSequence
) -> Iterator[tuple[Any, Any]]:
    """About n rows, in batches that are small in memory."""
    batches = 1 + n * p // _BATCH_ENTRIES
    for child in seed.spawn(batches):
        yield draw(model, max(n // batches, 2), child)


def bayes_error(model: Any) -> float:
    """The model's least error, or NaN if it does not know it."""
    inherited = getattr(type(model), "bayes_error", None) is Gaussian.bayes_error
    if inherited and not _is_gaussian(model):
        return np.nan
    return getattr(model, "bayes_error", np.nan)


def judge(fitted: Any, model: Any, X: Any) -> dict[str, Any]:
    """The figures that need no test set, for a classifier fitted to X."""
    figures = {} if hasattr(fitted, "predict_proba") else {"log_loss": np.nan}
    if _is_gaussian(model):
        with suppress(NotLinearError, LimitError):
            w, b = linear_form(fitted, model)
            figures |= _closed_form(w, b, model, _is_logistic(fitted, w, b, X[:8]))
            return figures | _recovery(w != 0, model) | _direction(w, model)
    fitted = getattr(fitted, "best_estimator_", fitted)
    *steps, last = [step for _, step in getattr(fitted, "steps", [("", fitted)])]
    coef = np.atleast_2d(getattr(last, "coef_", []))
    same_columns = all(isinstance(step, OneToOneFeatureMixin) for step in steps)
    if same_columns and coef.shape[1] == np.shape(X)[1]:
        figures |= _recovery(np.count_nonzero(coef, axis=0) > 0, model)
        figures |= {} if steps or len(coef) > 1 else _direction(coef[0], model)
    return figures


class Tally:
    """A classifier's mistakes and log loss on fresh rows, class by class."""

    def __init__(self, fitted: Any) -> None:
        self.fitted = fitted
        self.sums: dict[Any, Array] = {}

    def add(self, X: Any, y: Any) -> None:
        """Count a batch of rows."""
        y = np.asarray(y)
        wrong = self.fitted.predict(deepcopy(X)) != y  # it may overwrite its input
        columns = np.c_[np.ones(len(y)), wrong, self._log_losses(deepcopy(X), y)]
        for label in np.unique(y).tolist():
            self.sums[label] = self.sums.get(label, 0) + columns[y == label].sum(axis=0)

    def figures(self, model: Any) -> dict[str, float]:
        """The means, with the classes weighted as in the population."""
        counts, *sums = np.transpose([self.sums[k] for k in sorted(self.sums)])
        errors, losses = sums / counts
        priors = model.priors if _is_gaussian(model) else counts / counts.sum()
        return {
            "error": priors @ errors,
            "balanced_error": errors.mean(),
            "log_loss": priors @ losses,
        }

    def _log_losses(self, X: Any, y: Array) -> Array:
        fitted = self.fitted
        if not hasattr(fitted, "predict_proba"):
            return np.full(len(y), np.nan)
        with np.errstate(divide="ignore"):
            if hasattr(fitted, "predict_log_proba"):
                logs = fitted.predict_log_proba(X)
            else:
                logs = np.log(fitted.predict_proba(X))
        logs = np.where(y[:, None] == fitted.classes_, logs, -np.inf).max(axis=1)
        # As in scikit-learn, a probability of 0 counts as one rounding error.
        return -np.where(logs == -np.inf, np.log(np.finfo(float).eps), logs)


def _is_gaussian(model: Any) -> bool:
    """A subclass that draws its own way, with heavy tails perhaps, is not."""
    return getattr(model.sample, "__func__", None) is Gaussian.sample


def _recovery(chosen: Array, model: Any) -> dict[str, Any]:
    """How the features in use compare with the true ones, if the model knows them."""
    true = np.zeros_like(chosen)
    if hasattr(model, "support"):
        true[list(model.support)] = True
    elif hasattr(model, "beta"):
        true[support_of(np.asarray(model.beta))] = True
    else:
        return {"size": chosen.sum()}
    return {
        "size": chosen.sum(),
        "true_positives": (chosen & true).sum(),
        "false_positives": (chosen & ~true).sum(),
        "exact_support": np.array_equal(chosen, true),
    }


def _direction(w: Array, model: Any) -> dict[str, Any]:
    beta = np.asarray(getattr(model, "beta", []))
    if beta.shape != w.shape:
        return {}
    ours, best = (v / (np.linalg.norm(v) or 1) for v in (w, beta))
    return {"direction_error": np.linalg.norm(ours - best)}


def _is_logistic(fitted: Any, w: Array, b: float, X: Array) -> bool:
    """Whether wᵀx + b is the log-odds of the classifier's own probabilities."""
    if not hasattr(fitted, "predict_proba"):
        return False
    if w.any():  # far from the boundary, every link gives 0 or 1
        X = X + np.outer(np.linspace(-3, 3, len(X)) - X @ w - b, w / (w @ w))
    expected = expit(X @ w + b)
    return np.allclose(fitted.predict_proba(X.copy())[:, 1], expected, rtol=1e-6)


def _closed_form(w: Array, b: float, model: Gaussian, logistic: bool) -> dict[str, Any]:
    """Within each class, the margin ±(wᵀx + b) is normal."""
    means = w @ model.delta / 2 + np.array([-b, b])
    spread = float(np.sqrt(w @ (model.covariance @ w)))
    figures = {
        "error": model.hyperplane_error(w, b),
        "balanced_error": ndtr(-means / spread).mean() if spread else 0.5,
        "closed_form": True,
    }
    if logistic:
        figures["log_loss"] = model.priors @ [_logistic_loss(m, spread) for m in means]
    return figures


def _logistic_loss(mean: float, spread: float) -> float:
    """E log(1 + exp(−u)) for u ~ N(mean, spread²)."""
    if not spread:
        return float(np.logaddexp(0, -mean))

    def integrand(z: float) -> float:
        return np.logaddexp(0, -mean - spread * z) * np.exp(-z * z / 2)

    # The loss bends where |u| < 40, which for a steep rule is a sliver of z.
    bends = np.clip((np.array([-40, 0, 40]) - mean) / spread, -12, 12)
    return quad(integrand, -12, 12, points=bends)[0] / np.sqrt(2 * np.pi)
