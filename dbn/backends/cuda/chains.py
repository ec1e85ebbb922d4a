"""The primitives on the device: Gibbs chains, their free energy and their moments.

A step is four launches, or seven while it anneals. Its tensors never move, so it replays in graphs.
"""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from dbn.backends.interface import Doubles, Machine, Mask, RBMParameters
from dbn.backends.rows import Floats, Rows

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
    upload,
    upload_rows,
    zeros,
)
from .replay import Replayer

_STEPS_PER_GRAPH = 6  # a graph's steps are launched twice, one by one, before it first replays


class Sampler:
    def __init__(self, gpu: GPU, machine: Machine) -> None:
        self.gpu, self.steepness = gpu, machine.steepness
        self.shape = n_visible, n_hidden = machine.parameters.weights.shape
        self.hidden_code = machine.hidden.code
        check_room(gpu, 0, padded(n_visible) * padded(n_hidden))
        with gpu.own_stream():
            self.matrix = pack_rbm(gpu, machine.parameters)
            layers = zip(machine.layers, self.shape, strict=True)
            self.tables = [unit_table(gpu, units, width) for units, width in layers]
            self.bases = [upload_rows(gpu, Rows(bias[None]))[0] for bias in machine.base]
            self.precision = upload(gpu, machine.visible.precision)

    def chains(self, visible: Floats, clamp: Mask | None = None) -> "Chains":
        return Chains(self, visible, clamp)

    def set_parameters(self, parameters: RBMParameters) -> None:
        with self.gpu.own_stream():
            self.matrix.copy_(pack_rbm(self.gpu, parameters))


class _Layer:
    """The visible or the hidden units of all chains."""

    def __init__(self, gpu: GPU, n_chains: int, table: Tensor, base: Tensor) -> None:
        self.table, self.base = table, base
        self.fields, self.means, self.states = zeros(gpu, 3, n_chains, len(base))
        self.is_clamped = zeros(gpu, n_chains, len(base), dtype=torch.bool)


class Chains:
    def __init__(self, sampler: Sampler, visible: Floats, clamp: Mask | None) -> None:
        self._sampler, self._gpu, n_chains = sampler, (gpu := sampler.gpu), len(visible)
        self._replayer = Replayer(gpu.capture)
        check_room(gpu, 5 * n_chains * sum(map(padded, sampler.shape)), 0)
        with gpu.own_stream():
            layers = zip(sampler.tables, sampler.bases, strict=True)
            self.v, self._h = (_Layer(gpu, n_chains, *layer) for layer in layers)
            self.cursor = zeros(gpu, 2, dtype=torch.int64)
            self._betas = zeros(gpu, _STEPS_PER_GRAPH + 1, n_chains)
            # A graph's few steps add up in floats, and then all graphs in doubles.
            self._unit_work = zeros(gpu, n_chains, max(sampler.shape))
            self._work = zeros(gpu, n_chains, dtype=torch.float64)
        self.set_visible(visible, clamp)

    def gibbs(self, betas: Doubles, seed: int) -> Doubles:
        is_tempered = bool((betas != 1).any())
        with self._gpu.own_stream():
            put(self.cursor, [seed, 0])
            if is_tempered:
                self._work.zero_()
                rungs = upload(self._gpu, betas.astype(np.float32))
            for start in range(0, len(betas) - 1, _STEPS_PER_GRAPH):
                n = min(_STEPS_PER_GRAPH, len(betas) - 1 - start)
                if is_tempered:
                    self._betas[: n + 1].copy_(rungs[start : start + n + 1])
                self._replayer.run((n, is_tempered), partial(self.advance, n, is_tempered))
            return download(self._work) if is_tempered else np.zeros(self._work.shape)

    def advance(self, n_steps: int, is_tempered: bool = False) -> None:
        """Launch the steps from the cursor on, and move it past them."""
        sampler, v, h = self._sampler, self.v, self._h
        for step in range(n_steps):
            torch.mm(v.states, sampler.matrix, out=h.fields)
            if is_tempered:
                self._add_work(step)
            self._draw(h, step, is_tempered, draw=1)
            torch.mm(h.states, sampler.matrix.T, out=v.fields)
            self._draw(v, step, is_tempered, draw=2)
        self.cursor[kernels.FIRST_BATCH :].add_(n_steps)
        if is_tempered:
            self._work.add_(self._unit_work.sum(1))
            self._unit_work.zero_()

    def free_energy(self) -> Doubles:
        sampler, (n_visible, n_hidden) = self._sampler, self._sampler.shape
        with self._gpu.own_stream():
            v, bias = self.v.states[:, :n_visible], sampler.matrix[:n_visible, n_hidden]
            of_visible = (v * (sampler.precision * v / 2 - bias)).sum(1)
            fields = (self.v.states @ sampler.matrix)[:, :n_hidden]
            of_hidden = torch.nn.functional.softplus(sampler.steepness * fields).sum(1)
            return download((sampler.steepness * of_visible - of_hidden).double())

    def visible(self) -> Floats:
        with self._gpu.own_stream():
            return download(self.v.states[:, : len(self.v.table)])

    def means(self) -> Floats:
        with self._gpu.own_stream():
            return download(self.v.means[:, : len(self.v.table)])

    def hidden(self) -> Floats:
        with self._gpu.own_stream():
            return download(self._h.states[:, : len(self._h.table)])

    def set_visible(self, visible: Floats, clamp: Mask | None = None) -> None:
        with self._gpu.own_stream():
            self.v.states.copy_(upload_rows(self._gpu, Rows(visible)))
            self.v.is_clamped.zero_()
            if clamp is not None:
                self.v.is_clamped[:, : clamp.shape[1]] = upload(self._gpu, clamp)

    def moments(self) -> RBMParameters:
        with self._gpu.own_stream():
            means = self.hidden_means()
            return unpack_rbm(self.v.states.T @ means / len(means), *self._sampler.shape)

    def hidden_means(self) -> Tensor:
        """Given the visible states."""
        sampler = self._sampler
        means = (self.v.states @ sampler.matrix).mul_(sampler.steepness)
        units = sampler.shape[1], sampler.hidden_code
        self._gpu.launch(kernels.activate, means.numel(), means, *units)
        return means

    def _add_work(self, step: int) -> None:
        sampler, work = self._sampler, self._unit_work
        bases = [layer.base[: len(layer.table)] for layer in (self.v, self._h)]
        machine = sampler.matrix, *bases, np.float32(sampler.steepness)
        units = work, self.v.states, self._h.fields
        self._gpu.launch(kernels.add_work, work.numel(), *units, *machine, self._betas, step)

    def _draw(self, layer: _Layer, step: int, is_tempered: bool, draw: int) -> None:
        if is_tempered:
            torch.lerp(layer.base, layer.fields, self._betas[step + 1, :, None], out=layer.fields)
        units = layer.fields, layer.means, layer.states, layer.is_clamped, layer.table
        steepness, place = np.float32(self._sampler.steepness), (self.cursor, step, draw)
        self._gpu.launch(kernels.sample, layer.fields.numel(), *units, steepness, *place)
