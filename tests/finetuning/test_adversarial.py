"""The setting `adversarial`. tests/backends/test_minibatch.py has the move itself."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

from dbn import DBNClassifier
from dbn.backends import get_backend
from dbn.errors import InputError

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
