"""Dense layers on images search their penalty only where labels seem wrong."""

import numpy as np
import pytest

from dbn import DBNClassifier, load_dataset
from dbn.data.label_noise import Noise

X, y = load_dataset("mnist10k")


def fitted(noise, n_rows=600, **settings):
    labels = Noise.parse(noise).apply(y[:n_rows], 10, np.random.default_rng(0))
    model = DBNClassifier((100,), pretrain_layers=0, random_state=0, **settings)
    return model.fit(X[:n_rows], labels)


def test_wrong_labels_get_a_stronger_penalty_which_scores_better():
    chosen, usual = fitted("sym-50"), fitted("sym-50", l2=0.1)
    assert chosen.l2_ > usual.l2_ == 0.1
    assert chosen.score(X[2000:4000], y[2000:4000]) > usual.score(X[2000:4000], y[2000:4000]) + 0.05


@pytest.mark.parametrize(("noise", "n_rows"), [("none", 600), ("sym-50", 150)])
def test_clean_or_few_labels_keep_the_usual_penalty(noise, n_rows):
    np.testing.assert_array_equal(
        fitted(noise, n_rows, epochs=5).coefs_[0], fitted(noise, n_rows, epochs=5, l2=0.1).coefs_[0]
    )
