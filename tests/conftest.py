import numpy as np
import pytest
from hypothesis import settings

from dbn.data.named import load_dataset

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def penbased():
    return load_dataset("penbased")


@pytest.fixture(scope="session")
def digits(penbased):
    """Training rows, their labels, test rows and their labels, unscaled."""
    return penbased.X[:1500], penbased.y[:1500], penbased.X[1500:2500], penbased.y[1500:2500]


@pytest.fixture
def eager_threads(monkeypatch):
    """Use every thread that is asked for, however small the work."""
    monkeypatch.setattr("dbn.backends.cpu.team._FLOPS_PER_CALL", 1)
    monkeypatch.setattr("dbn.backends.cpu.cd._FLOPS_PER_BATCH", 1)
