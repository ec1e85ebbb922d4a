"""Grids of runs: split codes, scheduling and tables."""
