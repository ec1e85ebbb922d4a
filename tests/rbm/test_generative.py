"""Likelihoods and samples against enumeration and quadrature."""

import io

import numpy as np
import pandas as pd
import pytest
import reference
from commands import dbn
from matplotlib.image import imread
from scipy.special import expit

from dbn import DBN, RBM
from dbn.data.named.loader import load_named
from dbn.errors import InputError


def random_rbm(n_visible, n_hidden, seed=0, **settings):
    rbm = RBM(n_hidden, n_iter=0, random_state=seed, **settings).fit(np.zeros((1, n_visible)))
    rng = np.random.default_rng(seed)
    for name in ("components_", "intercept_hidden_", "intercept_visible_"):
        setattr(rbm, name, rng.standard_normal(getattr(rbm, name).shape, np.float32))
    return rbm


def frequencies(rows):
    return np.bincount(reference.state_numbers(rows), minlength=2 ** rows.shape[1]) / len(rows)


@pytest.mark.parametrize(("shape", "steepness"), [((6, 4), 1), ((4, 6), 1.5), ((1, 1), 1)])
def test_the_exact_likelihood_matches_a_sum_over_all_joint_states(shape, steepness):
    rbm, states = random_rbm(*shape, steepness=steepness), reference.all_states(shape[0])
    values, error = rbm.log_likelihood(states, return_error=True)
    np.testing.assert_allclose(values, reference.log_probabilities(rbm), atol=1e-5)
    assert error == 0
    assert np.ptp(values + rbm.free_energy(states)) < 1e-6


def test_a_gaussian_density_integrates_to_one_and_has_its_samples_moments():
    rbm = random_rbm(2, 3, visible_units="gaussian", steepness=0.8)
    axis = np.arange(-12, 12, 0.1)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    mass = 0.01 * np.exp(rbm.log_likelihood(grid))
    assert mass.sum() == pytest.approx(1, abs=1e-4)
    samples = rbm.sample(20_000, n_steps=100)
    np.testing.assert_allclose(samples.mean(axis=0), mass @ grid, atol=0.05)
    np.testing.assert_allclose((samples**2).mean(axis=0), mass @ grid**2, rtol=0.05)


@pytest.mark.parametrize("units", ["bernoulli", "gaussian"])
def test_ais_is_within_a_fifth_of_a_nat(units):
    grey = load_named("optdigits8").X[:1000]
    X = grey > 7 if units == "bernoulli" else (grey - grey.mean(axis=0)) / 4
    rbm = RBM(14, visible_units=units, n_iter=20, random_state=0).fit(X)
    estimate, error = rbm.log_likelihood(X[:5], method="ais", n_steps=2000, return_error=True)
    difference = np.abs(estimate - rbm.log_likelihood(X[:5])).max()
    assert 0 < difference < min(0.2, 5 * error)


def test_what_cannot_be_computed_is_named():
    with pytest.raises(InputError, match="at most 20"):
        random_rbm(21, 21).log_likelihood(np.zeros((1, 21)), method="exact")
    with pytest.raises(InputError, match="n_chains"):
        random_rbm(2, 2).log_likelihood(np.eye(2), n_chains=1)
    with pytest.raises(InputError, match="MiB of memory"):
        random_rbm(2, 2).sample(10**12)
    with pytest.warns(UserWarning, match="Binarise"):
        random_rbm(2, 2).log_likelihood(np.eye(2) / 2)


def test_samples_follow_the_distribution():
    rbm = random_rbm(4, 3, steepness=1.2)
    samples = rbm.sample(20_000, n_steps=50)
    expected = np.exp(reference.log_probabilities(rbm))
    np.testing.assert_allclose(frequencies(samples), expected, atol=0.01)
    np.testing.assert_array_equal(samples, rbm.sample(20_000, n_steps=50))
    assert (samples != rbm.sample(20_000, n_steps=50, random_state=1)).any()


def test_a_stack_samples_its_top_and_passes_down():
    stack = DBN((3, 2), cd_epochs=0, visible_units="bernoulli").fit(7 * np.eye(4))
    stack.rbms_ = below, top = [random_rbm(4, 3), random_rbm(3, 2, seed=1)]
    on = expit(reference.all_states(3) @ below.components_ + below.intercept_visible_)[:, None]
    given_hidden = np.where(reference.all_states(4), on, 1 - on).prod(axis=2)
    expected = np.exp(reference.log_probabilities(top)) @ given_hidden
    samples = stack.sample(20_000, n_steps=50, random_state=0)
    np.testing.assert_allclose(frequencies(np.rint(samples / 7)), expected, atol=0.01)


def test_reconstructions_go_up_and_down_on_means(rng):
    rbm, X = random_rbm(9, 3), rng.random((20, 9))
    hidden = expit(X @ rbm.components_.T + rbm.intercept_hidden_)
    expected = expit(hidden @ rbm.components_ + rbm.intercept_visible_)
    np.testing.assert_allclose(rbm.reconstruct(X), expected, atol=1e-5)
    stack = DBN((3,), cd_epochs=0, visible_units="bernoulli").fit([[10] * 9, [15] * 9])
    stack.rbms_ = [rbm]
    np.testing.assert_allclose(stack.reconstruct(10 + 5 * X), 10 + 5 * expected, atol=1e-4)
    assert rbm.plot_reconstructions(X).axes[0].images[0].get_array().shape == (8, 48)
    assert rbm.plot_filters((1, 9)).axes[0].images[0].get_array().shape == (4, 20)


def test_a_decaying_rate_falls_linearly():
    X, settings = np.eye(5), {"n_components": 3, "random_state": 0}
    decayed, by_hand = RBM(**settings, n_iter=2, learning_rate_decay=True).fit(X), RBM(**settings)
    by_hand.partial_fit(X).set_params(learning_rate=0.05).partial_fit(X)
    np.testing.assert_allclose(decayed.components_, by_hand.components_, atol=1e-7)


def test_the_command_writes_a_tables_own_columns(rng, tmp_path):
    table = {
        "size": 1e6 + rng.normal(size=60),
        "kind": ["=a", "b", None] * 20,
        "y": ["p", "q"] * 30,
    }
    pd.DataFrame(table).to_csv(tmp_path / "a.csv", index=False)
    dbn("fit --layers 4 --epochs 1 --l2 0 --out", tmp_path / "a.dbn", tmp_path / "a.csv")
    rows = pd.read_csv(io.StringIO(dbn("sample -n 200 --steps 5", tmp_path / "a.dbn").stdout))
    assert (list(rows), len(rows)) == (["size", "kind"], 200)
    assert rows["size"].mean() == pytest.approx(1e6, abs=1)
    assert set(rows["kind"].fillna("")) == {"'=a", "b", ""}


def test_the_command_draws_sheets_and_overwrites_nothing(tmp_path):
    random_rbm(6, 4).save(model := tmp_path / "a.dbn")
    assert "6 features make no square" in dbn("sample --out", tmp_path / "a.png", model).stderr
    for options, name in [("--steps 2 -n 4", "a.png"), ("--filters", "b.png")]:
        assert dbn(f"sample --shape 2x3 {options} --out", tmp_path / name, model).exit_code == 0
        assert imread(tmp_path / name).shape[:2] == (600, 800)
    assert "exists" in dbn("sample --shape 2x3 --out", tmp_path / "a.png", model).stderr
