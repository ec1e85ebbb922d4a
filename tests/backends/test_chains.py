"""The primitives against the reference, and every type of unit against its own definition."""

import numpy as np
import pytest
import reference

from dbn.backends import get_backend
from dbn.backends.interface import Machine, RBMParameters
from dbn.errors import InputError
from dbn.units import BERNOULLI, GAUSSIAN, UNITS, Span, UnitLayer

LAYERS = ["bernoulli", "gaussian", "mixed"]


def machine_of(visible, shape):
    rng, width = np.random.default_rng(0), shape[0]
    spans = Span(GAUSSIAN, 0, 1), Span(BERNOULLI, 1, width - 2), Span(GAUSSIAN, width - 2, width)
    layer = UnitLayer(spans) if visible == "mixed" else UnitLayer.of(UNITS[visible], width)
    *arrays, base = (0.3 * rng.standard_normal(s, np.float32) for s in (shape, *shape, width))
    return Machine(RBMParameters(*arrays), layer, BERNOULLI, 1.3, base)


def free_energy(machine, v, beta):
    W, b, c = vars(machine.parameters).values()
    visible = v * (machine.visible.precision * v / 2 - beta * b - (1 - beta) * machine.base)
    hidden = np.logaddexp(0, machine.steepness * beta * (v @ W + c))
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
        h = reference.states(BERNOULLI, beta * (v @ W + c), steepness, up)
        field = beta * (h @ W.T + b) + (1 - beta) * machine.base
        v = np.where(clamp, v, reference.states(machine.visible, field, steepness, down))

    chains = sampler.chains(start, clamp)
    np.testing.assert_allclose(chains.gibbs(betas, 7), work, atol=2e-6 * sum(shape), rtol=1e-4)
    np.testing.assert_array_equal(chains.hidden(), h)
    np.testing.assert_allclose(chains.visible(), v, atol=1e-4, rtol=1e-5)
    np.testing.assert_allclose(
        chains.free_energy(), free_energy(machine, v, 1), atol=1e-4, rtol=1e-5
    )

    sampler.gradient_step(sampler.chains(start[:2]), chains, 0.5)
    (v0, p0), (v1, p1) = (
        (a, reference.means(BERNOULLI, a @ W + c, steepness)) for a in (start[:2], v)
    )
    steps = v0.T @ p0 / 2 - v1.T @ p1 / len(v1), v0.mean(0) - v1.mean(0), p0.mean(0) - p1.mean(0)
    for new, old, step in zip(vars(sampler.parameters()).values(), (W, b, c), steps, strict=True):
        np.testing.assert_allclose(new, old + 0.5 * step, atol=1e-4, rtol=1e-3)

    stepped = Machine(sampler.parameters(), machine.visible, BERNOULLI, steepness, machine.base)
    fresh = get_backend(device, 1).sampler(stepped).chains(start, clamp)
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
        sampler.gradient_step(sampler.chains(start), chains, 0.1)
        return work, chains.free_energy(), vars(sampler.parameters())

    np.testing.assert_equal(outcome(3), outcome(1))


def test_what_does_not_fit_is_refused():
    sampler = get_backend("cpu").sampler(machine_of("bernoulli", (4, 3)))
    chains, other = (
        sampler.chains(np.eye(4)),
        get_backend("cpu").sampler(machine_of("mixed", (5, 2))),
    )
    for mistake in [
        lambda: sampler.chains(np.eye(5)),
        lambda: sampler.chains(np.eye(4), np.ones((3, 4), bool)),
        lambda: chains.gibbs(np.ones((5, 3)), 0),
        lambda: chains.set_visible(np.eye(4)[:2]),
        lambda: sampler.gradient_step(chains, other.chains(np.eye(5)), 0.1),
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
