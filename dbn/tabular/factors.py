"""Factor analysis, which finds weak linear relations in fewer cells than an RBM needs."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dbn.backends.interface import Doubles
from dbn.io.model_files import storable

_FACTORS, _STEPS = 8, 25


@storable()
@dataclass(frozen=True)
class FactorModel:
    """Variational Bayes, with a prior that switches off needless factors (Bishop 1999)."""

    means: Doubles
    scales: Doubles
    loadings: Doubles  # (columns, factors)
    squares: Doubles  # (columns, factors, factors): the loadings' second moments
    noise: Doubles  # variances

    @classmethod
    def fit(cls, rows: Doubles, rng: np.random.Generator) -> Self:
        """NaN marks a missing value."""
        counts = (is_known := ~np.isnan(rows)).sum(axis=0)
        means = np.nansum(rows, axis=0) / np.maximum(counts, 1)
        scales = np.sqrt(np.nansum((rows - means) ** 2, axis=0) / np.maximum(counts, 1) + 1e-3)
        data, k = np.nan_to_num((rows - means) / scales), min(_FACTORS, *rows.shape)
        loadings = rng.standard_normal((rows.shape[1], k))
        for _ in range(4):  # towards the principal axes
            loadings = np.linalg.qr(data.T @ (data @ loadings))[0]
        loadings *= np.sqrt(len(loadings) / k) / 2
        model = cls(means, scales, loadings, _outer(loadings), np.full(len(means), 0.5))
        precisions = np.full(k, float(k))
        for _ in range(_STEPS):
            factors, covariances = model._factors(data, is_known)
            of_rows = (covariances + _outer(factors)).reshape(len(data), -1)
            moments, pulls = (is_known.T @ of_rows).reshape(-1, k, k), data.T @ factors
            doubts = np.linalg.inv(np.diag(precisions) + moments / model.noise[:, None, None])
            loadings = np.einsum("cij,cj->ci", doubts, pulls / model.noise[:, None])
            squares = doubts + _outer(loadings)
            errors = (data**2).sum(axis=0) - 2 * (loadings * pulls).sum(axis=1)
            noise = (errors + (squares * moments).sum(axis=(1, 2)) + 1) / (counts + 1)
            precisions = len(loadings) / np.einsum("cii->i", squares)
            model = cls(means, scales, loadings, squares, noise)
        return model

    def expected(self, rows: Doubles) -> Doubles:
        factors, _ = self._factors(
            np.nan_to_num((rows - self.means) / self.scales), ~np.isnan(rows)
        )
        return self.means + factors @ self.loadings.T * self.scales

    def _factors(self, data: Doubles, is_known: np.ndarray) -> tuple[Doubles, Doubles]:
        k = self.loadings.shape[1]
        evidence = ((is_known / self.noise) @ self.squares.reshape(-1, k * k)).reshape(-1, k, k)
        covariances = np.linalg.inv(np.eye(k) + evidence)
        return np.einsum("nij,nj->ni", covariances, data / self.noise @ self.loadings), covariances


def _outer(vectors: Doubles) -> Doubles:
    return vectors[:, :, None] * vectors[:, None]
