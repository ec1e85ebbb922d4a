"""A table's trainer and its learner beside plain ones, and their gradient beside autograd's."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from plain_learner import PlainLearner
from scipy import sparse
from scipy.special import expit
from test_chains import machine_of

from dbn.backends import get_backend
from dbn.backends.interface import LEARNER_EPSILON, Factors, RBMParameters, TableStep
from dbn.errors import InputError
from dbn.units import UnitLayer


def factors_of(n_visible, n_features, n_hidden):
    rng, shape = np.random.default_rng(0), (n_visible, n_features)
    basis = sparse.csr_array(rng.standard_normal(shape, np.float32) * (rng.random(shape) < 0.3))
    sizes = (n_features, n_hidden), n_visible, n_hidden
    start = RBMParameters(*(0.2 * rng.standard_normal(size, np.float32) for size in sizes))
    return Factors(basis, start, rng.random(n_visible, np.float32), decay=0.03, pull=0.2)


def sampler_of(n_visible, n_hidden, n_threads=1):
    machine = replace(machine_of("bernoulli", (n_visible, n_hidden)), steepness=1.0)
    return get_backend("cpu", n_threads).device.sampler(machine)


def phases(n_visible):
    return [np.float32(np.random.default_rng(n).random((n, n_visible)) < 0.2) for n in (31, 18)]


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


def table_of(widths, n_hidden, n_rows, missing):
    rng, machine = np.random.default_rng(0), machine_of("bernoulli", (sum(widths), n_hidden))
    machine = replace(machine, visible=UnitLayer.categorical(widths), steepness=1.0)
    codes = rng.integers(widths, size=(n_rows, len(widths)))
    codes[rng.random(codes.shape) < missing] = -1
    return machine, factors_of(sum(widths), 5, n_hidden), codes


def assert_trains_a_table_like_a_plain_loop(device, missing, widths, n_hidden, size):
    machine, factors, codes = table_of(widths, n_hidden, size + 3, missing)
    trainer = get_backend(device, 1).table_trainer(machine, factors, codes, size)
    rng, is_known, edges = np.random.default_rng(1), codes >= 0, np.cumsum(widths)[:-1]
    # The code -1 picks a column's last row.
    units_of = [np.vstack([np.eye(len(m)), m]) for m in np.split(factors.visible_means, edges)]

    def units(rows):
        return np.hstack([own[code] for own, code in zip(units_of, codes[rows].T, strict=True)])

    sampler = get_backend("cpu", 1).sampler(machine)
    learner, model = PlainLearner(sampler, factors), sampler.chains(units(np.arange(size)))
    for number in range(5):
        rows, is_restarted = rng.permutation(len(codes))[:size], rng.random(size) < 0.5
        is_clamped = rng.random((size, len(widths))) < 0.4
        trainer.step(TableStep(rows, is_restarted, is_clamped, (number, 9 + number), 0.1))
        data = sampler.chains(units(rows), is_known[rows].repeat(widths, axis=1))
        data.gibbs(np.ones((2, 1)), number)
        codes[rows] = np.column_stack([v.argmax(1) for v in np.split(data.visible(), edges, 1)])
        starts = np.where(is_restarted[:, None], data.visible(), model.visible())
        model = sampler.chains(starts, is_clamped.repeat(widths, axis=1))
        model.gibbs(np.ones((3, 1)), 9 + number)
        learner.step(data, model, 0.1)
    np.testing.assert_array_equal(trainer.codes(), codes)
    for name, found in vars(trainer.parameters()).items():
        np.testing.assert_allclose(found, getattr(learner.parameters(), name), atol=2e-3)


@pytest.mark.parametrize("missing", [0, 0.3])
def test_a_table_is_trained_as_by_a_plain_loop(missing):
    assert_trains_a_table_like_a_plain_loop("cpu", missing, (3, 1, 9, 2, 22), 21, 17)


def test_what_does_not_fit_is_refused():
    backend, (machine, factors, codes) = get_backend("cpu"), table_of((3, 1), 3, 4, 0)
    trainer = backend.table_trainer(machine, factors, codes, 2)
    step = TableStep(np.arange(2), np.ones(2), np.ones((2, 2)), (0, 0), 0.1)
    trainer.step(step)
    other_basis = replace(factors, basis=factors_of(5, 5, 3).basis)
    for mistake in [
        lambda: backend.table_trainer(machine, factors_of(4, 2, 2), codes, 2),
        lambda: backend.table_trainer(machine, other_basis, codes, 2),
        lambda: backend.table_trainer(machine, factors, codes + 1, 2),
        lambda: backend.table_trainer(machine, factors, codes, 5),
        lambda: trainer.step(step._replace(rows=np.array([0, 4]))),
        lambda: trainer.step(step._replace(is_clamped=np.ones((2, 4)))),
    ]:
        with pytest.raises(InputError):
            mistake()
