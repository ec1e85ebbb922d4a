"""Adam on the centred gradient of `Factors`. A step only launches work, so a graph can hold it."""

import numpy as np
import torch
from scipy import sparse
from scipy.special import expit
from torch import Tensor

from dbn.backends.interface import ADAM_DECAYS, LEARNER_EPSILON, LEARNER_RENEWAL, Factors

from . import kernels
from .chains import Chains, Sampler
from .layout import upload, zeros


class Learner:
    """It takes over the sampler's parameters. Use it on the GPU's own stream."""

    def __init__(self, sampler: Sampler, factors: Factors) -> None:
        self._sampler, self._factors, gpu = sampler, factors, sampler.gpu
        start, transposed = factors.start, factors.basis.T.tocsr()
        self._basis, self._transposed = map(self._upload_sparse, (factors.basis, transposed))
        self._values = upload(gpu, np.concatenate(list(vars(start).values()), axis=None))
        self._gradient, self._mean, self._square = zeros(gpu, 3, len(self._values))
        self._first_bias = upload(gpu, start.visible_bias)
        self._mu = upload(gpu, (transposed @ factors.visible_means).astype(np.float32))
        self._lambda = upload(gpu, expit(start.hidden_bias))
        self._weights = zeros(gpu, *sampler.shape)
        self._set_parameters(torch.zeros_like(self._lambda))

    def step(self, data: Chains, model: Chains, rate: Tensor) -> None:
        factors, (n_visible, n_hidden) = self._factors, self._sampler.shape
        mix, visible_bias, _ = self._parts(self._values)
        of_mix, of_visible, of_hidden = self._parts(self._gradient)
        positive, negative = self._centred_moments(data), self._centred_moments(model)
        moments = positive - negative
        of_hidden.copy_(moments[n_visible, :n_hidden])
        of_visible.copy_(moments[:n_visible, n_hidden])
        of_visible.sub_(visible_bias - self._first_bias, alpha=factors.pull)
        self._multiply(of_mix, self._transposed, moments)
        of_mix.sub_(torch.outer(self._mu, of_hidden)).sub_(mix, alpha=factors.decay)

        self._mean.mul_(ADAM_DECAYS[0]).add_(self._gradient)
        self._square.mul_(ADAM_DECAYS[1]).addcmul_(self._gradient, self._gradient)
        self._values.addcdiv_(self._mean * rate, self._square.sqrt() + LEARNER_EPSILON)
        self._set_parameters(LEARNER_RENEWAL * positive[n_visible, :n_hidden])

    def _centred_moments(self, chains: Chains) -> Tensor:
        """The mean of vᵀ (h - λ). The spare units add those of v and of h - λ."""
        hidden = chains.hidden_means()
        hidden[:, : len(self._lambda)].sub_(self._lambda)
        return chains.v.states.T @ hidden / len(hidden)

    def _set_parameters(self, shift: Tensor) -> None:
        """Those of the same machine without its centres. The shift of λ changes no distribution."""
        mix, visible_bias, hidden_bias = self._parts(self._values)
        matrix, (n_visible, n_hidden) = self._sampler.matrix, self._sampler.shape
        self._multiply(self._weights, self._basis, mix)
        visible_bias.addmv_(self._weights, shift)
        self._lambda.add_(shift)
        matrix[:n_visible, :n_hidden].copy_(self._weights)
        matrix[:n_visible, n_hidden].copy_(visible_bias - self._weights.mv(self._lambda))
        matrix[n_visible, :n_hidden].copy_(hidden_bias - mix.T.mv(self._mu))

    def _parts(self, flat: Tensor) -> list[Tensor]:
        start = self._factors.start
        mix, *biases = flat.split([array.size for array in vars(start).values()])
        return [mix.view(start.weights.shape), *biases]

    def _upload_sparse(self, matrix: sparse.csr_array) -> list[Tensor]:
        lists = [array.astype(np.int32) for array in (matrix.indptr, matrix.indices)]
        return [upload(self._sampler.gpu, a) for a in (*lists, matrix.data.astype(np.float32))]

    def _multiply(self, product: Tensor, lists: list[Tensor], dense: Tensor) -> None:
        self._sampler.gpu.launch(kernels.multiply_sparse, product.numel(), product, *lists, dense)
