"""The reference cases: each data set, at the settings where solvers go wrong."""

from collections.abc import Iterator
from fractions import Fraction
from functools import cache, partial
from typing import Any

import numpy as np

from .._data.sample import Sample
from ._case import PROBLEMS, Case, pose
from ._datasets import Dataset, datasets

_SIDES = {"above": 1 + 2**-20, "at": 1.0, "below": 1 - 2**-20}
_BY_HAND = {
    "lasso": {"by-hand": 1 / 4, "tied-three": 1 / 8, "tied-two": 1 / 8},
    "dantzig": {"by-hand": 1 / 2, "tied-three": 1 / 8, "tied-two": 1 / 8},
}
# Shares of α_max. Where Σ is singular, Dantzig's must stay above its floor.
_USUAL_SHARE = 0.2
_DANTZIG_SHARES = {
    "genotypes": 0.5,
    "separating": 0.5,
    "repeated-rows": 0.7,
    "square": 0.3,
    "wide": 0.5,
    "very-wide": 0.6,
}
_SMALL_ALPHA = ["plain", "duplicates", "collinear-3", "mixed-units", "correlated"]
_BELOW_THE_FLOOR = ["separating", "wide"]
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

_Settings = Iterator[tuple[Dataset, str, str, Any]]


def reference_cases(problem: str | None = None) -> list[Case]:
    """Named problems with exact answers, ready for ``pytest.mark.parametrize``.

    Parameters
    ----------
    problem : {"lasso", "dantzig", "greedy"}, optional
        By default, the cases of all three.

    Returns
    -------
    list of Case
    """
    if problem is None:
        return [case for name in PROBLEMS for case in _cases(name)]
    return list(_cases(read_problem(problem)))


def read_problem(problem: Any) -> str:
    """The name of a problem that has reference cases."""
    if not isinstance(problem, str) or problem not in PROBLEMS:
        raise ValueError(f"problem must be one of {PROBLEMS}, but is {problem!r}.")
    return problem


@cache
def _cases(problem: str) -> list[Case]:
    data = datasets()
    settings = _steps(data) if problem == "greedy" else _alphas(problem, data)
    return [
        Case(
            "/".join(filter(None, [problem, dataset.name, variant])),
            problem,
            "; ".join(filter(None, [dataset.probes, probes])),
            dataset,
            setting,
        )
        for dataset, variant, probes, setting in settings
    ]


def _steps(data: dict[str, Dataset]) -> _Settings:
    for dataset in data.values():
        yield dataset, "", "", min(_USUAL_STEPS, dataset.X.shape[1])
    for name, steps in _LONG_SEARCHES.items():
        yield data[name], "long", f"up to {steps} steps", steps


def _alphas(problem: str, data: dict[str, Dataset]) -> _Settings:
    def share(name: str, value: float) -> Any:
        return partial(_share_of_alpha_max, problem, data[name], value)

    shares = _DANTZIG_SHARES if problem == "dantzig" else {}
    for name, dataset in data.items():
        usual = share(name, shares.get(name, _USUAL_SHARE))
        yield dataset, "", "", _BY_HAND[problem].get(name, usual)
    for name in _SMALL_ALPHA:
        yield data[name], "small-alpha", "α = α_max/1000", share(name, 1e-3)
    yield data["tall"], "zero-alpha", "no penalty", 0.0
    for side, factor in _SIDES.items():
        for name, index in [("orthogonal", 0), ("orthogonal", 2), ("plain", 3)]:
            knot = "alpha-max" if index == 0 else "knot"
            probes = f"α {side if side == 'at' else f'just {side}'} {knot}"
            alpha = partial(_near_knot, problem, data[name], index, factor)
            yield data[name], f"{side}-{knot}", probes, alpha
    if problem == "lasso":
        yield data["wide"], "saturated", "nearly n features", share("wide", 0.01)
    else:
        for name in _BELOW_THE_FLOOR:
            yield data[name], "infeasible", "α below the floor", share(name, 0.05)


def _share_of_alpha_max(problem: str, dataset: Dataset, share: float) -> float:
    data = Sample(dataset.X, dataset.y)
    top = np.abs(data.correlations if problem == "lasso" else data.delta).max()
    # Three digits keep α the same on every machine.
    return float(f"{share * (top or 1):.3g}")


def _near_knot(problem: str, dataset: Dataset, index: int, factor: float) -> float:
    data = Sample(dataset.X, dataset.y)
    if problem == "lasso":
        knot = pose(problem, data).path(exact=True).exact_alphas[index]
    else:
        knot = _dantzig_knot(dataset, first=index == 0)
    return float(knot) * factor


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
