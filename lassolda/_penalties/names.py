"""The ways in which a user may name a penalty."""

from typing import Any

from .concave import MCP, SCAD
from .convex import L1, ElasticNet, FusedLasso, Penalty

_NAMED = {
    "l1": L1,
    "elasticnet": ElasticNet,
    "fused": FusedLasso,
    "scad": SCAD,
    "mcp": MCP,
}


def read_penalty(penalty: Any) -> Penalty:
    """A Penalty, from one, from its name or from a bare function."""
    if isinstance(penalty, Penalty):
        return penalty
    if isinstance(penalty, str):
        if penalty.lower() in _NAMED:
            return _NAMED[penalty.lower()]()
        raise ValueError(
            f"No penalty is called {penalty!r}. Choose from {', '.join(_NAMED)}, or "
            "pass a function such as lambda b: cp.norm1(b)."
        )
    if callable(penalty) and Penalty not in getattr(penalty, "__mro__", ()):
        return Penalty(penalty)
    raise TypeError(
        "penalty must be a name, an object such as L1() or a function such as "
        f"lambda b: cp.norm1(b), but is {penalty!r}."
    )
