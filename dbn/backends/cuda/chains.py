"""The primitives on the device: Gibbs chains, their free energy, and a gradient step."""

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
    unit_table,
    unpack_rbm,
    upload,
    upload_rows,
    zeros,
)


class Sampler:
    def __init__(self, gpu: GPU, machine: Machine) -> None:
        self.gpu, self.steepness = gpu, machine.steepness
        self.shape = n_visible, n_hidden = machine.parameters.weights.shape
        self._hidden_code = machine.hidden.code
        check_room(gpu, 0, padded(n_visible) * padded(n_hidden))
        with gpu.own_stream():
            self.matrix = pack_rbm(gpu, machine.parameters)
            self.visible = unit_table(gpu, machine.visible, n_visible)
            self.hidden = unit_table(gpu, machine.hidden, n_hidden)
            self.base = upload_rows(gpu, Rows(machine.base[None]))
            self.precision = upload(gpu, machine.visible.precision)

    def chains(self, visible: Floats, clamp: Mask | None = None) -> "Chains":
        return Chains(self, visible, clamp)

    def gradient_step(self, data: "Chains", model: "Chains", rate: float) -> None:
        with self.gpu.own_stream():
            phases = [(chains.v, chains.v @ self.matrix) for chains in (data, model)]
            for (v, means), sign in zip(phases, (1, -1), strict=True):
                units = self.shape[1], self._hidden_code
                self.gpu.launch(kernels.activate, v.numel(), means.mul_(self.steepness), *units)
                self.matrix.addmm_(v.T, means, alpha=sign * rate / len(v))

    def parameters(self) -> RBMParameters:
        with self.gpu.own_stream():
            return unpack_rbm(self.matrix, *self.shape)


class Chains:
    def __init__(self, sampler: Sampler, visible: Floats, clamp: Mask | None) -> None:
        self._sampler, self._gpu = sampler, (gpu := sampler.gpu)
        check_room(gpu, 4 * len(visible) * sum(map(padded, sampler.shape)), 0)
        with gpu.own_stream():
            self.v = upload_rows(gpu, Rows(visible))
            self._h = zeros(gpu, len(visible), padded(sampler.shape[1]))
            self._clamp = None if clamp is None else upload_rows(gpu, Rows(clamp)) > 0

    def gibbs(self, betas: Doubles, seed: int) -> Doubles:
        sampler, gpu = self._sampler, self._gpu
        with gpu.own_stream():
            cursor = upload(gpu, np.array([seed, 0]))
            columns = upload(gpu, betas.astype(np.float32))[:, :, None]
            work = zeros(gpu, len(self.v), dtype=torch.float64)

            def draw(fields: Tensor, table: Tensor, step: int, number: int) -> Tensor:
                states, steepness = torch.empty_like(fields), np.float32(sampler.steepness)
                place = cursor, step, number
                gpu.launch(kernels.sample, fields.numel(), fields, states, table, steepness, *place)
                return states

            for step, beta in enumerate(columns[1:]):
                fields = self.v @ sampler.matrix
                if (betas[step] != betas[step + 1]).any():
                    work += self._free_energy(fields, columns[step]) - self._free_energy(
                        fields, beta
                    )
                self._h = draw(beta * fields, sampler.hidden, step, 1)
                fields = torch.lerp(sampler.base, self._h @ sampler.matrix.T, beta)
                drawn = draw(fields, sampler.visible, step, 2)
                self.v = drawn if self._clamp is None else torch.where(self._clamp, self.v, drawn)
            return work.cpu().numpy()

    def free_energy(self) -> Doubles:
        with self._gpu.own_stream():
            fields = self.v @ self._sampler.matrix
            return self._free_energy(fields, zeros(self._gpu, 1, 1) + 1).cpu().numpy()

    def visible(self) -> Floats:
        with self._gpu.own_stream():
            return download(self.v[:, : self._sampler.shape[0]])

    def hidden(self) -> Floats:
        with self._gpu.own_stream():
            return download(self._h[:, : self._sampler.shape[1]])

    def set_visible(self, visible: Floats) -> None:
        with self._gpu.own_stream():
            self.v = upload_rows(self._gpu, Rows(visible))

    def _free_energy(self, fields: Tensor, beta: Tensor) -> Tensor:
        sampler, (n_visible, n_hidden) = self._sampler, self._sampler.shape
        v, steepness = self.v[:, :n_visible], sampler.steepness
        bias = torch.lerp(sampler.base[:, :n_visible], sampler.matrix[:n_visible, n_hidden], beta)
        of_visible = (v * (sampler.precision * v / 2 - bias)).sum(1)
        of_hidden = torch.nn.functional.softplus(steepness * beta * fields[:, :n_hidden]).sum(1)
        return (steepness * of_visible - of_hidden).double()
