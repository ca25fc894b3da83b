"""Exact solutions: search in floats, prove in rationals, pivot only to repair."""
