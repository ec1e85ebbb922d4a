"""What Yao et al. (2021) add to fine-tuning: CSM (eq. 18) and the ball of equation 2."""

from collections.abc import Sequence

import numpy as np

from dbn.backends.interface import SHORTEST_FEATURES, Backend, Layer, Similarity
from dbn.backends.rows import Rows
from dbn.units import LINEAR

from .held_out import Examples


def similarity_of(
    backend: Backend, layers: Sequence[Layer], examples: Examples, weight: float
) -> Similarity:
    """For the penalty λ · mean (YYᵀ - ΦΦᵀ)² = λ/n² (‖YᵀY‖² - 2‖YᵀΦ‖² + ‖ΦᵀΦ‖²).

    Its gradient by Φ is 4λ/n² (Φ ΦᵀΦ - Y YᵀΦ), which needs no n×n matrix. Beside a loss that
    is summed over the rows, it is n times that.
    """
    width, n_classes = layers[-1].weights.shape
    rows, moments = examples.rows, np.zeros((width + n_classes, width), np.float32)
    for chunk in rows.chunks():
        features = backend.forward(layers[:-1], Rows(rows.take(chunk)))
        features /= np.linalg.norm(features, axis=1, keepdims=True).clip(SHORTEST_FEATURES)
        one_hot = examples.targets.values[chunk] == np.arange(n_classes)[:, None]
        # The back end's product gives the same bits on any number of threads. BLAS does not.
        by_features = Layer(features, np.zeros(width, np.float32), LINEAR)
        moments += backend.forward([by_features], Rows(np.vstack([features.T, one_hot])))
    moments *= 4 * weight / len(rows)
    return Similarity(moments[:width], moments[width:])


def distance(layer: Layer, other: Layer) -> float:
    """The Frobenius distance, of weights and biases together."""
    squares = (
        np.square(a - b).sum(dtype=float) for a, b in zip(layer.arrays, other.arrays, strict=True)
    )
    return float(sum(squares)) ** 0.5


def within_radius(layers: Sequence[Layer], centres: Sequence[Layer], radius: float) -> list[Layer]:
    """Pull each hidden layer back into the ball around its centre."""
    result = list(layers)
    for depth, (layer, centre) in enumerate(zip(layers[:-1], centres, strict=False)):
        if (length := distance(layer, centre)) > radius:
            pairs = zip(layer.arrays, centre.arrays, strict=True)
            weights, bias = (c + (a - c) * (radius / length) for a, c in pairs)
            result[depth] = Layer(weights, bias, layer.units)
    return result
