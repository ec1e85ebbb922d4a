"""Checks and timings of the CUDA path."""
