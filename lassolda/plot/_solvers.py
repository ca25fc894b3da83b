"""Plots of what solvers do: paths, greedy searches and convergence."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from .._data.conditioning.selection import rounded
from .._data.validation import read_count
from .._display import feature_label
from .._greedy.search import Search
from .._penalties.norm import lengths
from .._points import Points
from .._results import Path
from .._types import Array
from ._axes import (
    ALPHA,
    AS_TYPED,
    add_legend,
    axes_or_new,
    falling_axis,
    label_sizes,
    last_step,
    log_axis,
    require,
)

_MOST_NAMED_BARS = 25
_GAIN = r"Gain $\theta$ in $\Delta^2$"
_RESOLUTION = 1e-16


def path(path: Any, ax: Axes | None = None, *, named: int = 6) -> Axes:
    """Coefficients against α; with more than two classes, their row norms.

    The α axis is logarithmic, except for an exact path, which is straight between
    its knots, and for one that is short or reaches 0.

    Parameters
    ----------
    path : Path, or a fitted LassoLDA, DantzigLDA, RoadLDA or ProblemLDA
        A classifier's path ends at the α that it chose. It may end a pipeline.
    ax : Axes, optional
    named : int
        How many features get a colour and a name: those that grow the largest.

    Examples
    --------
    >>> import lassolda as ll
    >>> X, y = ll.models.tian_feng_1(p=50).sample(100, random_state=0)
    >>> ax = ll.plot.path(ll.LassoLDA().fit(X, y), named=1)
    >>> ax.get_legend().get_texts()[0].get_text()
    'x0'
    """
    path = getattr(last_step(path), "path_", None) or path
    require(
        path, Path, "the result of problem.path(), or a classifier that has tuned α"
    )
    named = read_count(named, "named", 0)
    features, curves = _curves(path)
    largest = np.argsort(-np.abs(curves).max(axis=1), kind="stable")
    ax = axes_or_new(ax)
    ax.axhline(0, color="0.35", zorder=3)  # over the curves that are still zero
    rest = np.stack(np.broadcast_arrays(path.alphas, curves[largest[named:]]), axis=-1)
    ax.add_collection(LineCollection(list(rest), colors="0.75", linewidths=0.6))
    lines = ax.plot(path.alphas, curves[largest[:named]].T)
    names = [feature_label(path.feature_names, j) for j in features[largest[:named]]]
    if path.exact_alphas is None:
        log_axis(ax, path.alphas)
    falling_axis(ax)
    ax.set_xlabel(ALPHA)
    ax.set_ylabel("Coefficient" if len(path.coef_shape) == 1 else "Coefficient norm")
    label_sizes(ax, path.alphas, path.sizes)
    add_legend(ax, lines, names, beside=True)
    return ax


def greedy(search: Any, ax: Axes | None = None) -> Axes:
    """The gain θ of each step, by feature name, or by number beyond 25 steps.

    An infinite gain is a hatched bar that runs the length of the axis.

    Parameters
    ----------
    search : Search, or a fitted GreedyLDA
    ax : Axes, optional

    Examples
    --------
    >>> import lassolda as ll
    >>> X, y = ll.models.tian_feng_1(p=50).sample(100, random_state=0)
    >>> ax = ll.plot.greedy(ll.greedy_search(ll.Sample(X, y), max_features=5))
    >>> len(ax.patches)
    5
    """
    found = getattr(last_step(search), "solution_", None)
    search = found if isinstance(found, Search) else search
    require(search, Search, "the result of greedy_search, or a fitted GreedyLDA")
    gains = rounded(search.gains)
    steps, finite = np.arange(1, len(gains) + 1), np.isfinite(gains)
    ax = axes_or_new(ax)
    # Gains grow without bound as the search runs out of rows.
    wide = finite.any() and gains[finite].max() > 1000 * gains[finite].min()
    named = len(steps) <= _MOST_NAMED_BARS
    bar, span = (ax.barh, ax.axhspan) if named else (ax.bar, ax.axvspan)
    bar(steps[finite], gains[finite], log=bool(wide))
    spans = [
        span(step - 0.4, step + 0.4, fill=False, hatch="///", color="0.35")
        for step in steps[~finite]
    ]
    add_legend(ax, spans[:1], ["Infinite gain"], beside=True)
    if named:
        names = [feature_label(search.feature_names, j) for j in search.order]
        ax.set_yticks(steps, names, **AS_TYPED)
        ax.yaxis.set_inverted(True)
        ax.set(xlabel=_GAIN, ylabel="Feature, in the order taken")
    else:
        ax.set(xlabel="Step", ylabel=_GAIN)
    return ax


def convergence(
    problem: Any,
    iterates: Any,
    alpha: float,
    ax: Axes | None = None,
    *,
    seconds: Any = None,
) -> Axes:
    """Each solver's relative distance from the optimal objective, step by step.

    The values are `problem.suboptimality`. Those below 1e-16, which float64 cannot
    tell from the optimum, are drawn at 1e-16. A cross marks where a solver's iterates
    stop being finite.

    Parameters
    ----------
    problem : LassoProblem, DantzigProblem or RoadProblem
    iterates : dict of iterables, by the solvers' names
        Each gives m arrays in the shape of a solution. One solver needs no dict.
    alpha : number
    ax : Axes, optional
    seconds : dict of arrays of shape (m,), optional
        The time at which each iterate was reached, to replace the iteration count.

    Examples
    --------
    >>> import lassolda as ll
    >>> data = ll.Sample(*ll.models.tian_feng_1(20).sample(50, random_state=0))
    >>> problem = ll.LassoProblem(data)
    >>> best = problem.solve(0.1).coef
    >>> halving = [(1 - 0.5**k) * best for k in range(40)]
    >>> ax = ll.plot.convergence(problem, {"halving": halving}, 0.1)
    >>> bool(ax.lines[0].get_ydata()[-1] < 1e-15)
    True
    """
    if not hasattr(problem, "suboptimality"):
        raise TypeError(f"problem must be one of lassolda's, but is {problem!r}.")
    runs = {
        name: _read_iterates(steps, problem.data.coef_shape, name)
        for name, steps in _by_solver(iterates).items()
    }
    places = {name: np.arange(len(run)) for name, run in runs.items()}
    if seconds is not None:
        times = {name: np.asarray(t) for name, t in _by_solver(seconds).items()}
        for name, run in runs.items():
            if name not in times or times[name].shape != (len(run),):
                raise ValueError(
                    f"seconds needs a time for each of the {len(run)} iterates of "
                    f"{name!r}, under the same name."
                )
        places = times
    rows = np.concatenate(list(runs.values()))
    finite = np.isfinite(rows).reshape(len(rows), -1).all(axis=1)
    distances = np.full(len(rows), np.inf)
    with np.errstate(over="ignore", invalid="ignore"):  # of a solver that diverges
        distances[finite] = problem.suboptimality(rows[finite], alpha)  # one solve
    ends = np.cumsum([len(run) for run in runs.values()])
    ax = axes_or_new(ax)
    ax.set_yscale("log")
    highest = distances[np.isfinite(distances)].max(initial=1)
    ax.set_ylim(_RESOLUTION / 3, 3 * min(highest, 1e4))
    ax.yaxis.set_major_locator(ticker.FixedLocator([10.0**k for k in range(-16, 5, 4)]))
    top: Any = {"transform": ax.get_xaxis_transform(), "clip_on": False}
    lines = []
    for name, distance in zip(runs, np.split(distances, ends[:-1]), strict=True):
        (line,) = ax.plot(places[name], np.maximum(distance, _RESOLUTION))
        lines.append(line)
        for k in np.flatnonzero(~np.isfinite(distance))[:1]:
            ax.plot(places[name][k], 1, "x", color=line.get_color(), **top)
    if seconds is None:
        ax.xaxis.set_major_locator(ticker.MaxNLocator("auto", integer=True))
    ax.set_xlabel("Iteration" if seconds is None else "Seconds")
    ax.set_ylabel("Relative suboptimality")
    if isinstance(iterates, Mapping):
        add_legend(ax, lines, runs, beside=True)
    return ax


def _by_solver(values: Any) -> Mapping[Any, Any]:
    return values if isinstance(values, Mapping) else {"the solver": values}


def _read_iterates(steps: Any, shape: tuple[int, ...], name: Any) -> Array:
    # Each is copied as it comes, since a generator may update one array in place.
    rows = [np.array(step, dtype=float) for step in steps]
    shapes = {row.shape for row in rows}
    if shapes != {shape}:
        found = f"has shape {(shapes - {shape}).pop()}" if rows else "is needed"
        raise ValueError(
            f"The iterates of {name!r} must each have shape {shape}, but one {found}. "
            "Give a row for each iteration."
        )
    return np.array(rows)


def _curves(path: Path) -> tuple[Array, Array]:
    """The features that the path ever uses, and a row of values for each."""
    features, values = Points.along(path)
    return features, (values[..., 0] if values.shape[2] == 1 else lengths(values)).T
