"""A mixture of normal distributions, whose local slopes follow a curve more finely than bins."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from dbn.backends.interface import Doubles
from dbn.io.model_files import storable

from .residuals import Residuals

_STEPS = 4  # of k-means
_FEWEST_ROWS = 5  # of a cluster, so that its centre is no row
_PRIOR_ROWS = 10  # with the covariance that the clusters share
_BLUR = 0.02  # variance


@storable()
@dataclass(frozen=True)
class Mixture:
    counts: Doubles
    centres: Doubles
    covariances: Doubles

    @classmethod
    def fit(cls, rows: Doubles, n_clusters: int, rng: np.random.Generator) -> Self:
        """By k-means, from complete rows."""
        centres = rng.permutation(rows)[:n_clusters]
        for _ in range(_STEPS):
            nearest = ((centres**2).sum(axis=1) - 2 * rows @ centres.T).argmin(axis=1)
            clusters = [rows[nearest == k] for k in range(len(centres))]
            clusters = [c for c in clusters if len(c) >= _FEWEST_ROWS] or [rows]
            centres = np.array([cluster.mean(axis=0) for cluster in clusters])
        counts = np.array([len(cluster) for cluster in clusters], float)
        sums = np.array([(c - m).T @ (c - m) for c, m in zip(clusters, centres, strict=True)])
        pooled = sums + _PRIOR_ROWS * sums.sum(axis=0) / counts.sum()
        blur = _BLUR * np.eye(rows.shape[1])
        return cls(counts, centres, pooled / (counts + _PRIOR_ROWS)[:, None, None] + blur)

    def expected(self, rows: Doubles) -> Doubles:
        """NaN marks a missing value."""
        logs, means = [], []
        for centre, covariance in zip(self.centres, self.covariances, strict=True):
            completed, likelihoods = Residuals(covariance).explain(rows - centre)
            logs.append(likelihoods)
            means.append((centre + completed).astype(np.float32))
        weights = softmax(np.log(self.counts)[:, None] + logs, axis=0)
        return np.einsum("kn,knc->nc", weights, means)
