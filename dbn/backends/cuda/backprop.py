"""What the optimisers share on the device: all layers in one vector, and their gradient."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from dbn.backends.interface import CSM_ROWS, SHORTEST_FEATURES, Layer, Objective
from dbn.units import Units

from . import kernels
from .forward import apply_layer, propagate
from .gpu import GPU
from .layout import joined, parted, upload
from .replay import Replayer
from .resident import ResidentLayers


class NetworkTrainer:
    """With the layers in one vector, an optimiser's step is the same few launches at any depth."""

    def __init__(
        self, gpu: GPU, resident: ResidentLayers, layers: Sequence[Layer], objective: Objective
    ) -> None:
        self._gpu, self._objective, self._replayer = gpu, objective, Replayer(gpu.capture)
        self._resident, self._start = resident, layers
        self._shapes = [layer.weights.shape for layer in layers]
        self._sizes = [len(layer.bias) for layer in layers]
        self._padded_shapes = [joined(layer).shape for layer in layers]
        self._centres: list[Tensor] = []
        penalties = zip(layers, objective.penalties(len(layers)), strict=True)
        with gpu.own_stream():
            self._values = self._flat(layers)
            self._penalties = self._flat([Layer(0 * w + l2, 0 * b) for (w, b, _), l2 in penalties])
            self._gradient = torch.zeros_like(self._values)
            self._matrices, self._gradients = map(self._in_layers, (self._values, self._gradient))
            self._pull = torch.zeros_like(self._values)
            self._cursor = upload(gpu, np.array([objective.seed, 0], np.int64))

    def layers(self) -> list[Layer]:
        layers = []
        with self._gpu.own_stream():
            for depth, (matrix, old) in enumerate(zip(self._matrices, self._start, strict=True)):
                layers.append(parted(matrix, *old.weights.shape)._replace(units=old.units))
                # CSM, early stopping and self-training hand these straight back to `forward`.
                self._resident.keep(depth, layers[-1], matrix.clone())
        return layers

    def set_anchors(self, layers: Sequence[Layer]) -> None:
        pairs = list(zip(layers, [self._objective.anchor] * (len(layers) - 1) + [0], strict=True))
        with self._gpu.own_stream():
            self._pull.copy_(self._flat([Layer(k * w, k * b) for (w, b, _), k in pairs]))
            self._penalties.add_(
                self._flat([Layer(0 * w + k, 0 * b + k) for (w, b, _), k in pairs])
            )
            if self._objective.radius is not None:
                self._centres = self._in_layers(self._flat(layers))[:-1]

    def _flat(self, layers: Sequence[Layer]) -> Tensor:
        return upload(self._gpu, np.concatenate([joined(layer) for layer in layers], axis=None))

    def _in_layers(self, flat: Tensor) -> list[Tensor]:
        parts = flat.split([rows * columns for rows, columns in self._padded_shapes])
        return [part.view(shape) for part, shape in zip(parts, self._padded_shapes, strict=True)]

    def _propagate(self, rows: Tensor) -> list[Tensor]:
        return propagate(self._gpu, self._matrices, self._objective.with_output(self._start), rows)

    def _propagate_with_dropout(self, rows: Tensor, first_row: int) -> list[Tensor]:
        objective, gpu = self._objective, self._gpu
        values = [rows.clone() if objective.input_dropout else rows]
        for depth, layer in enumerate(objective.with_output(self._start)):
            if share := objective.dropout if depth else objective.input_dropout:
                units = values[-1], len(layer.weights), np.float32(1 - share)
                gpu.launch(kernels.drop, values[-1].numel(), *units, self._cursor, first_row, depth)
            values.append(apply_layer(gpu, self._matrices[depth], layer, values[-1]))
        return values

    def _through_inputs(
        self, deltas: Tensor, inputs: list[Tensor], depth: int, keep: float = 1
    ) -> Tensor:
        below, means = self._start[depth - 1], inputs[depth]
        if keep < 1:
            deltas, means = deltas / keep, means * keep
        return through_units(deltas, means, below.units, len(below.bias))

    def _add_penalties(self) -> None:
        """That ends a step's gradient, so dropout also moves on to its next masks."""
        self._gradient.addcmul_(self._penalties, self._values).sub_(self._pull)
        self._cursor[kernels.FIRST_BATCH :].add_(1)

    def _add_gradient(
        self, rows: Tensor, targets: Tensor, weights: Tensor, first_row: int = 0
    ) -> tuple[list[Tensor], Tensor]:
        """Add these rows' part to the gradient; return each layer's inputs, and the losses."""
        *inputs, outputs = self._propagate_with_dropout(rows, first_row)
        losses, errors = self._judge(outputs[:, : self._sizes[-1]], targets)
        deltas = torch.zeros_like(outputs)
        deltas[:, : self._sizes[-1]] = errors * weights
        for depth in reversed(range(len(inputs))):
            self._gradients[depth].addmm_(inputs[depth].T, deltas)
            if depth:
                deltas = deltas @ self._matrices[depth].T
                if self._objective.csm and depth == len(inputs) - 1:
                    real = slice(self._sizes[-2])
                    deltas[:, real].add_(self._similarity_gradient(inputs[-1][:, real], targets))
                deltas = self._through_inputs(deltas, inputs, depth, 1 - self._objective.dropout)
        return inputs, losses

    def _judge(self, outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Each output's part of the loss, and the derivative by its input sum."""
        if self._objective.loss == "cross_entropy":
            log_probabilities = outputs.log_softmax(1)
            return -log_probabilities * targets, log_probabilities.exp() - targets
        errors = outputs - targets
        slope = 1 if self._objective.loss == "regression" else outputs * (1 - outputs)
        return errors.square() / 2, errors * slope

    def _similarity_gradient(self, features: Tensor, targets: Tensor) -> Tensor:
        lengths = features.norm(dim=1, keepdim=True).clamp_min(SHORTEST_FEATURES)
        unit, labels, pulls = features / lengths, targets.argmax(1), []
        whole = len(unit) // CSM_ROWS * CSM_ROWS
        for rows, size in [(slice(whole), CSM_ROWS), (slice(whole, None), len(unit) - whole)]:
            if len(unit[rows]):
                groups, classes = (
                    unit[rows].unflatten(0, (-1, size)),
                    labels[rows].view(-1, size, 1),
                )
                errors = groups @ groups.mT - (classes == classes.mT).float()
                pulls.append((errors @ groups).flatten(0, 1) * (4 * self._objective.csm / size))
        pull = torch.cat(pulls)
        return (pull - unit * (unit * pull).sum(1, keepdim=True)) / lengths

    def _pull_into_ball(self) -> None:
        for matrix, centre in zip(self._matrices, self._centres, strict=False):
            away, radius = matrix - centre, self._objective.radius or 0.0
            length = away.norm()
            matrix.copy_(torch.where(length > radius, centre + away * (radius / length), matrix))


def through_units(deltas: Tensor, means: Tensor, units: Units, n_units: int) -> Tensor:
    """Times the slope. The spare units get nothing."""
    deltas = deltas * units.slope(means)
    deltas[:, n_units:].zero_()
    return deltas
