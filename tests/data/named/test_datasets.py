import numpy as np
import pytest
from sklearn.datasets import load_digits

from dbn.data.named.catalogue import find
from dbn.data.named.loader import load_named


@pytest.mark.parametrize("name", ["penbased", "optdigits8", "mnist10k"])
def test_bundled_data_matches_its_catalogue_entry(name):
    entry, dataset = find(name), load_named(name)
    assert dataset.X.shape == (entry.rows, entry.features)
    assert (dataset.X.min(), dataset.X.max()) == (0, entry.largest)
    assert np.unique(dataset.y).tolist() == list(range(entry.classes))
    assert dataset.pixels is None or dataset.pixels.sum() == entry.features


def test_optdigits8_holds_the_digits_that_scikit_learn_ships():
    dataset, (X, y) = load_named("optdigits8"), load_digits(return_X_y=True)
    ours = set(map(tuple, np.column_stack([dataset.X, dataset.y]).tolist()))
    assert set(map(tuple, np.column_stack([X, y]).astype(int).tolist())) <= ours


def test_mnist_starts_with_its_known_labels():
    assert load_named("MNIST10k").y[:8].tolist() == [7, 2, 1, 0, 4, 1, 4, 9]
