"""A problem's solutions as a family of candidates, through its public methods."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from .._data.sample import Sample
from .._errors import InfeasibleError
from .._points import Points
from .._results import Path
from .._types import Array
from .tuning import Directions, Family

Pose = Callable[[Sample], Any]
Follow = Callable[[Array], Path]

# A fold need not have every digit, but through calibration a looser gap shows in coef_.
_FOLD_TOL = 1e-9


def path_family(
    pose: Pose, data: Sample, alphas: Array | None, solver: str = "auto"
) -> Family:
    """The solutions at descending `alphas`, or on a grid that starts at α_max."""
    problem = pose(data)
    native = problem.is_native and solver == "auto"
    stages = grid_stages(problem, native) if alphas is None else [alphas]

    def start(sample: Sample) -> Directions:
        own = problem if sample is data else pose(sample)
        follow: Follow
        if sample is data:
            follow = own.follower(solver, None, alphas is None)
        elif alphas is not None and len(alphas) == 1:
            follow = partial(_above_floor, own, solver)
        else:
            follow = own.follower(solver, _FOLD_TOL, alphas is None)
            follow = partial(_in_fold, follow, own, problem.alpha_max)
        return partial(_points, follow, rescaling(own.data, sample))

    return Family(start, stages, threads=native)


def own_grids_family(pose: Pose, data: Sample, solver: str) -> Family:
    """The solutions at each place on a sample's own grid.

    Constraints can leave each fold a narrow range of feasible α, all its own.
    """
    grid = pose(data).grid(20)

    def directions(problem: Any, alphas: Array) -> Points:
        if problem.data is not data:
            alphas = np.interp(alphas, grid[::-1], problem.grid(20)[::-1])
        return Points.along(problem.follow(alphas, solver, _FOLD_TOL, saturate=True))

    return Family(
        lambda sample: partial(directions, pose(sample)), [grid], threads=False
    )


def grid_stages(problem: Any, native: bool) -> Iterator[Array]:
    """α from the top of the problem's grid, a decade or less at a time."""
    density, decades = (20, 6) if native else (10, 4)
    last = None
    for decade in range(1, decades + 1):
        top, end = problem.grid(2, 0.1**decade)
        if not end < 0.99 * (last or top):
            break
        # A grid may span less than the decade asked for, or more.
        span = math.log10((last or top) / end)
        count = round(density * np.clip(span, 0.1 if last else 1, 3))
        alphas = np.geomspace(last or top, end, count + 1)[bool(last) :]
        # Where the support can grow large, a step too far costs more than the rest.
        pieces = 4 if min(problem.data.shape) > 200 else min(decade, 2)
        yield from np.array_split(alphas, min(pieces, len(alphas)))
        last = end
        if span < 0.99:
            break
    if last is None:
        yield np.array([top])


def stages_down_to(alpha: float, problem: Any) -> Iterator[Array]:
    """The part of the problem's grid that is above α, and then α."""
    for alphas in grid_stages(problem, problem.is_native):
        if alphas[-1] <= alpha:
            yield np.append(alphas[alphas > alpha], alpha)
            return
        yield alphas
    yield np.array([alpha])


def path_down_to(alpha: float, problem: Any, solver: str) -> Path:
    """The path from the top of the problem's grid to α."""
    top = problem.alpha_max if problem.alpha_max < math.inf else problem.grid(2)[0]
    end, above = max(alpha, top / 1e4), np.empty(0)
    if end < top:
        density = 40 if problem.is_native else 10
        count = math.ceil(density * min(math.log10(top / end), 2))
        above = np.geomspace(top, end, count, endpoint=False)
    return problem.follow(np.append(above, alpha), solver)


def order_of_entry(points: Points) -> Array:
    """The features by the first point that uses them, and then by their size there."""
    features, values = points.trimmed()
    sizes = np.linalg.norm(values, axis=2)
    first = np.argmax(sizes > 0, axis=0)
    return features[np.lexsort([-sizes[first, np.arange(len(first))], first])]


def rescaling(posed: Any, sample: Sample) -> Array:
    """What the sample's columns were divided by, in the data that was made from it."""
    shares_rows = isinstance(posed, Sample) and posed.given is sample.given
    return posed.scale / sample.scale if shares_rows else posed.scale


def _points(follow: Follow, divisors: Array, alphas: Array) -> Points:
    features, values = Points.along(follow(alphas))
    return Points(features, values / divisors[features, None])


def _in_fold(follow: Follow, fold: Any, top: float, alphas: Array) -> Path:
    """Where all the rows give their sparsest model, from `top` up, so does the fold."""
    if alphas[0] >= top and fold.alpha_max < math.inf:
        alphas = np.where(alphas >= top, np.maximum(alphas, fold.alpha_max), alphas)
    return follow(alphas)


def _above_floor(fold: Any, solver: str, alphas: Array) -> Path:
    """Fewer rows have a higher floor, and a given α must still be calibrated."""
    try:
        return fold.follow(alphas, solver, _FOLD_TOL)
    except InfeasibleError as error:
        if error.floor is None or len(alphas) > 1:
            raise
        return fold.follow([1.1 * float(error.floor)], solver, _FOLD_TOL)
