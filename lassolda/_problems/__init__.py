"""The problems: each declared in CVXPY, with the routes that solve it."""
