"""Solvers in floats. They propose; the certificates decide."""
