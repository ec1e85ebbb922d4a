"""The fused learner beside the plain one, and their gradient beside autograd's."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import sparse
from scipy.special import expit
from test_chains import machine_of

from dbn.backends import get_backend
from dbn.backends.interface import LEARNER_EPSILON, Factors, RBMParameters
from dbn.backends.learning import PlainLearner
from dbn.errors import InputError


def factors_of(n_visible, n_features, n_hidden):
    rng, shape = np.random.default_rng(0), (n_visible, n_features)
    basis = sparse.csr_array(rng.standard_normal(shape, np.float32) * (rng.random(shape) < 0.3))
    sizes = (n_features, n_hidden), n_visible, n_hidden
    start = RBMParameters(*(0.2 * rng.standard_normal(size, np.float32) for size in sizes))
    return Factors(basis, start, rng.random(n_visible, np.float32), decay=0.03, pull=0.2)


def sampler_of(n_visible, n_hidden, n_threads=1):
    machine = replace(machine_of("bernoulli", (n_visible, n_hidden)), steepness=1.0)
    return get_backend("cpu", n_threads).sampler(machine)


def phases(n_visible):
    return [np.random.default_rng(n).random((n, n_visible)) < 0.2 for n in (31, 18)]


def learned(shape, is_fused, n_steps=6, rate=0.01, n_threads=1):
    sampler, factors = sampler_of(*shape[::2], n_threads), factors_of(*shape)
    learner = sampler.learner(factors) if is_fused else PlainLearner(sampler, factors)
    data, model = map(sampler.chains, phases(shape[0]))
    for _ in range(n_steps):
        learner.step(data, model, rate)
    data.gibbs(np.ones((2, 1)), 0)  # which needs the transposed weights too
    return [*vars(learner.parameters()).values(), data.means()]


@pytest.mark.parametrize("n_steps", [0, 6])
@pytest.mark.parametrize("shape", [(4, 1, 1), (37, 11, 21), (300, 130, 150)])
def test_the_fused_learner_is_the_plain_one(shape, n_steps):
    fused, plain = (learned(shape, is_fused, n_steps) for is_fused in (True, False))
    for found, expected in zip(fused, plain, strict=True):
        np.testing.assert_allclose(found, expected, atol=2e-3)


def test_a_first_step_climbs_the_likelihood_of_the_centred_machine():
    factors = factors_of(9, 5, 7)
    basis, mu = (torch.tensor(a) for a in (factors.basis.toarray(), factors.visible_means))
    mix = torch.tensor(factors.start.weights, requires_grad=True)
    c, centre = torch.tensor(factors.start.hidden_bias), expit(factors.start.hidden_bias)

    def free_energy(v):  # but for its term in the visible bias
        fields = (torch.tensor(v).float() - mu) @ basis @ mix
        return (
            fields @ torch.tensor(centre) - torch.nn.functional.softplus(fields + c).sum(1)
        ).mean()

    data, model = map(free_energy, phases(9))
    (model - data - factors.decay / 2 * mix.square().sum()).backward()
    expected = basis @ (mix + 0.5 * mix.grad / (mix.grad.abs() + LEARNER_EPSILON))
    np.testing.assert_allclose(learned((9, 5, 7), True, 1, 0.5)[0], expected.detach(), atol=1e-4)


def test_threads_change_no_bit(eager_threads):
    np.testing.assert_equal(*(learned((70, 20, 100), True, n_threads=n) for n in (1, 3)))


def test_what_does_not_fit_is_refused():
    sampler, other = sampler_of(4, 3), sampler_of(4, 2).chains(np.eye(4))
    factors = factors_of(4, 2, 3)
    for mistake in [
        lambda: sampler.learner(factors_of(4, 2, 2)),
        lambda: sampler.learner(replace(factors, basis=factors_of(5, 2, 3).basis)),
        lambda: sampler.learner(factors).step(sampler.chains(np.eye(4)), other, 0.1),
    ]:
        with pytest.raises(InputError):
            mistake()
