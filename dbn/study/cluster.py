"""Running a forest of tasks on a Dask cluster. Data and results travel over its connections."""

import itertools
import pickle
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from .. import __version__
from ..errors import InputError
from .runner import Outcome, Task

_PATIENCE_SECONDS = 10
_LOST = "The Dask scheduler went away. Restart it and run the same command; --out resumes."


@contextmanager
def connect(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--scheduler needs Dask: pip install 'dbn-toolkit[dask]'.") from error
    try:
        client = Client(address, timeout=_PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, and give "
            "its address, as in tcp://127.0.0.1:8786."
        ) from error
    with client:
        # A lambda travels as code, so it runs on a worker that lacks this package too.
        versions = client.run(lambda: __import__("dbn").__version__, on_error="return")
        if unfit := [worker for worker, found in versions.items() if found != __version__]:
            raise InputError(f"Install dbn-toolkit {__version__} on the worker {unfit[0]}.")
        yield client


def run_on_cluster(
    client: Any, roots: Sequence[Task], advance: Callable[[float], object]
) -> Generator[Outcome, None, None]:
    """Yield the outcome of each task that has no children. Dask redoes a lost worker's tasks."""
    from distributed import as_completed

    pending: dict[Any, Task] = {}
    shared: dict[int, Any] = {}
    order = itertools.count()

    def submit(task: Task, inherited: Any) -> None:
        if id(task.data) not in shared:
            # As a task, the scheduler can hand it out again. Scattered data dies with its worker.
            shared[id(task.data)] = client.submit(pickle.loads, pickle.dumps(task.data), pure=False)
        arguments = task.function, shared[id(task.data)], inherited
        # Depth first, so that the cluster lets go of shared results early.
        future = client.submit(_train, *arguments, priority=-next(order), pure=False)
        pending[future] = task
        for child in sorted(task.children, key=Task.family_work, reverse=True):
            submit(child, future)

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        for root in sorted(roots, key=Task.family_work, reverse=True):
            submit(root, None)
    for future in as_completed(list(pending), loop=client.loop):
        task = pending.pop(future)
        if not task.children:
            try:
                outcome = Outcome(task, future.result())
            except Exception as error:
                if future.cancelled():
                    raise ConnectionAbortedError(_LOST) from error
                outcome = Outcome(task, error=error)
            yield outcome
        future.release()
        advance(task.work)


def _train(function: Callable[..., Any], data: Any, inherited: Any) -> Any:
    return function(data, inherited, 1)  # a worker has as many threads as it has cores
