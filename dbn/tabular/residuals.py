"""What the hidden units leave unexplained, as a normal distribution over the numeric columns.

Bins and binary units are too coarse for columns that follow each other almost exactly.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from dbn.backends.interface import Doubles, Mask
from dbn.io.model_files import storable

_MOST_COUPLED = 200  # columns; more stay independent, as a row costs its missing values cubed
_PRIOR_ROWS = 10  # with independent columns
_EM_STEPS = 8
_LEAST_VARIANCE = 1e-6
_VALUES_AT_ONCE = 2**21


@storable()
@dataclass(frozen=True)
class Residuals:
    """NaN marks a missing value. The mean is zero."""

    covariance: Doubles

    @classmethod
    def fit(cls, rows: Doubles) -> Self:
        """By expectation maximisation."""
        is_missing = np.isnan(rows)
        variances = np.nansum(rows**2, axis=0) / np.maximum(1, (~is_missing).sum(axis=0))
        fitted = cls(independent := np.diag(variances + _LEAST_VARIANCE))
        if len(variances) > _MOST_COUPLED:
            return fitted
        for _ in range(_EM_STEPS if is_missing.any() else 1):
            completed, _ = fitted.complete(rows)
            total = completed.T @ completed + _PRIOR_ROWS * independent
            for _, missing, covariances in fitted._of_missing(is_missing):
                np.add.at(total, (missing[:, :, None], missing[:, None, :]), covariances)
            fitted = cls(total / (len(rows) + _PRIOR_ROWS))
        return fitted

    def standardised(self) -> Self:
        deviations = np.sqrt(np.diag(self.covariance))
        return type(self)(self.covariance / np.outer(deviations, deviations))

    def complete(self, rows: Doubles) -> tuple[Doubles, Doubles]:
        """Each missing value's mean, given the rest of its row, and its standard deviation."""
        is_missing, completed = np.isnan(rows), np.nan_to_num(rows)
        deviations = is_missing * np.sqrt(np.diag(self.covariance))
        if len(self.covariance) <= _MOST_COUPLED:
            pull = completed @ np.linalg.inv(self.covariance)
            for chosen, missing, covariances in self._of_missing(is_missing):
                completed[chosen, missing] = -np.einsum(
                    "nij,nj->ni", covariances, pull[chosen, missing]
                )
                deviations[chosen, missing] = np.sqrt(np.einsum("nii->ni", covariances))
        return completed, deviations

    def explain(self, rows: Doubles) -> tuple[Doubles, Doubles]:
        """The completed rows, and their known values' log-likelihood up to a constant."""
        completed = np.nan_to_num(rows)
        pull = completed @ np.linalg.inv(self.covariance)
        twice = -(pull * completed).sum(axis=1) - np.linalg.slogdet(self.covariance)[1]
        for chosen, missing, covariances in self._of_missing(np.isnan(rows)):
            means = -np.einsum("nij,nj->ni", covariances, own := pull[chosen, missing])
            completed[chosen, missing] = means
            twice[chosen[:, 0]] += np.linalg.slogdet(covariances)[1] - (means * own).sum(axis=1)
        return completed, twice / 2

    def draw(self, rows: Doubles, rng: np.random.Generator) -> Doubles:
        """By Matheron's rule: a free draw, corrected for where it misses the known values."""
        free = rng.standard_normal(rows.shape) @ np.linalg.cholesky(self.covariance).T
        return free + self.complete(rows - free)[0]

    def surprisals(self, rows: Doubles, noise: float) -> Doubles:
        """Half of each cell's squared z-score, given the others. `noise` is extra variance."""
        noisy = type(self)(self.covariance + noise * np.eye(len(self.covariance)))
        precision = np.linalg.inv(noisy.covariance)
        return (noisy.complete(rows)[0] @ precision) ** 2 / np.diag(precision) / 2

    def _of_missing(self, is_missing: Mask) -> Iterator[tuple[np.ndarray, np.ndarray, Doubles]]:
        """Rows that lack equally many values, their columns, and their conditional covariance."""
        precision, counts = np.linalg.inv(self.covariance), is_missing.sum(axis=1)
        for count in np.unique(counts[counts > 0]):
            (alike,) = np.nonzero(counts == count)
            for chosen in np.array_split(alike, 1 + len(alike) * count**2 // _VALUES_AT_ONCE):
                missing = np.nonzero(is_missing[chosen])[1].reshape(-1, count)
                blocks = precision[missing[:, :, None], missing[:, None, :]]
                yield chosen[:, None], missing, np.linalg.inv(blocks)
