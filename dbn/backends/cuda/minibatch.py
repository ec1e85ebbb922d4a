"""SGD and Adam on the device. A step is one graph, which reads its rows from fixed buffers."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from dbn.backends.interface import (
    ADAM_DECAYS,
    ADAM_EPSILON,
    SGD_MOMENTUM,
    Indices,
    Layer,
    MinibatchSettings,
    Targets,
)
from dbn.backends.rows import Floats, Rows

from .backprop import NetworkTrainer
from .gpu import GPU
from .layout import check_room, padded, upload, upload_rows, zeros
from .resident import ResidentLayers


class MinibatchTrainer(NetworkTrainer):
    def __init__(
        self,
        gpu: GPU,
        resident: ResidentLayers,
        layers: Sequence[Layer],
        rows: Rows,
        settings: MinibatchSettings,
    ) -> None:
        n_outputs = len(layers[-1].bias)
        n_data_values = len(rows) * (padded(rows.width) + n_outputs + 1)
        check_room(gpu, n_data_values, 9 * sum(layer.weights.size for layer in layers))
        super().__init__(gpu, resident, layers, settings)
        self._settings, self._n_inputs = settings, rows.width
        with gpu.own_stream():
            self._data = upload_rows(gpu, rows)
            self._targets = zeros(gpu, len(rows), n_outputs)
            self._weights = zeros(gpu, len(rows), 1)
            self._batch, self._rate = zeros(gpu, settings.batch_size, dtype=torch.int32), zeros(gpu)
            self._mean, self._square = zeros(gpu, 2, len(self._values))
            self._loss = zeros(gpu)

    def epoch(self, order: Indices, targets: Targets, rates: Floats) -> float:
        gpu = self._gpu
        with gpu.own_stream():
            self._upload_targets(targets, order)
            self._loss.zero_()
            batches = upload(gpu, order).split(self._settings.batch_size)
            for batch, rate in zip(batches, upload(gpu, rates), strict=True):
                self._batch[: len(batch)].copy_(batch)
                self._rate.copy_(rate)
                self._replayer.run(len(batch), partial(self._step, len(batch)))
            return self._loss.item() / len(order)

    def _upload_targets(self, targets: Targets, order: Indices) -> None:
        """Only those in use: under CSM or a radius, each call is one batch."""
        gpu, used = self._gpu, np.unique(order).astype(np.int64)
        weights = (
            np.ones(len(used), np.float32) if targets.weights is None else targets.weights[used]
        )
        places = upload(gpu, used)
        self._targets.index_copy_(0, places, upload(gpu, targets.values[used]))
        self._weights.index_copy_(0, places, upload(gpu, weights)[:, None])

    def _step(self, n: int) -> None:
        settings, sources = self._settings, (self._data, self._targets, self._weights)
        rows, targets, weights = (source.index_select(0, self._batch[:n]) for source in sources)
        if settings.adversarial_length:
            self._perturb(rows, targets)
        self._gradient.zero_()
        inputs, losses = self._add_gradient(rows, targets, weights)
        self._loss.add_((losses * weights).sum())
        self._gradient.div_(settings.batch_size)
        self._add_penalties()
        # Each layer steps as (a - centre) W + b'. Row k of a matrix with k inputs is its bias.
        centres = [a[:, :k].mean(0) for a, (k, _) in zip(inputs, self._shapes, strict=True)]
        is_adam = settings.optimizer == "adam"
        if is_adam:
            for gradient, centre in zip(self._gradients, centres, strict=True):
                gradient[: len(centre)].sub_(torch.outer(centre, gradient[len(centre)]))
            first, second = ADAM_DECAYS
            self._mean.lerp_(self._gradient, 1 - first)
            self._square.lerp_(self._gradient.square(), 1 - second)
            step = self._mean / (self._square.sqrt() + ADAM_EPSILON) * self._rate
        else:
            step = self._mean.mul_(SGD_MOMENTUM).add_(self._gradient) * self._rate
        steps = self._in_layers(step)
        steps[0][: self._n_inputs].mul_(settings.input_gain)
        if is_adam:
            for of_layer, centre in zip(steps, centres, strict=True):
                of_layer[len(centre)].addmv_(of_layer[: len(centre)].T, centre, alpha=-1)
        self._values.sub_(step)
        self._pull_into_ball()

    def _perturb(self, rows: Tensor, targets: Tensor) -> None:
        """Virtual adversarial training: move each row up the gradient of its rivals' log-odds."""
        *inputs, outputs = self._propagate(rows)
        own = torch.zeros_like(targets).scatter_(1, targets.argmax(1, keepdim=True), 1)
        deltas = torch.zeros_like(outputs)
        deltas[:, : own.shape[1]] = (outputs[:, : own.shape[1]] - 1e30 * own).softmax(1) - own
        for depth in range(len(inputs) - 1, 0, -1):
            deltas = self._through_inputs(deltas @ self._matrices[depth].T, inputs, depth)
        direction = deltas @ self._matrices[0][: self._n_inputs].T
        direction = direction / (direction.norm(dim=1, keepdim=True) + 1e-15)
        rows[:, : self._n_inputs].add_(direction, alpha=self._settings.adversarial_length)
