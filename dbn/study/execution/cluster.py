"""Running a forest of tasks on a Dask cluster. Data and results travel over its connections."""

import importlib
import itertools
import pickle
import socket
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from dbn.errors import InputError
from dbn.source import source_digest

from .runner import Outcome, Task

_PATIENCE_SECONDS = 10
_OTHER_CODE = "has other code than this machine. Install the same dbn-toolkit on it."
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
        for outcome in client.run(_guarded(), on_error="return").values():
            _refuse_other_code(outcome)
        yield client


def run_on_cluster(
    client: Any, roots: Sequence[Task], advance: Callable[[float], object]
) -> Generator[Outcome, None, None]:
    """Yield the outcome of each task that has no children. Dask redoes a lost worker's tasks."""
    from distributed import as_completed

    pending: dict[Any, Task] = {}
    shared: dict[int, Any] = {}
    order, train = itertools.count(), _guarded()

    def submit(task: Task, inherited: Any) -> None:
        if id(task.data) not in shared:
            # As a task, the scheduler can hand it out again. Scattered data dies with its worker.
            shared[id(task.data)] = client.submit(train, None, pickle.dumps(task.data), pure=False)
        arguments = pickle.dumps(task.function), shared[id(task.data)], inherited
        # Depth first, so that the cluster lets go of shared results early.
        future = client.submit(train, *arguments, priority=-next(order), pure=False)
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
                _refuse_other_code(error)
                outcome = Outcome(task, error=error)
            yield outcome
        future.release()
        advance(task.work)


def _guarded() -> Callable[..., Any]:
    """What a worker runs. Any task may be a late worker's first, so each one checks its code.

    A closure travels as code, and so it runs on a worker that lacks this package too.
    """
    expected, complaint = source_digest(), _OTHER_CODE

    def train(function: bytes | None = None, data: Any = None, inherited: Any = None) -> Any:
        try:
            found = importlib.import_module("dbn.source").source_digest()
        except ImportError:
            found = None
        if found != expected:
            raise ImportError(f"A Dask worker on {socket.gethostname()} {complaint}")
        if function is None:
            return data and pickle.loads(data)
        return pickle.loads(function)(data, inherited, 1)  # a worker has a thread for each core

    return train


def _refuse_other_code(outcome: object) -> None:
    if isinstance(outcome, ImportError) and _OTHER_CODE in str(outcome):
        raise InputError(str(outcome))
