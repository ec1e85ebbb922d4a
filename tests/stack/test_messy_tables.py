"""The defaults on data that is not clean digits, against scikit-learn's models or a known truth."""

import numpy as np
import pandas as pd
import pytest
from commands import dbn, prose, runs_of
from paths import ROOT
from scipy.signal import lfilter
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import RidgeCV

from dbn import DBNClassifier, DBNRegressor, load
from dbn.data.named.loader import load_named
from dbn.data.pixels import look_like_images
from dbn.errors import DataWarning


def held_out_score(model, X, y):
    half = len(y) // 2
    return model.fit(X[:half], y[:half]).score(X[half:], y[half:])


@pytest.mark.parametrize("wild", [999_999, -1e12, 1e300])
@pytest.mark.parametrize("n_wild", [1, 4])
def test_wild_cells_do_not_erase_a_feature(wild, n_wild):
    X = np.random.default_rng(0).normal(70, 10, (600, 3))
    y = X[:, 0] > 70
    X[:n_wild, 0] = wild
    assert held_out_score(DBNClassifier((20,), random_state=0), X, y) > 0.95


def test_long_tails_are_learned_as_well_as_by_trees():
    rng = np.random.default_rng(0)
    logs = rng.normal(size=(1200, 4))
    X, y = np.exp(3 * logs), logs[:, 0] - logs[:, 1] + 0.3 * rng.normal(size=1200) > 0
    ours = held_out_score(DBNClassifier((20,), random_state=0), X, y)
    assert ours > held_out_score(HistGradientBoostingClassifier(max_iter=40), X, y) - 0.01


def test_irrelevant_columns_cost_no_more_than_in_a_ridge():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 103))
    y = X[:, :3] @ [3, -2, 1] + 0.5 * rng.normal(size=600)
    ours = held_out_score(DBNRegressor((30,), random_state=0), X, y)
    assert ours > held_out_score(RidgeCV(), X, y) - 0.005


def test_an_interaction_is_found_among_idle_columns():
    X = np.random.default_rng(0).normal(size=(1000, 12))
    y = X[:, 0] * X[:, 1]
    scores = [
        held_out_score(DBNRegressor((60,), relevance=relevance, random_state=0), X, y)
        for relevance in (False, "auto")
    ]
    assert scores[1] > max(0.8, scores[0] + 0.02)


def test_a_trend_is_followed_beyond_the_training_range():
    rng = np.random.default_rng(0)
    X = np.column_stack([np.arange(400), rng.normal(size=400)])
    y = 0.1 * X[:, 0] + 2 * X[:, 1] + 0.5 * rng.normal(size=400)
    assert held_out_score(DBNRegressor((20,), random_state=0), X, y) > 0.97


@pytest.mark.parametrize("has_zeros", [False, True])
def test_a_positive_and_skewed_target_stays_positive_and_unbiased(has_zeros):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 3))
    y = np.exp(X[:, 0] + 0.5 * X[:, 1] + 0.3 * rng.normal(size=800))
    y = (y - 0.5).clip(0) if has_zeros else y
    model = DBNRegressor((20,), random_state=0)
    assert held_out_score(model, X, y) > 0.75
    assert model.log_shift_ is not None
    assert model.predict(X[:400]).mean() == pytest.approx(y[:400].mean(), rel=0.03)
    far = model.predict(50 * X)
    assert far.min() >= 0
    assert far.max() <= 3 * y[:400].max()


@pytest.mark.parametrize(("wild", "n_wild"), [(999_999, 1), (1e300, 2), (-999, 12)])
def test_wild_targets_are_not_learned(wild, n_wild):
    X = np.random.default_rng(0).normal(size=(300, 2))
    y = 4000 + 500 * X[:, 0]
    y[:n_wild] = wild
    with pytest.warns(DataWarning, match="far from its other values"):
        assert held_out_score(DBNRegressor((10,), random_state=0), X, y) > 0.99


@pytest.mark.parametrize("seed", range(3))
def test_a_power_law_is_followed_at_every_magnitude(seed):
    rng = np.random.default_rng(seed)
    body = np.exp(rng.uniform(-5, 8, (80, 1)))
    brain = 10 * body[:, 0] ** 0.75 * np.exp(0.6 * rng.normal(size=80))
    predicted = DBNRegressor((10,), random_state=0).fit(body[:50], brain[:50]).predict(body[50:])
    assert predicted.min() > 0
    assert np.median(np.abs(np.log(predicted / brain[50:]))) < 1


