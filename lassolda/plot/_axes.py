"""What the plots share: axes, guide lines, and text that is shown as typed."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib import pyplot as plt
from matplotlib import ticker
from matplotlib.axes import Axes

from .._types import Array

AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}
GUIDE: dict[str, Any] = {"color": "0.35", "linewidth": 0.9, "linestyle": "--"}
MARKERS = "os^DvPX<>*"
DASHES = ["-", "--", "-.", ":"]
ALPHA = r"$\alpha$"


def last_step(estimator: Any) -> Any:
    """A pipeline's classifier, or the estimator itself."""
    return estimator[-1] if hasattr(estimator, "named_steps") else estimator


def require(value: Any, kind: type, what: str) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"Cannot plot this {type(value).__name__}. Pass {what}.")


def axes_or_new(ax: Axes | None) -> Axes:
    return ax or plt.subplots(figsize=(6, 3.6), layout="constrained")[1]


def log_axis(ax: Axes, values: Array) -> None:
    """Make x logarithmic if that suits the values, with labels that do not collide."""
    if not 0 < 8 * values.min() <= values.max():
        return
    ax.set_xscale("log")
    ax.xaxis.set_minor_formatter(ticker.NullFormatter())
    if values.max() <= 101 * values.min():
        ax.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
        ax.xaxis.set_major_formatter("{x:g}")


def falling_axis(ax: Axes) -> None:
    """Run from the strongest penalty to the weakest, so that models grow rightwards."""
    ax.margins(x=0.02)
    ax.xaxis.set_inverted(True)


def label_sizes(ax: Axes, grid: Array, sizes: Array) -> None:
    """An upper axis with the number of features, at points spread along the grid."""
    transform = ax.xaxis.get_transform().transform
    places = transform(grid)
    targets = np.linspace(places.min(), places.max(), 7)
    shown = np.unique(np.abs(places - targets[:, None]).argmin(axis=1))
    room = np.abs(np.diff(places[shown], append=np.inf))
    shown = shown[room >= np.ptp(transform(ax.get_xlim())) / 14]
    top = ax.secondary_xaxis("top", xlabel="Features in use")
    top.set_xticks(grid[shown], [f"{size:.0f}" for size in sizes[shown]])
    top.tick_params(which="minor", top=False, labeltop=False)


def add_legend(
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
        text.set(text=str(name), **AS_TYPED)
