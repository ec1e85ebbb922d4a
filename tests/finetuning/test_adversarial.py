"""The setting `adversarial`. tests/backends/test_minibatch.py has the move itself."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

from dbn import DBNClassifier, sweep
from dbn.backends import get_backend
from dbn.backends.rows import Rows
from dbn.errors import InputError, SettingWarning
from dbn.finetuning.semi.neighbours import neighbour_distance

QUICK = {"optimizer": "adam", "cd_epochs": 1, "epochs": 2, "l2": 0.1, "random_state": 0}


@pytest.mark.parametrize(
    ("given", "shares"),
    [
        ({}, [0, 0]),
        ({"adversarial": 0.5}, [0, 0.5]),  # the output layer alone learns from unmoved rows
        ({"recipe": "semi"}, [0.3]),
        ({"recipe": "semi", "adversarial": 0.1}, [0.1]),
        ({"recipe": "semi", "adversarial": 0}, [0]),
    ],
)
def test_a_move_is_a_share_of_the_distance_between_neighbours(given, shares, rng, monkeypatch):
    y, lengths, kind = np.arange(100) % 2, [], type(get_backend("cpu", 1))
    X, make = rng.normal(size=(100, 3)) + 8 * y[:, None], kind.minibatch_trainer

    def watched(backend, layers, rows, settings):
        lengths.append(settings.adversarial_length)
        return make(backend, layers, rows, settings)

    monkeypatch.setattr(kind, "minibatch_trainer", watched)
    DBNClassifier((4,), scale=False, visible_units="gaussian", **QUICK, **given).fit(X, y)
    nearest = np.median(np.sort(squareform(pdist(X)))[:, 1])
    np.testing.assert_allclose(lengths, nearest * np.array(shares), rtol=1e-3)


def test_it_prefers_a_wide_margin_to_a_narrow_one(rng):
    """Both of the first two features tell the classes apart, but a small move undoes the second."""
    y = np.arange(200) % 2
    X = np.column_stack([6 * y - 3 + 2 * rng.normal(size=200), y - 0.5, rng.normal(size=(200, 6))])
    options = QUICK | {
        "epochs": 60,
        "fine_tuning_rate": 0.1,
        "scale": False,
        "visible_units": "gaussian",
    }
    models = (DBNClassifier((), **options, adversarial=a).fit(X, y) for a in (0, 0.6))
    plain, robust = (model.score(X * [1, -1, *6 * [1]], y) for model in models)
    assert robust > max(0.85, plain + 0.1)


@pytest.mark.parametrize("X", [[[0], [1]], [[0, 0], [0, 0], [1, 1], [1, 1]]])
def test_it_takes_few_rows_and_copies(X):
    y = np.array(X)[:, 0]
    model = DBNClassifier((4,), **QUICK | {"epochs": 100}, adversarial=0.3).fit(X, y)
    assert model.score(X, y) == 1


@pytest.mark.parametrize("given", [{}, {"optimizer": "adam", "loss": "squared_error"}])
def test_it_needs_mini_batches_and_a_softmax(given):
    with pytest.raises(InputError, match="adversarial is for adam and sgd on the cross-entropy"):
        DBNClassifier(adversarial=0.3, **given).fit([[0], [1]], [0, 1])


def test_a_percentage_is_refused():
    with pytest.raises(InputError, match="a share from 0 to 1"):
        DBNClassifier(**QUICK, adversarial=30).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("n_copies", [2, 5])
def test_repeated_measurements_do_not_shorten_the_move(n_copies, rng):
    X = rng.normal(size=(40, 8))
    repeated = np.repeat(X, n_copies, axis=0) + 1e-3 * rng.normal(size=(40 * n_copies, 8))
    nearest = np.median(np.sort(squareform(pdist(X)))[:, 1])
    assert neighbour_distance(Rows(repeated.astype(np.float32))) == pytest.approx(nearest, rel=0.01)


def test_semi_keeps_it_where_it_falls_back(rng):
    X, y = rng.normal(size=(120, 20)), np.arange(120) % 2
    X[:, 0], y[60:] = y, -1  # neighbours say little of one column among twenty
    X[:, 1:] *= 10
    options = {"recipe": "semi", "scale": False, "visible_units": "gaussian", "unlabeled": -1}
    options |= {"cd_epochs": 0, "epochs": 5, "l2": 0.1, "random_state": 0}
    plain, moved = (DBNClassifier((4,), **options, adversarial=a).fit(X, y) for a in (0, 0.5))
    assert not moved.self_trained_
    assert moved.settings_["adversarial"] == 0.5
    assert plain.settings_["optimizer"] == moved.settings_["optimizer"] == "adam"
    assert moved.loss_curve_[-1] > plain.loss_curve_[-1]


def test_a_sweep_warns_of_the_runs_that_pass_it_over(rng):
    data = rng.normal(size=(40, 3)), np.arange(40) % 2
    lists = {"optimizer": ["rprop", "adam"], "adversarial": [0.2, 0.5], "verbose": False}
    with pytest.warns(SettingWarning, match="--adversarial is for adam.* In 2 of 4 combinations"):
        sweep(data, layers="3", cd_epochs=1, epochs=2, l2=0.1, jobs=1, **lists)
