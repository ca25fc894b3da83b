"""Plots of fitted classifiers: tuning, scores and the stability of their features."""

from itertools import cycle
from numbers import Real
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from .._data.rule import Rule
from .._data.validation import read_count, read_labels, require_same_order
from .._display import feature_label
from .._types import Array
from ._axes import (
    ALPHA,
    AS_TYPED,
    GUIDE,
    MARKERS,
    add_legend,
    axes_or_new,
    falling_axis,
    label_sizes,
    last_step,
    log_axis,
    require,
)

# The settings that give a denser model as they fall. The others count features.
_FALLING = {"alpha": ALPHA, "tau": r"$\tau$", "ridge": r"Ridge $\rho$"}
_LOSSES = {
    "unexplained": "1 − R²",
    "gaussian": "Gaussian error",
    "brier": "Brier score",
    "log_loss": "log loss",
    "error": "error",
}


def cv(estimator: Any, ax: Axes | None = None) -> Axes:
    """The cross-validated loss with one standard error, and the value chosen.

    A dashed line marks the value chosen, and a dotted one the sparsest within one
    standard error of the best. Each family of candidates, such as a penalty among
    several, gets a curve. The upper axis gives the folds' mean number of features, for
    the family that was chosen.

    Parameters
    ----------
    estimator : one of lassolda's classifiers, or a pipeline that ends in one
        Fitted with tuning.
    ax : Axes, optional

    Examples
    --------
    >>> import lassolda as ll
    >>> X, y = ll.models.tian_feng_1(p=50).sample(100, random_state=0)
    >>> ll.plot.cv(ll.LassoLDA(scoring="brier").fit(X, y)).get_ylabel()
    'Held-out Brier score'
    """
    estimator = last_step(estimator)
    results = getattr(estimator, "cv_results_", None)
    if results is None or "mean_loss" not in results:
        raise ValueError(
            f"This {type(estimator).__name__} has no cross-validation curve. Pass one "
            "of lassolda's estimators, fitted with tuning left on."
        )
    setting = next(iter(results))
    averaged = setting == "setting"  # its families share no scale but their sizes
    setting = "mean_size" if averaged else setting
    grid, loss, se = (results[key] for key in (setting, "mean_loss", "se_loss"))
    family = results.get("family", np.zeros(len(grid), dtype=int))
    curves = [
        np.flatnonzero((family == k) & np.isfinite(grid)) for k in np.unique(family)
    ]
    ax = axes_or_new(ax)
    entries = []
    for rows in curves:
        (line,) = ax.plot(grid[rows], loss[rows], marker=".", markersize=4)
        band: Any = {"color": line.get_color(), "alpha": 0.2, "linewidth": 0}
        ax.fill_between(grid[rows], (loss - se)[rows], (loss + se)[rows], **band)
        if len(curves) > 1:
            entries.append((line, _family_name(results, rows[0])))
    chosen = estimator.best_index_
    name = (
        "Best candidate" if averaged else f"Chosen: {_features_used(estimator.rule_)}"
    )
    entries.append((ax.axvline(grid[chosen], **GUIDE), name))
    simple = getattr(estimator, "one_se_index_", chosen)
    if simple not in (chosen, None):
        dotted = ax.axvline(grid[simple], color=GUIDE["color"], linestyle=":")
        entries.append((dotted, "Within one standard error"))
    if setting in _FALLING:
        own = curves[family[chosen]]
        log_axis(ax, grid[np.concatenate(curves)])
        falling_axis(ax)
        if setting != "ridge":
            label_sizes(ax, grid[own], results["mean_size"][own])
    else:
        _size_axis(ax, grid.max())
    scoring = getattr(estimator, "scoring_", None)
    name = _LOSSES.get(scoring, f"−{scoring}") if scoring else "loss"
    ax.set_xlabel(_FALLING.get(setting, "Steps" if setting == "steps" else "Features"))
    ax.set_ylabel(f"Held-out {name}", **AS_TYPED)
    handles, names = zip(*entries, strict=True)
    add_legend(ax, handles, names, beside=len(curves) > 1)
    return ax


