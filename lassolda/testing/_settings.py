"""The values of α, or the numbers of steps, at which each data set is tried.

Each function yields (data set, variant, what it probes, setting). A setting that needs
a solve is a function of its case, so that listing the cases costs nothing.
"""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from .._errors import InfeasibleError
from .._problems.dantzig import DantzigProblem
from .._types import Array
from ._case import Case, Pose
from ._datasets import Dataset

_SIDES = {"above": 1 + 2**-20, "at": 1.0, "below": 1 - 2**-20}
_BY_HAND = {"by-hand": 1 / 4, "tied-three": 1 / 8, "tied-two": 1 / 8}
# Shares of α_max. Where Σ is singular, Dantzig's must stay above its floor.
_USUAL_SHARE = 0.2
_DANTZIG_SHARES = {
    "genotypes": 0.5,
    "separating": 0.5,
    "repeated-rows": 0.7,
    "square": 0.3,
    "wide": 0.5,
    "very-wide": 0.6,
    "crowded": 0.5,
}
_SMALL_ALPHA = ["plain", "duplicates", "collinear-3", "mixed-units", "correlated"]
_SMALL_ALPHA += ["valley", "random-walk", "decoy"]
_USUAL_STEPS = 5
_LONG_SEARCHES = {
    "duplicates": 12,
    "averages": 11,
    "collinear-3": 12,
    "constant": 8,
    "repeated-rows": 10,
    "extreme-units": 12,
    "far-offset": 12,
    "correlated": 20,
    "very-wide": 12,
}
# A variant's text, its data sets, its number of alphas, and its last share of α_max.
_GRIDS = {
    "fine": ("small steps", ["suppressors", "decoy", "plain"], 60, 0.002),
    "medium": ("steps of a tenth", ["suppressors", "wide"], 20, 0.135),
    "coarse": (
        "steps of a factor of 20",
        ["decoy", "valley", "random-walk"],
        3,
        0.0025,
    ),
    "deep": ("hundreds of features in use", ["crowded"], 4, 0.02),
}
# Shares of α_max that no grid would hold.
_SHARES = {
    "early": ("it starts above α_max", "plain", [4, 2, 1.1, 0.9, 0.5]),
    "late": ("it starts far below α_max", "suppressors", [0.3, 0.28, 0.26]),
    "single": ("only one α", "plain", [0.3]),
    "close": ("a warm start that is nearly right", "plain", [0.3, 0.2997, 0.2994]),
    "leap": ("a warm start that is far off", "decoy", [0.9, 0.89, 0.88, 0.003]),
    "to-zero": ("it ends with no penalty", "tall", [0.5, 0.1, 0]),
}

_Data = dict[str, Dataset]
_Settings = Iterator[tuple[Dataset, str, str, Any]]


def for_greedy(data: _Data) -> _Settings:
    for dataset in data.values():
        yield dataset, "", "", min(_USUAL_STEPS, dataset.X.shape[1])
    for name, steps in _LONG_SEARCHES.items():
        yield data[name], "long", f"up to {steps} steps", steps


def for_solves(data: _Data, example: Any) -> _Settings:
    dantzig = isinstance(example, DantzigProblem)
    shares = _DANTZIG_SHARES if dantzig else {}
    by_hand = {**_BY_HAND, "by-hand": 1 / 2} if dantzig else _BY_HAND
    for name, dataset in data.items():
        usual = partial(_share, shares.get(name, _USUAL_SHARE))
        yield dataset, "", "", by_hand.get(name, usual)
    for name in _SMALL_ALPHA:
        yield data[name], "small-alpha", "α = α_max/1000", partial(_share, 1e-3)
    yield data["tall"], "zero-alpha", "no penalty", 0.0
    for side, factor in _SIDES.items():
        for name, index in [("orthogonal", 0), ("orthogonal", 2), ("plain", 3)]:
            knot = "alpha-max" if index == 0 else "knot"
            probes = f"α {side if side == 'at' else f'just {side}'} {knot}"
            yield data[name], f"{side}-{knot}", probes, partial(_knot, index, factor)
    probes = "where the strong rule fails"
    yield data["suppressors"], "large-alpha", probes, partial(_share, 0.6)
    if dantzig:
        for name in ["separating", "wide"]:
            yield data[name], "infeasible", "α below the floor", partial(_share, 0.05)
    else:
        yield data["wide"], "saturated", "nearly n features", partial(_share, 0.01)
        yield data["crowded"], "deep", _GRIDS["deep"][0], partial(_share, 0.02)


