"""A ridge or logistic regression beside the network.

It follows trends beyond the training range, and finds what hides in the small differences between
correlated columns. A regression's network learns its residuals, and a classifier's logits are
averaged with its own.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dbn.backends.interface import Doubles, Layer, RpropSettings, Targets
from dbn.backends.rows import Floats, Rows, Scaling
from dbn.blas import one_blas_thread
from dbn.holding_out import Parts
from dbn.units import LINEAR

from .held_out import Examples, Judge, folds, spaced

# For standardised features, against the summed loss.
_RIDGE_PENALTIES = tuple(10 ** np.arange(4.5, -5.1, -0.5))
_LOGISTIC_PENALTIES = tuple(10 ** np.arange(3, -1.6, -0.5))
_EPOCHS = 20  # for each penalty, from the weights of the one before
_ENOUGH_HELD_OUT = 1500
_MOST_VALUES, _MOST_AXES = 2**23, 1000


class LinearPath(NamedTuple):
    """Adds scaled rows times `weights` to the network's outputs, whose bias includes its own."""

    scaling: Scaling
    weights: Floats


class LinearFit(NamedTuple):
    examples: Examples  # with the path's own scaling
    layer: Layer
    of_folds: list[tuple[Parts, Layer]]  # which begin with the network's folds


def fit_linear(judge: Judge, examples: Examples, seed: int) -> LinearFit:
    """With the penalty that has the least held-out loss."""
    penalties = _RIDGE_PENALTIES if judge.loss == "regression" else _LOGISTIC_PENALTIES
    paths, losses = [], np.zeros(len(penalties))
    parts = folds(examples, seed, _ENOUGH_HELD_OUT)
    for training, validation in map(examples.parted, parts):
        paths.append(list(_along(judge, training, penalties)))
        losses += [
            judge.total(outputs, validation) for outputs in _of_each(judge, paths[-1], validation)
        ]
    best = int(np.argmin(losses))
    *_, layer = _along(judge, examples, penalties[: best + 1])
    return LinearFit(
        examples, layer, [(p, path[best]) for p, path in zip(parts, paths, strict=True)]
    )


def _of_each(judge: Judge, layers: list[Layer], examples: Examples) -> list[Doubles]:
    """Their outputs, in one pass over the rows."""
    weights, bias = (np.concatenate([layer[part] for layer in layers], -1) for part in (0, 1))
    outputs = judge.outputs([Layer(weights, bias, LINEAR)], examples)
    return np.split(outputs, len(layers), axis=1)


def _along(judge: Judge, examples: Examples, penalties: Sequence[float]) -> Iterator[Layer]:
    """The solution for each penalty.

    On the principal axes a ridge is a division, and Rprop's one step size for each weight suffices.
    """
    width = examples.rows.width
    n_rows = _MOST_VALUES // width if width <= _MOST_AXES else _MOST_AXES
    used = examples.select(spaced(examples, min(n_rows, 4 * _MOST_VALUES // width + 1)))
    values, weights = used.targets
    X = used.rows.take(slice(None)).astype(float)
    X -= (mean := np.average(X, 0, weights))
    roots = 1 if weights is None else np.sqrt(weights.astype(float))[:, None]
    with one_blas_thread():
        squares, axes = _principal_axes(X * roots)
        rotated = X @ axes
    if judge.loss == "regression":
        bias = np.average(values.astype(float), 0, weights)
        moments = np.einsum("na,no->ao", rotated * roots**2, values - bias)
        solutions = [(moments / (squares + penalty)[:, None], bias) for penalty in penalties]
    else:
        solutions = list(_logistic(judge, rotated, used.targets, penalties))
    for on_axes, bias in solutions:
        with one_blas_thread():
            coefficients = axes @ on_axes
            bias = bias - mean @ coefficients
        yield Layer(coefficients.astype(np.float32), bias.astype(np.float32), LINEAR)


def _principal_axes(X: Doubles) -> tuple[Doubles, Doubles]:
    """The sum of squares along each, and the axes as columns. There is at least one."""
    is_wide = X.shape[1] > len(X)
    squares, vectors = np.linalg.eigh(X @ X.T if is_wide else X.T @ X)
    is_kept = squares > 1e-11 * squares[-1]
    if not is_kept.any():
        return np.ones(1), np.zeros((X.shape[1], 1))
    squares, vectors = squares[is_kept], vectors[:, is_kept]
    return squares, X.T @ vectors / np.sqrt(squares) if is_wide else vectors


def _logistic(
    judge: Judge, X: Doubles, targets: Targets, penalties: Sequence[float]
) -> Iterator[tuple[Floats, Floats]]:
    rows, shape = Rows(X.astype(np.float32)), (X.shape[1], judge.n_outputs)
    layers = [Layer(np.zeros(shape, np.float32), np.zeros(shape[1], np.float32), LINEAR)]
    for penalty in penalties:
        rule = RpropSettings(judge.loss, l2=penalty, first_step=0.03, max_step=1)
        trainer = judge.backend.rprop_trainer(layers, rows, targets, rule)
        for _ in range(_EPOCHS):
            trainer.epoch()
        layers = trainer.layers()
        yield layers[0].arrays
