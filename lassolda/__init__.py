"""Sparse linear discriminant analysis: declared in CVXPY, certified, exact on request.

Names load on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

_HOMES = {
    "._data.covariances": ["AR", "Block", "Brownian", "Equicorrelated"],
    "._data.gaussian": ["Gaussian"],
    "._data.moments": ["Moments"],
    "._data.rule": ["Rule"],
    "._data.sample": ["Sample"],
    "._errors": ["InfeasibleError", "LimitError", "SolverError"],
    "._estimators.averaged": ["AveragedLDA"],
    "._estimators.greedy": ["GreedyLDA"],
    "._estimators.penalised": ["DantzigLDA", "LassoLDA", "ProblemLDA", "RoadLDA"],
    "._greedy.search": ["Search", "greedy_search"],
    "._greedy.subset": ["Subset", "best_subset"],
    "._limits": ["limits"],
    "._penalties.concave": ["MCP", "SCAD", "Concave"],
    "._penalties.convex": ["L1", "ElasticNet", "FusedLasso", "GroupLasso", "Penalty"],
    "._penalties.nuclear": ["Nuclear"],
    "._penalties.slope": ["SLOPE"],
    "._problems.dantzig": ["DantzigProblem"],
    "._problems.lasso": ["LassoProblem"],
    "._problems.road": ["RoadProblem"],
    "._results": ["Certificate", "Path", "Solution"],
    "._simulate": ["simulate", "summarize"],
    "._stability": ["Stability", "stability"],
    "._transformers": ["AdjustCovariates", "RankNormalizer"],
}
_MODULES = ["baselines", "models", "plot", "testing", "theory"]
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}

__all__ = sorted([*_HOME_OF, *_MODULES])


def __dir__() -> list[str]:
    return __all__


if TYPE_CHECKING:
    from . import baselines as baselines
    from . import models as models
    from . import plot as plot
    from . import testing as testing
    from . import theory as theory
    from ._data.covariances import AR as AR
    from ._data.covariances import Block as Block
    from ._data.covariances import Brownian as Brownian
    from ._data.covariances import Equicorrelated as Equicorrelated
    from ._data.gaussian import Gaussian as Gaussian
    from ._data.moments import Moments as Moments
    from ._data.rule import Rule as Rule
    from ._data.sample import Sample as Sample
    from ._errors import InfeasibleError as InfeasibleError
    from ._errors import LimitError as LimitError
    from ._errors import SolverError as SolverError
    from ._estimators.averaged import AveragedLDA as AveragedLDA
    from ._estimators.greedy import GreedyLDA as GreedyLDA
    from ._estimators.penalised import DantzigLDA as DantzigLDA
    from ._estimators.penalised import LassoLDA as LassoLDA
    from ._estimators.penalised import ProblemLDA as ProblemLDA
    from ._estimators.penalised import RoadLDA as RoadLDA
    from ._greedy.search import Search as Search
    from ._greedy.search import greedy_search as greedy_search
    from ._greedy.subset import Subset as Subset
    from ._greedy.subset import best_subset as best_subset
    from ._limits import limits as limits
    from ._penalties.concave import MCP as MCP
    from ._penalties.concave import SCAD as SCAD
    from ._penalties.concave import Concave as Concave
    from ._penalties.convex import L1 as L1
    from ._penalties.convex import ElasticNet as ElasticNet
    from ._penalties.convex import FusedLasso as FusedLasso
    from ._penalties.convex import GroupLasso as GroupLasso
    from ._penalties.convex import Penalty as Penalty
    from ._penalties.nuclear import Nuclear as Nuclear
    from ._penalties.slope import SLOPE as SLOPE
    from ._problems.dantzig import DantzigProblem as DantzigProblem
    from ._problems.lasso import LassoProblem as LassoProblem
    from ._problems.road import RoadProblem as RoadProblem
    from ._results import Certificate as Certificate
    from ._results import Path as Path
    from ._results import Solution as Solution
    from ._simulate import simulate as simulate
    from ._simulate import summarize as summarize
    from ._stability import Stability as Stability
    from ._stability import stability as stability
    from ._transformers import AdjustCovariates as AdjustCovariates
    from ._transformers import RankNormalizer as RankNormalizer
else:

    def __getattr__(name: str) -> Any:
        if name in _MODULES:
            return import_module(f".{name}", __name__)
        if name in _HOME_OF:
            return getattr(import_module(_HOME_OF[name], __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
