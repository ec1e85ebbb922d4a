"""Contrastive divergence on the device: nine launches for a step of CD-1, replayed as graphs."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from ..interface import CENTRE_RENEWAL, CDSettings, CDState, Indices, Layer, RBMParameters
from ..rows import Rows
from . import kernels
from .gpu import GPU
from .layout import check_room, download, joined, padded, parted, upload, upload_rows, zeros
from .replay import Replayer

_BATCHES_PER_GRAPH = 25  # more would take longer to capture, and save little


class CDTrainer:
    def __init__(self, gpu: GPU, state: CDState, rows: Rows, settings: CDSettings) -> None:
        self._gpu, self._settings, self._replayer = gpu, settings, Replayer(gpu)
        self._n_visible, self._n_hidden = state.parameters.weights.shape
        visible, hidden, batch = (
            padded(self._n_visible),
            padded(self._n_hidden),
            settings.batch_size,
        )
        check_room(
            gpu, len(rows) * (visible + 1), 3 * visible * hidden + 4 * batch * (visible + hidden)
        )
        with gpu.own_stream():
            self._data = upload_rows(gpu, rows)
            self._order = zeros(gpu, len(rows), dtype=torch.int32)
            self._cursor = zeros(gpu, 2, dtype=torch.int64)
            self._means = zeros(gpu, self._n_visible), zeros(gpu, self._n_hidden)
            self._pace = zeros(gpu, 1)
            self._parameters, self._velocity = (
                self._pack(state.parameters),
                self._pack(state.velocity),
            )
            self._gradient = zeros(gpu, visible, hidden)
            self._chain = upload_rows(gpu, Rows(state.chain))
            self._states = zeros(gpu, batch, hidden)
            # The positive phase above the negative one.
            self._v, self._p = zeros(gpu, 2 * batch, visible), zeros(gpu, 2 * batch, hidden)
            self._errors = zeros(gpu, batch, visible)

    def epoch(self, order: Indices, seed: int, pace: float = 1.0) -> float:
        rows_per_graph = _BATCHES_PER_GRAPH * self._settings.batch_size
        with self._gpu.own_stream():
            self._order.copy_(torch.from_numpy(order))
            self._cursor.copy_(torch.tensor([seed, 0]))
            self._pace.fill_(pace)
            self._errors.zero_()
            for start in range(0, len(order), rows_per_graph):
                n_rows = min(rows_per_graph, len(order) - start)
                self._replayer.run(n_rows, partial(self._train, n_rows))
            return self._errors.sum().item() / (len(order) * self._n_visible)

    def state(self) -> CDState:
        with self._gpu.own_stream():
            chain = download(self._chain[:, : self._n_hidden])
            return CDState(self._unpack(self._parameters), self._unpack(self._velocity), chain)

    def _train(self, n_rows: int) -> None:
        size = self._settings.batch_size
        for batch, start in enumerate(range(0, n_rows, size)):
            self._step(batch, min(size, n_rows - start))
        self._cursor[kernels.FIRST_BATCH :].add_(_BATCHES_PER_GRAPH)

    def _step(self, batch: int, n: int) -> None:
        settings, launch = self._settings, self._gpu.launch
        (v0, v1), (p0, p1) = self._v[: 2 * n].split(n), self._p[: 2 * n].split(n)
        source = self._data, self._order, self._cursor
        launch(kernels.gather, v0.numel(), *source, batch, settings.batch_size, v0)
        self._fill_phases(batch, v0, v1, p0, p1)
        torch.mm(self._v[: 2 * n].T, self._p[: 2 * n], out=self._gradient)
        if settings.centred:
            self._centre(batch, v0, p0)
        alpha = settings.learning_rate
        rule = tuple(map(np.float32, (alpha / n, settings.momentum, alpha * settings.weight_decay)))
        state = self._parameters, self._velocity, self._gradient, self._pace
        n_units = self._n_visible, self._n_hidden
        launch(kernels.momentum_step, self._gradient.numel(), *state, n_units, rule)

    def _fill_phases(self, batch: int, v0: Tensor, v1: Tensor, p0: Tensor, p1: Tensor) -> None:
        """From v0, so that the gradient is v0ᵀ p0 + v1ᵀ p1."""
        settings, launch, place = self._settings, self._gpu.launch, (self._cursor, batch)
        chain, spare = self._chain[: len(v0)], self._states[: len(v0)]
        h = spare if settings.persistent else chain
        is_gibbs = settings.persistent or settings.cd_steps > 1
        deviation = np.float32(settings.gaussian * settings.steepness**-0.5)

        def up(v: Tensor, p: Tensor, states: Tensor, sign: int, draw: int) -> None:
            torch.mm(v, self._parameters, out=p)
            shaping = tuple(map(np.float32, (settings.steepness, settings.noise, sign)))
            units = p, states, self._n_hidden
            launch(kernels.activate_hidden, p.numel(), *units, shaping, *place, draw)

        up(v0, p0, h, 1, draw=0)
        self._down(h, v0, v1, is_scored=True)
        for step in range(settings.cd_steps):
            if settings.persistent or step > 0:
                self._down(chain, v0, v1, is_scored=False)
            if is_gibbs:
                units = v1, self._n_visible, deviation
                launch(kernels.sample_visible, v1.numel(), *units, *place, 3 * step + 2)
            up(v1, p1, chain if is_gibbs else spare, -1, draw=3 * step + 3)

    def _centre(self, batch: int, v0: Tensor, p0: Tensor) -> None:
        """Turn the gradient into that of `cpu/centring.py`."""
        renewal = (1 / (self._cursor[kernels.FIRST_BATCH] + batch + 1)).clamp_min(CENTRE_RENEWAL)
        for mean, units in zip(self._means, (v0, p0), strict=True):
            mean.lerp_(units[:, : len(mean)].mean(0), renewal)
        (mu, lam), gradient = self._means, self._gradient
        of_weights = gradient[: len(mu), : len(lam)]
        of_visible, of_hidden = gradient[: len(mu), len(lam)], gradient[len(mu), : len(lam)]
        of_weights.sub_(torch.outer(mu, of_hidden) + torch.outer(of_visible, lam))
        of_visible.sub_(of_weights.mv(lam))
        of_hidden.sub_(of_weights.T.mv(mu))

    def _down(self, states: Tensor, v0: Tensor, v1: Tensor, is_scored: bool) -> None:
        torch.mm(states, self._parameters.T, out=v1)
        units = v1, v0, self._errors, self._n_visible
        shaping = (
            np.float32(self._settings.steepness),
            (int(self._settings.gaussian), int(is_scored)),
        )
        self._gpu.launch(kernels.activate_visible, v1.numel(), *units, *shaping)

    def _pack(self, parameters: RBMParameters) -> Tensor:
        matrix = joined(Layer(parameters.weights, parameters.hidden_bias))
        matrix[: self._n_visible, self._n_hidden] = parameters.visible_bias
        return upload(self._gpu, matrix)

    def _unpack(self, matrix: Tensor) -> RBMParameters:
        weights, hidden_bias = parted(matrix, self._n_visible, self._n_hidden)
        return RBMParameters(
            weights, download(matrix[: self._n_visible, self._n_hidden]), hidden_bias
        )
