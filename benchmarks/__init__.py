"""Measurements for the docs. Run one from the root: python -m benchmarks.quality.accuracy."""
