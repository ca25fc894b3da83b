"""Penalties: each is a function from a CVXPY variable to an expression."""
