"""The one gate to every device. Kernels trust their arguments, and fitted models can be edited."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import DivergenceError, InputError, RowError
from .interface import (
    Backend,
    CDSettings,
    CDState,
    CDTrainer,
    Indices,
    Layer,
    MinibatchSettings,
    MinibatchTrainer,
    Output,
    RBMParameters,
    RpropSettings,
    RpropTrainer,
    Similarity,
    Targets,
)
from .rows import Floats, Rows


@dataclass(frozen=True)
class CheckedBackend:
    """Hands on only contiguous arrays of the right type and shape, and indices within range."""

    device: Backend

    def cd_trainer(self, state: CDState, rows: Rows, settings: CDSettings) -> CDTrainer:
        state = _state(state, rows, settings)
        return _CheckedCD(self.device.cd_trainer(state, rows, settings), len(rows))

    def autoencoder_trainer(self, state: CDState, rows: Rows, settings: CDSettings) -> CDTrainer:
        state = _state(state, rows, settings)
        return _CheckedCD(self.device.autoencoder_trainer(state, rows, settings), len(rows))

    def rprop_trainer(
        self, layers: Sequence[Layer], rows: Rows, targets: Targets, settings: RpropSettings
    ) -> RpropTrainer:
        layers = _layers(layers, rows.width)
        targets = _targets(targets, len(rows), layers[-1], settings.loss != "regression")
        return _CheckedRprop(self.device.rprop_trainer(layers, rows, targets, settings), layers)

    def minibatch_trainer(
        self, layers: Sequence[Layer], rows: Rows, settings: MinibatchSettings
    ) -> MinibatchTrainer:
        layers = _layers(layers, rows.width)
        trainer = self.device.minibatch_trainer(layers, rows, settings)
        return _CheckedMinibatch(trainer, layers, len(rows), settings.batch_size)

    def forward(self, layers: Sequence[Layer], rows: Rows, output: Output) -> Floats:
        result = self.device.forward(layers := _layers(layers, rows.width), rows, output)
        # A sigmoid is never infinite, and a maximum keeps a NaN.
        if not np.isfinite(result.max() if output == "sigmoid" else result).all():
            require_finite([array for layer in layers for array in layer])
            raise RowError(rows.number_of(int(np.isfinite(result).all(axis=1).argmin())))
        return result


def checked_parameters(parameters: RBMParameters, n_visible: int) -> RBMParameters:
    ((weights, hidden_bias),) = _layers(
        [Layer(parameters.weights, parameters.hidden_bias)], n_visible
    )
    visible_bias = _floats(parameters.visible_bias, (n_visible,), "Visible biases")
    return RBMParameters(weights, visible_bias, hidden_bias)


def require_finite(arrays: Sequence[np.ndarray]) -> None:
    if not all(np.isfinite(array).all() for array in arrays):
        raise DivergenceError("The weights are not finite. Fit again, with a smaller rate.")


@dataclass
class _CheckedCD:
    trainer: CDTrainer
    n_rows: int

    def epoch(self, order: Indices, seed: int, pace: float = 1.0) -> float:
        order = _indices(order, (self.n_rows,), self.n_rows, "Row numbers")
        return self.trainer.epoch(order, seed, pace)

    def state(self) -> CDState:
        return self.trainer.state()


@dataclass
class _CheckedNetwork:
    trainer: Any
    start: list[Layer]

    def layers(self) -> list[Layer]:
        return self.trainer.layers()

    def set_layers(self, layers: Sequence[Layer]) -> None:
        self.trainer.set_layers(
            [
                Layer(
                    _floats(w, old.weights.shape, "Weights"), _floats(b, old.bias.shape, "Biases")
                )
                for (w, b), old in zip(layers, self.start, strict=True)
            ]
        )

    def set_similarity(self, similarity: Similarity) -> None:
        width, n_classes = self.start[-1].weights.shape
        features = _floats(similarity.features, (width, width), "Similarities")
        classes = _floats(similarity.classes, (n_classes, width), "Similarities")
        self.trainer.set_similarity(Similarity(features, classes))


class _CheckedRprop(_CheckedNetwork):
    def epoch(self) -> float:
        return self.trainer.epoch()


@dataclass
class _CheckedMinibatch(_CheckedNetwork):
    n_rows: int
    batch_size: int

    def epoch(self, order: Indices, targets: Targets, rates: Floats) -> float:
        return self.trainer.epoch(
            _indices(order, (len(order),), self.n_rows, "Row numbers"),
            _targets(targets, self.n_rows, self.start[-1], are_labels=False),
            _floats(rates, (-(-len(order) // self.batch_size),), "Learning rates"),
        )


def _layers(layers: Sequence[Layer], n_inputs: int) -> list[Layer]:
    result = []
    for weights, bias in layers:
        n_outputs = max(1, np.size(bias))
        weights = _floats(weights, (n_inputs, n_outputs), "Weights")
        result.append(Layer(weights, _floats(bias, (n_outputs,), "Biases")))
        n_inputs = n_outputs
    if not result:
        raise InputError("The model has no layers. Fit it again.")
    return result


def _state(state: CDState, rows: Rows, settings: CDSettings) -> CDState:
    parameters = checked_parameters(state.parameters, rows.width)
    pairs = zip(vars(state.velocity).values(), vars(parameters).values(), strict=True)
    velocity = RBMParameters(*(_floats(step, like.shape, "Velocities") for step, like in pairs))
    chain = _floats(state.chain, (settings.batch_size, len(parameters.hidden_bias)), "Chains")
    return CDState(parameters, velocity, chain)


def _targets(targets: Targets, n_rows: int, top: Layer, are_labels: bool) -> Targets:
    values, weights = targets
    if are_labels:
        values = _indices(values, (n_rows,), len(top.bias), "Labels")
    else:
        values = _floats(values, (n_rows, len(top.bias)), "Targets")
    return Targets(values, None if weights is None else _floats(weights, (n_rows,), "Row weights"))


def _floats(array: Any, shape: tuple[int, ...], name: str) -> Floats:
    return np.ascontiguousarray(_of_shape(array, shape, name), np.float32)


def _indices(array: Any, shape: tuple[int, ...], limit: int, name: str) -> Indices:
    array = _of_shape(array, shape, name)
    if array.min() < 0 or array.max() >= limit:
        raise InputError(f"{name} must lie from 0 to {limit - 1}.")
    return np.ascontiguousarray(array, np.int32)


def _of_shape(given: Any, shape: tuple[int, ...], name: str) -> np.ndarray:
    if (array := np.asarray(given)).shape != shape or not array.size:
        raise InputError(
            f"{name} of shape {array.shape} do not fit the input and the other layers, which need "
            f"{shape}. Fit the model again."
        )
    return array
