import inspect

import numpy as np
import pytest
import reference
from scipy import stats
from scipy.special import expit
from sklearn.neural_network import BernoulliRBM

from dbn import RBM
from dbn.errors import DivergenceError, InputError


@pytest.fixture
def patterns(rng):
    """Noisy copies of two six-bit patterns."""
    clean = np.array([[1, 1, 1, 0, 0, 0], [0, 0, 1, 1, 1, 1]])[rng.integers(2, size=500)]
    return (clean ^ (rng.random(clean.shape) < 0.05)).astype(np.float32)


@pytest.mark.parametrize(
    "settings", [{}, {"cd_steps": 5}, {"persistent": True}, {"noise": 0.2, "steepness": 2}], ids=str
)
def test_cd_raises_the_exact_likelihood(patterns, settings):
    def likelihood(epochs):
        rbm = RBM(4, learning_rate=0.02, n_iter=epochs, random_state=0, **settings).fit(patterns)
        return reference.log_probabilities(rbm)[reference.state_numbers(patterns)].mean()

    means = patterns.mean(axis=0)
    independent_units = stats.bernoulli.logpmf(patterns, means).sum(axis=1).mean()
    assert likelihood(0) < likelihood(3) < likelihood(60)
    assert likelihood(60) > independent_units + 1


def test_gibbs_chains_reach_the_model_distribution(patterns):
    rbm = RBM(3, n_iter=1, learning_rate=0.05, steepness=1.3, random_state=0).fit(patterns[:, :4])
    v = np.zeros((20_000, 4))
    for _ in range(60):
        v = rbm.gibbs(v)
    counts = np.bincount(reference.state_numbers(v), minlength=16)
    assert stats.chisquare(counts, len(v) * np.exp(reference.log_probabilities(rbm))).pvalue > 1e-3
    assert rbm.gibbs(v[0]).shape == (4,)


def test_score_samples_estimates_the_pseudo_likelihood(patterns):
    rbm = RBM(4, n_iter=5, steepness=0.8, random_state=0).fit(patterns)
    log_p, state = reference.log_probabilities(rbm), 0b111010
    conditionals = [
        log_p[state] - np.logaddexp(log_p[state], log_p[state ^ 1 << i]) for i in range(6)
    ]
    scores = rbm.score_samples(np.tile(reference.all_states(6)[state], (200, 1)))
    np.testing.assert_allclose(np.unique(scores), 6 * np.sort(conditionals), rtol=1e-4)


def test_has_the_interface_of_bernoulli_rbm(patterns):
    theirs, ours = BernoulliRBM(5, n_iter=1).fit(patterns), RBM(5, n_iter=1).fit(patterns)
    for name, parameter in inspect.signature(BernoulliRBM).parameters.items():
        assert inspect.signature(RBM).parameters[name].default == parameter.default
    for name in ("components_", "intercept_hidden_", "intercept_visible_", "h_samples_"):
        assert getattr(ours, name).shape == getattr(theirs, name).shape
        setattr(ours, name, getattr(theirs, name))
    np.testing.assert_allclose(ours.transform(patterns), theirs.transform(patterns), atol=1e-6)


def test_transform_applies_steepness_and_no_noise(patterns):
    rbm = RBM(5, noise=1.0, steepness=2.0, random_state=0).fit(patterns)
    expected = expit(2 * (patterns @ rbm.components_.T + rbm.intercept_hidden_))
    np.testing.assert_allclose(rbm.transform(patterns), expected, atol=1e-6)


@pytest.mark.parametrize("persistent", [False, True])
def test_partial_fit_continues_where_fit_stopped(patterns, persistent):
    whole = RBM(4, n_iter=3, persistent=persistent, random_state=0).fit(patterns)
    stepwise = RBM(4, persistent=persistent, random_state=0)
    for _ in range(3):
        stepwise.partial_fit(patterns)
    np.testing.assert_array_equal(stepwise.components_, whole.components_)
    assert stepwise.reconstruction_errors_ == whole.reconstruction_errors_


def test_rows_sorted_by_kind_are_shuffled(patterns):
    ordered = patterns[np.argsort(patterns[:, 0])]
    rbm = RBM(1, n_iter=1, learning_rate=0.05, random_state=0).fit(np.repeat(ordered, 4, axis=0))
    first_unit_on = np.exp(reference.log_probabilities(rbm))[32:].sum()
    assert 0.1 < first_unit_on < 0.9


@pytest.mark.parametrize("method", ["transform", "partial_fit", "gibbs", "score_samples"])
def test_edited_weights_of_the_wrong_shape_are_refused(patterns, method):
    rbm = RBM(4, n_iter=1).fit(patterns)
    rbm.components_ = np.zeros((400, 600), np.float32)
    with pytest.raises(ValueError, match="do not fit"):
        getattr(rbm, method)(patterns)


def test_divergence_is_an_error(patterns):
    with pytest.raises(DivergenceError, match="smaller"):
        RBM(4, learning_rate=1e6, weight_decay=0.001).fit(patterns)


@pytest.mark.parametrize(
    "settings",
    [
        {"n_components": 0},
        {"n_components": 2.5},
        {"n_components": 10**12},
        {"batch_size": 10**13},
        {"learning_rate": -0.1},
        {"learning_rate": np.nan},
        {"learning_rate": None},
        {"momentum": 1},
        {"cd_steps": 0},
        {"persistent": "yes"},
        {"n_threads": 0},
        {"random_state": -1},
        {"device": "tpu"},
    ],
    ids=str,
)
def test_bad_settings_are_refused_with_an_example(patterns, settings):
    with pytest.raises(InputError, match=r"such as|Use|True or False"):
        RBM(**settings).fit(patterns)
