"""Class moments given some chosen features: the ground of every subset search."""
