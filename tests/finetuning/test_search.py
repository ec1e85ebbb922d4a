"""The approximate search for neighbours, against SciPy's k-d tree."""

import numpy as np
import pytest
from scipy.spatial import KDTree
from sklearn.datasets import make_moons

from dbn import DBNClassifier
from dbn.finetuning.semi import search


@pytest.fixture
def small_leaves(monkeypatch):
    monkeypatch.setattr(search, "_LEAF_POINTS", 150)
    monkeypatch.setattr(search, "MOST_FOR_EXACT_SEARCH", 0)


@pytest.mark.parametrize("shape", [(8, 1), (33, 41), (1024, 3)], ids=str)
def test_one_leaf_is_searched_exactly(shape, rng):
    points = 1 + rng.random(shape, np.float32) / 100  # close together, and far from the origin
    distances, neighbours = search.forest_search(points, 7, 1)
    true_distances, true_neighbours = KDTree(points).query(points, range(2, 9))
    np.testing.assert_array_equal(neighbours, true_neighbours)
    np.testing.assert_allclose(distances, true_distances, rtol=1e-5)


def test_many_leaves_miss_few_neighbours_on_any_threads(small_leaves, eager_threads, penbased):
    points = penbased.X[:3001].astype(np.float32)
    distances, neighbours = search.nearest(points, 7, 1)
    true_distances, _ = KDTree(points).query(points, range(2, 9))
    assert np.mean(distances <= true_distances[:, -1:] + 1e-3) > 0.98
    measured = np.linalg.norm(points[neighbours] - points[:, None], axis=2)
    np.testing.assert_allclose(distances, measured, rtol=1e-5)
    np.testing.assert_equal(search.nearest(points, 7, 3), (distances, neighbours))


def test_equal_points_get_other_points_once_each(small_leaves):
    distances, neighbours = search.nearest(np.ones((500, 2), np.float32), 7, 1)
    assert not distances.any()
    assert neighbours.min() >= 0
    assert all(len({point, *row}) == 8 for point, row in enumerate(neighbours))


def test_labels_travel_along_an_approximate_graph(small_leaves):
    X, y = make_moons(900, noise=0.05, random_state=0)
    is_known = np.abs(X[:, 0] - y) < 0.04  # at each moon's middle
    model = DBNClassifier((32, 16), recipe="semi", unlabeled=-1, cd_epochs=2, random_state=0)
    assert model.fit(X, np.where(is_known, y, -1)).score(X, y) > 0.95
