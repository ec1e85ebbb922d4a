import threading
import time
import weakref

from dbn import progress
from dbn.study.execution.runner import Task, run_locally


def run(roots, jobs, memory=100):
    return run_locally(roots, jobs, memory, lambda work: None)


def test_tasks_run_side_by_side():
    together = threading.Barrier(3, timeout=10)
    tasks = [Task(key, lambda *_: together.wait(), 1, 1) for key in range(3)]
    assert [outcome.error for outcome in run(tasks, jobs=3)] == [None] * 3


def test_a_lone_task_gets_every_core():
    (outcome,) = run([Task(0, lambda data, parent, n_threads: n_threads, 1, 1)], jobs=4)
    assert outcome.result == 4


def test_tasks_wait_for_memory():
    busy = threading.Lock()

    def exclusive(*_):
        assert busy.acquire(blocking=False)
        time.sleep(0.02)
        busy.release()

    tasks = [Task(key, exclusive, 1, memory=60) for key in range(4)]
    assert [outcome.error for outcome in run(tasks, jobs=4)] == [None] * 4


def test_shared_results_are_let_go():
    class Stack:
        pass

    alive = weakref.WeakSet()

    def make(*_):
        alive.add(stack := Stack())
        return stack

    roots = [
        Task(i, make, 1, 1, children=[Task((i, 0), lambda *_: len(alive), 1, 1)]) for i in range(50)
    ]
    assert max(o.result for o in run(roots, jobs=2) if not o.task.children) <= 6


def test_leaving_early_stops_the_running_tasks():
    started, stopped = threading.Event(), threading.Event()

    def endless(*_):
        try:
            while True:
                started.set()
                progress.report(1)
        finally:
            stopped.set()

    outcomes = run([Task(0, endless, 1, 1), Task(1, lambda *_: started.wait(10), 1, 1)], jobs=2)
    next(outcomes)
    outcomes.close()
    assert stopped.wait(10)
