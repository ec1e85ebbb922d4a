"""Measuring the theory of Yao et al. (2021) on DBNs."""
