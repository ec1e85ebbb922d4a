"""Full-batch gradients and Rprop on the device. An epoch is one graph."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch

from dbn.backends.interface import Indices, Layer, RpropSettings, Targets
from dbn.backends.rows import Floats, Rows

from . import kernels
from .backprop import NetworkTrainer
from .forward import BLOCK_ROWS
from .gpu import GPU
from .layout import check_room, download, padded, put, upload, upload_rows, zeros
from .resident import ResidentLayers

_STEPS_UNSEEN = 50  # before the host looks at their losses, and can show progress or stop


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
        n_data_values = len(rows) * (padded(rows.width) + sizes[-1] + 3)
        check_room(
            gpu, n_data_values, 7 * sum(layer.weights.size for layer in layers) + n_activations
        )
        super().__init__(gpu, resident, layers, settings)
        self._settings, self._given = settings, targets
        self._latest_losses = np.zeros(len(rows), np.float32)
        with gpu.own_stream():
            self._data = upload_rows(gpu, rows)
            self._targets = upload(gpu, targets.values)
            if settings.loss != "regression":
                labels = self._targets.long()[:, None]
                self._targets = zeros(gpu, len(rows), sizes[-1]).scatter_(1, labels, 1)
            self._order = zeros(gpu, len(rows), dtype=torch.int64)
            self._weights, self._losses = zeros(gpu, 2, len(rows))  # in that order
            self._history = zeros(gpu, 2, len(self._values))
            self._history[0] = settings.first_step

    def epoch(self, factors: Floats | None = None) -> float:
        visited, weights = self._given.visited(factors)
        with self._gpu.own_stream():
            n_rows = self._visit(visited, weights)
            self._replayer.run(n_rows, partial(self._train, n_rows))
            self._latest_losses[visited] = download(self._losses[: len(visited)])
        return self._given.mean(self._latest_losses)

    def epochs(self, most: int) -> list[float]:
        with self._gpu.own_stream():
            n_rows = self._visit(*self._given.visited(None))
            totals = zeros(self._gpu, min(most, _STEPS_UNSEEN))
            for total in totals:
                self._replayer.run(n_rows, partial(self._train, n_rows))
                torch.dot(self._losses, self._weights, out=total)
            self._latest_losses = download(self._losses)
            return (download(totals) / n_rows).tolist()

    def row_losses(self) -> Floats:
        return self._latest_losses.copy()

    def _visit(self, visited: Indices, weights: Floats) -> int:
        """Rows of weight zero fill them up to a power of two, so that a few graphs serve."""
        filling = 0, len(self._data) - len(visited)
        put(self._order, np.pad(visited, filling))
        put(self._weights, np.pad(weights, filling))
        return min(len(self._data), 1 << len(visited).bit_length())

    def _train(self, n_rows: int) -> None:
        self._accumulate_gradients(n_rows)
        self._add_penalties()
        s = self._settings
        rule = tuple(map(np.float32, (s.step_growth, s.step_shrinkage, s.min_step, s.max_step)))
        state = self._values, self._gradient, self._history
        self._gpu.launch(kernels.rprop_step, len(self._values), *state, rule)
        self._pull_into_ball()

    def _accumulate_gradients(self, n_rows: int) -> None:
        for start in range(0, n_rows, BLOCK_ROWS):
            block = slice(start, min(start + BLOCK_ROWS, n_rows))
            which, weights = self._order[block], self._weights[block, None]
            rows, targets = self._data.index_select(0, which), self._targets.index_select(0, which)
            _, losses = self._add_gradient(rows, targets, weights, start)
            self._losses[block].copy_(losses.sum(1))
