"""The primitives against the reference, and every type of unit against its own definition."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import reference

from dbn.backends import get_backend
from dbn.backends.interface import Machine, RBMParameters
from dbn.errors import InputError
from dbn.units import BERNOULLI, CATEGORICAL, GAUSSIAN, UNITS, Span, UnitLayer

LAYERS = ["bernoulli", "gaussian", "spin", "categorical", "mixed"]


def machine_of(visible, shape):
    rng, width = np.random.default_rng(0), shape[0]
    edges = pairwise([0, 1, width // 2, width - 1, width])
    kinds = GAUSSIAN, BERNOULLI, CATEGORICAL, CATEGORICAL
    spans = tuple(Span(kind, *ends) for kind, ends in zip(kinds, edges, strict=True))
    layer = UnitLayer(spans) if visible == "mixed" else UnitLayer.of(UNITS[visible], width)
    arrays = [0.3 * rng.standard_normal(s, np.float32) for s in (shape, *shape, *shape)]
    return Machine(RBMParameters(*arrays[:3]), layer, BERNOULLI, 1.3, tuple(arrays[3:]))


def free_energy(machine, v, beta):
    W, b, c = vars(machine.parameters).values()
    visible = v * (machine.visible.precision * v / 2 - beta * b - (1 - beta) * machine.base[0])
    field = beta * (v @ W + c) + (1 - beta) * machine.base[1]
    hidden = np.logaddexp(0, machine.steepness * field)
    return machine.steepness * visible.sum(axis=1) - hidden.sum(axis=1)


def assert_matches_reference(visible, shape, device="cpu", n_chains=3):
    machine, rng = machine_of(visible, shape), np.random.default_rng(1)
    (W, b, c), steepness = vars(machine.parameters).values(), machine.steepness
    start = v = reference.states(machine.visible, np.zeros((n_chains, shape[0])), 1, 5)
    clamp, betas = rng.random(v.shape) < 0.3, rng.random((4, n_chains))
    betas[2] = betas[1]
    sampler, work = get_backend(device, 1).sampler(machine), 0
    for step, (before, beta) in enumerate(
        zip(betas[:-1, :, None], betas[1:, :, None], strict=True)
    ):
        work += free_energy(machine, v, before) - free_energy(machine, v, beta)
        up, down = (reference.draw_key(reference.draw_key(7, step), draw) for draw in (1, 2))
        field = beta * (v @ W + c) + (1 - beta) * machine.base[1]
        h = reference.states(BERNOULLI, field, steepness, up)
        field = beta * (h @ W.T + b) + (1 - beta) * machine.base[0]
        v = np.where(clamp, v, reference.states(machine.visible, field, steepness, down))

    chains = sampler.chains(start, clamp)
    np.testing.assert_allclose(chains.gibbs(betas, 7), work, atol=2e-6 * sum(shape), rtol=1e-4)
    np.testing.assert_array_equal(chains.hidden(), h)
    np.testing.assert_allclose(
        chains.means(), reference.means(machine.visible, field, steepness), atol=1e-4, rtol=1e-5
    )
    np.testing.assert_allclose(chains.visible(), v, atol=1e-4, rtol=1e-5)
    np.testing.assert_allclose(
        chains.free_energy(), free_energy(machine, v, 1), atol=1e-4, rtol=1e-5
    )

    p = reference.means(BERNOULLI, v @ W + c, steepness)
    moments = v.T @ p / len(v), v.mean(0), p.mean(0)
    for found, expected in zip(vars(chains.moments()).values(), moments, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4 * abs(v).max(), rtol=1e-3)

    sampler.set_parameters(other := RBMParameters(-W, 2 * b, 3 * c))
    fresh = get_backend(device, 1).sampler(replace(machine, parameters=other)).chains(start)
    chains.set_visible(start)
    np.testing.assert_allclose(chains.gibbs(betas, 8), fresh.gibbs(betas, 8), atol=1e-5)


@pytest.mark.parametrize(("shape", "n_chains"), [((4, 1), 3), ((37, 21), 250), ((9, 2100), 2)])
@pytest.mark.parametrize("visible", LAYERS)
def test_the_primitives_match_the_reference(visible, shape, n_chains):
    assert_matches_reference(visible, shape, n_chains=n_chains)


def test_threads_change_no_bit(eager_threads, rng):
    machine, start = machine_of("mixed", (45, 70)), rng.random((23, 45))

    def outcome(n_threads):
        sampler = get_backend("cpu", n_threads).sampler(machine)
        work = (chains := sampler.chains(start)).gibbs(np.linspace(0, 1, 9)[:, None], 3)
        return work, chains.free_energy(), vars(chains.moments())

    np.testing.assert_equal(outcome(3), outcome(1))


def test_what_does_not_fit_is_refused():
    sampler = get_backend("cpu").sampler(machine_of("bernoulli", (4, 3)))
    chains = sampler.chains(np.eye(4))
    for mistake in [
        lambda: sampler.chains(np.eye(5)),
        lambda: sampler.chains(np.eye(4), np.ones((3, 4), bool)),
        lambda: chains.gibbs(np.ones((5, 3)), 0),
        lambda: chains.set_visible(np.eye(4)[:2]),
        lambda: sampler.set_parameters(machine_of("bernoulli", (4, 2)).parameters),
    ]:
        with pytest.raises(InputError):
            mistake()


@pytest.mark.parametrize("units", [u for u in UNITS.values() if u.has_energy], ids=repr)
def test_a_types_formulas_agree_with_each_other(units, rng):
    field, step = rng.normal(size=(1, 4)), 1e-4 * np.eye(4)
    mean = units.mean(field, 1.5)
    np.testing.assert_allclose(mean, reference.means(units, field, 1.5))
    rise = units.log_normaliser(field + step, 1.5) - units.log_normaliser(field - step, 1.5)
    np.testing.assert_allclose(rise / 2e-4 / 1.5, mean[0], atol=1e-6)
    slope = np.diag(units.mean(field + step) - units.mean(field - step)) / 2e-4
    np.testing.assert_allclose(units.slope(units.mean(field))[0], slope, atol=1e-6)
    np.testing.assert_allclose(units.mean(units.field_for(mean, 1.5), 1.5), mean)
    drawn = units.sample(np.repeat(field, 100_000, axis=0), rng, 1.5)
    np.testing.assert_allclose(drawn.mean(axis=0), mean[0], atol=0.01)


def test_categorical_units_that_do_not_fit_one_window():
    assert_matches_reference("mixed", (1500, 5), n_chains=37)
