"""Plots of paths, cross-validation, greedy searches, scores and studies.

Each function draws on `ax`, or on a new figure, and returns the axes. Colours and
fonts follow matplotlib's current style. Names are shown as typed.
"""

from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import pyplot as plt
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from ._data.rule import Rule
from ._data.validation import read_count, read_labels
from ._display import feature_label
from ._greedy.search import Search
from ._greedy.selection import rounded
from ._results import Path
from ._types import Array

__all__ = ["cv", "greedy", "path", "scores", "study"]

_AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}
_GUIDE: dict[str, Any] = {"color": "0.35", "linewidth": 0.9, "linestyle": "--"}
_MARKERS = "os^DvPX<>*"
_DASHES = ["-", "--", "-.", ":"]
_MOST_NAMED_BARS = 25
_TUNED = {"alpha": r"$\alpha$", "tau": r"$\tau$", "steps": "Steps"}
_GAIN = r"Gain $\theta$ in $\Delta^2$"
_METRICS = {
    "error": "True error (%)",
    "excess": "Excess over the Bayes error (points)",
    "direction_error": r"$\ell_2$ error of the unit direction",
    "size": "Features chosen",
    "exact_support": "Probability of exact recovery",
    "seconds": "Seconds per fit",
}


def path(path: Path, ax: Axes | None = None, *, named: int = 6) -> Axes:
    """Coefficients against α; with more than two classes, their row norms.

    The α axis is logarithmic, except for an exact path, which is straight between
    its knots, and for one that is short or reaches 0.

    Parameters
    ----------
    path : Path
    ax : Axes, optional
    named : int
        How many features get a colour and a name: those that grow the largest.
    """
    _require(path, Path, "the result of problem.path()")
    named = read_count(named, "named", 0)
    features, curves = _curves(path)
    largest = np.argsort(-np.abs(curves).max(axis=1), kind="stable")
    ax = _axes(ax)
    ax.axhline(0, color="0.35", zorder=3)  # over the curves that are still zero
    rest = np.stack(np.broadcast_arrays(path.alphas, curves[largest[named:]]), axis=-1)
    ax.add_collection(LineCollection(list(rest), colors="0.75", linewidths=0.6))
    lines = ax.plot(path.alphas, curves[largest[:named]].T)
    names = [feature_label(path.feature_names, j) for j in features[largest[:named]]]
    if path.exact_alphas is None:
        _log_axis(ax, path.alphas)
    _falling_axis(ax)
    ax.set_xlabel(_TUNED["alpha"])
    ax.set_ylabel("Coefficient" if len(path.coef_shape) == 1 else "Coefficient norm")
    _label_sizes(ax, path.alphas, path.sizes)
    _legend(ax, lines, names, beside=True)
    return ax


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
    tuned = next(name for name in _TUNED if name in results)
    grid, loss, se = (np.asarray(results[k]) for k in (tuned, "mean_loss", "se_loss"))
    best = estimator.best_index_
    ax = _axes(ax)
    (line,) = ax.plot(grid, loss, marker=".", markersize=4)
    colour = line.get_color()
    ax.fill_between(grid, loss - se, loss + se, color=colour, alpha=0.2, linewidth=0)
    chosen = ax.axvline(grid[best], **_GUIDE)
    if tuned == "steps":
        ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    else:
        _log_axis(ax, grid)
        _falling_axis(ax)
        _label_sizes(ax, grid, np.asarray(results["mean_size"]))
    ax.set(xlabel=_TUNED[tuned], ylabel="Cross-validated loss")
    _legend(ax, [chosen], [f"Chosen: {_features_used(estimator.rule_)}"])
    return ax


