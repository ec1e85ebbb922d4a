"""The one gate to every device. Kernels trust their arguments, and fitted models can be edited."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dbn.errors import DivergenceError, InputError, RowError
from dbn.units import CATEGORICAL, MOST_CATEGORIES, NO_ENERGY, UnitLayer, Units

from .interface import (
    Backend,
    CDSettings,
    CDState,
    CDTrainer,
    Chains,
    Codes,
    Doubles,
    Factors,
    Filters,
    Indices,
    Layer,
    Machine,
    Mask,
    MinibatchSettings,
    MinibatchTrainer,
    Pooling,
    RBMParameters,
    RpropSettings,
    RpropTrainer,
    Sampler,
    TableStep,
    TableTrainer,
    Targets,
    Windows,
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
        trainer = self.device.rprop_trainer(layers, rows, targets, settings)
        return _CheckedRprop(trainer, layers, len(rows))

    def minibatch_trainer(
        self, layers: Sequence[Layer], rows: Rows, settings: MinibatchSettings
    ) -> MinibatchTrainer:
        layers = _layers(layers, rows.width)
        trainer = self.device.minibatch_trainer(layers, rows, settings)
        return _CheckedMinibatch(trainer, layers, len(rows), settings.batch_size)

    def table_trainer(
        self, machine: Machine, factors: Factors, codes: Codes, batch_size: int
    ) -> TableTrainer:
        machine = _machine(machine)
        factors = _factors(factors, *machine.parameters.weights.shape)
        codes = _of_shape(codes, (len(codes), len(machine.widths)), "Codes")
        if ((codes < -1) | (codes >= machine.widths)).any() or not 0 < batch_size <= len(codes):
            raise InputError("The codes do not fit the visible units, or fill no batch.")
        trainer = self.device.table_trainer(machine, factors, codes.astype(np.int16), batch_size)
        return _CheckedTable(trainer, len(codes), (batch_size, codes.shape[1]))

    def sampler(self, machine: Machine) -> Sampler:
        shape = (machine := _machine(machine)).parameters.weights.shape
        has_energy = all(
            u.has_energy for u in [machine.hidden, *(s.units for s in machine.visible.spans)]
        )
        return _CheckedSampler(self.device.sampler(machine), shape, has_energy)

    def forward(self, layers: Sequence[Layer], rows: Rows) -> Floats:
        result = self.device.forward(layers := _layers(layers, rows.width), rows)
        # A maximum keeps a NaN, and is quicker.
        if not np.isfinite(result.max() if layers[-1].units.is_bounded else result).all():
            require_finite([array for layer in layers for array in layer.arrays])
            raise RowError(rows.number_of(int(np.isfinite(result).all(axis=1).argmin())))
        return result

    def convolve(
        self, filters: Filters, poolings: Sequence[Pooling], images: Floats
    ) -> list[Floats]:
        images = np.ascontiguousarray(images, np.float32)
        shape = (*np.shape(filters.weights)[:2], images.shape[3], np.size(filters.bias))
        weights, bias = _floats(filters.weights, shape, "Filters"), filters.bias
        require_finite([weights, bias := _floats(bias, shape[3:], "Biases")])
        sides = np.subtract(images.shape[1:3], shape[:2]) + 1
        if min(*sides, *shape) < 1 or not filters.floor > 0:
            raise InputError("The filters do not fit the images. Fit the model again.")
        poolings = [Pooling(*map(_windows, pooling, sides)) for pooling in poolings]
        return self.device.convolve(Filters(weights, bias, filters.floor), poolings, images)


def _machine(machine: Machine) -> Machine:
    width = machine.visible.spans[-1].stop
    parameters = checked_parameters(machine.parameters, width)
    require_finite(list(vars(parameters).values()))
    _check_spans(machine.visible, width)
    sizes = parameters.weights.shape
    visible, hidden = (_floats(b, (n,), "Biases") for b, n in zip(machine.base, sizes, strict=True))
    return replace(machine, parameters=parameters, base=(visible, hidden))


def _factors(factors: Factors, n_visible: int, n_hidden: int) -> Factors:
    shapes = (factors.basis.shape[1], n_hidden), (n_visible,), (n_hidden,), (n_visible,)
    arrays = *vars(factors.start).values(), factors.visible_means
    *start, means = (_floats(*pair, "Factors") for pair in zip(arrays, shapes, strict=True))
    _of_shape(factors.basis.indptr[1:], (n_visible,), "Bases")
    return replace(factors, start=RBMParameters(*start), visible_means=means)


def _windows(windows: Windows, side: int) -> Windows:
    weights = np.ascontiguousarray(windows.weights, np.float32)
    count, length = weights.shape
    return Windows(_indices(windows.starts, (count,), side - length + 1, "Windows"), weights)


def checked_parameters(parameters: RBMParameters, n_visible: int) -> RBMParameters:
    ((weights, hidden_bias, _),) = _layers(
        [Layer(parameters.weights, parameters.hidden_bias)], n_visible
    )
    visible_bias = _floats(parameters.visible_bias, (n_visible,), "Visible biases")
    return RBMParameters(weights, visible_bias, hidden_bias)


def require_finite(arrays: Sequence[np.ndarray]) -> None:
    if not all(np.isfinite(array).all() for array in arrays):
        raise DivergenceError("The weights are not finite. Fit the model again.")


@dataclass
class _CheckedCD:
    trainer: CDTrainer
    n_rows: int

    def epoch(self, order: Indices, seed: int, rate_factor: float = 1.0) -> float:
        order = _indices(order, (self.n_rows,), self.n_rows, "Row numbers")
        return self.trainer.epoch(order, seed, rate_factor)

    def state(self) -> CDState:
        return self.trainer.state()


@dataclass
class _CheckedNetwork:
    trainer: Any
    start: list[Layer]

    def layers(self) -> list[Layer]:
        return self.trainer.layers()

    def set_anchors(self, layers: Sequence[Layer]) -> None:
        layers = _layers(layers, len(self.start[0].weights))
        for layer, old in zip(layers, self.start, strict=True):
            _of_shape(layer.weights, old.weights.shape, "Weights")
        self.trainer.set_anchors(layers)


@dataclass
class _CheckedRprop(_CheckedNetwork):
    n_rows: int

    def epoch(self, factors: Floats | None = None) -> float:
        if (
            factors is not None
            and not (factors := _floats(factors, (self.n_rows,), "Factors")).any()
        ):
            raise InputError("A step needs at least one row.")
        return self.trainer.epoch(factors)

    def epochs(self, most: int) -> list[float]:
        return self.trainer.epochs(most)

    def row_losses(self) -> Floats:
        return self.trainer.row_losses()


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


@dataclass
class _CheckedTable:
    trainer: TableTrainer
    n_rows: int
    batch: tuple[int, int]  # its rows and columns

    def step(self, step: TableStep) -> None:
        rows = _indices(step.rows, self.batch[:1], self.n_rows, "Row numbers")
        masks = _mask(step.is_restarted, self.batch[:1]), _mask(step.is_clamped, self.batch)
        self.trainer.step(TableStep(rows, *masks, step.seeds, float(step.rate)))

    def parameters(self) -> RBMParameters:
        return self.trainer.parameters()

    def codes(self) -> Codes:
        return self.trainer.codes()


@dataclass
class _CheckedSampler:
    sampler: Sampler
    shape: tuple[int, ...]
    has_energy: bool

    def chains(self, visible: Floats, clamp: Mask | None = None) -> Chains:
        shape = len(visible), self.shape[0]
        chains = self.sampler.chains(*_starts(visible, clamp, shape))
        return _CheckedChains(chains, shape, self.has_energy)

    def set_parameters(self, parameters: RBMParameters) -> None:
        parameters = checked_parameters(parameters, self.shape[0])
        _of_shape(parameters.weights, self.shape, "Weights")
        self.sampler.set_parameters(parameters)


@dataclass
class _CheckedChains:
    chains: Chains
    shape: tuple[int, int]
    has_energy: bool

    def gibbs(self, betas: Doubles, seed: int) -> Doubles:
        shape = len(betas), 1 if np.shape(betas)[1:] == (1,) else self.shape[0]
        return self.chains.gibbs(
            np.array(_of_shape(betas, shape, "Temperatures"), float, order="C"), seed
        )

    def free_energy(self) -> Doubles:
        if not self.has_energy:
            raise InputError(NO_ENERGY)
        if not np.isfinite(energies := self.chains.free_energy()).all():
            raise RowError(int(np.isfinite(energies).argmin()))
        return energies

    def visible(self) -> Floats:
        return self.chains.visible()

    def means(self) -> Floats:
        return self.chains.means()

    def hidden(self) -> Floats:
        return self.chains.hidden()

    def set_visible(self, visible: Floats, clamp: Mask | None = None) -> None:
        self.chains.set_visible(*_starts(visible, clamp, self.shape))

    def moments(self) -> RBMParameters:
        return self.chains.moments()


def _starts(visible: Floats, clamp: Mask | None, shape: tuple[int, int]) -> tuple[Floats, Any]:
    return _floats(visible, shape, "Rows"), None if clamp is None else _mask(clamp, shape)


def _check_spans(units: Units | UnitLayer, width: int) -> None:
    spans = UnitLayer.of(units, width).spans
    if any(kind == CATEGORICAL and b - a > MOST_CATEGORIES for kind, a, b in spans):
        raise InputError(f"A categorical unit has at most {MOST_CATEGORIES:,} categories.")
    _, starts, stops = zip(*spans, strict=True)
    if (*starts, width) != (0, *stops) or min(np.subtract(stops, starts)) < 1:
        raise InputError(f"The visible units do not fit {width} inputs. Fit the model again.")


def _layers(layers: Sequence[Layer], n_inputs: int) -> list[Layer]:
    result = []
    for weights, bias, units in layers:
        n_outputs = max(1, np.size(bias))
        weights = _floats(weights, (n_inputs, n_outputs), "Weights")
        result.append(Layer(weights, _floats(bias, (n_outputs,), "Biases"), units))
        n_inputs = n_outputs
    if not result:
        raise InputError("The model has no layers. Fit it again.")
    return result


def _state(state: CDState, rows: Rows, settings: CDSettings) -> CDState:
    parameters = checked_parameters(state.parameters, rows.width)
    _check_spans(settings.visible, rows.width)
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


def _mask(array: Any, shape: tuple[int, ...]) -> Mask:
    return _of_shape(array, shape, "Masks").astype(bool, copy=False)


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
