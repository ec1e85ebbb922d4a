"""Samplers, conditionals, both AIS estimates and the bound, against sums over all joint states."""

import itertools
import warnings

import numpy as np
import pytest
import reference
from scipy.special import expit, logsumexp

from dbn import DBN, RBM, load
from dbn.rbm.inference import partition

N_CATEGORIES = [3, 2, 4]
GRID = np.arange(-9, 9, 0.25)
VALUES = {
    "bernoulli": [[0, 1]] * 4,
    "spin": [[-1, 1]] * 4,
    "categorical": [range(n) for n in N_CATEGORIES],
    "gaussian": [GRID] * 2,
}


class Enumerated:
    """A random RBM, with every row that it can have. Gaussian units lie on a fine grid."""

    def __init__(self, units, n_hidden=3, deviation=1.0):
        self.rows = np.array(list(itertools.product(*VALUES[units])), float)
        self.rbm = rbm = RBM(n_hidden, visible_units=units, n_iter=0, steepness=1.2, random_state=0)
        rbm.fit(self.rows)
        rng = np.random.default_rng(0)
        for name in ("components_", "intercept_hidden_", "intercept_visible_"):
            setattr(
                rbm, name, deviation * rng.standard_normal(getattr(rbm, name).shape, np.float32)
            )
        v, h = self.rows, reference.all_states(n_hidden)
        if units == "categorical":
            v = np.hstack(
                [np.eye(n)[c.astype(int)] for n, c in zip(N_CATEGORIES, v.T, strict=True)]
            )
        own = v @ rbm.intercept_visible_ - (units == "gaussian") * (v**2).sum(axis=1) / 2
        joint = 1.2 * (v @ rbm.components_.T @ h.T + own[:, None] + h @ rbm.intercept_hidden_)
        self.masses = np.exp(logsumexp(joint, axis=1) - logsumexp(joint))
        self.log_p = np.log(self.masses / (0.25**2 if units == "gaussian" else 1))

    def assert_follow(self, samples, masses):
        """The joint distribution function, between the points of the grid."""
        corners = self.rows[:: 1 + len(self.rows) // 150 | 1] + 0.125
        for corner in corners:
            expected = masses[(self.rows < corner).all(axis=1)].sum() / masses.sum()
            assert np.mean((samples < corner).all(axis=1)) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("n_hidden", [3, 6])
@pytest.mark.parametrize("units", VALUES)
def test_the_exact_likelihood(units, n_hidden):
    model = Enumerated(units, n_hidden, 0.6)
    np.testing.assert_allclose(model.rbm.log_likelihood(model.rows), model.log_p, atol=1e-3)


@pytest.mark.parametrize("tempering", [0, 10])
@pytest.mark.parametrize("units", VALUES)
def test_samples_and_conditionals(units, tempering):
    model, options = Enumerated(units), {"n_steps": 80, "tempering": tempering}
    model.assert_follow(model.rbm.sample(10_000, **options), model.masses)
    given = np.full(model.rows.shape[1], np.nan)
    given[1] = 1
    samples = model.rbm.sample(10_000, given=given, **options)
    assert (samples[:, 1] == 1).all()
    model.assert_follow(samples, model.masses * (model.rows[:, 1] == 1))


@pytest.mark.parametrize("units", VALUES)
def test_both_estimates(units):
    model = Enumerated(units)
    chosen = np.random.default_rng(0).choice(len(model.rows), 2000, p=model.masses)
    X, truth = model.rows[chosen], model.log_p[chosen].mean()
    for method in ("ais", "reverse_ais"):
        found = model.rbm.log_likelihood(X, method=method, n_steps=1000).mean()
        assert 0 < abs(found - truth) < 0.05
    cautious = model.rbm.log_likelihood(X, method="reverse_ais", n_steps=3, n_chains=2000)
    assert cautious.mean() < truth


def two_clusters(tilt):
    """All of 14 spins are up or down, and a Gibbs chain never turns them over."""
    rbm = RBM(4, visible_units="spin", random_state=0)
    rbm.components_ = np.full((4, 14), 0.7, np.float32)
    rbm.intercept_hidden_ = np.zeros(4, np.float32)
    rbm.intercept_visible_ = np.full(14, -1.4 + tilt / 28, np.float32)
    return rbm


def exact_share_up(rbm):
    rows = 2 * reference.all_states(14) - 1
    return np.exp(rbm.log_likelihood(rows))[rows.sum(axis=1) > 0].sum()


def test_tempering_crosses_where_gibbs_steps_do_not():
    rbm, options = two_clusters(1.0), {"start": np.ones(14), "n_steps": 2000}
    assert (rbm.sample(500, **options).sum(axis=1) > 0).mean() > 0.9
    tempered = rbm.sample(2000, tempering=30, **options)
    assert (tempered.sum(axis=1) > 0).mean() == pytest.approx(exact_share_up(rbm), abs=0.04)
    assert exact_share_up(rbm) < 0.8


@pytest.mark.parametrize("seed", range(3))
def test_training_gives_clusters_their_shares(seed):
    rng = np.random.default_rng(seed)
    X = rng.choice([1, -1], (1000, 1), p=[0.7, 0.3]) * rng.choice(
        [1, -1], (1000, 14), p=[0.97, 0.03]
    )
    rbm = RBM.generative(6, visible_units="spin", n_updates=8000, random_state=seed).fit(X)
    assert exact_share_up(rbm) == pytest.approx((X.sum(axis=1) > 0).mean(), abs=0.12)


def test_clusters_that_no_chain_crosses_between_get_like_weights(rng):
    prototypes, y = rng.random((3, 300)) < 0.5, rng.choice(3, 1000, p=[0.6, 0.3, 0.1])
    X = prototypes[y] ^ (rng.random((1000, 300)) < 0.05)
    rbm = RBM.generative(20, n_updates=8000, random_state=0).fit(X)
    energies = rbm.free_energy(X)
    assert np.ptp([energies[y == cluster].mean() for cluster in range(3)]) < 15
    distances = (rbm.sample(300, n_steps=200)[:, None] != prototypes).mean(axis=2)
    assert np.median(distances.min(axis=1)) == pytest.approx(0.05, abs=0.025)


def test_estimates_that_are_far_apart_draw_a_warning():
    rbm, X = two_clusters(0.0), np.ones((5, 14))
    with pytest.warns(UserWarning, match="nats apart"):
        rbm.log_likelihood(X, method="reverse_ais", n_steps=2)
    with warnings.catch_warnings(action="error"):
        rbm.log_likelihood(X, method="reverse_ais")


def test_log_z_is_computed_once_until_the_weights_change(monkeypatch, tmp_path):
    model, calls, annealed = Enumerated("bernoulli"), [], partition.annealed
    monkeypatch.setattr(partition, "annealed", lambda *a: calls.append(a) or annealed(*a))
    rbm, options = model.rbm.set_params(random_state=None), {"method": "ais", "n_steps": 50}
    first = rbm.log_likelihood(model.rows, **options)
    rbm.save(tmp_path / "a.dbn")
    again = load(tmp_path / "a.dbn").log_likelihood(model.rows[:3], **options)
    assert (again.tolist(), len(calls)) == (first[:3].tolist(), 1)
    rbm.intercept_visible_ += 3
    assert np.exp(rbm.log_likelihood(model.rows, **options)).sum() == pytest.approx(1, abs=0.2)
    assert len(calls) == 2


def enumerated_stack(units):
    """Two RBMs, the likeliest rows, and their q(h | v) and p(v, h) for every hidden state."""
    model, h = Enumerated(units), reference.all_states(3)
    stack = DBN((3, 2), visible_units=units, cd_epochs=0, scale=False, random_state=0)
    below, top = model.rbm, stack.fit(model.rows).rbms_[1]
    top.components_ = np.array([[2, -1, 1], [0, 2, -2]], np.float32)
    stack.rbms_[0] = below
    # p(v | h) ∝ p(v) p(h | v), in the lower RBM.
    field = 1.2 * (below._rows(model.rows).take(slice(None)) @ below.components_.T.astype(float))
    on = expit(field + 1.2 * below.intercept_hidden_)[:, None]
    q = np.where(h, on, 1 - on).prod(axis=2)
    given_hidden = np.exp(model.log_p)[:, None] * q / (model.masses @ q)
    joint = given_hidden * np.exp(reference.log_probabilities(top))
    chosen = np.argsort(-model.masses)[:8]
    return stack, model.rows[chosen], q[chosen], joint[chosen]


@pytest.mark.parametrize("units", VALUES)
def test_the_bound_is_one(units):
    stack, rows, q, joint = enumerated_stack(units)
    found = stack.log_likelihood(rows, n_draws=1500)
    np.testing.assert_allclose(found, (q * np.log(joint / q)).sum(axis=1), atol=0.15)
    assert (found - np.log(joint.sum(axis=1))).mean() < -0.02


@pytest.mark.parametrize("units", VALUES)
def test_the_bound_by_importance_sampling_is_that_of_every_triple_of_draws(units):
    stack, rows, q, joint = enumerated_stack(units)
    triples = np.array(list(itertools.product(range(8), repeat=3)))
    expected = (q[:, triples].prod(axis=2) * np.log((joint / q)[:, triples].mean(axis=2))).sum(1)
    found = stack.log_likelihood(np.tile(rows, (20_000, 1)), bound="importance", n_draws=3)
    np.testing.assert_allclose(found.reshape(-1, 8).mean(axis=0), expected, atol=0.03)
    assert (expected - (q * np.log(joint / q)).sum(axis=1)).mean() > 0.06


def test_importance_sampling_rises_to_the_likelihood_of_three_layers():
    rows, rng = reference.all_states(4), np.random.default_rng(0)
    stack = DBN((3, 3, 2), cd_epochs=0, random_state=0).fit(rows)
    for rbm in stack.rbms_:
        rbm.components_ = rng.standard_normal(rbm.components_.shape, np.float32)
    masses = np.exp(reference.log_probabilities(stack.rbms_[-1]))
    for rbm in stack.rbms_[-2::-1]:
        hidden, visible = map(reference.all_states, rbm.components_.shape)
        on = expit(hidden @ rbm.components_ + rbm.intercept_visible_)[:, None]
        masses = masses @ np.where(visible, on, 1 - on).prod(axis=2)
    many, options = np.tile(rows, (200, 1)), {"bound": "importance"}
    found = np.array([stack.log_likelihood(many, n_draws=n, **options) for n in (1, 5, 200)])
    np.testing.assert_array_equal(found[0], stack.log_likelihood(many, n_draws=1))
    assert (np.diff(found.mean(axis=1)) > 0.05).all()
    np.testing.assert_allclose(found[-1].reshape(-1, 16).mean(axis=0), np.log(masses), atol=0.06)
    with pytest.raises(ValueError, match="bound must be"):
        stack.log_likelihood(rows, bound="tight")


def test_a_mirrored_stack_starts_with_its_first_layers_likelihood(rng):
    X = rng.random((200, 1)) + 0.4 * rng.random((200, 6)) > 0.7
    first = DBN((4,), recipe="generative", n_updates=1000, random_state=0).fit(X)
    both = DBN((4, 6), recipe="generative", cd_epochs=0, pretrained=first).fit(X)
    np.testing.assert_allclose(both.log_likelihood(X), first.rbms_[0].log_likelihood(X), atol=1e-4)


def test_a_stacks_density_is_in_the_features_own_units(rng):
    stack = DBN((3,), random_state=0).fit(rng.normal(100, 5, (200, 1)))
    grid = np.arange(50, 150, 0.1)[:, None]
    assert 0.1 * np.exp(stack.log_likelihood(grid)).sum() == pytest.approx(1, abs=1e-3)