def greedy(search: Any, ax: Axes | None = None) -> Axes:
    """The gain θ of each step, by feature name, or by number beyond 25 steps.

    An infinite gain is a hatched bar that runs the length of the axis.

    Parameters
    ----------
    search : Search, or a fitted GreedyLDA
    ax : Axes, optional
    """
    search = getattr(search, "solution_", search)
    _require(search, Search, "the result of greedy_search, or a fitted GreedyLDA")
    gains = rounded(search.gains)
    steps, finite = np.arange(1, len(gains) + 1), np.isfinite(gains)
    ax = _axes(ax)
    # Gains grow without bound as the search runs out of rows.
    wide = finite.any() and gains[finite].max() > 1000 * gains[finite].min()
    named = len(steps) <= _MOST_NAMED_BARS
    bar, span = (ax.barh, ax.axhspan) if named else (ax.bar, ax.axvspan)
    bar(steps[finite], gains[finite], log=bool(wide))
    spans = [
        span(step - 0.4, step + 0.4, fill=False, hatch="///", color="0.35")
        for step in steps[~finite]
    ]
    _legend(ax, spans[:1], ["Infinite gain"], beside=True)
    if named:
        names = [feature_label(search.feature_names, j) for j in search.order]
        ax.set_yticks(steps, names, **_AS_TYPED)
        ax.yaxis.set_inverted(True)
        ax.set(xlabel=_GAIN, ylabel="Feature, in the order taken")
    else:
        ax.set(xlabel="Step", ylabel=_GAIN)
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
    _require(rule, Rule, "a Rule, or one of lassolda's estimators once fitted")
    binary = len(rule.classes) == 2
    values = rule.decision_function(X)[:, None] if binary else rule.transform(X)
    classes, codes = read_labels(y, (len(values), rule.n_features))
    groups = [values[codes == k] for k in range(len(classes))]
    ax = _axes(ax)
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
            for group, marker in zip(groups, cycle(_MARKERS))
        ]
        ax.set_aspect("equal", adjustable="datalim")  # distances decide the class
        ax.set_ylabel("Discriminant 2")
    if binary:
        ax.axvline(0, **_GUIDE)
    what = f"Log-odds of {rule.classes[1]}" if binary else "Discriminant 1"
    ax.set_xlabel(f"{what}, from {_features_used(rule)}", **_AS_TYPED)
    _legend(ax, handles, classes, beside=True)
    return ax


def study(
    study: Any, metric: str = "error", ax: Axes | None = None, *, x: str | None = None
) -> Axes:
    """The mean of a metric with one standard error, for each estimator.

    Parameters
    ----------
    study : DataFrame
        From `simulate`.
    metric : str
        One of its columns. With "error", the Bayes error is drawn too.
    ax : Axes, optional
    x : {"n", "p", "model"}, optional
        By default n if it varies, and otherwise the model. With "p", the models
        are joined as one family, so each needs a p of its own.
    """
    from ._simulate import summarize

    cells = summarize(study, list({metric, "error", "excess"})).reset_index()
    x = x or ("n" if cells.n.nunique() > 1 else "model")
    if x not in ("n", "p", "model"):
        raise ValueError(f"x must be 'n', 'p' or 'model', but is {x!r}.")
    other = "model" if x == "n" else "n"
    if cells.duplicated(["estimator", other, x]).any():
        raise ValueError("Two models have the same p. Plot one family, or x='model'.")
    estimators, styles = (
        cells.estimator.unique().tolist(),
        cells[other].unique().tolist(),
    )
    categorical = x == "model"
    cells["at"] = cells.model.factorize()[0] if categorical else cells[x]
    cells["bayes"] = cells.error - cells.excess
    series = cells.sort_values("at", kind="stable").groupby(
        [other, "estimator"], sort=False
    )
    ax = _axes(ax)
    handles, names = [], []
    for k, ((variant, estimator), part) in enumerate(series):
        i, j = estimators.index(estimator), styles.index(variant)
        shift = 0.6 * ((k + 0.5) / series.ngroups - 0.5) if categorical else 0
        bars = ax.errorbar(
            part["at"] + shift,
            part[metric],
            part[f"{metric}_se"],
            color=f"C{i}",
            marker=_MARKERS[(j if len(styles) > 1 else i) % len(_MARKERS)],
            linestyle="" if categorical else _DASHES[j % len(_DASHES)],
            markersize=4.5,
            capsize=2.5,
        )
        handles.append(bars[0])
        suffix = f", n = {variant}" if other == "n" else f", {variant}"
        names.append(f"{estimator}{suffix if len(styles) > 1 else ''}")
    if metric == "error":
        handles.append(_draw_bayes(ax, cells, other, categorical))
        names.append("Bayes")
    if metric in ("error", "excess"):
        ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}")
    if categorical:
        _name_axis(ax, list(map(str, cells.model.unique())))
    else:
        _count_axis(ax, np.unique(cells[x]))
        ax.set_xlabel("Sample size $n$" if x == "n" else "Features $p$")
    ax.set_ylabel(_METRICS.get(metric, metric.replace("_", " ").capitalize()))
    _legend(ax, handles, names, beside=True)
    return ax


