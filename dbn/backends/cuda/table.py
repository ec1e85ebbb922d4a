"""`TableRBM`'s training on the device, which keeps the table. A step is one graph."""

import numpy as np
import torch
from torch import Tensor

from dbn.backends.interface import TABLE_GIBBS_STEPS, Codes, Factors, RBMParameters, TableStep
from dbn.backends.one_hot import OneHot

from .chains import Sampler
from .layout import check_room, download, put, unpack_rbm, upload, zeros
from .learning import Learner
from .replay import Replayer


class TableTrainer:
    def __init__(
        self, sampler: Sampler, layout: OneHot, factors: Factors, codes: Codes, batch_size: int
    ) -> None:
        self._sampler, self._gpu = sampler, (gpu := sampler.gpu)
        self._replayer, self._has_missing = Replayer(gpu.capture), codes.min() < 0
        check_room(gpu, codes.size, 12 * sampler.matrix.numel())
        self._chains = [sampler.chains(layout.units(codes[:batch_size])) for _ in range(2)]
        columns = np.repeat(np.arange(len(layout.widths), dtype=np.int64), layout.widths)
        own_codes = np.arange(len(columns)) - layout.starts[columns]
        with gpu.own_stream():
            self._learner = Learner(sampler, factors)
            self._codes, self._is_known = upload(gpu, codes), upload(gpu, codes >= 0)
            # Of each unit:
            self._columns, self._shares = upload(gpu, columns), upload(gpu, layout.shares)
            self._own_codes = upload(gpu, own_codes.astype(np.float32))
            # Of a step:
            self._rows, self._rate = zeros(gpu, batch_size, dtype=torch.int64), zeros(gpu)
            self._is_restarted = zeros(gpu, batch_size, dtype=torch.bool)
            self._is_clamped = zeros(gpu, batch_size, len(layout.widths), dtype=torch.bool)

    def step(self, step: TableStep) -> None:
        with self._gpu.own_stream():
            put(self._rows, step.rows)
            put(self._is_restarted, step.is_restarted)
            put(self._is_clamped, step.is_clamped)
            put(self._rate, step.rate)
            for chains, seed in zip(self._chains, step.seeds, strict=True):
                put(chains.cursor, [seed, 0])
            self._replayer.run(None, self._step)

    def parameters(self) -> RBMParameters:
        with self._gpu.own_stream():
            return unpack_rbm(self._sampler.matrix, *self._sampler.shape)

    def codes(self) -> Codes:
        with self._gpu.own_stream():
            return download(self._codes)

    def _step(self) -> None:
        (data, model), n_units = self._chains, len(self._columns)
        codes, v = self._codes.index_select(0, self._rows), data.v.states[:, :n_units]
        spread = self._spread(codes)
        v.copy_(torch.where(spread < 0, self._shares, (spread == self._own_codes).float()))
        if self._has_missing:
            is_known = self._is_known.index_select(0, self._rows)
            data.v.is_clamped[:, :n_units].copy_(self._spread(is_known))
            data.advance(1)
            drawn = zeros(self._gpu, *codes.shape).index_add_(1, self._columns, v * self._own_codes)
            self._codes.index_copy_(0, self._rows, drawn.short())
        states = model.v.states
        states.copy_(torch.where(self._is_restarted[:, None], data.v.states, states))
        model.v.is_clamped[:, :n_units].copy_(self._spread(self._is_clamped))
        model.advance(TABLE_GIBBS_STEPS)
        self._learner.step(data, model, self._rate)

    def _spread(self, of_columns: Tensor) -> Tensor:
        return of_columns.index_select(1, self._columns)
