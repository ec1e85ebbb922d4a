"""Adam on the centred gradient of `Factors`, in NumPy on a sampler's primitives."""

import numpy as np
from scipy.special import expit

from dbn.backends.interface import ADAM_DECAYS, LEARNER_EPSILON, LEARNER_RENEWAL, RBMParameters


class PlainLearner:
    def __init__(self, sampler, factors):
        self._sampler, self._factors = sampler, factors
        self._basis, self._transposed = factors.basis, factors.basis.T.tocsr()
        self._values = [array.copy() for array in vars(factors.start).values()]
        self._mu, self._lambda = self._transposed @ factors.visible_means, expit(self._values[2])
        self._means, self._squares = ([np.zeros_like(a) for a in self._values] for _ in range(2))
        sampler.set_parameters(self.parameters())

    def parameters(self):
        mix, visible_bias, hidden_bias = self._values
        return RBMParameters(
            self._basis @ mix,
            visible_bias - self._downwards(self._lambda),
            hidden_bias - np.einsum("f,fh->h", self._mu, mix),
        )

    def step(self, data, model, rate):
        (mix, visible_bias, _), factors = self._values, self._factors
        positive, negative = data.moments(), model.moments()
        of_visible = positive.visible_bias - negative.visible_bias
        of_hidden = positive.hidden_bias - negative.hidden_bias
        of_mix = self._transposed @ (positive.weights - negative.weights)
        of_mix -= self._mu[:, None] * of_hidden
        of_mix -= (self._transposed @ of_visible)[:, None] * self._lambda
        of_mix -= factors.decay * mix
        of_visible -= factors.pull * (visible_bias - factors.start.visible_bias)

        gradients, (first, second) = (of_mix, of_visible, of_hidden), ADAM_DECAYS
        for value, gradient, mean, square in zip(
            self._values, gradients, self._means, self._squares, strict=True
        ):
            mean[...] = first * mean + gradient
            square[...] = second * square + gradient**2
            value += rate * mean / (np.sqrt(square) + LEARNER_EPSILON)
        # Moving the centre must not change the distribution.
        shift = LEARNER_RENEWAL * (positive.hidden_bias - self._lambda)
        visible_bias += self._downwards(shift)
        self._lambda += shift
        self._sampler.set_parameters(self.parameters())

    def _downwards(self, hidden):
        return self._basis @ np.einsum("fh,h->f", self._values[0], hidden)