def scores(
    classifier: Any, X: Any = None, y: Any = None, ax: Axes | None = None
) -> Axes:
    """The data as the classifier sees it, class by class.

    For two classes, histograms of the log-odds with the boundary at 0. For more,
    the first two discriminant coordinates.

    Parameters
    ----------
    classifier : Rule, one of lassolda's fitted classifiers, or a pipeline ending in one
    X : array, sparse matrix or data frame of shape (n, p), optional
        New rows. Without it, each training row gets the score that it had while
        it was held out. Prefer that to passing the training rows, which flatters.
    y : array of shape (n,)
        The labels of X, or of the training rows.
    ax : Axes, optional

    Examples
    --------
    >>> import lassolda as ll
    >>> X, y = ll.models.tian_feng_1(p=50).sample(100, random_state=0)
    >>> ax = ll.plot.scores(ll.GreedyLDA(max_features=1).fit(X, y), y=y)
    >>> ax.get_xlabel()
    'Out-of-fold log-odds of 1'
    """
    last = last_step(classifier)
    rule = getattr(last, "rule_", last)
    require(rule, Rule, "a Rule, or one of lassolda's estimators once fitted")
    if y is None:
        raise TypeError("scores needs the labels: pass X and y, or y=y alone.")
    require_same_order(X, y, "y")
    binary = len(rule.classes) == 2
    if X is None:
        values = _out_of_fold(last, rule)
    else:
        rows = (
            classifier[:-1].transform(X)
            if last is not classifier and len(classifier) > 1
            else X
        )
        values = (
            rule.decision_function(rows)[:, None] if binary else rule.transform(rows)
        )
    classes, codes = read_labels(y, (len(values), rule.n_features))
    scored = np.isfinite(values).all(axis=1)  # a splitter may never hold a row out
    values, codes = values[scored], codes[scored]
    groups = [values[codes == k] for k in range(len(classes))]
    ax = axes_or_new(ax)
    if values.shape[1] == 1:
        bins = _bins(values)
        handles: list[Any] = [
            ax.stairs(np.histogram(group, bins)[0], bins, fill=True, alpha=0.55)
            for group in groups
        ]
        ax.yaxis.set_major_locator(ticker.MaxNLocator(integer=True))
        ax.set_ylabel("Samples")
    else:
        handles = [
            ax.plot(*group.T[:2], marker, markersize=4.5, alpha=0.8)[0]
            for group, marker in zip(groups, cycle(MARKERS))
        ]
        ax.set_aspect("equal", adjustable="datalim")  # distances decide the class
        ax.set_ylabel("Discriminant 2")
    if binary:
        ax.axvline(0, **GUIDE)
    what = f"log-odds of {rule.classes[1]}" if binary else "discriminant 1"
    if X is None:
        ax.set_xlabel(f"Out-of-fold {what}", **AS_TYPED)
    else:
        ax.set_xlabel(
            f"{what[0].upper()}{what[1:]}, from {_features_used(rule)}", **AS_TYPED
        )
    add_legend(ax, handles, classes, beside=True)
    return ax


