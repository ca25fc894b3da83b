"""Plots of fitted classifiers: tuning, scores and the stability of their features."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from .._data.rule import Rule
from .._data.validation import read_labels
from .._display import feature_label
from .._types import Array
from ._axes import (
    AS_TYPED,
    GUIDE,
    MARKERS,
    TUNED,
    add_legend,
    axes_or_new,
    falling_axis,
    label_sizes,
    log_axis,
    require,
)


def cv(estimator: Any, ax: Axes | None = None) -> Axes:
    """The cross-validated loss with one standard error, and the value chosen.

    The upper axis gives the mean number of features over the folds.

    Parameters
    ----------
    estimator : LassoLDA, DantzigLDA, RoadLDA or GreedyLDA
        Fitted with tuning.
    ax : Axes, optional
    """
    results = getattr(estimator, "cv_results_", None)
    if results is None or "mean_loss" not in results:
        raise ValueError(
            f"This {type(estimator).__name__} has no cross-validation curve. Pass one "
            "of lassolda's estimators, fitted with tuning left on."
        )
    tuned = next(name for name in TUNED if name in results)
    grid, loss, se = (np.asarray(results[k]) for k in (tuned, "mean_loss", "se_loss"))
    best = estimator.best_index_
    ax = axes_or_new(ax)
    (line,) = ax.plot(grid, loss, marker=".", markersize=4)
    colour = line.get_color()
    ax.fill_between(grid, loss - se, loss + se, color=colour, alpha=0.2, linewidth=0)
    chosen = ax.axvline(grid[best], **GUIDE)
    if tuned == "steps":
        ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    else:
        log_axis(ax, grid)
        falling_axis(ax)
        label_sizes(ax, grid, np.asarray(results["mean_size"]))
    ax.set(xlabel=TUNED[tuned], ylabel="Cross-validated loss")
    add_legend(ax, [chosen], [f"Chosen: {_features_used(estimator.rule_)}"])
    return ax


def scores(classifier: Any, X: Any, y: Any, ax: Axes | None = None) -> Axes:
    """The data as the classifier sees it, class by class.

    For two classes, histograms of the log-odds with the boundary at 0. For more,
    the first two discriminant coordinates.

    Parameters
    ----------
    classifier : Rule, or a fitted LassoLDA, DantzigLDA, RoadLDA or GreedyLDA
    X : array, sparse matrix or data frame of shape (n, p)
    y : array of shape (n,)
    ax : Axes, optional
    """
    rule = getattr(classifier, "rule_", classifier)
    require(rule, Rule, "a Rule, or one of lassolda's estimators once fitted")
    binary = len(rule.classes) == 2
    values = rule.decision_function(X)[:, None] if binary else rule.transform(X)
    classes, codes = read_labels(y, (len(values), rule.n_features))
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
    what = f"Log-odds of {rule.classes[1]}" if binary else "Discriminant 1"
    ax.set_xlabel(f"{what}, from {_features_used(rule)}", **AS_TYPED)
    add_legend(ax, handles, classes, beside=True)
    return ax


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
