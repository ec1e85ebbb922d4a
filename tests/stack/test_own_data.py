"""The estimators on tables as people bring them."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine, make_classification, make_friedman1
from sklearn.metrics import recall_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from dbn import DBN, RBM, DBNClassifier, DBNRegressor
from dbn.backends.interface import Targets
from dbn.backends.rows import Rows
from dbn.finetuning.held_out import Examples

SMALL = {"hidden_layer_sizes": (30,), "cd_epochs": 5, "random_state": 0}


@pytest.fixture(scope="module")
def wine():
    X, y = load_wine(return_X_y=True, as_frame=True)
    return X[::2], y[::2], X[1::2], y[1::2]


def test_raw_measurements_get_gaussian_units_and_pixels_do_not(wine, digits, rng):
    model = DBNClassifier(random_state=0).fit(*wine[:2])
    assert model.visible_units_ == "gaussian"
    assert model.score(*wine[2:]) > 0.93
    assert DBN(()).fit(digits[0]).visible_units_ == "gaussian"  # the pen's coordinates
    pixels = rng.choice([0, 90, 250, 255], (50, 20), p=[0.7, 0.1, 0.1, 0.1])
    assert DBN(()).fit(pixels).visible_units_ == "bernoulli"
    np.testing.assert_allclose(
        DBN((), robust=False).fit_transform(wine[0]),
        4 * StandardScaler().fit_transform(wine[0]),
        atol=1e-5,
    )


def test_grid_search_over_a_pipeline_in_two_processes(wine):
    pipeline = make_pipeline(MinMaxScaler(), RBM(20, random_state=0), DBNClassifier(**SMALL))
    grid = {"rbm__n_components": [1, 20]}
    scores = [
        GridSearchCV(pipeline, grid, cv=2, n_jobs=jobs)
        .fit(*wine[:2])
        .cv_results_["mean_test_score"]
        for jobs in (1, 2)
    ]
    np.testing.assert_array_equal(*scores)
    assert scores[0][1] > 0.8


def test_regression_of_several_targets_in_their_own_units():
    X, y = make_friedman1(900, 5, random_state=0)
    Y = np.column_stack([y, 1e9 + 1000 * X[:, 0], np.full(900, 7.0)])
    model = DBNRegressor(**SMALL).fit(X[:600], Y[:600])
    errors = np.sqrt(np.mean((model.predict(X[600:]) - Y[600:]) ** 2, axis=0))
    assert np.all(errors <= 0.3 * Y.std(axis=0))


def test_noisy_targets_get_a_stronger_penalty(rng):
    X = rng.normal(size=(300, 5))
    clean, noisy = (
        DBNRegressor(**SMALL).fit(X, np.sin(2 * X[:, 0]) + rng.normal(0, noise, 300)).l2_
        for noise in (0, 3)
    )
    assert noisy >= 10 * clean


def test_missing_targets_only_pretrain(rng):
    X = rng.normal(size=(200, 3))
    y = np.where(np.arange(200) < 120, X[:, 0], np.nan)
    assert DBNRegressor(unlabeled=np.nan, **SMALL).fit(X, y).score(X, y) > 0.95


def test_gaussian_units_learn_the_clusters(rng):
    X = rng.choice([-2.0, 2.0], size=(1000, 1)) + rng.normal(size=(1000, 6))
    rbm = RBM(8, visible_units="gaussian", n_iter=30, random_state=0).fit(X)
    v = X
    for _ in range(20):
        v = rbm.gibbs(v)
    assert np.abs(v.mean(axis=1)).mean() == pytest.approx(2, abs=0.4)
    assert v.std(axis=1, ddof=1).mean() == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("n_components", [16, 1024])
def test_gaussian_units_are_stable_at_any_width(wine, n_components):
    rbm = RBM(n_components, visible_units="gaussian", n_iter=30, random_state=0)
    assert rbm.fit(StandardScaler().fit_transform(wine[0])).reconstruction_errors_[-1] < 3


@pytest.mark.parametrize("factor", [-1, 255, 1e9])
def test_a_binary_rbm_warns_of_other_values_and_stays_finite(rng, factor):
    with pytest.warns(UserWarning, match="MinMaxScaler"):
        rbm = RBM(10).fit(factor * rng.random((100, 5)))
    assert np.isfinite(rbm.components_).all()


@pytest.mark.parametrize(
    ("labels", "warns"), [([-1, 1], False), ([-1, 0, 1], True), ([-2, -1, 0], False)]
)
def test_a_minus_one_that_looks_like_the_marker(rng, labels, warns):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        DBNClassifier((2,), epochs=1, l2=0).fit(rng.random((12, 2)), np.resize(labels, 12))
    assert any("unlabeled=-1" in str(warning.message) for warning in caught) == warns


@pytest.mark.parametrize("kind", [DBNClassifier, DBNRegressor])
def test_a_weight_of_two_is_a_repeated_row(rng, kind):
    X, y = rng.random((30, 4)), rng.integers(3, size=30)
    weights = np.resize([0, 1, 2], 30)
    model = kind((5,), pretrain_layers=0, scale=False, l2=0.1, epochs=15, random_state=0)
    # Centred outputs meet centred targets, and Rprop would follow the sign of a rounding error.
    model.set_params(scaled_initialisation=kind is DBNClassifier)
    expected = model.fit(np.repeat(X, weights, axis=0), np.repeat(y, weights)).coefs_[0]
    np.testing.assert_allclose(model.fit(X, y, weights).coefs_[0], expected, atol=1e-5)


def test_balanced_weights_find_the_rare_class():
    X, y = make_classification(6000, 6, weights=[0.99], flip_y=0, class_sep=0.7, random_state=1)
    plain, balanced = (
        DBNClassifier(class_weight=weights, **SMALL).fit(X[:3000], y[:3000]).predict(X[3000:])
        for weights in (None, "balanced")
    )
    assert np.mean(plain == y[3000:]) > 0.98
    assert recall_score(y[3000:], balanced) > recall_score(y[3000:], plain)


def test_early_stopping_keeps_the_best_epoch(rng):
    X, y = rng.normal(size=(300, 10)), rng.integers(2, size=300)
    settings = {"early_stopping": True, "n_iter_no_change": 7, "l2": 0, **SMALL}
    model = DBNClassifier(**settings).fit(X, y)
    best = int(np.argmin(model.validation_loss_curve_)) + 1
    assert len(model.loss_curve_) == best + 7 < 200
    np.testing.assert_equal(DBNClassifier(epochs=best, **settings).fit(X, y).coefs_, model.coefs_)


def test_folds_are_disjoint_and_keep_the_class_shares():
    labels = np.repeat([0, 1], [90, 10]).astype(np.int32)
    examples = Examples(Rows(np.zeros((100, 1))), Targets(labels))
    folds = [examples.parted(examples.held_out(0.2, 0, fold)) for fold in range(5)]
    assert sorted(np.concatenate([held.rows.subset for _, held in folds])) == [*range(100)]
    for training, held in folds:
        assert (training.targets.values.sum(), held.targets.values.sum()) == (8, 2)


AWKWARD = {
    "one feature": lambda X: X[:, :1],
    "a constant column": lambda X: np.column_stack([X, np.full(len(X), 3.0)]),
    "near 1e9": lambda X: X + 1e9,
    "tiny": lambda X: X * 1e-20,
    "named columns": lambda X: pd.DataFrame(X, columns=list("abc")),
}


@pytest.mark.parametrize("n_rows", [6, 200])
@pytest.mark.parametrize("change", AWKWARD)
def test_awkward_tables(rng, change, n_rows):
    y = np.arange(n_rows) % 2
    X = AWKWARD[change](rng.normal(size=(n_rows, 3)) + 8 * y[:, None])
    assert DBNClassifier(**SMALL).fit(X, y).score(X, y) == 1


def test_one_class_is_always_predicted(rng):
    X = rng.normal(size=(30, 2))
    assert set(DBNClassifier(**SMALL).fit(X, ["a"] * 30).predict(X)) == {"a"}


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
def test_missing_labels_name_their_argument(rng, gap):
    X, y = rng.random((30, 2)), pd.Series(["a", "b", gap] * 10, dtype=object)
    model = DBNClassifier((3,), cd_epochs=1, epochs=1)
    with pytest.raises(ValueError, match=r"unlabeled=np\.nan"):
        model.fit(X, y)
    assert model.set_params(unlabeled=np.nan).fit(X, y).classes_.tolist() == ["a", "b"]
