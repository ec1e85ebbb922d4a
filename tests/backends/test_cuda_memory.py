"""That finished runs let go of the device, and what they copy. No kernel runs here."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from commands import dbn
from simulated_torch import POOL_BYTES, Graph, SimulatedTorch
from test_chains import machine_of

from dbn import RBM, DBNClassifier
from dbn.backends import get_backend
from dbn.backends.cuda import lanes
from dbn.backends.interface import Layer, MinibatchSettings, Targets
from dbn.backends.rows import Rows
from dbn.csm import ResNet
from dbn.csm.batches import Images
from dbn.csm.step_graphs import StepGraphs
from dbn.csm.trainer import Settings, Trainer
from dbn.errors import GPUMemoryError
from dbn.tabular.training import Schedule, train
from dbn.tabular.visible_layer import Layout

needs_numba_cuda = pytest.mark.skipif(not find_spec("numba_cuda"), reason="needs numba-cuda")


@pytest.fixture(autouse=True)
def no_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.fixture
def cuda(monkeypatch):
    if find_spec("numba_cuda"):
        from simulated_gpu import simulate

        return simulate(monkeypatch, lambda kernel, views: None)
    return SimulatedTorch(monkeypatch)


def nothing():
    pass


@needs_numba_cuda
@pytest.mark.filterwarnings("ignore:The network gives")
def test_many_runs_on_many_threads_leave_one_pool_for_each_lane(cuda, rng):
    X, brief = rng.random((20, 3)), {"cd_epochs": 2, "top_epochs": 2, "epochs": 2}

    def fit(seed):
        optimizer = "adam" if seed % 2 else "rprop"
        model = DBNClassifier((4,), recipe="paper", optimizer=optimizer, device="cuda", **brief)
        return model.fit(X, X[:, 0] > 0.5)

    models = []
    for _ in range(3):
        with ThreadPoolExecutor(8) as pool:
            models += pool.map(fit, range(16))
    assert cuda.n_captures > 3 * len(models)
    assert len(cuda.graphs) == len(cuda.pools) == len(lanes._lanes) <= 16
    lanes.release_memory()
    assert (len(cuda.graphs), cuda.memory_reserved(), cuda.faults) == (0, 0, [])


def test_a_graph_that_is_dropped_during_a_capture_ends_after_it(cuda):
    lane = lanes.lane_of_this_thread()
    old = [lane.capture(nothing), lane.capture(nothing)]

    def drop_here_and_elsewhere():
        old.pop()
        with ThreadPoolExecutor(1) as pool:
            pool.submit(old.clear).result()
        assert len(cuda.graphs) == 4

    new = lane.capture(drop_here_and_elsewhere)
    assert (len(cuda.graphs), cuda.faults) == (2, [])
    new()


def test_a_failed_capture_spoils_no_later_one(cuda):
    lane, count = lanes.lane_of_this_thread(), torch.zeros(1)
    with pytest.raises(ZeroDivisionError):
        lane.capture(lambda: 1 / 0)
    lane.capture(lambda: count.add_(1))()
    assert count == 1


@needs_numba_cuda
@pytest.mark.parametrize(("version", "n_failed"), [("2.12.1", 3), ("2.13.0", 1)])
def test_a_broken_capture_stops_a_grid_if_torch_cannot_go_on(cuda, monkeypatch, version, n_failed):
    end = Graph.capture_end

    def end_badly_once(graph):
        end(graph)
        monkeypatch.setattr(Graph, "capture_end", end)
        raise RuntimeError("capture invalidated")

    monkeypatch.setattr(Graph, "capture_end", end_badly_once)
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)(version))
    brief = "--recipe paper --split S03-U03-T25 --layers 4 --cd-epochs 2 --epochs 2 --top-epochs 2"
    errors = dbn(f"run penbased {brief} --repeats 3 --jobs 1 --device cuda").stderr
    assert "1 of 3 runs failed. RuntimeError: capture invalidated" in errors
    assert ("2 of 3 runs failed. A CUDA graph failed" in errors) == (n_failed == 3)
    assert (cuda.n_captures == 1) == (n_failed == 3)


def test_pools_count_as_free_only_once_they_are_given_back(cuda):
    graph = lanes.lane_of_this_thread().capture(nothing)
    assert lanes.free_bytes(cuda.total_bytes) == cuda.total_bytes - POOL_BYTES
    del graph
    assert lanes.free_bytes(cuda.total_bytes) == cuda.total_bytes


def test_idle_pools_make_room_for_a_capture(cuda):
    cuda.total_bytes = POOL_BYTES
    for _ in range(3):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(lambda: lanes.lane_of_this_thread().capture(nothing)()).result()
    assert len(lanes._lanes) == 3 and len(cuda.pools) == 1


def test_a_resnet_replays_as_it_steps_across_rates_and_is_then_freed(cuda, rng):
    images = Images(rng.random((10, 1, 4, 4), np.float32), np.arange(10) % 3)
    eager, replayed = (
        Trainer(
            ResNet("preact18", 3, channels=1, width=0.05, seed=0), images, Settings(batch_size=6)
        )
        for _ in range(2)
    )
    replayed.graphs = StepGraphs(lanes.lane_of_this_thread())
    for epoch, rate in enumerate([0.01] * 5 + [0.001] * 5):
        ours, theirs = (t.epoch(rate, np.random.default_rng(epoch)) for t in (replayed, eager))
        assert ours == theirs
    torch.testing.assert_close(replayed.network.state_dict(), eager.network.state_dict())
    # For each rate: two sizes of batch, and the keeper of their pool.
    assert (cuda.n_captures, len(cuda.graphs), len(cuda.pools)) == (6, 3, 1)
    weights = weakref.ref(replayed.network.head.weight)
    del replayed
    assert (weights(), len(cuda.graphs), cuda.faults) == (None, 1, [])


@needs_numba_cuda
def test_running_out_of_memory_is_a_memory_error_and_no_bug(cuda):
    cuda.total_bytes = POOL_BYTES - 1
    with pytest.raises(MemoryError, match="GPU is out of memory"):
        DBNClassifier((4,), device="cuda").fit(np.eye(4), [0, 1, 0, 1])
    result = dbn("run penbased --split S03-U03-T25 --layers 4 --device cuda")
    assert result.exit_code == 1
    assert "GPU is out of memory" in result.stderr and "bug" not in result.stderr


def test_a_failed_resnet_is_freed_while_its_grid_goes_on(monkeypatch):
    trainers, n_alive = weakref.WeakSet(), []

    def epoch(trainer, *arguments):
        trainers.add(trainer)
        n_alive.append(len(trainers))
        raise [GPUMemoryError, torch.OutOfMemoryError][len(n_alive) % 2](f"{len(n_alive)} GiB")

    monkeypatch.setattr(Trainer, "epoch", epoch)
    result = dbn("csm run optdigits8 --width 0.05 --images 10 --repeats 2 --jobs 1")
    assert "2 of 4 runs failed. The GPU is out of memory" in result.stderr
    assert n_alive == [1] * 4


@needs_numba_cuda
def test_a_step_uploads_only_its_own_targets_and_no_known_weights(cuda, monkeypatch, rng):
    X, backend = rng.random((1000, 50), np.float32), get_backend("cuda")
    layers = [Layer(rng.random(s, np.float32), np.zeros(s[1])) for s in [(50, 40), (40, 5)]]
    trainer = backend.minibatch_trainer(layers, Rows(X), MinibatchSettings("cross_entropy"))
    sizes, tensor = [], torch.tensor
    monkeypatch.setattr(
        torch, "tensor", lambda a, **rest: sizes.append(a.size) or tensor(a, **rest)
    )
    trainer.epoch(np.arange(10), Targets(X[:, :5]), np.ones(1))
    before = backend.forward(layers := trainer.layers(), Rows(X[:1]))
    assert max(sizes) == 50
    layers[-1].weights[:] *= 2
    np.testing.assert_allclose(backend.forward(layers, Rows(X[:1])), 2 * before, rtol=0.01)


def with_rprop(n_steps, X):
    settings = {"recipe": "paper", "cd_epochs": 0, "top_epochs": 0, "epochs": n_steps}
    DBNClassifier((4,), device="cuda", **settings).fit(X, X[:, 0] > 0.5)


def with_adam(n_steps, X):
    settings = {"recipe": "paper", "cd_epochs": 0, "top_epochs": 0, "epochs": 1}
    steps = {"optimizer": "adam", "fine_tuning_batch_size": len(X) // n_steps}
    DBNClassifier((4,), device="cuda", **settings, **steps).fit(X, X[:, 0] > 0.5)


def with_cd(n_steps, X, persistent=False):
    RBM(4, n_iter=1, batch_size=len(X) // n_steps, persistent=persistent, device="cuda").fit(X)


def with_a_table(n_steps, X):
    layout = Layout([SimpleNamespace(counts=np.ones(2), basis=lambda: np.eye(2))] * X.shape[1])
    codes = np.int16(3 * X) - 1
    train(
        get_backend("cuda"), layout, codes, Schedule(4, n_steps, 0.1, 1), np.random.default_rng(0)
    )


def with_chains(n_steps, X, last_beta=1.0):
    chains = get_backend("cuda").sampler(machine_of("bernoulli", (X.shape[1], 4))).chains(X)
    chains.gibbs(np.linspace(1, last_beta, n_steps + 1)[:, None], 0)
    chains.visible()


STEPS = {
    "CD": with_cd,
    "PCD": partial(with_cd, persistent=True),
    "TableRBM": with_a_table,
    "Rprop": with_rprop,
    "Adam": with_adam,
    "Gibbs": with_chains,
    "AIS": partial(with_chains, last_beta=0),
}


@needs_numba_cuda
@pytest.mark.filterwarnings("ignore:The network gives")
@pytest.mark.parametrize("take", STEPS.values(), ids=STEPS)
def test_a_step_copies_nothing_back(cuda, monkeypatch, rng, take):
    """So 40 steps read from the device as often as two, and most of them are replayed."""
    reads, X = [], rng.random((80, 3))
    for name in ("cpu", "item", "tolist", "__bool__", "__int__", "__float__", "__index__"):
        read = getattr(torch.Tensor, name)
        monkeypatch.setattr(torch.Tensor, name, lambda x, read=read: reads.append(1) or read(x))
    monkeypatch.setattr("dbn.backends.cuda.cd._BATCHES_PER_GRAPH", 2)
    take(2, X)
    n_reads, n_captures = len(reads), cuda.n_captures
    take(40, X)
    assert len(reads) == 2 * n_reads > 0
    assert cuda.n_captures > n_captures
