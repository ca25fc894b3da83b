"""Plots of solvers, fitted classifiers and simulation studies.

Each function draws on `ax`, or on a new figure, and returns the axes. Colours and
fonts follow matplotlib's current style. Names are shown as typed.
"""

from ._classifiers import cv, scores, stability
from ._solvers import convergence, greedy, path
from ._studies import study

__all__ = ["convergence", "cv", "greedy", "path", "scores", "stability", "study"]
