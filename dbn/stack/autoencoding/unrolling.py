"""Where fine-tuning starts: the stack, a linear code, and the stack again in reverse."""

from collections.abc import Sequence

import numpy as np

from dbn.backends.interface import Backend, Layer
from dbn.backends.rows import Floats, Rows
from dbn.blas import one_blas_thread
from dbn.units import BERNOULLI, LINEAR, Units

_MOST_VALUES, _FEWEST_ROWS = 2**24, 2000  # that principal components are found from
_MEASURED_ROWS = 2000
_FAINT = 1e-4  # of the largest deviation; below that a component is rounding


def unrolled(
    backend: Backend, stack: Sequence[Layer], n_codes: int, rows: Rows, wanted: Floats, units: Units
) -> list[Layer]:
    """The code starts as the top layer's principal components, which a linear RBM would learn."""
    which = np.random.default_rng(0).permutation(len(rows))[:_MEASURED_ROWS]
    means = [backend.forward(stack[:1], rows.select(np.sort(which)))]
    for layer in stack[1:]:
        means.append(backend.forward([layer], Rows(means[-1])))
    layers = [*stack, whitened(principal_components(means[-1], n_codes), means[-1])]
    values = backend.forward(layers[-1:], Rows(means[-1]))
    below = zip([wanted[np.sort(which)], *means], [units, *(s.units for s in stack)], strict=True)
    for up, (goal, own) in reversed(list(zip(layers, below, strict=True))):
        if len(up.weights) != goal.shape[1]:  # the scaling left features out
            up = up._replace(weights=np.zeros((goal.shape[1], len(up.bias)), np.float32))
        layers.append(_mirrored(backend, up, values, goal, own))
        values = backend.forward(layers[-1:], Rows(values))
    return layers


def _mirrored(backend: Backend, up: Layer, values: Floats, goal: Floats, units: Units) -> Layer:
    """The transposed weights, with a gain and a bias for each unit that bring it near its goal."""
    weights = np.ascontiguousarray(up.weights.T)
    linear = Layer(weights, np.zeros(goal.shape[1], np.float32), LINEAR)
    fields, mean = backend.forward([linear], Rows(values)), goal.mean(axis=0, dtype=float)
    centre = fields.mean(axis=0, dtype=float)
    mean = mean.clip(0.02, 0.98) if units == BERNOULLI else mean
    slope = units.slope(mean) if units == BERNOULLI else np.ones_like(mean)
    fields = (fields - centre) * slope
    gain = float(np.sum(fields * (goal - mean)) / (np.sum(fields**2) or 1))
    bias = units.field_for(mean) - gain * centre
    return Layer(np.float32(gain) * weights, bias.astype(np.float32), units)


def principal_components(values: Floats, n: int) -> Layer:
    """Orthonormal, and centred. Beyond the rank of `values` they are zero."""
    from sklearn.decomposition import PCA  # slow to import, and only a fit needs it

    most = max(_FEWEST_ROWS, _MOST_VALUES // values.shape[1])
    values = values[np.sort(np.random.default_rng(0).permutation(len(values))[:most])].astype(float)
    weights = np.zeros((values.shape[1], n))
    with one_blas_thread():
        if np.ptp(values, axis=0).any():
            pca = PCA(min(n, *values.shape), random_state=0).fit(values)
            is_real = pca.singular_values_ > _FAINT * pca.singular_values_[0]
            weights[:, : is_real.sum()] = pca.components_[is_real].T
        bias = -values.mean(axis=0) @ weights
    return Layer(weights.astype(np.float32), bias.astype(np.float32), LINEAR)


def whitened(layer: Layer, values: Floats) -> Layer:
    with one_blas_thread():
        deviations = (values @ layer.weights).std(axis=0)
    gain = np.float32(1 / (np.sqrt(np.mean(deviations**2)) or 1))
    return Layer(gain * layer.weights, gain * layer.bias, LINEAR)


def principal_autoencoder(values: Floats, n_codes: int) -> list[Layer]:
    encoder, mean = principal_components(values, n_codes), values.mean(axis=0, dtype=float)
    decoder = Layer(np.ascontiguousarray(encoder.weights.T), mean.astype(np.float32), LINEAR)
    return [encoder, decoder]


def along_principal_axes(backend: Backend, layers: Sequence[Layer], rows: Rows) -> list[Layer]:
    """The same network, with codes that are centred, uncorrelated, and in order of variance."""
    middle = len(layers) // 2
    codes = backend.forward(layers[:middle], rows).astype(float)
    mean, (up, down) = codes.mean(axis=0), layers[middle - 1 : middle + 1]
    with one_blas_thread():
        variances, axes = np.linalg.eigh((codes - mean).T @ (codes - mean) / len(codes))
        axes, size = axes[:, ::-1], np.sqrt(max(variances[-1], 0)) or 1
        axes = axes * np.where(axes.max(axis=0) >= -axes.min(axis=0), 1, -1)
        arrays = (
            (up.weights @ axes / size, (up.bias - mean) @ axes / size, up.units),
            (size * axes.T @ down.weights, down.bias + mean @ down.weights, down.units),
        )
    turned = [
        Layer(np.ascontiguousarray(w, np.float32), b.astype(np.float32), u) for w, b, u in arrays
    ]
    return [*layers[: middle - 1], *turned, *layers[middle + 1 :]]
