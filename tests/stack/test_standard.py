"""What makes pretraining pay under `standard`, and what keeps the run without it fair."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit, softmax
from scipy.stats import ks_2samp
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, load_wine

from dbn import DBN, RBM, DBNClassifier, DBNRegressor, load
from dbn.config.defaults import hidden_layers, resolved
from dbn.config.recipes import resolve
from dbn.ranges import ranges_of

X, y = load_wine(return_X_y=True)
SCALED = 4 * (X - X.mean(axis=0)) / X.std(axis=0)
ACTIVATIONS = {"bernoulli": expit, "relu": lambda x: np.maximum(x, 0)}
QUICK = {"cd_epochs": 30, "l2": 0.1, "random_state": 0}


@pytest.mark.parametrize("kind", [DBNClassifier, DBNRegressor])
@pytest.mark.parametrize("units", ACTIVATIONS)
def test_transform_is_the_top_hidden_layer(kind, units, tmp_path):
    model = kind((12, 7), hidden_units=units, dropout=0.1, **QUICK).fit(X, y)
    expected = SCALED
    for weights, bias in zip(model.coefs_[:2], model.intercepts_, strict=False):
        expected = ACTIVATIONS[units](expected @ weights + bias)
    np.testing.assert_allclose(model.transform(X), expected, atol=1e-4)
    assert len(model.get_feature_names_out()) == 7
    assert model.score(X, y) > 0.9
    if kind is DBNClassifier:  # nothing is dropped in prediction
        outputs = softmax(expected @ model.coefs_[2] + model.intercepts_[2], axis=1)
        np.testing.assert_allclose(model.predict_proba(X), outputs, atol=1e-4)
    model.save(tmp_path / "model.dbn")
    assert (load(tmp_path / "model.dbn").transform(X) == model.transform(X)).all()


def test_a_stronger_penalty_keeps_the_layers_nearer_to_the_pretrained_ones():
    stack = DBN((20,), cd_epochs=50, random_state=0).fit(X)
    start = stack.rbms_[0].components_.T

    def moved(**settings):
        model = DBNClassifier(pretrained=stack, temperature=1, random_state=0, **settings)
        return np.linalg.norm(model.fit(X, y).coefs_[0] - start) / np.linalg.norm(start)

    assert moved(l2=10) < moved(l2=0.01) / 2
    assert moved(l2=10) < moved(l2=10, anchored=False) / 2


def test_new_layers_vary_alike_at_every_depth():
    model = DBNClassifier((100,) * 6, pretrain_layers=0, epochs=0, l2=0.1, random_state=0)
    values = SCALED
    for weights, bias in zip(model.fit(X, y).coefs_[:-1], model.intercepts_, strict=False):
        fields = values @ weights + bias
        assert fields.std(axis=0).mean() == pytest.approx(1.5, rel=1e-3)
        np.testing.assert_allclose(fields.mean(axis=0), -np.log(4), atol=1e-3)
        values = expit(fields)


def test_frozen_pretrained_layers_beat_frozen_random_ones():
    pixels, digits = load_digits(return_X_y=True)
    few = np.where(np.arange(len(digits)) < 100, digits, -1)
    frozen = {"radius": 0, "unlabeled": -1, "l2": 0.01, "random_state": 0}
    pretrained, random = (
        DBNClassifier((40,), pretrain_layers=n, **frozen).fit(pixels, few).score(pixels, digits)
        for n in (1, 0)
    )
    assert pretrained > random + 0.02


@pytest.mark.parametrize(
    ("recipe", "width", "layers"),
    [
        ("standard", 255, (256,)),
        ("standard", 256, (500, 500, 1000)),
        ("semi", 784, (500, 500, 1000)),
        ("standard", 10_000, (256,)),
        ("paper", 784, (256, 128)),
    ],
)
def test_default_layers_follow_the_width(recipe, width, layers):
    assert hidden_layers("auto", recipe, width, are_images=True) == layers
    assert len(hidden_layers("auto", recipe, width, are_images=False)) < 3
    assert hidden_layers((3, 2), recipe, width, True) == (3, 2)


@pytest.mark.parametrize(("n_rows", "epochs"), [(10, 2500), (7500, 40), (10**6, 3), (10**8, 1)])
def test_pretraining_is_neither_too_short_for_few_rows_nor_endless_for_many(n_rows, epochs):
    assert resolved(resolve({}), (n_rows, 9), False, "gaussian", True).cd_epochs == epochs
    assert resolved(resolve({"cd_epochs": 7}), (n_rows, 9), False, "gaussian", True).cd_epochs == 7


def test_a_rectified_rbm_learns_and_says_that_it_has_no_energy():
    pixels = load_digits().data / 16
    rbm = RBM(30, hidden_units="relu", n_iter=20, random_state=0).fit(pixels)
    assert rbm.reconstruction_errors_[-1] < 0.7 * rbm.reconstruction_errors_[0]
    assert rbm.transform(pixels).min() == 0 and rbm.transform(pixels).max() > 1
    with pytest.raises(ValueError, match="no free energy"):
        rbm.score_samples(pixels)


@pytest.mark.parametrize("spread", [1, 4, 30])
@pytest.mark.parametrize("pretrain", ["rbm", "autoencoder"])
def test_rectified_stacks_do_not_diverge_on_widely_spread_input(spread, pretrain):
    pixels = load_digits().data[:500]
    stack = DBN((100, 50), hidden_units="relu", spread=spread, pretrain=pretrain, random_state=0)
    for layer in stack.set_params(cd_epochs=30).fit(pixels).rbms_:
        assert layer.reconstruction_errors_[-1] < layer.reconstruction_errors_[0]


@pytest.mark.parametrize("pretrain", ["rbm", "autoencoder"])
@pytest.mark.parametrize("factor", [10, 1000])
def test_one_outlying_row_does_not_stop_rectified_pretraining(pretrain, factor):
    rows = load_breast_cancer().data[::2].copy()
    rows[0] *= factor
    stack = DBN(hidden_units="relu", pretrain=pretrain, cd_epochs=100, random_state=0).fit(rows)
    errors = stack.rbms_[0].reconstruction_errors_
    assert errors[-1] < errors[0]


def test_sgd_trains_rectified_units_at_its_default_rate():
    settings = QUICK | {"hidden_units": "relu", "optimizer": "sgd", "l2": 3}
    rows, targets = load_diabetes(return_X_y=True)
    assert DBNRegressor(**settings).fit(rows, targets).score(rows, targets) > 0.45
    assert DBNClassifier((100, 50), dropout=0.2, **settings).fit(X, y).score(X, y) > 0.95


def test_a_loss_that_explodes_is_an_error_even_while_it_is_finite():
    rows, labels = load_breast_cancer(return_X_y=True)
    model = DBNClassifier(hidden_units="relu", optimizer="sgd", fine_tuning_rate=0.3, **QUICK)
    with pytest.raises(FloatingPointError, match="smaller fine-tuning rate"):
        model.set_params(dropout=0.5, top_epochs=0, epochs=10).fit(rows[::2], labels[::2])


def test_samples_of_measurements_stay_near_the_data():
    rows = load_breast_cancer().data
    samples = DBN(random_state=0).fit(rows).sample(200)
    assert np.mean([test.statistic for test in map(ks_2samp, rows.T, samples.T)]) < 0.2


def test_chains_that_would_grow_without_limit_are_refused():
    with pytest.raises(ValueError, match="cannot be sampled"):
        DBN((5,), hidden_units="relu", cd_epochs=1).fit(X).sample()
    bits = np.greater(SCALED, 0).astype(float)
    assert set(DBN((5,), hidden_units="relu", cd_epochs=1).fit(bits).sample(9).ravel()) == {0, 1}


def test_images_without_pretraining_start_from_smaller_weights(rng):
    bits, labels = (rng.random((40, 64)) < 0.3).repeat(4, 1).astype(float), np.arange(40) % 2
    model = DBNClassifier((30,), pretrain_layers=0, epochs=0, random_state=0).fit(bits, labels)
    assert (bits @ model.coefs_[0]).std(axis=0).mean() == pytest.approx(0.15, rel=1e-3)


def test_the_ranges_of_sparse_input_take_no_copy_of_it(rng):
    dense = rng.normal(size=(20_000, 200)).astype(np.float32)
    stored = sparse.csr_array(dense)
    tracemalloc.start()
    ranges = ranges_of(stored)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    np.testing.assert_array_equal(ranges, [dense.min(axis=0), dense.max(axis=0)])
    assert peak < dense.nbytes


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, (0.9, 0, 30)),
        ({"momentum": 0.9}, (0.25, 0.9, 40)),
        ({"learning_rate": 0.1}, (0.1, 0.5, 40)),
        ({"persistent": False}, (0.25, 0.5, 40)),
        ({"recipe": "paper"}, (0.1, 0.5, 300)),
    ],
    ids=str,
)
def test_images_get_long_steps_only_with_chains_and_no_pace_of_the_users(given, expected):
    found = resolved(resolve(given), (7500, 784), True, "bernoulli", True)
    assert (found.learning_rate, found.momentum, found.cd_epochs) == expected


@pytest.mark.parametrize("shape", [(3000, 784), (7500, 2304)])
def test_few_or_large_images_keep_the_usual_steps(shape):
    assert resolved(resolve({}), shape, True, "bernoulli", True).learning_rate == 0.25
