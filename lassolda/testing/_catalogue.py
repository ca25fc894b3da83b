"""The reference cases: each data set, at the settings where solvers go wrong."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import chain, islice
from typing import Any

import numpy as np
from scipy.special import ndtri

from .._data.sample import Sample
from .._data.validation import read_count
from .._penalties.convex import ElasticNet, FusedLasso, GroupLasso
from .._penalties.penalty import Penalty
from .._penalties.slope import SLOPE
from .._problems.dantzig import DantzigProblem
from .._problems.lasso import LassoProblem
from . import _settings
from ._case import Case, Pose
from ._datasets import Dataset, datasets, read_datasets

_EXAMPLE = "lambda data: lassolda.LassoProblem(data, penalty)"
_WIDEST_GUESS = 1000


def _groups(p: int, l1_ratio: float = 0) -> GroupLasso:
    labels = np.arange(p) // 4
    return GroupLasso(labels, l1_ratio, np.sqrt(np.bincount(labels)))


def _slope(p: int) -> SLOPE:
    return SLOPE(-ndtri(np.arange(1, p + 1) / (20 * p)))


def _lasso_under(penalty: Callable[[int], Any], data: Sample) -> LassoProblem:
    return LassoProblem(data, penalty(data.shape[1]))


PROBLEMS: dict[str, Pose | None] = {
    "lasso": LassoProblem,
    "dantzig": DantzigProblem,
    "greedy": None,
    "elastic-net": partial(LassoProblem, penalty=ElasticNet(0.5)),
    "group": partial(_lasso_under, _groups),
    "sparse-group": partial(_lasso_under, partial(_groups, l1_ratio=0.5)),
    "fused": partial(LassoProblem, penalty=FusedLasso(0.5)),
    "slope": partial(_lasso_under, _slope),
}


def reference_cases(
    problem: str | Pose | None = None,
    *,
    data: Any = None,
    path: bool = False,
    n_features: int | None = None,
    n_classes: int | None = None,
) -> list[Case]:
    """Named inputs with proved answers, ready for ``pytest.mark.parametrize``.

    Parameters
    ----------
    problem : str or callable, optional
        A function from a `Sample` to any problem, or one of "lasso", "dantzig" and
        "greedy", which together are the default. These name Lasso-LDA under other
        penalties: "elastic-net" and "fused" with ``l1_ratio=0.5``; "group" with
        the labels ``np.arange(p) // 4``; "sparse-group" with both; and "slope" with
        the weights Φ⁻¹(1 − j/(20p)) for j from 1 to p.
    data : Sample or (X, y), or a list of them, optional
        More data sets, which are used whole.
    path : bool
        Give each case a descending array of alphas.
    n_features : int, optional
        Cut or pad every built-in data set to this many columns. By default that is
        done only to those that `problem` refuses.
    n_classes : int, optional
        K, for the built-in data sets. By default, that of `data`, or else 2.

    Returns
    -------
    list of Case

    Examples
    --------
    >>> import lassolda as ll
    >>> ll.testing.reference_cases("group", path=True)[0].name
    'group-path/by-hand'
    """
    if problem is None:
        names = ["lasso", "dantzig"] if path else ["lasso", "dantzig", "greedy"]
        options: Any = {"n_features": n_features, "n_classes": n_classes}
        found = (reference_cases(n, data=data, path=path, **options) for n in names)
        return list(chain(*found))
    family = family_of(problem, path)
    pose = PROBLEMS[problem] if isinstance(problem, str) else problem
    own = read_datasets(data)
    if n_classes is None:
        n_classes = len(np.unique(own[0].y)) if own else 2
    classes = read_count(n_classes, "n_classes", 2)
    width = None if n_features is None else read_count(n_features, "n_features")
    if isinstance(problem, str):
        built_in = _named_cases(family, pose, path, classes, width, ())
    else:
        built_in = _built_in(family, pose, path, classes, width, own)
    added = [_case(family, pose, *row) for row in _settings.for_own(own, pose, path)]
    for case in added:
        case.sample, case.posed  # noqa: B018  (data that is refused is refused at once)
    return [*built_in, *added]


def family_of(problem: Any, path: bool) -> str:
    """The first part of the names of a problem's cases."""
    named = isinstance(problem, str) and problem in PROBLEMS
    if isinstance(problem, Penalty) or not (named or callable(problem)):
        raise ValueError(
            f"problem must be one of {tuple(PROBLEMS)}, or a function such as "
            f"{_EXAMPLE}, but is {problem!r:.200}."
        )
    if path and problem == "greedy":
        raise ValueError("The greedy search has no alphas. Leave out path=True.")
    return ("declared" if callable(problem) else problem) + ("-path" if path else "")


def _built_in(
    family: str,
    pose: Pose | None,
    path: bool,
    classes: int,
    width: int | None,
    own: Sequence[Dataset],
) -> list[Case]:
    data = {name: dataset.split(classes) for name, dataset in datasets().items()}
    # A penalty may refer to the columns of the user's data by name.
    names = {dataset.X.shape[1]: dataset.feature_names for dataset in own}

    def resized(dataset: Dataset, p: int) -> Dataset:
        return dataset.resized(p)._replace(feature_names=names.get(p))

    widths = [width] if width else sorted({d.X.shape[1] for d in data.values()})
    if pose and family.startswith("declared") and not width:
        widths = _accepted(pose, partial(resized, data["plain"]), [*widths, *names])
    for name, dataset in data.items():
        distances = np.abs(np.subtract(widths, dataset.X.shape[1]))
        data[name] = resized(dataset, widths[distances.argmin()])
    rows: Iterator[Any]
    if pose is None:
        rows = _settings.for_greedy(data)
    else:
        example = pose(data["plain"].sample())
        rows = (_settings.for_paths if path else _settings.for_solves)(data, example)
    return [_case(family, pose, *row) for row in rows]


_named_cases = cache(_built_in)


def _case(
    family: str,
    pose: Pose | None,
    dataset: Dataset,
    variant: str,
    probes: str,
    setting: Any,
) -> Case:
    name = "/".join(filter(None, [family, dataset.name, variant]))
    probes = "; ".join(filter(None, [dataset.probes, probes]))
    return Case(name, probes, dataset, pose, setting)


def _accepted(
    pose: Pose, dataset_of: Callable[[int], Dataset], widths: list[int]
) -> list[int]:
    """Those numbers of columns that `pose` accepts, or else the least that it does."""
    refusals: dict[int, Exception] = {}

    def accepts(p: int) -> bool:
        sample = dataset_of(p).sample()
        try:
            problem = pose(sample)
        except (ValueError, IndexError) as error:
            refusals[p] = error
            return False
        except Exception as error:
            error.add_note(f"problem was given a Sample. It should be like {_EXAMPLE}.")
            raise
        if not hasattr(problem, "objective"):
            raise TypeError(
                "problem must be a function that returns a problem, such as "
                f"lassolda.LassoProblem(data), but it returned {problem!r:.200}."
            )
        return True

    others = filter(accepts, range(1, _WIDEST_GUESS + 1))
    if accepted := [*filter(accepts, widths)] or [*islice(others, 1)]:
        return accepted
    raise ValueError(
        f"problem refused every sample of up to {_WIDEST_GUESS} features. At 20 it "
        f"said: {refusals[20]} If it needs more features, more classes or named "
        "columns, give n_features, n_classes or data."
    ) from refusals[20]