def for_paths(data: _Data, example: Any) -> _Settings:
    for dataset in data.values():
        yield dataset, "", "", partial(_grid, 8 if example.is_native else 3, 0.05)
    for variant, (probes, names, count, depth) in _GRIDS.items():
        for name in names:
            yield data[name], variant, probes, partial(_grid, count, depth)
    for variant, (probes, name, shares) in _SHARES.items():
        yield data[name], variant, probes, partial(_shares, shares)
    for name in ["orthogonal", "plain"]:
        yield data[name], "knots", "α at and beside knots", _around_knots
    probes = "a discarded feature that only just enters"
    yield data["suppressors"], "narrow", probes, _barely_needed


def for_own(data: list[Dataset], pose: Pose | None, path: bool) -> _Settings:
    for dataset in data:
        if pose is None:
            yield dataset, "", "", min(2 * _USUAL_STEPS, dataset.X.shape[1])
        elif path:
            yield dataset, "", "", partial(_grid, 30, 0.02)
        else:
            for index, size in enumerate(["large", "middle", "small"], 1):
                yield dataset, f"{size}-alpha", "", partial(_on_grid, index)


def _top(problem: Any) -> float:
    """α_max, or where it is infinite the top of the default grid. Never 0."""
    with suppress(InfeasibleError):
        top = problem.alpha_max
        return (top if np.isfinite(top) else problem.grid(2)[0]) or 1
    return 1


def _short(value: float) -> float:
    # Three digits keep α the same on every machine.
    return float(f"{value:.3g}")


def _share(share: float, case: Case) -> float:
    return _short(share * _top(case.posed))


def _shares(shares: list[float], case: Case) -> Array:
    return np.multiply(shares, _share(1, case))


def _grid(count: int, depth: float, case: Case) -> Array:
    top = _top(case.posed)
    if isinstance(case.posed, DantzigProblem) and case.posed.alpha_max:
        depth = case.posed.grid(2, depth)[1] / top  # it stays above the floor
    return np.unique([*map(_short, np.geomspace(top, top * depth, count))])[::-1].copy()


def _on_grid(index: int, case: Case) -> float:
    top, bottom = _grid(2, 0.02, case)[[0, -1]]
    return _short(np.geomspace(top, bottom, 4)[index])


def _around_knots(case: Case) -> Array:
    knots = [_knot(index, 1, case) for index in (0, 2, 3)]
    return np.unique(np.outer(knots, [*_SIDES.values()]))[::-1].copy()


def _knot(index: int, factor: float, case: Case) -> float:
    """`factor` times α_max, or times an α below it at which the support changes."""
    problem, family = case.posed, case.problem.removesuffix("-path")
    if len(case.sample.classes) == 2 and case.X.shape[1] > index:
        if family == "lasso":
            return float(problem.path(exact=True).exact_alphas[index]) * factor
        if family == "dantzig":
            return float(_dantzig_knot(case.dataset, first=index == 0)) * factor
    if index == 0:
        return _top(problem) * factor
    return _last_change(case, 1, 1 / (1 + index)) * factor


def _barely_needed(case: Case) -> Array:
    return np.array([_share(1, case), _last_change(case, 0.95, 0.7) * 0.999])


def _last_change(case: Case, high: float, low: float) -> float:
    """The least α, between two shares of α_max, at which the support changes size."""
    high, low = _share(high, case), _share(low, case)
    for _ in range(8 if case.posed.is_native else 1):
        with suppress(InfeasibleError):
            path = case.posed.path(np.linspace(high, low, 9))
            for i in np.flatnonzero(np.diff(path.sizes))[-1:]:
                high, low = path.alphas[i : i + 2]
    return float(low)


def _dantzig_knot(dataset: Dataset, first: bool) -> Fraction:
    """α_max, or the α below it at which a second constraint becomes tight."""
    X: Any = np.frompyfunc(Fraction, 1, 1)(dataset.X)
    classes = X[dataset.y < 0], X[dataset.y > 0]
    delta = classes[1].mean(axis=0) - classes[0].mean(axis=0)
    j = np.abs(delta).argmax()
    if first:
        return abs(delta[j])
    # Both data sets start along feature j, with βⱼ = (δⱼ ∓ α)/Σⱼⱼ.
    R = np.vstack([rows - rows.mean(axis=0) for rows in classes])
    slopes = R[:, j] @ R / (R[:, j] @ R[:, j])
    rest = np.delete(delta - slopes * delta[j], j)
    slopes = np.delete(slopes, j) * np.sign(delta[j])
    return max(*rest / (1 - slopes), *-rest / (1 + slopes))