def test_commands_name_wild_cells_and_codes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(np.random.default_rng(0).normal(70, 9, (90, 3)), columns=["kg", "cm", "y"])
    table.loc[0, "kg"], table.loc[1:6, "cm"] = 123_456, -999
    table.to_csv("t.csv", index=False)
    told = prose(dbn("fit t.csv --layers 7 --out m.dbn").stderr)
    assert "Wild cells, which it clips: kg." in told
    assert "In 'cm', -999 stands apart" in told
    table[["kg", "y"]][:8].mul(50).round().to_csv("tiny.csv", index=False)
    dbn("fit tiny.csv --layers 7 --out tiny.dbn")
    assert isinstance(load("tiny.dbn").estimator_, DBNRegressor)


def test_a_target_with_negative_values_has_no_floor():
    X = np.linspace(-1, 5, 60)[:, None]
    assert DBNRegressor((5,), random_state=0).fit(X, X[:, 0]).predict([[-3]]) < -2.5


@pytest.mark.parametrize("depth", [None, 0])
@pytest.mark.parametrize("seed", range(3))
def test_xor_is_learned_from_its_four_rows(depth, seed):
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    assert DBNClassifier(pretrain_layers=depth, random_state=seed).fit(X, y).score(X, y) == 1


def test_rectified_units_train_on_windows_of_correlated_sensors():
    rng = np.random.default_rng(0)
    wear = lfilter([1], [1, -0.995], rng.normal(size=1500))
    sensors = wear[:, None] * rng.choice([-1, 1], 14) + rng.normal(size=(1500, 14))
    X = np.lib.stride_tricks.sliding_window_view(sensors, 30, axis=0).reshape(-1, 420)
    model = DBNRegressor(hidden_units="relu", spread=1, l2=1, epochs=40, random_state=0)
    assert model.fit(X, wear[29:]).score(X, wear[29:]) > 0.9
    errors = model.rbms_[0].reconstruction_errors_
    assert errors[-1] < errors[0]


def test_only_images_look_like_images():
    rng = np.random.default_rng(0)
    assert look_like_images(load_named("mnist10k").X[:300])
    assert not look_like_images(np.eye(90)[rng.integers(90, size=(300, 3))].reshape(300, -1))
    assert not look_like_images(rng.poisson(0.1, (300, 500)))
    assert not look_like_images(rng.normal(size=(300, 400)).cumsum(axis=1))


@pytest.mark.parametrize(
    ("line", "score", "least"),
    [
        ("one-sentinel.csv", "accuracy", 0.9),
        ("cats270.csv", "accuracy", 0.85),
        ("trend.csv --test trend-later.csv", "r2", 0.96),
    ],
)
def test_files_that_the_defaults_once_failed_on(line, score, least, monkeypatch):
    monkeypatch.chdir(ROOT / "tests" / "data" / "cases")
    (run,) = runs_of(f"run {line}")
    assert run["layers"] == "256"
    assert run[score] > least


def test_a_threshold_trades_one_kind_of_error_for_the_other():
    X = np.random.default_rng(0).normal(size=(300, 2))
    noisy = X[:, 0] + np.random.default_rng(1).normal(size=300)
    model = DBNClassifier((5,), random_state=0).fit(X, np.where(noisy > 1.5, "rare", "plain"))
    is_rare = model.predict_proba(X)[:, 1] >= 0.1
    assert is_rare.sum() > np.sum(model.predict(X) == "rare")
    for threshold in (0.1, {"rare": 0.1}, {"plain": 0.9}):
        np.testing.assert_array_equal(model.predict(X, threshold=threshold) == "rare", is_rare)
    for threshold in (1.5, {"other": 0.1}, {"rare": 0.1, "plain": 0.2}):
        with pytest.raises(ValueError, match="threshold"):
            model.predict(X, threshold=threshold)


def test_fit_says_what_it_built_and_predict_takes_a_threshold(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x = np.random.default_rng(0).normal(size=90)
    pd.DataFrame({"x": np.exp(3 * x), "y": np.digitize(x, [-0.5, 0.5])}).to_csv(
        "t.csv", index=False
    )
    told = dbn("fit t.csv --layers 7 --out m.dbn").stderr
    for words in ("1-7-3 units", "logarithmic scale: x", "logistic regression"):
        assert words in told
    assert set(dbn("predict m.dbn t.csv --threshold 2=1e-30").stdout.split()[1:]) == {"2"}
    assert "must name one of the classes" in dbn("predict m.dbn t.csv --threshold 0.2").stderr


def test_one_hot_codes_do_not_turn_measurements_into_bits(rng):
    table = pd.DataFrame({"town": rng.choice(list("abcdef"), 200), "mass": rng.normal(50, 5, 200)})
    model = DBNClassifier((8,), recipe="generative", n_updates=200, l2=1, random_state=0)
    assert model.fit(table, table.mass > 50).sample(50).mass.between(45, 55).mean() > 0.3
    assert model.fit(table[["town"]], table.mass > 50).visible_units_ == "bernoulli"
