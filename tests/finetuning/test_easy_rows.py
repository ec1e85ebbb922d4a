"""Rprop's skipping of the rows that it has learned."""

import numpy as np
import pytest

from dbn import DBNClassifier
from dbn.backends.cpu.rprop import RpropTrainer


def test_easy_rows_come_seldom_and_count_as_much_in_all(digits, monkeypatch):
    (X, y, X_test, y_test), seen, epoch = digits, [], RpropTrainer.epoch
    monkeypatch.setattr(RpropTrainer, "epoch", lambda self, f: seen.append(f) or epoch(self, f))
    model = DBNClassifier((50,), pretrain_layers=0, l2=0.1, easy_loss=0.015, random_state=0)
    assert model.fit(X, y).score(X_test, y_test) > 0.97
    assert (seen[0] == 1).all()
    assert np.mean(np.array(seen[-10:]) > 0) < 0.5
    assert np.any(seen[-11:], axis=0).all()
    assert np.mean(seen[-30:]) == pytest.approx(1, abs=0.1)


def test_a_rare_class_keeps_its_share(rng):
    """All of the common class's rows are easy, and together they hold the rare one down."""
    X, y = rng.random((4000, 2)), np.arange(4000) % 200 == 0
    model = DBNClassifier((3,), pretrain_layers=0, l2=3, easy_loss=0.05, random_state=0).fit(X, y)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(0.005, rel=0.2)


def test_a_few_rows_that_are_all_easy_go_on_training():
    model = DBNClassifier((8,), l2=0, easy_loss=100, random_state=0).fit([[0], [1]], [0, 1])
    assert model.predict([[0], [1]]).tolist() == [0, 1]
