"""Optimality checks, from the data and the proposed numbers. None imports a solver."""
