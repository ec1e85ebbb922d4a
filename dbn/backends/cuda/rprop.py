"""Full-batch back-propagation and Rprop on the device. An epoch is one graph."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..interface import Layer, RpropSettings, Targets
from ..rows import Rows
from . import kernels
from .forward import BLOCK_ROWS, propagate
from .gpu import GPU
from .layout import check_room, joined, padded, parted, upload, upload_rows, zeros
from .replay import Replayer


class RpropTrainer:
    def __init__(
        self,
        gpu: GPU,
        layers: Sequence[Layer],
        rows: Rows,
        targets: Targets,
        settings: RpropSettings,
    ) -> None:
        self._gpu, self._settings, self._replayer = gpu, settings, Replayer(gpu)
        self._shapes = [layer.weights.shape for layer in layers]
        self._sizes = [len(layer.bias) for layer in layers]
        matrices = [joined(layer) for layer in layers]
        penalties = [joined(Layer(np.full_like(w, settings.l2), 0 * b)) for w, b in layers]
        n_activations = 3 * min(len(rows), BLOCK_ROWS) * sum(map(padded, self._sizes))
        n_data_values = len(rows) * (padded(rows.width) + self._sizes[-1] + 1)
        check_room(gpu, n_data_values, 5 * sum(matrix.size for matrix in matrices) + n_activations)

        def in_layers(flat: Tensor) -> list[Tensor]:
            parts = flat.split([matrix.size for matrix in matrices])
            return [part.view(m.shape) for part, m in zip(parts, matrices, strict=True)]

        with gpu.own_stream():
            self._data = upload_rows(gpu, rows)
            self._targets = upload(gpu, targets.values)
            if settings.loss != "regression":
                labels = self._targets.long()[:, None]
                self._targets = zeros(gpu, len(rows), self._sizes[-1]).scatter_(1, labels, 1)
            weights = np.ones(len(rows), np.float32) if targets.weights is None else targets.weights
            self._weights = upload(gpu, weights)[:, None]
            # All layers lie in one vector, so that the Rprop step is one launch.
            self._values = upload(gpu, np.concatenate(matrices, axis=None))
            self._gradient = torch.zeros_like(self._values)
            self._history = zeros(gpu, 3, len(self._values))
            self._history[0] = settings.first_step
            self._history[2] = upload(gpu, np.concatenate(penalties, axis=None))
            self._matrices, self._gradients = in_layers(self._values), in_layers(self._gradient)
            self._loss = zeros(gpu)

    def epoch(self) -> float:
        with self._gpu.own_stream():
            self._replayer.run("epoch", self._train)
            return self._loss.item() / len(self._data)

    def layers(self) -> list[Layer]:
        with self._gpu.own_stream():
            return [
                parted(m, *shape) for m, shape in zip(self._matrices, self._shapes, strict=True)
            ]

    def _train(self) -> None:
        self._accumulate_gradients()
        s = self._settings
        rule = tuple(map(np.float32, (s.growth, s.shrinkage, s.min_step, s.max_step)))
        state = self._values, self._gradient, self._history
        self._gpu.launch(kernels.rprop_step, len(self._values), *state, rule)

    def _accumulate_gradients(self) -> None:
        self._loss.zero_()
        is_linear = self._settings.loss != "squared_error"
        for start in range(0, len(self._data), BLOCK_ROWS):
            block = slice(start, start + BLOCK_ROWS)
            *inputs, outputs = propagate(
                self._gpu, self._matrices, self._sizes, self._data[block], is_linear
            )
            losses, errors = self._judge(outputs[:, : self._sizes[-1]], self._targets[block])
            self._loss.add_((losses * self._weights[block]).sum())
            deltas = torch.zeros_like(outputs)
            deltas[:, : self._sizes[-1]] = errors * self._weights[block]
            for depth in reversed(range(len(inputs))):
                self._gradients[depth].addmm_(inputs[depth].T, deltas)
                if depth:  # times a (1 - a), which is 0 for the spare units
                    deltas = torch.ops.aten.sigmoid_backward(
                        deltas @ self._matrices[depth].T, inputs[depth]
                    )

    def _judge(self, outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Each output's part of the loss, and the derivative by its input sum."""
        if self._settings.loss == "cross_entropy":
            log_probabilities = outputs.log_softmax(1)
            return -log_probabilities * targets, log_probabilities.exp() - targets
        errors = outputs - targets
        slope = 1 if self._settings.loss == "regression" else outputs * (1 - outputs)
        return errors.square() / 2, errors * slope
