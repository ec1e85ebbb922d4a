"""The quantities of Yao et al., and dbn diagnose."""

import numpy as np
import pytest
from commands import dbn, runs_of
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from test_rprop import problem

from dbn import DBN
from dbn.study.tracks.diagnosis import theory
from dbn.units import UNITS


def test_the_residual_and_the_tikhonov_matrix_follow_equation_1():
    hidden, X, _ = problem(30, (7, 5, 3))
    (W1, b1), (W2, b2) = ((layer.weights.T, layer.bias) for layer in hidden)
    errors = [x - W1.T @ W2.T @ expit(W2 @ expit(W1 @ x + b1) + b2) for x in X]
    assert theory.residual(hidden, X) == pytest.approx(np.linalg.norm(errors) / np.linalg.norm(X))
    np.testing.assert_allclose(theory.tikhonov_matrix(hidden), W2 @ W1, atol=1e-6)
    assert theory.effective_rank(np.array([2.0, 2, 2, 0])) == pytest.approx(3)


@pytest.mark.parametrize("units", ["bernoulli", "gaussian"])
def test_the_own_residual_is_that_of_the_stack(rng, units):
    X = rng.random((40, 6))
    stack = DBN((5, 3), visible_units=units, scale=False, cd_epochs=3, random_state=0).fit(X)
    biases = [rbm.intercept_visible_ for rbm in stack.rbms_]
    found = theory.own_residual([rbm.dense() for rbm in stack.rbms_], biases, UNITS[units], X)
    expected = np.linalg.norm(X - stack.reconstruct(X)) / np.linalg.norm(X)
    assert found == pytest.approx(expected, rel=1e-5)


def test_equation_4_is_solved():
    hidden, X, y = problem(60, (7, 5, 4))
    features = theory.features(hidden, 10 * X)
    v = theory.best_output_weights(features, y, 0.01, np.ones((4, 4)))
    peer = LogisticRegression(C=1 / (2 * 0.01 * 60), fit_intercept=False, tol=1e-10)
    np.testing.assert_allclose(v, peer.fit(features, y).coef_.T, atol=1e-4)


def test_the_output_penalty_is_equation_8s(rng):
    """With more features than rows, that holds only for the shortest v that gives these outputs."""
    features, y, start = rng.random((6, 15)), np.arange(6) % 3, rng.normal(size=(15, 3))

    def excess(v):
        outputs = features @ v
        penalty = np.trace(outputs.T @ np.linalg.inv(features @ features.T) @ outputs)
        return np.square(v).sum() / penalty - 1

    assert excess(start) > 0.5
    assert abs(excess(theory.best_output_weights(features, y, 0.01, start))) < 1e-6


def test_diagnose_with_frozen_layers(tmp_path):
    line = "diagnose penbased --split U10-T10 --labels 30,600 --layers 10-8 --cd-epochs 10"
    line += " --epochs 5 --top-epochs 0 --radius 0 --output-penalty 0.01 --out"
    few, many, random, _ = runs = runs_of(line, tmp_path)
    assert [(r["pretrain_layers"], r["n_supervised"]) for r in runs[1:3]] == [(2, 600), (0, 30)]
    for run in runs:
        assert run["moved_1"] == run["moved_2"] == 0
        assert run["residual_after"] == run["residual_before"]
    assert few["own_residual_before"] < random["own_residual_before"]
    assert many["instability_frozen"] < few["instability_frozen"] / 5
    assert "layer 2 moved" in dbn("report", tmp_path).stdout
    assert (tmp_path / "figures/1-diagnosis.png").exists()
    assert "--output-penalty" in dbn("diagnose penbased --output-penalty 0").stderr