def stability(result: Any, ax: Axes | None = None, *, named: int = 15) -> Axes:
    """How often the leading features were taken, against the threshold.

    Stable features are coloured by the sign of their coefficient, and others are grey.

    Parameters
    ----------
    result : Stability
    ax : Axes, optional
    named : int
        How many features to show, the most frequent first.

    Examples
    --------
    >>> import lassolda as ll
    >>> X, y = ll.models.tian_feng_1(p=50).sample(100, random_state=0)
    >>> found = ll.stability(ll.LassoLDA(), X, y, pairs=10, progress=False)
    >>> ll.plot.stability(found).get_yticklabels()[0].get_text()
    'x0'
    """
    from .._stability import Stability

    require(result, Stability, "the result of lassolda.stability")
    frequencies = result.frequencies.to_numpy()
    count = min(read_count(named, "named"), int(np.count_nonzero(frequencies)))
    shown = np.argsort(-frequencies, kind="stable")[:count]
    stable = frequencies[shown] >= result.threshold
    signs = 0 * shown if result.signs is None else result.signs.to_numpy()[shown]
    kinds = [
        ("Stable, positive", "C1", stable & (signs > 0)),
        ("Stable, negative", "C0", stable & (signs < 0)),
        ("Stable", "C2", stable & (signs == 0)),
        ("Not stable", "0.75", ~stable),
    ]
    ax = axes_or_new(ax)
    entries: dict[str, Any] = {
        name: ax.barh(np.flatnonzero(rows), frequencies[shown[rows]], color=colour)
        for name, colour, rows in kinds
        if rows.any()
    }
    threshold = f"Threshold for at most\n{result.bound:.2g} false on average"
    entries[threshold] = ax.axvline(result.threshold, **GUIDE)
    names = list(map(str, result.frequencies.index[shown]))
    ax.set_yticks(range(count), names, fontsize="small", **AS_TYPED)
    ax.set(xlim=(0, 1), ylim=(max(count, 1) - 0.3, -0.7))
    ax.set_xlabel(f"Share of {result.halves} halves that took it")
    if len(result.support) > count:
        ax.set_ylabel(f"The first {count} of {len(result.support)} stable features")
    add_legend(ax, list(entries.values()), entries, beside=True)
    return ax


def _size_axis(ax: Axes, largest: float) -> None:
    if largest > 40:
        ax.set_xscale("symlog", linthresh=1, linscale=0.3)
        ax.xaxis.set_major_formatter("{x:,.0f}")
        ax.set_xlim(-0.3, 1.2 * largest)
    else:
        ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))


def _family_name(results: Any, row: int) -> str:
    """From the columns that stand between "family" and the losses."""
    keys = list(results)
    labels = {key: results[key][row] for key in keys[2 : keys.index("mean_loss")]}
    return ", ".join(
        f"{key} {value:.3g}"
        if isinstance(value, Real)
        else str(getattr(value, "__name__", value))
        for key, value in labels.items()
    )


def _out_of_fold(classifier: Any, rule: Rule) -> Array:
    """Held-out log-odds (n, 1), or the coordinates that give the class scores."""
    held_out = getattr(classifier, "cv_scores_", None)
    if held_out is None:
        raise ValueError(
            f"This {type(classifier).__name__} has no out-of-fold scores. Fit it with "
            "tuning or calibration on, or pass new rows as X."
        )
    if held_out.ndim == 1:
        return held_out[:, None]
    width = rule.centroids.shape[1]
    corners = rule._decide(np.eye(width + 1, width, -1))
    present = np.isfinite(corners[0])
    origin, slopes = corners[0, present], corners[1:, present] - corners[0, present]
    slopes -= slopes.mean(axis=1, keepdims=True)  # only differences of scores count
    with np.errstate(invalid="ignore"):
        return (held_out[:, present] - origin) @ np.linalg.pinv(slopes, rtol=1e-10)


def _bins(values: Array) -> Array:
    """Histogram edges at multiples of one width, so that no bin straddles 0."""
    width = (np.ptp(values) or 1) / np.clip(2 * len(values) ** 0.5, 10, 60)
    return width * np.arange(values.min() // width, values.max() // width + 2)


def _features_used(rule: Rule) -> str:
    names = [feature_label(rule.feature_names, j) for j in rule.support[:4]]
    listed = ", ".join(names)
    if 0 < len(names) < 4 and len(listed) <= 30:
        return listed
    return f"{len(rule.support)} feature{'' if len(names) == 1 else 's'}"
