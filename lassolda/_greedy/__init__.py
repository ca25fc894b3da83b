"""The greedy search: one driver, and the arithmetic that it can run on."""
