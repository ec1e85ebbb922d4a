"""Permutation importance, against what it must come to for a known model."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from dbn.study.importance import column_importance


@pytest.mark.parametrize("as_matrix", [np.array, sparse.csr_matrix])
def test_a_linear_models_error_rises_by_its_weights(rng, as_matrix):
    """The difference of two independent standard normals has the deviation √2."""
    X, weights = rng.normal(size=(3000, 3)), np.array([3.0, 1.0, 0.0])
    model, given = SimpleNamespace(predict=lambda rows: rows @ weights), as_matrix(X)
    columns = {name: slice(n, n + 1) for n, name in enumerate("abc")}
    found = column_importance(model, given, X @ weights, columns, seed=0)["importance"]
    assert list(found.values()) == pytest.approx(weights * 2**0.5, rel=0.06)
    assert not (as_matrix(X) != given).sum()


def test_a_categorys_features_are_shuffled_together(rng):
    kind = rng.integers(3, size=200)
    X, y = np.column_stack([np.eye(3)[kind], rng.normal(size=200)]), (kind == 0).astype(int)
    fitted = LogisticRegression().fit(X, y)

    def predict_proba(rows):
        assert (rows[:, :3].sum(axis=1) == 1).all()
        return fitted.predict_proba(rows)

    model = SimpleNamespace(predict_proba=predict_proba, classes_=fitted.classes_)
    found = column_importance(model, X, y, {"kind": slice(0, 3), "noise": slice(3, 4)}, 0)
    assert found["importance"]["kind"] > 1
    assert found["importance"]["noise"] == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("n_columns", [0, 1, 2, 250, 251])
def test_the_work_is_bounded(rng, n_columns):
    n_predicted = []
    model = SimpleNamespace(predict=lambda rows: n_predicted.append(len(rows)) or rows[:, 0])
    X, columns = rng.random((5000, 251)), {str(n): slice(n, n + 1) for n in range(n_columns)}
    assert bool(column_importance(model, X, X[:, 0], columns, 0)) == (n_columns in (2, 250))
    assert sum(n_predicted[1:]) <= 50_000


def test_wide_sparse_rows_are_not_made_dense():
    X, columns = sparse.csr_matrix((2000, 10**7)), {"a": slice(0, 1), "words": slice(1, None)}
    assert column_importance(None, X, np.zeros(2000), columns, 0) == {}
