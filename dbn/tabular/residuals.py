"""What the hidden units leave unexplained, as a normal distribution over the numeric columns.

Bins and binary units are too coarse for columns that follow each other almost exactly.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from dbn.backends.interface import Doubles, Mask
from dbn.io.model_files import storable

_MOST_COUPLED = 200  # columns; more are left independent, since a row costs the cube of its gaps
_PRIOR_ROWS = 10  # with independent columns
_EM_STEPS = 8
_LEAST_VARIANCE = 1e-6
_VALUES_AT_ONCE = 2**21


@storable()
@dataclass(frozen=True)
class Residuals:
    """NaN marks a gap. The mean is zero."""

    covariance: Doubles

    @classmethod
    def fit(cls, rows: Doubles) -> Self:
        """By expectation maximisation."""
        is_gap = np.isnan(rows)
        variances = np.nansum(rows**2, axis=0) / np.maximum(1, (~is_gap).sum(axis=0))
        fitted = cls(independent := np.diag(variances + _LEAST_VARIANCE))
        if len(variances) > _MOST_COUPLED:
            return fitted
        for _ in range(_EM_STEPS if is_gap.any() else 1):
            completed, _ = fitted.complete(rows)
            total = completed.T @ completed + _PRIOR_ROWS * independent
            for _, gaps, covariances in fitted._of_gaps(is_gap):
                np.add.at(total, (gaps[:, :, None], gaps[:, None, :]), covariances)
            fitted = cls(total / (len(rows) + _PRIOR_ROWS))
        return fitted

    def standardised(self) -> Self:
        deviations = np.sqrt(np.diag(self.covariance))
        return type(self)(self.covariance / np.outer(deviations, deviations))

    def complete(self, rows: Doubles) -> tuple[Doubles, Doubles]:
        """Each gap's mean, given the rest of its row, and its standard deviation."""
        is_gap, completed = np.isnan(rows), np.nan_to_num(rows)
        deviations = is_gap * np.sqrt(np.diag(self.covariance))
        if len(self.covariance) <= _MOST_COUPLED:
            pull = completed @ np.linalg.inv(self.covariance)
            for chosen, gaps, covariances in self._of_gaps(is_gap):
                completed[chosen, gaps] = -np.einsum("nij,nj->ni", covariances, pull[chosen, gaps])
                deviations[chosen, gaps] = np.sqrt(np.einsum("nii->ni", covariances))
        return completed, deviations

    def draw(self, rows: Doubles, rng: np.random.Generator) -> Doubles:
        """The gaps, by Matheron's rule: a free draw, corrected for where it misses the rest."""
        free = rng.standard_normal(rows.shape) @ np.linalg.cholesky(self.covariance).T
        return free + self.complete(rows - free)[0]

    def surprises(self, rows: Doubles, noise: float) -> Doubles:
        """Half of each cell's squared z-score, given the others. `noise` is extra variance."""
        noisy = type(self)(self.covariance + noise * np.eye(len(self.covariance)))
        precision = np.linalg.inv(noisy.covariance)
        return (noisy.complete(rows)[0] @ precision) ** 2 / np.diag(precision) / 2

    def _of_gaps(self, is_gap: Mask) -> Iterator[tuple[np.ndarray, np.ndarray, Doubles]]:
        """Rows with equally many gaps, the gaps' columns, and their covariance given the rest."""
        precision, counts = np.linalg.inv(self.covariance), is_gap.sum(axis=1)
        for count in np.unique(counts[counts > 0]):
            (alike,) = np.nonzero(counts == count)
            for chosen in np.array_split(alike, 1 + len(alike) * count**2 // _VALUES_AT_ONCE):
                gaps = np.nonzero(is_gap[chosen])[1].reshape(-1, count)
                blocks = precision[gaps[:, :, None], gaps[:, None, :]]
                yield chosen[:, None], gaps, np.linalg.inv(blocks)
