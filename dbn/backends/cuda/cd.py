"""Contrastive divergence on the device: nine launches for a step of CD-1, replayed as graphs."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from dbn.backends.interface import CENTRE_RENEWAL, CDSettings, CDState, Indices
from dbn.backends.rows import Rows

from . import kernels
from .gpu import GPU
from .layout import (
    check_room,
    download,
    pack_rbm,
    padded,
    put,
    unit_table,
    unpack_rbm,
    upload_rows,
    zeros,
)
from .replay import Replayer

_BATCHES_PER_GRAPH = 25  # more would take longer to capture, and save little


class CDTrainer:
    def __init__(self, gpu: GPU, state: CDState, rows: Rows, settings: CDSettings) -> None:
        self._gpu, self._settings, self._replayer = gpu, settings, Replayer(gpu.capture)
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
            self._rate_factor = zeros(gpu, 1)
            self._parameters, self._velocity = (
                pack_rbm(gpu, state.parameters),
                pack_rbm(gpu, state.velocity),
            )
            self._gradient = zeros(gpu, visible, hidden)
            self._chain = upload_rows(gpu, Rows(state.chain))
            self._states = zeros(gpu, batch, hidden)
            # The positive phase above the negative one.
            self._v, self._p = zeros(gpu, 2 * batch, visible), zeros(gpu, 2 * batch, hidden)
            self._errors, self._fields = zeros(gpu, 2, batch, visible)
            self._visible = unit_table(gpu, settings.visible, self._n_visible)
            self._hidden = unit_table(gpu, settings.hidden, self._n_hidden)

    def epoch(self, order: Indices, seed: int, rate_factor: float = 1.0) -> float:
        rows_per_graph = _BATCHES_PER_GRAPH * self._settings.batch_size
        with self._gpu.own_stream():
            put(self._order, order)
            put(self._cursor, [seed, 0])
            self._rate_factor.fill_(rate_factor)
            self._errors.zero_()
            for start in range(0, len(order), rows_per_graph):
                n_rows = min(rows_per_graph, len(order) - start)
                self._replayer.run(n_rows, partial(self._train, n_rows))
            return self._errors.sum().item() / (len(order) * self._n_visible)

    def state(self) -> CDState:
        with self._gpu.own_stream():
            chain = download(self._chain[:, : self._n_hidden])
            shape = self._n_visible, self._n_hidden
            return CDState(
                unpack_rbm(self._parameters, *shape), unpack_rbm(self._velocity, *shape), chain
            )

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
        if settings.binarise:
            launch(kernels.binarise, v0.numel(), v0, self._n_visible, self._cursor, batch)
        self._fill_phases(batch, v0, v1, p0, p1)
        torch.mm(self._v[: 2 * n].T, self._p[: 2 * n], out=self._gradient)
        if settings.centred:
            self._centre(batch, v0, p0)
        alpha = settings.learning_rate
        rule = tuple(map(np.float32, (alpha / n, settings.momentum, alpha * settings.weight_decay)))
        state = self._parameters, self._velocity, self._gradient, self._rate_factor
        n_units = self._n_visible, self._n_hidden
        launch(kernels.momentum_step, self._gradient.numel(), *state, n_units, rule)

    def _fill_phases(self, batch: int, v0: Tensor, v1: Tensor, p0: Tensor, p1: Tensor) -> None:
        """From v0, so that the gradient is v0ᵀ p0 + v1ᵀ p1."""
        settings, launch, place = self._settings, self._gpu.launch, (self._cursor, batch)
        chain, spare = self._chain[: len(v0)], self._states[: len(v0)]
        h = spare if settings.persistent else chain
        is_gibbs = settings.persistent or settings.cd_steps > 1

        def up(v: Tensor, p: Tensor, states: Tensor, sign: int, draw: int) -> None:
            torch.mm(v, self._parameters, out=p)
            shaping = tuple(map(np.float32, (settings.steepness, settings.noise, sign)))
            units = p, states, self._hidden
            launch(kernels.activate_hidden, p.numel(), *units, shaping, *place, draw)

        up(v0, p0, h, 1, draw=0)
        if settings.persistent and settings.restart:
            launch(kernels.restart, chain.numel(), chain, h, np.float32(settings.restart), *place)
        self._down(h, v0, v1, (is_gibbs and not settings.persistent, True), batch, draw=2)
        for step in range(settings.cd_steps):
            if settings.persistent or step > 0:
                self._down(chain, v0, v1, (True, False), batch, draw=3 * step + 2)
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

    def _down(
        self,
        states: Tensor,
        v0: Tensor,
        v1: Tensor,
        flags: tuple[bool, bool],
        batch: int,
        draw: int,
    ) -> None:
        """`flags` is (v1 gets states rather than means, the reconstruction is scored)."""
        fields = torch.mm(states, self._parameters.T, out=self._fields[: len(v1)])
        units = fields, v0, v1, self._errors, self._visible, np.float32(self._settings.steepness)
        place = self._cursor, batch, draw
        self._gpu.launch(
            kernels.activate_visible, v1.numel(), *units, tuple(map(int, flags)), *place
        )
