"""The primitives on the device: Gibbs chains, their free energy and their moments."""

import numpy as np
import torch
from torch import Tensor

from dbn.backends.interface import Doubles, Factors, Machine, Mask, RBMParameters
from dbn.backends.learning import PlainLearner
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
        self.hidden_code = machine.hidden.code
        check_room(gpu, 0, padded(n_visible) * padded(n_hidden))
        with gpu.own_stream():
            self.matrix = pack_rbm(gpu, machine.parameters)
            self.visible = unit_table(gpu, machine.visible, n_visible)
            self.hidden = unit_table(gpu, machine.hidden, n_hidden)
            self.visible_base, self.hidden_base = (
                upload_rows(gpu, Rows(bias[None])) for bias in machine.base
            )
            self.precision = upload(gpu, machine.visible.precision)

    def chains(self, visible: Floats, clamp: Mask | None = None) -> "Chains":
        return Chains(self, visible, clamp)

    def set_parameters(self, parameters: RBMParameters) -> None:
        with self.gpu.own_stream():
            self.matrix = pack_rbm(self.gpu, parameters)

    def learner(self, factors: Factors) -> PlainLearner:
        return PlainLearner(self, factors)


class Chains:
    v: Tensor
    _clamp: Tensor | None

    def __init__(self, sampler: Sampler, visible: Floats, clamp: Mask | None) -> None:
        self._sampler, self._gpu = sampler, (gpu := sampler.gpu)
        check_room(gpu, 4 * len(visible) * sum(map(padded, sampler.shape)), 0)
        with gpu.own_stream():
            self._means = zeros(gpu, len(visible), padded(sampler.shape[0]))
            self._h = zeros(gpu, len(visible), padded(sampler.shape[1]))
        self.set_visible(visible, clamp)

    def gibbs(self, betas: Doubles, seed: int) -> Doubles:
        sampler, gpu = self._sampler, self._gpu
        with gpu.own_stream():
            cursor = upload(gpu, np.array([seed, 0]))
            columns = upload(gpu, betas.astype(np.float32))[:, :, None]
            work = zeros(gpu, len(self.v), dtype=torch.float64)

            def draw(fields: Tensor, table: Tensor, step: int, number: int) -> list[Tensor]:
                outputs = [torch.empty_like(fields), torch.empty_like(fields)]
                units, place = (table, np.float32(sampler.steepness)), (cursor, step, number)
                gpu.launch(kernels.sample, fields.numel(), fields, *outputs, *units, *place)
                return outputs

            for step, beta in enumerate(columns[1:]):
                fields = self.v @ sampler.matrix
                if (betas[step] != betas[step + 1]).any():
                    work += self._free_energy(fields, columns[step]) - self._free_energy(
                        fields, beta
                    )
                _, self._h = draw(
                    torch.lerp(sampler.hidden_base, fields, beta), sampler.hidden, step, 1
                )
                fields = torch.lerp(sampler.visible_base, self._h @ sampler.matrix.T, beta)
                self._means, drawn = draw(fields, sampler.visible, step, 2)
                self.v = drawn if self._clamp is None else torch.where(self._clamp, self.v, drawn)
            return work.cpu().numpy()

    def free_energy(self) -> Doubles:
        with self._gpu.own_stream():
            fields = self.v @ self._sampler.matrix
            return self._free_energy(fields, zeros(self._gpu, 1, 1) + 1).cpu().numpy()

    def visible(self) -> Floats:
        with self._gpu.own_stream():
            return download(self.v[:, : self._sampler.shape[0]])

    def means(self) -> Floats:
        with self._gpu.own_stream():
            return download(self._means[:, : self._sampler.shape[0]])

    def hidden(self) -> Floats:
        with self._gpu.own_stream():
            return download(self._h[:, : self._sampler.shape[1]])

    def set_visible(self, visible: Floats, clamp: Mask | None = None) -> None:
        with self._gpu.own_stream():
            self.v = upload_rows(self._gpu, Rows(visible))
            self._clamp = None if clamp is None else upload_rows(self._gpu, Rows(clamp)) > 0

    def moments(self) -> RBMParameters:
        sampler = self._sampler
        with self._gpu.own_stream():
            means = (self.v @ sampler.matrix).mul_(sampler.steepness)
            units = sampler.shape[1], sampler.hidden_code
            self._gpu.launch(kernels.activate, means.numel(), means, *units)
            return unpack_rbm(self.v.T @ means / len(means), *sampler.shape)

    def _free_energy(self, fields: Tensor, beta: Tensor) -> Tensor:
        sampler, (n_visible, n_hidden) = self._sampler, self._sampler.shape
        v, steepness = self.v[:, :n_visible], sampler.steepness
        base = sampler.visible_base[:, :n_visible]
        bias = torch.lerp(base, sampler.matrix[:n_visible, n_hidden], beta)
        of_visible = (v * (sampler.precision * v / 2 - bias)).sum(1)
        tempered = torch.lerp(sampler.hidden_base, fields, beta)[:, :n_hidden]
        of_hidden = torch.nn.functional.softplus(steepness * tempered).sum(1)
        return (steepness * of_visible - of_hidden).double()
