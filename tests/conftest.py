import numpy as np
import pytest
import requests
from hypothesis import settings

from dbn.backends import compile_cache
from dbn.data.named.loader import load_named

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
compile_cache._events.add("compilation")  # or its notice would go to whichever test comes first


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def penbased():
    return load_named("penbased")


@pytest.fixture(scope="session")
def digits(penbased):
    """Training rows, their labels, test rows and their labels, unscaled."""
    return penbased.X[:1500], penbased.y[:1500], penbased.X[1500:2500], penbased.y[1500:2500]


@pytest.fixture
def eager_threads(monkeypatch):
    """Use every thread that is asked for, however small the work."""
    monkeypatch.setattr("dbn.backends.cpu.engine.team._FLOPS_PER_CALL", 1)
    monkeypatch.setattr(
        "dbn.backends.cpu.engine.crowding.Crowding.threads", lambda _, wanted: wanted
    )
    monkeypatch.setattr("dbn.backends.cpu.cd._FLOPS_PER_BATCH", 1)
    monkeypatch.setattr("dbn.backends.cpu.minibatch._FLOPS_PER_BATCH", 1)


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr("dbn.data.formats.table_file._PIECE_ROWS", 5)


@pytest.fixture(autouse=True)
def no_outside_data(monkeypatch, tmp_path):
    """Keep the user's data folders out of the tests, and the tests off the network."""
    monkeypatch.delenv("DBN_DATA_DIR", raising=False)
    monkeypatch.setenv("DBN_CACHE_DIR", str(tmp_path / "cache"))
    send = requests.Session.send

    def loopback_only(session, request, **options):
        if not request.url.startswith("http://127.0.0.1:"):
            raise ConnectionError
        return send(session, request, **options)

    monkeypatch.setattr(requests.Session, "send", loopback_only)
