"""Samples and populations: what every method works on."""
