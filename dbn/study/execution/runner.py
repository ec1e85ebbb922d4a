"""Running a forest of tasks on this machine's cores. It knows nothing of what they train.

The workers are threads. Kernels release the GIL, and threads share the data, the compiled code
and each other's results, where processes would each spend seconds on imports.
"""

import threading
from collections.abc import Callable, Generator, Hashable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dbn import progress


@dataclass(eq=False, slots=True)
class Task:
    """`function(data, parent's result, n_threads)`, and the tasks that need its result."""

    key: Hashable
    function: Callable[[Any, Any, int], Any]
    work: float
    memory: int
    data: Any = None
    children: list["Task"] = field(default_factory=list)

    def family(self) -> Iterator["Task"]:
        yield self
        for child in self.children:
            yield from child.family()

    def family_work(self) -> float:
        return sum(task.work for task in self.family())


class Outcome(NamedTuple):
    task: Task
    result: Any = None
    error: BaseException | None = None


def run_locally(
    roots: Sequence[Task], jobs: int, memory: int, advance: Callable[[float], object]
) -> Generator[Outcome, None, None]:
    """Yield each task's outcome as it ends. A failure is also that of the task's descendants."""
    stop, progress_lock = threading.Event(), threading.Lock()

    def on_progress(work: float) -> None:
        if stop.is_set():
            raise CancelledError
        with progress_lock:
            advance(work)

    def execute(task: Task, inherited: Any, n_threads: int) -> Any:
        with progress.listening(on_progress):
            return task.function(task.data, inherited, n_threads)

    # A stack: depth first lets go of shared results early, and largest first evens out the end.
    ready = [(task, None) for task in sorted(roots, key=Task.family_work)]
    running: dict[Future[Any], tuple[Task, int]] = {}
    pool = ThreadPoolExecutor(jobs)
    try:
        while ready or running:
            while ready and (idle := jobs - sum(n for _, n in running.values())):
                task = ready[-1][0]
                if running and task.memory + sum(t.memory for t, _ in running.values()) > memory:
                    break
                n_threads = max(1, idle // len(ready))
                running[pool.submit(execute, *ready.pop(), n_threads)] = task, n_threads
            # The timeout lets Ctrl-C through on Windows.
            for future in wait(running, timeout=0.5, return_when=FIRST_COMPLETED).done:
                task, _ = running.pop(future)
                if error := future.exception():
                    yield from (Outcome(member, error=error) for member in task.family())
                else:
                    children = sorted(task.children, key=Task.family_work)
                    ready += [(child, future.result()) for child in children]
                    yield Outcome(task, future.result())
    finally:
        stop.set()
        pool.shutdown(wait=False)
