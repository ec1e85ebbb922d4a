"""Input is read where it lies, whatever its storage."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from dbn import RBM, DBNClassifier


def memory_mapped(X, folder):
    np.save(folder / f"{len(X)}.npy", X)
    return np.load(folder / f"{len(X)}.npy", mmap_mode="r")


STORAGES = {
    "float32": lambda X, folder: X,
    "float64": lambda X, folder: X.astype(float),
    "columns": lambda X, folder: np.asfortranarray(X),
    "sparse": lambda X, folder: sparse.csr_array(X),
    "mapped": memory_mapped,
}


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr("dbn.backends.rows.CHUNK_VALUES", 2**16)
    monkeypatch.setattr("dbn.backends.rows.CONVERT_ONCE_VALUES", 2**16)
    monkeypatch.setattr("dbn.finetuning.linear_path._MOST_VALUES", 2**16)


def data(n_rows):
    rng = np.random.default_rng(0)
    X = rng.random((n_rows, 200), np.float32) * (rng.random((n_rows, 200), np.float32) < 0.3)
    return X, X[:, :3].argmax(axis=1)


def classifier():
    return DBNClassifier((8,), cd_epochs=1, top_epochs=1, epochs=2, random_state=0)


@pytest.mark.parametrize("storage", STORAGES)
def test_storage_changes_no_bit(storage, tmp_path):
    X, y = data(1500)
    stored = STORAGES[storage](X, tmp_path)
    # Doubles are scaled before they are narrowed, and only the search for l2 scales these.
    model = classifier().set_params(l2=0.1 if storage == "float64" else None)
    expected = model.fit(X, y).predict_proba(X)
    np.testing.assert_array_equal(model.fit(stored, y).predict_proba(stored), expected)


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize(("make", "factor"), [(lambda: RBM(8, n_iter=1), 1), (classifier, 7)])
def test_input_is_not_copied_whole(storage, make, factor, tmp_path):
    def peak(n_rows):
        X, y = data(n_rows)
        stored = STORAGES[storage](X * factor, tmp_path)
        tracemalloc.start()
        model = make().fit(stored, y)
        model.predict(stored) if hasattr(model, "predict") else model.transform(stored)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(100)  # compiles
    bytes_per_row = (peak(40_000) - peak(20_000)) / 20_000
    assert bytes_per_row < 100  # a dense row is 800, a sparse one 480, and the layer's output 32
