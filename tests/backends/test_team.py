import gc
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest
from numba import njit

from dbn import RBM
from dbn.backends.cpu.engine.crowding import Crowding
from dbn.backends.cpu.engine.matrix import Arena
from dbn.backends.cpu.engine.team import Team, wait_for_all


@njit(nogil=True)
def count_in_step(worker, counts, seen):
    for step in range(len(seen)):
        counts[worker.rank] += 1
        wait_for_all(worker)
        seen[step, worker.rank] = counts.sum()
        wait_for_all(worker)


def test_barrier_keeps_more_threads_than_cores_in_step():
    counts, seen = np.zeros(5, int), np.zeros((200, 5), int)
    Team(5, Arena()).run(count_in_step, counts, seen)
    assert (seen == 5 * np.arange(1, 201)[:, None]).all()


@pytest.mark.parametrize("failing_rank", [0, 1])
def test_nobody_waits_for_a_thread_that_failed(failing_rank):
    def work(worker):
        if worker["rank"] == failing_rank:
            raise RuntimeError("gone")
        count_in_step(worker, np.zeros(3, int), np.zeros((5, 3), int))

    with pytest.raises(RuntimeError, match="gone"):
        Team(3, Arena()).run(work)


def test_a_team_halves_while_its_threads_wait_for_cores(monkeypatch):
    crowding, now = Crowding(), [100.0]
    monkeypatch.setattr("dbn.backends.cpu.engine.crowding.time.monotonic", lambda: now[0])
    crowding.observe(8, 1, 0.9)
    assert crowding.threads(8) == 8
    for size in (8, 4, 2):
        crowding.observe(size, 1, 0.3)
        assert crowding.threads(8) == size // 2
    now[0] += 60
    assert crowding.threads(8) == 8


@pytest.mark.parametrize(("share", "sheds"), [(0.95, False), (0.4, True)])
@pytest.mark.parametrize("seconds", [0.001, 0.004, 0.02])
def test_the_coarse_clock_of_windows_is_no_crowd(monkeypatch, rng, seconds, share, sheds):
    """There a thread is charged a whole tick if it runs at the moment of one."""
    crowding, tick = Crowding(), 1 / 64
    monkeypatch.setattr("dbn.backends.cpu.engine.crowding.sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr("dbn.backends.cpu.engine.crowding.time.monotonic", lambda: 100.0)
    for phase in rng.random(int(10 / seconds)):
        crowding.observe(8, seconds, tick * int(phase + share * seconds / tick))
    assert (crowding.threads(8) < 8) == sheds


def test_a_team_that_changes_its_size_changes_no_bit(eager_threads, monkeypatch, rng):
    X, sizes = rng.random((90, 40)), iter([3, 1, 2, 3])
    expected = RBM(150, n_iter=4, centred=True, n_threads=1, random_state=0).fit(X)
    monkeypatch.setattr(Crowding, "threads", lambda _, wanted: min(wanted, next(sizes)))
    actual = RBM(150, n_iter=4, centred=True, n_threads=3, random_state=0).fit(X)
    np.testing.assert_array_equal(actual.components_, expected.components_)


def test_helpers_end_with_their_team():
    before = set(threading.enumerate())
    Team(3, Arena()).run(lambda worker: None)
    gc.collect()
    deadline = time.monotonic() + 20
    while set(threading.enumerate()) - before and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not set(threading.enumerate()) - before


def test_fitting_in_a_thread_that_outlives_the_main_one():
    script = """
import threading, numpy as np
from dbn import RBM
def late():
    threading.main_thread().join()
    print(RBM(512, n_iter=1, batch_size=50, n_threads=2).fit(np.eye(512)).components_.shape)
threading.Thread(target=late).start()
"""
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"(512, 512)"