def _draw_bayes(ax: Axes, cells: Any, other: str, categorical: bool) -> Any:
    """Draw the Bayes error under each series, and return a handle for the legend."""
    for _, part in cells.groupby(other, sort=False):
        bayes = part.groupby("at").bayes.first()
        if categorical or len(bayes) == 1:
            handle: Any = ax.hlines(
                bayes, bayes.index - 0.4, bayes.index + 0.4, **_GUIDE
            )
        else:
            (handle,) = ax.plot(bayes, **_GUIDE)
    return handle


def _curves(path: Path) -> tuple[Array, Array]:
    """The features that the path ever uses, and a row of values for each."""
    entries = path.coefs.tocoo()
    width = entries.shape[1] // path.coef_shape[0]
    features, rows = np.unique(entries.col // width, return_inverse=True)
    values = np.zeros((len(features), len(path), width))
    values[rows, entries.row, entries.col % width] = entries.data
    return features, values[..., 0] if width == 1 else np.linalg.norm(values, axis=2)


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


def _require(value: Any, kind: type, what: str) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"Cannot plot this {type(value).__name__}. Pass {what}.")


def _axes(ax: Axes | None) -> Axes:
    return ax or plt.subplots(figsize=(6, 3.6), layout="constrained")[1]


def _log_axis(ax: Axes, values: Array) -> None:
    """Make x logarithmic if that suits the values, with labels that do not collide."""
    if not 0 < 8 * values.min() <= values.max():
        return
    ax.set_xscale("log")
    ax.xaxis.set_minor_formatter(ticker.NullFormatter())
    if values.max() < 50 * values.min():
        ax.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
        ax.xaxis.set_major_formatter("{x:g}")


def _falling_axis(ax: Axes) -> None:
    """Run from the strongest penalty to the weakest, so that models grow rightwards."""
    ax.margins(x=0.02)
    ax.xaxis.set_inverted(True)


def _count_axis(ax: Axes, counts: Array) -> None:
    _log_axis(ax, counts)
    if len(counts) <= 8:
        ax.set_xticks(counts, [f"{count:,}" for count in counts])
        ax.set_xticks([], minor=True)


def _label_sizes(ax: Axes, grid: Array, sizes: Array) -> None:
    """An upper axis with the number of features, at points spread along the grid."""
    places = ax.xaxis.get_transform().transform(grid)
    targets = np.linspace(places.min(), places.max(), 7)
    shown = np.unique(np.abs(places - targets[:, None]).argmin(axis=1))
    room = np.abs(np.diff(places[shown], append=np.inf))
    shown = shown[room >= np.ptp(places) / 15]
    top = ax.secondary_xaxis("top", xlabel="Features in use")
    top.set_xticks(grid[shown], [f"{size:.0f}" for size in sizes[shown]])
    top.tick_params(which="minor", top=False, labeltop=False)


def _name_axis(ax: Axes, names: list[str]) -> None:
    crowded = len(names) * max(map(len, names)) > 40
    slant: Any = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(len(names)), names, **_AS_TYPED, **(slant if crowded else {}))
    ax.set_xlim(-0.5, len(names) - 0.5)


def _legend(
    ax: Axes, handles: Sequence[Any], names: Iterable[Any], beside: bool = False
) -> None:
    if not handles:
        return
    place: Any = {"loc": "center left", "bbox_to_anchor": (1, 0.5)} if beside else {}
    # The names go in afterwards: matplotlib drops one that starts with "_".
    legend = ax.legend(
        handles, [" "] * len(handles), frameon=False, fontsize="small", **place
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=str(name), **_AS_TYPED)
