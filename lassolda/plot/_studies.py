"""The plot of a simulation study."""

from typing import Any

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes

from .._types import Array
from ._axes import (
    AS_TYPED,
    DASHES,
    GUIDE,
    MARKERS,
    add_legend,
    axes_or_new,
    log_axis,
    require,
)

_METRICS = {
    "error": "True error (%)",
    "excess": "Excess over the Bayes error (points)",
    "balanced_error": "Balanced error (%)",
    "direction_error": r"$\ell_2$ error of the unit direction",
    "size": "Features chosen",
    "exact_support": "Probability of exact recovery",
    "seconds": "Seconds per fit",
}


def study(
    study: Any, metric: str = "error", ax: Any = None, *, x: str | None = None
) -> Any:
    """The mean of a metric with one standard error, for each estimator.

    Against n, each model gets a panel. Against p or the model, each n does.

    Parameters
    ----------
    study : DataFrame
        From `simulate`.
    metric : str
        One of its columns. With "error", the Bayes error is drawn too.
    ax : Axes, or a sequence of one for each panel, optional
        A single Axes takes all the panels, told apart by their markers.
    x : {"n", "p", "model"}, optional
        By default n if it varies, and otherwise the model. With "p", the models
        are joined as one family, so each needs a p of its own.

    Returns
    -------
    Axes, or an array of them if there are several panels

    Examples
    --------
    >>> import lassolda as ll
    >>> models = {f"p = {p}": ll.models.tian_feng_1(p) for p in (10, 50)}
    >>> estimators = {"greedy": ll.GreedyLDA()}
    >>> study = ll.simulate(models, estimators, [40, 80], 3, progress=False)
    >>> [ax.get_title() for ax in ll.plot.study(study)]
    ['p = 10', 'p = 50']
    """
    from .._simulate import summarize

    require(metric, str, "the name of one column as the metric")
    cells = summarize(study, list({metric, "error", "excess"})).reset_index()
    x = x or ("n" if cells.n.nunique() > 1 else "model")
    if x not in ("n", "p", "model"):
        raise ValueError(f"x must be 'n', 'p' or 'model', but is {x!r}.")
    other = "model" if x == "n" else "n"
    if cells.duplicated(["estimator", other, x]).any():
        raise ValueError("Two models have the same p. Plot one family, or x='model'.")
    cells["at"] = cells.model.factorize()[0] if x == "model" else cells[x]
    cells["colour"] = cells.estimator.factorize()[0]
    cells["panel"] = [f"n = {v}" if other == "n" else str(v) for v in cells[other]]
    cells["bayes"] = cells.error - cells.excess
    count = cells.panel.nunique()
    if isinstance(ax, Axes) or (ax is None and count == 1):
        ax = axes_or_new(ax)
        entries = _draw(ax, cells, metric, x)
        add_legend(ax, list(entries.values()), entries, beside=True)
        return ax
    axes = _new_panels(count) if ax is None else np.ravel(ax)
    if len(axes) != count:
        raise ValueError(f"The study has {count} panels, but ax has {len(axes)} axes.")
    entries = {}
    for panel, (title, part) in zip(
        axes, cells.groupby("panel", sort=False), strict=True
    ):
        entries |= _draw(panel, part, metric, x)
        panel.set_title(title, fontsize="medium", **AS_TYPED)
    rightmost = max(axes, key=lambda panel: panel.get_position().x1)
    add_legend(rightmost, list(entries.values()), entries, beside=True)
    return axes


def _new_panels(count: int) -> Array:
    columns = min(count, 3)
    rows = -(-count // columns)
    figure = plt.figure(figsize=(1.5 + 3.2 * columns, 3.2 * rows), layout="constrained")
    return np.array([figure.add_subplot(rows, columns, k + 1) for k in range(count)])


def _draw(ax: Axes, cells: Any, metric: str, x: str) -> dict[str, Any]:
    """Draw on one Axes, and return a handle for each name in the legend."""
    panels, categorical = cells.panel.unique().tolist(), x == "model"
    overlaid = len(panels) > 1
    series = cells.sort_values("at", kind="stable").groupby(
        ["panel", "colour"], sort=False
    )
    entries = {}
    for k, ((panel, colour), part) in enumerate(series):
        style = panels.index(panel)
        shift = 0.6 * ((k + 0.5) / series.ngroups - 0.5) if categorical else 0
        name = str(part.estimator.iloc[0]) + (f", {panel}" if overlaid else "")
        entries[name], *_ = ax.errorbar(
            part["at"] + shift,
            part[metric],
            part[f"{metric}_se"],
            color=f"C{colour}",
            marker=MARKERS[(style if overlaid else colour) % len(MARKERS)],
            linestyle="" if categorical else DASHES[style % len(DASHES)],
            markersize=4.5,
            capsize=2.5,
        )
    if metric == "error" and cells.bayes.notna().any():
        entries["Bayes error"] = _draw_bayes(ax, cells, categorical)
    if metric in ("error", "excess", "balanced_error"):
        ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}")
        ax.locator_params(axis="y", steps=[1, 2, 5, 10])
    if categorical:
        _name_axis(ax, cells.groupby("at").model.first())
    else:
        _count_axis(ax, np.unique(cells[x]))
        ax.set_xlabel("Sample size $n$" if x == "n" else "Features $p$")
    ax.set_ylabel(_METRICS.get(metric, metric.replace("_", " ").capitalize()))
    return entries


def _draw_bayes(ax: Axes, cells: Any, categorical: bool) -> Any:
    """Draw the Bayes error under each series, and return a handle for the legend."""
    for _, part in cells.groupby("panel", sort=False):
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


def _name_axis(ax: Axes, models: Any) -> None:
    names, places = list(map(str, models)), models.index
    crowded = len(names) * max(map(len, names)) > 30
    slant: Any = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(places, names, **AS_TYPED, **(slant if crowded else {}))
    ax.set_xlim(places[0] - 0.5, places[-1] + 0.5)
