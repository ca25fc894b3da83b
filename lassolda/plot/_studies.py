"""The plot of a simulation study."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._types import Array
from ._axes import AS_TYPED, DASHES, GUIDE, MARKERS, add_legend, axes_or_new, log_axis

_METRICS = {
    "error": "True error (%)",
    "excess": "Excess over the Bayes error (points)",
    "direction_error": r"$\ell_2$ error of the unit direction",
    "size": "Features chosen",
    "exact_support": "Probability of exact recovery",
    "seconds": "Seconds per fit",
}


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
    from .._simulate import summarize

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
    ax = axes_or_new(ax)
    handles, names = [], []
    for k, ((variant, estimator), part) in enumerate(series):
        i, j = estimators.index(estimator), styles.index(variant)
        shift = 0.6 * ((k + 0.5) / series.ngroups - 0.5) if categorical else 0
        bars = ax.errorbar(
            part["at"] + shift,
            part[metric],
            part[f"{metric}_se"],
            color=f"C{i}",
            marker=MARKERS[(j if len(styles) > 1 else i) % len(MARKERS)],
            linestyle="" if categorical else DASHES[j % len(DASHES)],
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
    add_legend(ax, handles, names, beside=True)
    return ax


def _draw_bayes(ax: Axes, cells: Any, other: str, categorical: bool) -> Any:
    """Draw the Bayes error under each series, and return a handle for the legend."""
    for _, part in cells.groupby(other, sort=False):
        bayes = part.groupby("at").bayes.first()
        if categorical or len(bayes) == 1:
            handle: Any = ax.hlines(
                bayes, bayes.index - 0.4, bayes.index + 0.4, **GUIDE
            )
        else:
            (handle,) = ax.plot(bayes, **GUIDE)
    return handle


def _count_axis(ax: Axes, counts: Array) -> None:
    log_axis(ax, counts)
    if len(counts) <= 8:
        ax.set_xticks(counts, [f"{count:,}" for count in counts])
        ax.set_xticks([], minor=True)


def _name_axis(ax: Axes, names: list[str]) -> None:
    crowded = len(names) * max(map(len, names)) > 40
    slant: Any = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(len(names)), names, **AS_TYPED, **(slant if crowded else {}))
    ax.set_xlim(-0.5, len(names) - 0.5)
