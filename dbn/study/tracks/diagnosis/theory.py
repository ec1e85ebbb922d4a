"""The quantities in the argument of Yao et al. (2021), sections II to V."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

from dbn.backends.interface import Layer
from dbn.units import Units

Matrix = NDArray[np.floating[Any]]


def features(hidden: Sequence[Layer], X: Matrix) -> Matrix:
    return reduce(
        lambda a, layer: layer.units.mean(a @ layer.weights + layer.bias), hidden, X.astype(float)
    )


def tikhonov_matrix(hidden: Sequence[Layer]) -> Matrix:
    """W(L)…W(1), of shape (top units, inputs)."""
    return reduce(np.matmul, [layer.weights.astype(float) for layer in hidden]).T


def residual(hidden: Sequence[Layer], X: Matrix) -> float:
    """‖ε‖ / ‖x‖ over the rows, with the decoder of equations 1 and 3: linear, without biases."""
    return _relative_error(features(hidden, X) @ tikhonov_matrix(hidden), X)


def own_residual(
    hidden: Sequence[Layer], visible_biases: Sequence[Matrix], visible: Units, X: Matrix
) -> float:
    """The same with the decoder that pretraining really trains: sigmoid units with biases."""
    values = features(hidden, X)
    for depth in reversed(range(len(hidden))):
        values = values @ hidden[depth].weights.T + visible_biases[depth]
        values = (hidden[depth - 1].units if depth else visible).mean(values)
    return _relative_error(values, X)


def effective_rank(singular_values: Matrix) -> float:
    """The exponential of their entropy: k, if k of them are equal and the rest are zero."""
    shares = singular_values[singular_values > 0] / singular_values.sum()
    return float(np.exp(-shares @ np.log(shares)))


def best_output_weights(
    features: Matrix, labels: NDArray[np.integer], penalty: float, start: Matrix
) -> Matrix:
    """The minimum of equation 4 under cross-entropy. It is convex, so the start does not matter."""
    wanted = np.eye(start.shape[1])[labels]

    def objective(flat: Matrix) -> tuple[float, Matrix]:
        v = flat.reshape(start.shape)
        logs = log_softmax(features @ v, axis=1)
        gradient = features.T @ (np.exp(logs) - wanted) / len(labels) + 2 * penalty * v
        return -np.sum(wanted * logs) / len(labels) + penalty * flat @ flat, gradient.ravel()

    limits = {"gtol": 1e-7, "ftol": 1e-14, "maxiter": 5000}
    found = minimize(objective, start.ravel(), jac=True, method="L-BFGS-B", options=limits)
    return found.x.reshape(start.shape)


def _relative_error(reconstructions: Matrix, X: Matrix) -> float:
    return float(np.linalg.norm(X - reconstructions) / (np.linalg.norm(X) or 1))


def distance(layer: Layer, other: Layer) -> float:
    """The Frobenius distance, of weights and biases together."""
    squares = (
        np.square(a - b).sum(dtype=float) for a, b in zip(layer.arrays, other.arrays, strict=True)
    )
    return float(sum(squares)) ** 0.5
