"""Accuracy, likelihood and robustness."""
