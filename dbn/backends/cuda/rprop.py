"""Full-batch gradients and Rprop on the device. An epoch is one graph."""

from collections.abc import Sequence

import numpy as np

from dbn.backends.interface import Layer, RpropSettings, Targets
from dbn.backends.rows import Rows

from . import kernels
from .backprop import NetworkTrainer
from .forward import BLOCK_ROWS
from .gpu import GPU
from .layout import check_room, padded, upload, upload_rows, zeros
from .resident import ResidentLayers


class RpropTrainer(NetworkTrainer):
    def __init__(
        self,
        gpu: GPU,
        resident: ResidentLayers,
        layers: Sequence[Layer],
        rows: Rows,
        targets: Targets,
        settings: RpropSettings,
    ) -> None:
        sizes = [len(layer.bias) for layer in layers]
        n_activations = 3 * min(len(rows), BLOCK_ROWS) * sum(map(padded, sizes))
        n_data_values = len(rows) * (padded(rows.width) + sizes[-1] + 1)
        check_room(
            gpu, n_data_values, 7 * sum(layer.weights.size for layer in layers) + n_activations
        )
        super().__init__(gpu, resident, layers, settings)
        self._settings = settings
        with gpu.own_stream():
            self._data = upload_rows(gpu, rows)
            self._targets = upload(gpu, targets.values)
            if settings.loss != "regression":
                labels = self._targets.long()[:, None]
                self._targets = zeros(gpu, len(rows), sizes[-1]).scatter_(1, labels, 1)
            weights = np.ones(len(rows), np.float32) if targets.weights is None else targets.weights
            self._weights = upload(gpu, weights)[:, None]
            self._history = zeros(gpu, 2, len(self._values))
            self._history[0] = settings.first_step

    def epoch(self) -> float:
        with self._gpu.own_stream():
            self._replayer.run("epoch", self._train)
            return self._loss.item() / len(self._data)

    def _train(self) -> None:
        self._accumulate_gradients()
        self._add_penalties()
        s = self._settings
        rule = tuple(map(np.float32, (s.step_growth, s.step_shrinkage, s.min_step, s.max_step)))
        state = self._values, self._gradient, self._history
        self._gpu.launch(kernels.rprop_step, len(self._values), *state, rule)
        self._pull_into_ball()

    def _accumulate_gradients(self) -> None:
        self._loss.zero_()
        for start in range(0, len(self._data), BLOCK_ROWS):
            block = slice(start, start + BLOCK_ROWS)
            self._add_gradient(self._data[block], self._targets[block], self._weights[block], start)
