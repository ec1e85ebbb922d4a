import numpy as np
import pytest
from numba import njit

from dbn.backends.cpu.team import Team, wait_for_all


@njit(nogil=True)
def count_in_step(worker, counts, seen):
    for step in range(len(seen)):
        counts[worker.rank] += 1
        wait_for_all(worker)
        seen[step, worker.rank] = counts.sum()
        wait_for_all(worker)


def test_barrier_keeps_more_threads_than_cores_in_step():
    counts, seen = np.zeros(5, int), np.zeros((200, 5), int)
    Team(5).run(count_in_step, counts, seen)
    assert (seen == 5 * np.arange(1, 201)[:, None]).all()


@pytest.mark.parametrize("failing_rank", [0, 1])
def test_nobody_waits_for_a_thread_that_failed(failing_rank):
    def work(worker):
        if worker["rank"] == failing_rank:
            raise RuntimeError("gone")
        count_in_step(worker, np.zeros(3, int), np.zeros((5, 3), int))

    with pytest.raises(RuntimeError, match="gone"):
        Team(3).run(work)
